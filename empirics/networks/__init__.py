"""The networks, as ordinary modules, and their inputs."""

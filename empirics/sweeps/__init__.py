"""From a grid of runs to cores, GPUs or a cluster, and to stored records."""

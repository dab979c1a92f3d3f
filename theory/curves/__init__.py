"""Learning curves and their asymptotics."""

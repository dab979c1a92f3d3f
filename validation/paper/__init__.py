"""The figures and claims of the paper, against measurement."""

"""The CNN, computed once for each distinct subtree."""

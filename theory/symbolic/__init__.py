"""Machinery for SymPy that knows no physics: sums, their expansions and their evaluation."""

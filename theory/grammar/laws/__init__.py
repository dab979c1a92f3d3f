"""Rule laws: how probable the rule of each rank is."""

# Importing the built-in laws is what makes their names known to `RuleLaw.parse`.
from zipf_rhm.theory.grammar.laws.base import RuleLaw
from zipf_rhm.theory.grammar.laws.listed import Listed
from zipf_rhm.theory.grammar.laws.named import CutOffZipf, Geometric, Mandelbrot, Uniform, Zipf

__all__ = ["CutOffZipf", "Geometric", "Listed", "Mandelbrot", "RuleLaw", "Uniform", "Zipf"]

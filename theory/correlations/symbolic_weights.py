"""Rule probabilities that are SymPy expressions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_fraction
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.laws.formula import without_floats
from zipf_rhm.theory.grammar.rhm import RHM

MAX_COMBINED_TERMS = 8
MAX_FACTORED_TERMS = 300


class SymbolicWeights(Weights):
    """Probabilities as polynomials in their symbols, one list per layer. Symbolic ones count as > 0."""

    def __init__(self, rhm: RHM, probabilities: Iterable[Iterable[Any]]) -> None:
        super().__init__(rhm)
        self.exact = True
        try:
            self._layers = [[_expression(f_k) for f_k in f] for f in probabilities]
        except TypeError:
            self._layers = []
        if [len(f) for f in self._layers] != [rhm.m] * rhm.L:
            raise InputError(f"probabilities has the wrong shape: give L = {rhm.L} lists of m = {rhm.m}.")
        for l, f in enumerate(self._layers, 1):
            total = sp.cancel(sum(f))
            if any(f_k.is_negative for f_k in f) or (total.is_number and not total.equals(1)):
                raise InputError(f"layer {l} has the probabilities {f}: they must be >= 0 and sum to 1.")
        flat = [f_k for f in self._layers for f_k in f]
        self._ring, (self._radix, *self._polynomials) = sp.sring([sp.Dummy(), *flat], domain=sp.QQ)
        # A variance is quadratic in each layer, which bounds the number of its monomials in two ways.
        monomials = [set().union(*self.numerators(l)[0]) for l in range(1, rhm.L + 1)]
        degree, symbols = sum(max(map(sum, layer)) for layer in monomials), self._ring.ngens - 1
        self._terms = min(
            math.prod(math.comb(len(layer) + 1, 2) for layer in monomials),
            math.comb(2 * degree + symbols, symbols),
        )
        self.step_cost = 150 + min(2 * self._terms, 10**9)

    def is_uniform(self, layer: int) -> bool:
        return set(self._layers[layer - 1]) == {sp.Rational(1, self.rhm.m)}

    def is_used(self, layer: int, rank: int) -> bool:
        return bool(self.probability(layer, rank) != 0)

    def used(self, layer: int) -> int:
        return sum(f_k != 0 for f_k in self._layers[layer - 1])

    def probability(self, layer: int, rank: int) -> sp.Expr:
        return self._layers[layer - 1][rank - 1]

    def power_sum(self, layer: int, power: int) -> sp.Expr:
        return sum(f_k**power for f_k in self._layers[layer - 1]) if power > 1 else sp.S.One

    def over_one_denominator(self, values: Sequence[Any]) -> tuple[Sequence[Any], int]:
        if self._terms > MAX_FACTORED_TERMS:
            raise InputError("the result would have thousands of terms: give numbers for some of the layers.")
        return [self._ring(sp.sympify(value)) for value in values], 1

    def numerators(self, layer: int) -> tuple[Sequence[Any], int]:
        return self._polynomials[(layer - 1) * self.rhm.m : layer * self.rhm.m], 1

    def radix(self, scale: int) -> Any:
        return self._radix

    def ratio(self, numerator: Any, denominator: Any = 1) -> sp.Expr:
        top, bottom = self._ring(numerator).cancel(self._ring(denominator))
        return top.as_expr() / bottom.as_expr()

    def sum_over_squares(self, terms: Sequence[tuple[Any, Any]], divisor: int) -> sp.Expr:
        ratios = [self.ratio(n, divisor * d**2) for n, d in terms]
        # Over a common denominator, many terms would make one enormous polynomial.
        return self.result(sum(ratios)) if len(ratios) <= MAX_COMBINED_TERMS else sp.Add(*ratios)

    def result(self, value: Any) -> sp.Expr:
        return sp.factor(value) if self._terms <= MAX_FACTORED_TERMS else sp.sympify(value)

    def sort_key(self, result: Any) -> Any:
        return sp.default_sort_key(result)


def _expression(value: Any) -> sp.Expr:
    if isinstance(value, sp.Expr):
        return without_floats(value)
    return sp.Rational(as_fraction("a probability", value))

"""Rule probabilities in the forms that exact arithmetic needs."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.grammar.rhm import RHM

# Past this many digits in a layer's common denominator, results are floats.
MAX_FRACTION_SIZE = 20_000
# Squared, this is a fraction of 36,000 digits. A much longer one takes seconds to add up and to print.
MAX_DENOMINATOR_BITS = 60_000


@lru_cache(maxsize=16)
def _numerators(law: RuleLaw, m: int) -> tuple[list[int], int]:
    return _in_integers(law.exact_weights(m))


@lru_cache(maxsize=16)
def _power_sum(law: RuleLaw, m: int, power: int) -> Fraction:
    weights = law.exact_weights(m)
    return sum((weight**power for weight in weights), Fraction(0)) / sum(weights) ** power


def _in_integers(weights: list[Fraction]) -> tuple[list[int], int]:
    multiple = math.lcm(*(weight.denominator for weight in weights))
    numerators = [weight.numerator * (multiple // weight.denominator) for weight in weights]
    return numerators, sum(numerators)


class Weights:
    """The probabilities of `rhm` as rationals. Irrational ones are rounded once, and `exact` is then False.

    Working in rationals even so keeps the digits of variances, which are differences of close numbers.
    """

    step_cost = 1

    def __init__(self, rhm: RHM) -> None:
        self.rhm, self._rare_layers = rhm, rhm.rare_layers
        self.exact = all(self._is_short(layer) for layer in rhm.rare_layers)

    def _is_short(self, layer: int) -> bool:
        law = self.rhm.law(layer)
        return law.is_rational and law.fraction_size(self.rhm.m) <= MAX_FRACTION_SIZE

    def is_uniform(self, layer: int) -> bool:
        return layer not in self._rare_layers

    def is_used(self, layer: int, rank: int) -> bool:
        """Whether f_k > 0, which rounding must not decide."""
        return self.probability(layer, rank) > 0 or self.used(layer) == self.rhm.m

    def used(self, layer: int) -> int:
        """The number of ranks with f_k > 0."""
        return self.rhm.law(layer).support(self.rhm.m)

    def require_no_underflow(self, layer: int) -> None:
        """A rule rounded to 0 would change which symbols occur, and with that the posterior."""
        if (self.rhm.probabilities[layer - 1] > 0).sum() < self.used(layer):
            raise InputError(
                f"probabilities of layer {layer} round to 0: make its law less steep, or use a = inf."
            )

    def probability(self, layer: int, rank: int) -> Any:
        """f_k, with the rank counted from 1."""
        if self.is_uniform(layer):
            return Fraction(1, self.rhm.m)
        if self._is_short(layer):
            numerators, total = self.numerators(layer)
            return Fraction(numerators[rank - 1], total)
        return Fraction(self.rhm.probabilities[layer - 1][rank - 1])

    def square_sum(self, layer: int) -> Any:
        """F, the sum of the squared probabilities."""
        return self.power_sum(layer, 2)

    def power_sum(self, layer: int, power: int) -> Any:
        """The chance that `power` independent choices of a rank all agree."""
        if self.is_uniform(layer) or power == 1:
            return Fraction(1, self.rhm.m ** (power - 1))
        if self._is_short(layer):
            return _power_sum(self.rhm.law(layer), self.rhm.m, power)
        return Fraction((self.rhm.probabilities[layer - 1] ** power).sum())

    def over_one_denominator(self, values: Sequence[Any]) -> tuple[Sequence[Any], int]:
        """Products of power sums, in the form that `numerators` has."""
        multiple = math.lcm(*(value.denominator for value in values))
        return [value.numerator * (multiple // value.denominator) for value in values], multiple

    def numerators(self, layer: int) -> tuple[Sequence[Any], int]:
        """The probabilities by rank over their common denominator, and that denominator."""
        m = self.rhm.m
        if self.is_uniform(layer):
            return [1] * m, m
        if self._is_short(layer):
            return _numerators(self.rhm.law(layer), m)
        self.require_no_underflow(layer)
        return _in_integers([Fraction(f_k) for f_k in self.rhm.probabilities[layer - 1]])

    def radix(self, scale: int) -> Any:
        """A number above any numerator over `scale`, to pack two numerators into one."""
        return scale + 1

    def ratio(self, numerator: Any, denominator: Any = 1) -> Any:
        return Fraction(numerator, denominator)

    def sum_over_squares(self, terms: Sequence[tuple[Any, Any]], divisor: int) -> Any:
        """The sum of n / (divisor d^2) over the pairs (n, d), as a finished value.

        Every new d lengthens the fraction, so past a limit the sum is a float.
        """
        multiple = 1
        for _, d in terms:
            if (multiple := math.lcm(multiple, d)).bit_length() > MAX_DENOMINATOR_BITS:
                return math.fsum(n / (divisor * d**2) for n, d in terms)
        common = multiple**2
        return self.result(Fraction(sum(n * (common // d**2) for n, d in terms), common * divisor))

    def result(self, value: Any) -> Any:
        """A finished value, as users see it."""
        if self.exact:
            return value
        return float(value) if value < sys.float_info.max else math.inf

    def sort_key(self, result: Any) -> Any:
        return result

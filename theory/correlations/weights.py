"""Rule probabilities in the forms that exact arithmetic needs."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM

# Sums of Zipf weights have about 0.9 m (1 + a) digits. Past this product, results are floats.
MAX_EXACT_ZIPF = 20_000
# Squared, this is a fraction of 36,000 digits. A much longer one takes seconds to add up and to print.
MAX_DENOMINATOR_BITS = 60_000


@cache
def _harmonic(m: int, power: int) -> Fraction:
    return sum((Fraction(1, k**power) for k in range(1, m + 1)), Fraction(0))


class Weights:
    """The probabilities of `rhm` as rationals. Irrational ones are rounded once, and `exact` is then False.

    Working in rationals even so keeps the digits of variances, which are differences of close numbers.
    """

    step_cost = 1

    def __init__(self, rhm: RHM) -> None:
        self.rhm = rhm
        a = rhm.a
        # The power 1 + a where the Zipf weights are kept as fractions, and otherwise 0.
        self._power = int(1 + a) if a is not None and rhm.m * (1 + a) <= MAX_EXACT_ZIPF and a % 1 == 0 else 0
        self.exact = bool(self._power) or a in (None, -1, math.inf) or rhm.m == 1

    def is_uniform(self, layer: int) -> bool:
        if given := self.rhm.given_probabilities:
            return len(set(given[layer - 1])) == 1
        return layer != self.rhm.layer or self.rhm.a == -1 or self.rhm.m == 1

    def is_used(self, layer: int, rank: int) -> bool:
        """Whether f_k > 0, which rounding must not decide."""
        if given := self.rhm.given_probabilities:
            return given[layer - 1][rank - 1] > 0
        return rank <= self.used(layer)

    def used(self, layer: int) -> int:
        """The number of ranks with f_k > 0."""
        if given := self.rhm.given_probabilities:
            return sum(map(bool, given[layer - 1]))
        return 1 if layer == self.rhm.layer and self.rhm.a == math.inf else self.rhm.m

    def require_no_underflow(self, layer: int) -> None:
        """A rule rounded to 0 would change which symbols occur, and with that the posterior."""
        if (self.rhm.probabilities[layer - 1] > 0).sum() < self.used(layer):
            raise InputError(f"probabilities of layer {layer} round to 0: lower a, or use a = inf.")

    def probability(self, layer: int, rank: int) -> Any:
        """f_k, with the rank counted from 1."""
        if self.is_uniform(layer):
            return Fraction(1, self.rhm.m)
        if given := self.rhm.given_probabilities:
            return given[layer - 1][rank - 1]
        if self._power:
            return 1 / (rank**self._power * _harmonic(self.rhm.m, self._power))
        return Fraction(self.rhm.probabilities[layer - 1][rank - 1])

    def square_sum(self, layer: int) -> Any:
        """F, the sum of the squared probabilities."""
        if self.is_uniform(layer):
            return Fraction(1, self.rhm.m)
        if given := self.rhm.given_probabilities:
            return sum(f_k**2 for f_k in given[layer - 1])
        if self._power:
            return _harmonic(self.rhm.m, 2 * self._power) / _harmonic(self.rhm.m, self._power) ** 2
        return Fraction((self.rhm.probabilities[layer - 1] ** 2).sum())

    def numerators(self, layer: int) -> tuple[Sequence[Any], int]:
        """The probabilities by rank over their common denominator, and that denominator."""
        m = self.rhm.m
        if self.is_uniform(layer):
            return [1] * m, m
        if self._power:
            multiple = math.lcm(*range(1, m + 1)) ** self._power
            weights = [multiple // k**self._power for k in range(1, m + 1)]
        else:
            f = [self.probability(layer, k) for k in range(1, m + 1)]
            if not self.exact:
                self.require_no_underflow(layer)
            multiple = math.lcm(*(f_k.denominator for f_k in f))
            weights = [f_k.numerator * (multiple // f_k.denominator) for f_k in f]
        return weights, sum(weights)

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

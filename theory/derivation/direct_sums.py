"""The numbers against which a derivation is checked. They are summed without any of its formulas.

Sums are taken term by term, and far out by Gregory's rule, which needs no derivative. Integrals are by a
fixed Gauss rule. All work at mpmath's present precision.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

from mpmath import mp
from mpmath.calculus.quadrature import GaussLegendre

from zipf_rhm.theory.symbolic.implicit import zero_of

Function = Callable[[Any], Any]

MAX_PIECES = 200
ALL_TERMS = 1500


@cache
def gauss_rule(digits: int) -> list[tuple[Any, Any]]:
    """Nodes on [0, 1] and their weights: about one for each digit."""
    nodes = GaussLegendre(mp).calc_nodes(max(3, ((digits - 1) // 3).bit_length() + 1), int(3.4 * digits) + 20)
    return [((x + 1) / 2, w / 2) for x, w in nodes]


@cache
def gregory_coefficients(count: int, precision: int) -> list[Any]:
    """Those of z, z^2, ... in z / ln(1 + z)."""
    found = [mp.one]
    for n in range(1, count + 1):
        found.append(-mp.fsum(found[n - j] * (-1) ** j / (j + 1) for j in range(1, n + 1)))
    return found[1:]


def decay_length(weight: Function, k: Any) -> Any:
    """-1 / (d ln w / dk), or k if that is less."""
    with mp.extraprec(80 + mp.mag(k)):
        step = mp.ldexp(1, -40)
        return 1 / max(mp.log(weight(k) / weight(k + step)) / step, 1 / mp.mpf(k))


def integral(weight: Function, start: Any, end: Any) -> Any:
    """The integral of a falling function, in pieces that double in the logarithm of the distance."""
    length, rule = decay_length(weight, start), gauss_rule(mp.dps)
    places, pieces = mp.mag(start / length) + 10, [mp.zero]

    def integrand(s: Any) -> Any:
        growth = mp.exp(s)
        with mp.extraprec(places):
            return weight(start + length * (growth - 1)) * growth * length

    last = mp.log1p((end - start) / length)
    for low, high in itertools.pairwise([0, *(2**j for j in range(MAX_PIECES))]):
        width = min(high, last) - low
        pieces.append(width * mp.fsum(w * integrand(low + width * x) for x, w in rule))
        if high >= last or integrand(high) * high < mp.eps * mp.fsum(pieces):
            return mp.fsum(pieces)
        # A tail that falls as a power of ln(k) leaves a geometric series of pieces.
        late = len(pieces) > 9 and end == mp.inf and pieces[-1] < pieces[-2]
        if late and abs(pieces[-1] * pieces[-3] / pieces[-2] ** 2 - 1) < mp.ldexp(mp.eps, 16):
            break
    ratio = pieces[-1] / pieces[-2]
    return mp.fsum(pieces) + pieces[-1] * ratio / (1 - ratio)


def end_correction(weight: Function, k: Any) -> Any:
    """The sum from k on less the integral, by forward differences."""
    count = mp.dps
    with mp.extraprec(count + mp.mag(k)):
        differences, total = [weight(k + j) for j in range(count)], mp.zero
        for coefficient in gregory_coefficients(count, 64 * (mp.prec // 64 if count > 200 else 12)):
            total += coefficient * differences[0]
            differences = [b - a for a, b in itertools.pairwise(differences)]
    return total


def total(weight: Function, first: Any, last: Any) -> Any:
    """The sum over first, first + 1, ..., last."""
    with mp.extraprec(mp.mag(first)):
        count = int(max(0, last + 1 - first if last - first < ALL_TERMS else 4 * mp.dps))
        ranks = [first + j for j in range(count + 1)]
    head = mp.zero
    for k in ranks[:-1]:
        head += (term := weight(k))
        if term * k < mp.eps * head / 1000:
            return head
    if (start := ranks[-1]) > last:
        return head
    ends = end_correction(weight, start) - (0 if last == mp.inf else end_correction(weight, last + 1))
    return head + integral(weight, start, last + 1) + ends


class DirectSums:
    """A layer with m weights, which are smooth from rank `first` on. `rarity(1/f)` is the threshold of f."""

    def __init__(self, weight: Function, rarity: Function, m: Any, first: int) -> None:
        self.weight, self.rarity, self.m, self.first = weight, rarity, m, first
        self._totals = lru_cache(maxsize=None)(lambda first, last, precision: total(weight, first, last))
        self._integrals = lru_cache(maxsize=None)(lambda start, end, precision: integral(weight, start, end))
        self.H = self.total(1, m)

    def total(self, first: Any, last: Any) -> Any:
        if first < self.first <= last:
            return self.total(first, self.first - 1) + self.total(self.first, last)
        # Neighbouring whole ranks share one long sum.
        if first % 1 == 0 and (anchor := 32 * (int(first) // 32 + 1) - 1) > first and anchor < last:
            return total(self.weight, first, anchor - 1) + self.total(anchor, last)
        return self._totals(first, last, mp.prec)

    def integral(self, start: Any, end: Any = mp.inf) -> Any:
        return self._integrals(start, end, mp.prec)

    @cached_property
    def purity(self) -> Any:
        return DirectSums(lambda k: self.weight(k) ** 2, self.rarity, self.m, self.first).H / self.H**2

    def size(self, rank: Any) -> Any:
        return self.rarity(self.H / self.weight(rank))

    def rank(self, x: Any) -> Any:
        """The real rank with this threshold, from `first` to m + 1."""
        ends = mp.log(self.first), mp.log(self.m + 1 if self.m > ALL_TERMS else self.m)
        return mp.exp(zero_of(lambda t: mp.log(self.size(mp.exp(t)) / x), *ends))

    def resolved(self, x: Any) -> int:
        near = int(mp.nint(self.rank(x)))
        start = 0 if near <= self.first else near - 1
        return start + sum(
            is_below(self.size(k), x) for k in range(start + 1, int(min(near + 1, self.m)) + 1)
        )

    def lost(self, x: Any) -> Any:
        return self.total(self.resolved(x) + 1, self.m) / self.H


class ListedSums:
    """A layer with these probabilities, each shared by a count of rules."""

    def __init__(self, kinds: Sequence[tuple[Any, Any]], rarity: Function) -> None:
        self.kinds, self.rarity = kinds, rarity
        self.purity = mp.fsum(count * f * f for f, count in kinds)

    def size(self, rank: int) -> Any:
        ends = itertools.accumulate(count for _, count in self.kinds)
        return next(self.rarity(1 / f) for (f, _), end in zip(self.kinds, ends, strict=True) if rank <= end)

    def lost(self, x: Any) -> Any:
        return mp.fsum(count * f for f, count in self.kinds if not is_below(self.rarity(1 / f), x))


def is_below(threshold: Any, x: Any) -> bool:
    """Strictly, where numbers that differ only by rounding are a tie."""
    return bool(threshold < x * (1 - mp.sqrt(mp.eps)))


def error(layers: Sequence[tuple[Any, Any]]) -> Any:
    """The chance that any of n choices falls in the mass u, over the pairs (u, n)."""
    log_success = mp.fsum(n * mp.log1p(-min(u, 1)) for u, n in layers)
    return -mp.expm1(max(log_success, -mp.prec))

"""Sums and integrals of any smooth term, however long or infinite, to mpmath's working precision.

A range is cut into panels that double in width, and the least certain panel is halved until none is in doubt.
Each panel has Gauss's rule for equally spaced points, which sums polynomials exactly.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic.mixtures import gram_rule

BITS_PER_NODE = 5  # what a node gains for a power of k, on a panel from k to 2k
GUARD_BITS = 12
MAX_GAUSS_BITS = 1200  # beyond this a rule takes longer to find than most sums take term by term
MAX_TERMS = 2**17
MAX_HALVINGS = 2000

Summand = Callable[[Any], Any]


@lru_cache(maxsize=1024)
def precise_rule(points: float, size: int, precision: int) -> list[tuple[Any, Any]]:
    """`gram_rule`, polished by Newton's method in whole numbers, which are much faster than mpmath's."""
    bits = precision + size + 32
    one, N = 1 << bits, int(min(points, 1 << bits))
    # The recurrence p_(j+1) = y p_j - beta_j p_(j-1), in y = 4 t, where its values stay near 1.
    betas = [4 * j * j * (N * N - j * j) * one // ((4 * j * j - 1) * N * N) for j in range(size)]
    norm = mp.fprod(mp.ldexp(beta, -bits) for beta in betas[1:])
    rule = []
    for guess in gram_rule(points, size)[0][: size // 2]:
        y = int(mp.ldexp(4 * guess, bits))
        for _ in range(max(1, math.ceil(math.log2(bits / 40))) + 1):
            before, value, slope_before, slope = 0, one, 0, 0
            for beta in betas:
                slope_before, slope = slope, value + ((y * slope - beta * slope_before) >> bits)
                before, value = value, (y * value - beta * before) >> bits
            y -= (value << bits) // slope
        node, weight = mp.ldexp(y, -bits - 2), norm / mp.ldexp(before * slope, -2 * bits)
        rule += [(node, weight), (-node, weight)]
    return rule


def rule_size() -> int:
    return int(2 * (mp.prec // (2 * BITS_PER_NODE) + 1))


class RankRun(NamedTuple):
    """The sum of term(origin + j) over low <= j < high."""

    origin: Any
    low: int
    high: int

    @property
    def is_exact(self) -> bool:
        return self.high - self.low <= 3 * rule_size() or mp.prec > MAX_GAUSS_BITS

    def value(self, term: Summand) -> Any:
        if self.is_exact:
            if self.high > MAX_TERMS and mp.prec > MAX_GAUSS_BITS:
                raise InputError(f"a sum of over {MAX_TERMS} terms is limited to 300 digits: ask for fewer.")
            return mp.fsum(term(self.origin + j) for j in range(self.low, self.high))
        count, middle = self.high - self.low, self.origin + mp.mpf(self.low + self.high - 1) / 2
        # So many points are as good as a continuum, and all such panels share one rule.
        rule = precise_rule(count if count < 2 ** (mp.prec // 2) else math.inf, rule_size(), mp.prec)
        return count * mp.fdot((weight, term(middle + count * node)) for node, weight in rule)

    def halves(self) -> tuple["RankRun", "RankRun"]:
        middle = (self.low + self.high) // 2
        return self._replace(high=middle), self._replace(low=middle)


class Stretch(NamedTuple):
    """The integral of term(origin + y) over exp(low) < y < exp(high)."""

    origin: Any
    low: Any
    high: Any

    @property
    def is_exact(self) -> bool:
        return False

    def value(self, term: Summand) -> Any:
        width, middle = self.high - self.low, (self.low + self.high) / 2
        rule = precise_rule(math.inf, rule_size(), mp.prec)
        points = ((weight, mp.exp(middle + width * node)) for node, weight in rule)
        return width * mp.fdot((weight * y, term(self.origin + y)) for weight, y in points)

    def halves(self) -> tuple["Stretch", "Stretch"]:
        middle = (self.low + self.high) / 2
        return self._replace(high=middle), self._replace(low=middle)


SumPanel = RankRun | Stretch


def stretches(origin: Any, start: Any, end: Any) -> Iterator[SumPanel]:
    low, last = mp.log(start), mp.log(end)
    for doublings in range(mp.prec + 64):
        yield Stretch(origin, low, high := min(last, low + 2**doublings))
        if (low := high) == last:
            return
    raise InputError("the sum over infinitely many ranks does not converge: give a finite m.")


def panels(first: Any, count: Any) -> Iterator[SumPanel]:
    low, far = 0, 2 ** (mp.prec // 2)
    while low < count:
        if low >= far and count > 2 * low:
            # This far out a sum is its integral, and in log k a slow tail takes few panels.
            yield from stretches(first, low - mp.mpf(0.5), count - mp.mpf(0.5))
            return
        yield RankRun(first, low, high := int(min(count, max(2 * low, 32))))
        low = high


def refined_total(term: Summand, first_panels: Iterable[SumPanel]) -> Any:
    tolerance, tie_break = mp.ldexp(mp.eps, GUARD_BITS // 2), itertools.count()
    heap: list[tuple[Any, int, SumPanel, Any]] = []

    def add(panel: SumPanel, value: Any, doubt: Any) -> None:
        heapq.heappush(heap, (0 if panel.is_exact else -abs(doubt), next(tie_break), panel, value))

    scale = mp.zero
    for panel in first_panels:
        add(panel, value := panel.value(term), value)
        scale += abs(value)
        if abs(value) < mp.eps * scale:
            break
    for _ in range(MAX_HALVINGS):
        if not heap or -heap[0][0] <= tolerance * scale:
            return mp.fsum(entry[-1] for entry in heap)
        *_, panel, whole = heapq.heappop(heap)
        halves = [(half, half.value(term)) for half in panel.halves()]
        scale += sum(abs(value) for _, value in halves) - abs(whole)
        for half, value in halves:
            add(half, value, whole - halves[0][1] - halves[1][1])
    raise InputError("the term is too rough for a sum over so many ranks: give a smooth law, or a smaller m.")


def long_sum(term: Summand, first: Any, count: Any) -> Any:
    """The sum of term(first + j) over 0 <= j < count, for a term that is smooth and has one peak at most."""
    with mp.extraprec(GUARD_BITS + 16 * (max(0, mp.mag(first)) // 16)):
        return refined_total(term, panels(first, count))


def long_integral(term: Summand, start: Any, end: Any = mp.inf) -> Any:
    """The integral of such a term from `start` > 0 to `end`."""
    with mp.extraprec(GUARD_BITS):
        return refined_total(term, stretches(0, start, end))

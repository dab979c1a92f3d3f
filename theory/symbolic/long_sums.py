"""Sums and integrals of any smooth term, however long or infinite, to mpmath's working precision.

A range is cut into panels that grow in the logarithm of the rank, and the least certain panel is halved
until none is in doubt. A short panel is added up. A long one is an integral by Gauss's rule, with Gregory's
corrections at its ends.
"""

import heapq
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from mpmath import mp
from numpy.polynomial.legendre import leggauss

from zipf_rhm.errors import InputError

BITS_PER_NODE = 5  # what a node gains for a power of k, on a panel from k to 2k
GUARD_BITS = 12
MAX_GAUSS_BITS = 1200  # beyond this a rule takes longer to find than most sums take term by term
MAX_TERMS = 2**17
MAX_HALVINGS = 2000

Summand = Callable[[Any], Any]


@lru_cache(maxsize=64)
def gauss_rule(size: int, precision: int) -> list[tuple[Any, Any]]:
    """Nodes from -1/2 to 1/2 and their weights, polished in whole numbers, which are faster than mpmath's."""
    bits = precision + size + 32
    one = 1 << bits
    # The recurrence p_(j+1) = y p_j - beta_j p_(j-1), in y = 4 t, where its values stay near 1.
    betas = [4 * j * j * one // (4 * j * j - 1) for j in range(size)]
    norm = mp.fprod(mp.ldexp(beta, -bits) for beta in betas[1:])
    rule = []
    for guess in leggauss(size)[0][: size // 2]:
        y = int(mp.ldexp(2 * guess, bits))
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


@lru_cache(maxsize=16)
def gregory_coefficients(count: int, precision: int) -> list[Any]:
    """Those of z, z^2, ... in z / ln(1 + z)."""
    found = [mp.one]
    with mp.workprec(precision + 10):
        for n in range(1, count + 1):
            found.append(-mp.fsum(found[n - j] * (-1) ** j / (j + 1) for j in range(1, n + 1)))
    return found[1:]


def end_correction(values: Iterable[Any], negligible: Any) -> tuple[Any, Any]:
    """A sum's excess over its integral at one end, from the terms that lead inwards; and the doubt in it."""
    diagonal: list[Any] = []
    total, doubt, before = mp.zero, mp.inf, mp.inf
    coefficients = gregory_coefficients(rule_size(), mp.prec)
    with mp.extraprec(rule_size()):  # each difference may lose a bit
        for coefficient, value in zip(coefficients, values, strict=False):
            diagonal = list(itertools.accumulate(diagonal, operator.sub, initial=value))
            total += (step := coefficient * diagonal[-1])
            doubt, before = abs(step) + before, abs(step)
            if doubt <= negligible:
                break
    return total, doubt


def log_integral(term: Summand, origin: Any, middle: Any, width: Any) -> Any:
    """The integral of term(origin + y) over a range of ln(y) of this width about y = `middle`."""
    points = ((weight, middle * mp.exp(width * node)) for node, weight in gauss_rule(rule_size(), mp.prec))
    return width * mp.fdot((weight * y, term(origin + y)) for weight, y in points)


class RankRun(NamedTuple):
    """The sum of term(origin + j) over low <= j < high."""

    origin: Any
    low: int
    high: int

    @property
    def is_exact(self) -> bool:
        return not self.low or self.high - self.low <= 3 * rule_size() or mp.prec > MAX_GAUSS_BITS

    def value(self, term: Summand) -> tuple[Any, Any]:
        """The sum, and the doubt that halving would not show."""
        ranks = range(self.low, self.high)
        if self.is_exact:
            if self.high > MAX_TERMS and mp.prec > MAX_GAUSS_BITS:
                raise InputError(f"a sum of over {MAX_TERMS} terms is limited to 300 digits: ask for fewer.")
            return mp.fsum(term(self.origin + j) for j in ranks), mp.zero
        width = mp.log1p(mp.mpf(self.high - 1 - self.low) / self.low)
        integral = log_integral(term, self.origin, self.low * mp.exp(width / 2), width)
        corrections, doubts = zip(
            *(
                end_correction((term(self.origin + j) for j in inwards), mp.eps * abs(integral))
                for inwards in (ranks, reversed(ranks))
            ),
            strict=True,
        )
        return integral + sum(corrections), sum(doubts)

    def halves(self) -> tuple["RankRun", "RankRun"]:
        middle = math.isqrt(self.low * self.high)
        return self._replace(high=middle), self._replace(low=middle)


class Stretch(NamedTuple):
    """The integral of term(origin + y) over exp(low) < y < exp(high)."""

    origin: Any
    low: Any
    high: Any

    @property
    def is_exact(self) -> bool:
        return False

    def value(self, term: Summand) -> tuple[Any, Any]:
        return log_integral(
            term, self.origin, mp.exp((self.low + self.high) / 2), self.high - self.low
        ), mp.zero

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
        growth = 2 if mp.prec > MAX_GAUSS_BITS else math.isqrt(low) // 2
        yield RankRun(first, low, high := int(min(count, low * growth or mp.prec)))
        low = high


def refined_total(term: Summand, first_panels: Iterable[SumPanel]) -> Any:
    tolerance, tie_break = mp.ldexp(mp.eps, GUARD_BITS // 2), itertools.count()
    heap: list[tuple[Any, int, SumPanel, Any]] = []

    def add(panel: SumPanel, value: Any, doubt: Any) -> None:
        heapq.heappush(heap, (0 if panel.is_exact else -abs(doubt), next(tie_break), panel, value))

    scale = mp.zero
    for panel in first_panels:
        add(panel, value := panel.value(term)[0], value)
        scale += abs(value)
        if abs(value) < mp.eps * scale:
            break
    for _ in range(MAX_HALVINGS):
        if not heap or -heap[0][0] <= tolerance * scale:
            return mp.fsum(entry[-1] for entry in heap)
        *_, panel, whole = heapq.heappop(heap)
        halves = [(half, *half.value(term)) for half in panel.halves()]
        scale += sum(abs(value) for _, value, _ in halves) - abs(whole)
        for half, value, doubt in halves:
            add(half, value, abs(whole - halves[0][1] - halves[1][1]) + doubt)
    raise InputError("the term is too rough for a sum over so many ranks: give a smooth law, or a smaller m.")


def long_sum(term: Summand, first: Any, count: Any) -> Any:
    """The sum of term(first + j) over 0 <= j < count, for a term that is smooth and has one peak at most."""
    with mp.extraprec(GUARD_BITS + 16 * (max(0, mp.mag(first)) // 16)):
        return refined_total(term, panels(first, count))


def long_integral(term: Summand, start: Any, end: Any = mp.inf) -> Any:
    """The integral of such a term from `start` > 0 to `end`."""
    with mp.extraprec(GUARD_BITS):
        return refined_total(term, stretches(0, start, end))

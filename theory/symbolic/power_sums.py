"""The sum of k^-(1+a) over `count` values of k from `start` on, for a > -1.

`start` and `count` may be real, which gives zeta(1+a, start) - zeta(1+a, start + count), and `count` may be
infinite. Library zetas would cancel in that difference; here each difference is formed by expm1.
"""

import math
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from mpmath import mp

from zipf_rhm.arrays import FloatArray

BITS_PER_CORRECTION = 5  # from `safe_start` on, each Bernoulli term is (2 pi)^2 times below the last
FLOAT_CORRECTIONS = 10


def safe_start(a: float, corrections: int) -> int:
    return math.ceil(1 + a) + 2 * corrections


def first_terms(lib: Any, a: Any, start: Any, count: Any, shift: int) -> Any:
    """What the sum loses when both of its ends move up by `shift`. `lib` provides expm1 and log1p."""
    ranks = (start + j for j in range(shift))
    return -sum(k ** (-1 - a) * lib.expm1((-1 - a) * lib.log1p(count / k)) for k in ranks)


def far_terms(lib: Any, a: Any, start: Any, count: Any, bernoulli: list[Any]) -> Any:
    """The Euler-Maclaurin value, given B_2j/(2j)! for j = 1, 2, ..."""
    span = lib.log1p(count / start)
    total = (-lib.expm1(-a * span) / a if a else span) - lib.expm1((-1 - a) * span) / (2 * start)
    inverse_square = 1 / start / start
    derivative = (1 + a) * inverse_square
    for j, coefficient in enumerate(bernoulli, 1):
        total -= coefficient * derivative * lib.expm1(-(a + 2 * j) * span)
        derivative = derivative * ((a + 2 * j) * (a + 2 * j + 1)) * inverse_square
    return total * start**-a


@cache
def bernoulli_factors(count: int, precision: int) -> list[Any]:
    with mp.workprec(precision):
        return [mp.bernoulli(2 * j) / mp.factorial(2 * j) for j in range(1, count + 1)]


def power_sum_mpf(a: Any, start: Any, count: Any) -> Any:
    """To mpmath's working precision."""
    corrections = mp.prec // BITS_PER_CORRECTION + 1
    shift = int(max(0, safe_start(float(a), corrections) - start))
    if count <= shift and mp.isint(count):
        return mp.fsum((start + j) ** (-1 - a) for j in range(int(count)))
    bernoulli = bernoulli_factors(corrections, mp.prec)
    # Spare bits for what cancels are several times cheaper than mpmath's own expm1 and log1p.
    lib = SimpleNamespace(expm1=lambda y: mp.exp(y) - 1, log1p=lambda y: mp.log(1 + y))
    with mp.extraprec(sum(max(0, -mp.mag(small)) for small in (count / (start + shift), a or 1, 1 + a))):
        return first_terms(lib, a, start, count, shift) + far_terms(lib, a, start + shift, count, bernoulli)


def power_sum_floats(a: float, start: FloatArray, count: FloatArray) -> FloatArray:
    """For arrays of one shape, with a relative error near 1e-15."""
    bernoulli = [float(factor) for factor in bernoulli_factors(FLOAT_CORRECTIONS, 64)]
    shift = safe_start(a, FLOAT_CORRECTIONS)
    total = np.empty(start.shape)
    near = start < shift
    total[~near] = far_terms(np, a, start[~near], count[~near], bernoulli)
    # Low ranks cost the most, and a staircase has only a few of them. The count follows from the start.
    _, first, copies = np.unique(start[near], return_index=True, return_inverse=True)
    low, length = start[near][first], count[near][first]
    sums = first_terms(np, a, low, length, shift) + far_terms(np, a, low + shift, length, bernoulli)
    total[near] = sums[copies]
    return total


def power_sum_fraction(sigma: int, start: Fraction, count: int) -> Fraction:
    """Exactly. Halving the range keeps most of the fractions short."""
    if count <= 8:
        top, bottom = (
            start.denominator**sigma,
            range(start.numerator, start.numerator + count * start.denominator, start.denominator),
        )
        return sum((Fraction(top, k**sigma) for k in bottom), Fraction(0))
    half = count // 2
    return power_sum_fraction(sigma, start, half) + power_sum_fraction(sigma, start + half, count - half)

"""Monomials in one large variable X: products of powers of X, ln X, ln ln X, ... and of exponentials.

A monomial is a set of pairs (base, power). The base d, a whole number, stands for the d-th iterated logarithm
of X, and 0 for X itself. Any other base is a growing monomial M, and stands for exp(M).
"""

from functools import lru_cache
from typing import Any

import sympy as sp

Monomial = frozenset[tuple[Any, sp.Expr]]
Base = int | Monomial

ONE: Monomial = frozenset()


def iterated_log(depth: int) -> Monomial:
    return frozenset({(depth, sp.S.One)})


def depth_of(monomial: Monomial) -> int | None:
    """d, if the monomial is the d-th iterated logarithm itself."""
    bases = [base for base, _ in monomial]
    if len(bases) == 1 and isinstance(bases[0], int) and monomial == iterated_log(bases[0]):
        return bases[0]
    return None


def log_of(base: Base) -> Monomial:
    return iterated_log(base + 1) if isinstance(base, int) else base


def exp_of(monomial: Monomial) -> Base:
    return depth - 1 if (depth := depth_of(monomial)) else monomial


@lru_cache(maxsize=8192)
def canonical(power: sp.Expr) -> sp.Expr:
    """One spelling for each exponent, so that equal monomials are equal sets."""
    return power if power.is_Atom else sp.cancel(sp.expand_log(power, force=True))


@lru_cache(maxsize=8192)
def times(first: Monomial, second: Monomial, power: sp.Expr = sp.S.One) -> Monomial:
    """first * second^power."""
    powers = dict(first)
    for base, exponent in second:
        powers[base] = canonical(powers.get(base, sp.S.Zero) + power * exponent)
    return frozenset(item for item in powers.items() if item[1] != 0)


def over(first: Monomial, second: Monomial) -> Monomial:
    return times(first, second, sp.S.NegativeOne)


def written(monomial: Monomial, X: sp.Expr) -> sp.Expr:
    factors = []
    for base, power in monomial:
        if isinstance(base, int):
            logarithm = X
            for _ in range(base):
                logarithm = sp.log(logarithm)
            factors.append(logarithm ** sp.factor(power))
        else:
            factors.append(sp.exp(sp.factor(power) * written(base, X)))
    return sp.Mul(*factors)

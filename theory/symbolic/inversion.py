"""Inverting and integrating a function of a large variable, term by term."""

from functools import reduce

import sympy as sp

from zipf_rhm.theory.symbolic.expansions import Expander, NoExpansion, Series, Term, TooShort, monomial_series
from zipf_rhm.theory.symbolic.forms import merged
from zipf_rhm.theory.symbolic.scales import (
    ONE,
    Monomial,
    depth_of,
    iterated_log,
    log_of,
    over,
    times,
    written,
)

MAX_LOGARITHMS = 4
MAX_GROWING_TERMS = 8


def inverse(expander: Expander, function: sp.Expr, k: sp.Symbol, target: Series, count: int) -> Series:
    """The first `count` terms of the k at which a growing function equals a growing target.

    Logarithms are taken of both sides until the left one is c t + (smaller terms), t being an iterated
    logarithm of k. Each round of Newton's method then gives one more term of t. Once the terms no longer
    grow, exp(t) is known to leading order, and the rounds go on with that in place of t.
    """
    logarithms = 1

    def left(value: Series) -> Series:
        series = expander.log_of(function, k, value)
        return reduce(lambda inner, _: expander.log(inner), range(logarithms - 1), series)

    target = expander.log(target)
    while (depth := depth_of((lead := expander.lead(left(monomial_series(iterated_log(0)))))[0])) is None:
        if (logarithms := logarithms + 1) > MAX_LOGARITHMS:
            raise NoExpansion("it is no iterated exponential")
        target = expander.log(target)
    first, coefficient = expander.lead(target)
    terms, slope = [(first, coefficient / lead[1])], (ONE, lead[1])

    def correction() -> Term | Monomial | None:
        """The next term of t, or the size of the error where the series are too short to tell it."""
        value = reduce(lambda inner, _: expander.exp(inner), range(depth or 0), Series(tuple(terms)))
        residual = expander.add(target, expander.scaled(left(value), -1))
        if not residual.terms:
            return None if residual.error is None else over(residual.error, slope[0])
        return over(residual.terms[0][0], slope[0]), merged(residual.terms[0][1] / slope[1])

    while True:
        found = correction()
        size = found[0] if isinstance(found, tuple) else found
        if depth and (size is None or expander.compare(size, ONE) < 0):
            terms, depth = [expander.exp(Series(tuple(terms))).terms[0]], depth - 1
            slope = over(slope[0], terms[0][0]), slope[1] / terms[0][1]
        elif size is None or (not depth and len(terms) == count and expander.compare(size, terms[-1][0]) < 0):
            return Series(tuple(terms), size)
        elif not isinstance(found, tuple):
            raise TooShort("its inverse needs too many terms")
        elif len(terms) > MAX_GROWING_TERMS:
            raise NoExpansion("its inverse has too many growing terms")
        else:
            terms.append(found)


def tail_length(expander: Expander, monomial: Monomial) -> Term | None:
    """The leading term of (the integral of a monomial from X on) / (the monomial); None if it diverges.

    This is the comparison with 1/X, 1/(X ln X), ...: the first of these from which the monomial differs by
    more than the next logarithm gives a ratio R, and the integral is the monomial over -d ln(R)/dX.
    """
    X = sp.Dummy("X", positive=True)
    for depth in range(MAX_LOGARITHMS):
        if (monomial := times(monomial, iterated_log(depth))) == ONE:
            continue
        base, power = expander.dominant(monomial)
        if expander.compare(log_of(base), iterated_log(depth + 1), expander.state) >= 0:
            if expander.regime.sign(power, expander.state) > 0:
                return None
            slope, coefficient = expander.lead(expander.of(written(log_of(base), X).diff(X), X))
            return over(ONE, slope), -1 / (power * coefficient)
    raise NoExpansion("it lies too close to the border of convergence")

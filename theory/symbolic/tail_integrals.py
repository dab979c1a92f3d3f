"""Integrals from k to infinity in a form that does not cancel at large k, by a fixed list of patterns."""

import sympy as sp

from zipf_rhm.theory.symbolic.forms import (
    by_part,
    distributed,
    exponential,
    logarithm,
    merged,
    shifted,
    shifts,
)
from zipf_rhm.theory.symbolic.integrals import uppergamma


def of_product(logs: dict[sp.Expr, sp.Expr], z: sp.Symbol) -> sp.Expr | None:
    """The integral of the function whose logarithm has these parts."""
    logs = dict(logs)
    factor = exponential(logs.pop(sp.S.One, sp.S.Zero))
    p = logs.pop(sp.log(z), sp.S.Zero)
    if not logs:
        return merged(-factor * z ** (p + 1) / (p + 1))
    if len(logs) == 1 and (power := next(iter(logs))).as_base_exp()[0] == z:
        rate, shape = -logs[power], merged((p + 1) / power.as_base_exp()[1])
        if shape == 1:
            return merged(factor / (rate * power.as_base_exp()[1])) * exponential(-rate * power)
        return merged(factor * rate**-shape / power.as_base_exp()[1]) * uppergamma(shape, rate * power)
    if p == 0 and logs.keys() == {z, z**2}:
        rate, centre = -logs[z**2], merged(-logs[z] / (2 * logs[z**2]))
        height = factor * sp.exp(merged(rate * centre**2))
        return merged(height * sp.sqrt(sp.pi / rate) / 2) * sp.erfc(sp.sqrt(rate) * (z - centre))
    # In t = ln z, the integrand gains a factor e^t.
    t = sp.Dummy("t", positive=True)
    exponent = ((p + 1) * t + sp.Add(*(c * part for part, c in logs.items()))).xreplace({sp.log(z): t})
    inner = None if exponent.has(z) else of_product(by_part(exponent, t), t)
    return None if inner is None else factor * inner.xreplace({t: sp.log(z)})


def of_term(term: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    for q in shifts(term, k):
        if (found := of_product(by_part(logarithm(shifted(term, k, q)), k), k)) is not None:
            return found.xreplace({k: k + q})
    return None


def tail_integral(summand: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    """The integral from k on, which must converge; None if no pattern fits.

    The patterns are powers, powers times exp(-b k^p), Gaussians, the same in ln k or in k + q, and sums of
    these. A difference is left to quadrature, since the difference of its integrals would lose digits.
    """
    if (whole := of_term(summand, k)) is not None:
        return whole
    terms = sp.Add.make_args(distributed(summand))
    if len(terms) == 1 or any(term.could_extract_minus_sign() for term in terms):
        return None
    found = [of_term(term, k) for term in terms]
    return None if None in found else sp.Add(*found)

"""The Euler-Maclaurin formula for a symbolic summand, with its remainder."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer

MAX_CORRECTIONS = 100


@dataclass(frozen=True)
class EulerMaclaurin:
    """A sum as `integral + boundary + sum(corrections) + remainder`, exactly.

    The size of the remainder is at most `bound`. If the summand is completely `monotone` over the range, as
    powers and decaying exponentials are, the remainder lies between 0 and `next_correction`, whose size is
    then the bound. Otherwise the bound is an integral of the summand's derivative.
    """

    integral: sp.Expr
    boundary: sp.Expr
    corrections: tuple[sp.Expr, ...]
    next_correction: sp.Expr
    remainder: sp.Expr
    bound: sp.Expr
    monotone: bool

    @property
    def approximation(self) -> sp.Expr:
        return sp.Add(self.integral, self.boundary, *self.corrections)


def at(expression: sp.Expr, k: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """The value at a point, or the limit at infinity."""
    value = expression.subs(k, point)
    if point.is_infinite and (value.has(sp.nan, sp.oo, -sp.oo, sp.zoo, sp.AccumBounds)):
        value = sp.limit(expression, k, point)
        if value.has(sp.nan, sp.oo, -sp.oo, sp.AccumBounds, sp.Limit):
            raise InputError(
                f"{expression} has no finite limit at {k} = {point}: "
                "give a convergent sum, and declare its symbols positive where they are."
            )
    return value


def tidy(expression: sp.Expr) -> sp.Expr:
    """A derivative with its powers of one base merged, which keeps repeated derivatives short."""
    return sp.powsimp(sp.factor_terms(expression), combine="exp")


def antiderivative(summand: sp.Expr, k: sp.Symbol) -> sp.Expr:
    return tidy(sp.integrate(summand, k, conds="none"))


def euler_maclaurin(summand: Any, limits: tuple[sp.Symbol, Any, Any], order: int = 2) -> EulerMaclaurin:
    """Expand the sum over k = A, A + 1, ..., B for `limits = (k, A, B)`, with `order` Bernoulli corrections.

    B may be infinite. The series usually diverges: at a small A, add the first terms directly.
    """
    p = as_integer("order", order, 0)
    if p > MAX_CORRECTIONS:
        raise InputError(f"order = {p} is above the limit of {MAX_CORRECTIONS}: start the sum later instead.")
    index, A, B = map(sp.sympify, limits)
    if (B - A).is_negative or (B.is_finite and (B - A).is_integer is False):
        raise InputError(f"the sum runs from {A} to {B}: the limits must differ by a whole number >= 0.")
    k = sp.Dummy("t", **{"positive" if A.is_positive else "real": True})
    f = sp.sympify(summand).subs(index, k)
    derivatives = [f]
    for _ in range(2 * p + 4):
        derivatives.append(tidy(derivatives[-1].diff(k)))

    def change(expression: sp.Expr) -> sp.Expr:
        return at(expression, k, B) - at(expression, k, A)

    *corrections, following = (
        sp.bernoulli(2 * j) / sp.factorial(2 * j) * change(derivatives[2 * j - 1]) for j in range(1, p + 2)
    )
    primitive = antiderivative(f, k)
    q = 2 * p + 2
    kernel = (sp.bernoulli(q) - sp.bernoulli(q, k - A - sp.floor(k - A))) / sp.factorial(q)
    # The kernel keeps one sign, so two even derivatives of one sign place the remainder within the next term.
    inside = A + sp.Dummy(nonnegative=True)
    sign, later = (sp.sign(derivatives[j].subs(k, inside)) for j in (q, q + 2))
    monotone = bool(sign == later and sign.is_number)
    variation = sp.Integral(abs(derivatives[q]), (k, A, B))
    return EulerMaclaurin(
        integral=sp.Integral(f, (k, A, B)) if primitive.has(sp.Integral) else change(primitive),
        boundary=(at(f, k, A) + at(f, k, B)) / 2,
        corrections=tuple(corrections),
        next_correction=following,
        remainder=sp.Integral(kernel * derivatives[q], (k, A, B)),
        bound=abs(following) if monotone else 2 * abs(sp.bernoulli(q)) / sp.factorial(q) * variation,
        monotone=monotone,
    )


def tail_expansion(summand: Any, k: sp.Symbol, kappa: sp.Symbol, theta: sp.Expr, order: int) -> list[sp.Expr]:
    """Terms 0..order, in derivatives at kappa, of the sum from k = kappa + theta to infinity.

    Each Euler-Maclaurin term is moved from the first rank back to kappa by its Taylor series. The
    polynomials in theta that come out are Bernoulli's.
    """
    expansion = euler_maclaurin(summand, (k, kappa, sp.oo), order // 2)
    graded = {0: expansion.integral, 1: expansion.boundary}
    graded |= {2 * j: correction for j, correction in enumerate(expansion.corrections, 1)}
    terms = [sp.S.Zero] * (order + 1)
    for grade, derivative in graded.items():
        for r in range(order + 1 - grade):
            terms[grade + r] += theta**r / sp.factorial(r) * derivative
            derivative = tidy(derivative.diff(kappa))
    return [tidy(term) for term in terms]

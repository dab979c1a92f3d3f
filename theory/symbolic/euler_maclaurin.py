"""The Euler-Maclaurin formula for a symbolic summand, with its remainder."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.symbolic.antiderivatives import antiderivative
from zipf_rhm.theory.symbolic.derivatives import Derivatives, tidy
from zipf_rhm.theory.symbolic.growth import Growth
from zipf_rhm.theory.symbolic.integrals import NumericalIntegral, Piecewise, RemainderKernel
from zipf_rhm.theory.symbolic.smoothness import FLOAT_DIGITS, MAX_EXACT_ARGUMENT, Range, Smooth, substituted

MAX_CORRECTIONS = 100
MAX_TIDIED_TERMS = 20


@dataclass(frozen=True)
class EulerMaclaurin:
    """A sum as `integral + boundary + sum(corrections) + remainder`, exactly.

    The size of the remainder is at most `bound`. If the summand's derivatives are `monotone` over the range,
    as those of powers and decaying exponentials are, the remainder lies between 0 and `next_correction`,
    whose size is then the bound. Otherwise the bound is an integral of the summand's derivative.

    `assumptions` are the conditions on the symbols under which the summand is smooth and the sum converges.
    Where one fails, the integral, the remainder and the bound are NaN.
    """

    integral: sp.Expr
    boundary: sp.Expr
    corrections: tuple[sp.Expr, ...]
    next_correction: sp.Expr
    remainder: sp.Expr
    bound: sp.Expr
    monotone: bool
    assumptions: tuple[sp.Basic, ...] = ()

    @property
    def approximation(self) -> sp.Expr:
        return sp.Add(self.integral, self.boundary, *self.corrections)


class Summand:
    """A function of `t` that is smooth over its range and, if that is infinite, has a convergent sum."""

    def __init__(self, summand: Any, limits: tuple[sp.Symbol, Any, Any]) -> None:
        if (
            not isinstance(limits, tuple | list | sp.Tuple)
            or len(limits) != 3
            or not isinstance(limits[0], sp.Symbol)
        ):
            raise InputError(
                f"limits = {limits!r} is not (k, A, B): give a symbol and its first and last value."
            )
        index = limits[0]
        f, A, B = map(
            _expression, ("the summand", "the first limit", "the last limit"), (summand, *limits[1:])
        )
        if A.has(index) or B.has(index):
            raise InputError(f"the limits depend on the index {index}: give them in other symbols.")
        if f.has(sp.oo, -sp.oo) and not f.has(index):
            raise InputError(f"the summand is {f}: give a finite one.")
        if any(x != index and str(x) == str(index) for x in f.free_symbols):
            raise InputError(
                f"the summand's {index} has other assumptions than the index: use one symbol for both."
            )
        finite = not (A.is_infinite or B.is_infinite)
        if A is sp.oo or B is -sp.oo or (finite and ((B - A).is_negative or (B - A).is_integer is False)):
            raise InputError(f"the sum runs from {A} to {B}: the limits must differ by a whole number >= 0.")
        # Parameters are real unless declared otherwise.
        symbols = (f.free_symbols | A.free_symbols | B.free_symbols) - {index}
        real = {
            x: sp.Dummy(x.name, **x.assumptions0 | {"real": True})
            for x in symbols
            if x.is_Symbol and x.is_real is None
        }
        self._users = {dummy: x for x, dummy in real.items()}
        self.A, self.B = A.xreplace(real), B.xreplace(real)
        self.range = Range(index, self.A, self.B)
        self.t = self.range.t
        self.f = self.range.smooth(f.subs(index, self.t).xreplace(real))
        self._growth = {way * sp.oo: Growth(self.range, way) for way in (1, -1) if way * sp.oo in (A, B)}
        for growth in self._growth.values():
            growth.require_convergence(self.f)

    def at(self, derivative: sp.Expr, end: sp.Expr) -> sp.Expr:
        """The value of f or of a derivative. At infinity they vanish, since the sum converges."""
        if end.is_infinite:
            return sp.S.Zero
        short = len(sp.Add.make_args(derivative)) <= MAX_TIDIED_TERMS
        return substituted(tidy(derivative) if short else derivative, self.t, end)

    def integral(self) -> sp.Expr:
        unevaluated = NumericalIntegral(self.f, (self.t, self.A, self.B)).doit()
        if (primitive := antiderivative(self.f, self.t)) is None:
            return unevaluated
        known = len(self.range.assumptions)
        low, high = (
            self._growth[end].finite_part(primitive) if end.is_infinite else self.at(primitive, end)
            for end in (self.A, self.B)
        )
        del self.range.assumptions[known:]  # the primitive's own conditions are handled below
        if low is None or high is None:
            return unevaluated
        divisors = {p.base for p in primitive.atoms(sp.Pow) if p.exp.is_negative and not p.base.has(self.t)}
        doubtful = [
            sp.Ne(x, 0) for x in sp.ordered(divisors) if not self.range.sign(x) and not self.range.sign(-x)
        ]
        return Piecewise((high - low, sp.And(*doubtful)), (unevaluated, True))

    def finished(self, expression: sp.Expr) -> sp.Expr:
        """In the user's own symbols."""
        return expression.xreplace(self._users)

    def conditional(self, expression: sp.Expr) -> sp.Expr:
        """The same, and NaN wherever an assumption fails."""
        conditions = [x for x in self.range.assumptions if not isinstance(x, Smooth)]
        return self.finished(Piecewise((expression, sp.And(*conditions))) if conditions else expression)


def _expression(name: str, value: Any) -> sp.Expr:
    """A SymPy expression in which each short decimal is the fraction that it stands for."""
    try:
        expression = sp.sympify(value)
    except sp.SympifyError:
        expression = None
    if (
        not isinstance(expression, sp.Expr)
        or isinstance(expression, sp.Lambda)
        or expression.has(sp.nan, sp.zoo)
    ):
        raise InputError(f"{name} is {value!r}: give a number or a SymPy expression.")

    def exact(x: sp.Float) -> sp.Expr:
        fraction = sp.Rational(str(x))
        return fraction if fraction.q <= MAX_EXACT_ARGUMENT else sp.Float(str(x), FLOAT_DIGITS)

    return expression.xreplace({x: exact(x) for x in expression.atoms(sp.Float)})


def _order(order: Any, limit: int) -> int:
    if (order := as_integer("order", order, 0)) > limit:
        raise InputError(f"order = {order} is above the limit of {limit}: start the sum later instead.")
    return int(order)


def euler_maclaurin(summand: Any, limits: tuple[sp.Symbol, Any, Any], order: int = 2) -> EulerMaclaurin:
    """Expand the sum over k = A, A + 1, ..., B for `limits = (k, A, B)`, with `order` Bernoulli corrections.

    Either limit may be infinite. The series usually diverges: at a small A, add the first terms directly.
    A summand that is not smooth over the whole range is refused, and so is a sum that does not converge.
    """
    q = 2 * _order(order, MAX_CORRECTIONS) + 2
    term = Summand(summand, limits)
    t, A, B = term.t, term.A, term.B
    derivatives = Derivatives(term.f, t, q + 2)

    def correction(j: int) -> sp.Expr:
        slope = derivatives[j - 1]
        return term.finished(sp.bernoulli(j) / sp.factorial(j) * (term.at(slope, B) - term.at(slope, A)))

    *corrections, following = map(correction, range(2, q + 1, 2))
    # Counting x from a term of the sum keeps the parameters out of the kernel.
    x, origin = sp.Dummy("x", real=True), next((end for end in (A, B) if not end.is_infinite), sp.S.Zero)
    highest = derivatives[q]
    weighted = RemainderKernel(q, x) * highest.subs(t, origin + x)
    remainder = NumericalIntegral(
        weighted, (x, *(end if end.is_infinite else end - origin for end in (A, B)))
    )
    # The kernel keeps one sign, so two even derivatives of one sign place the remainder within the next term.
    monotone = derivatives.share_a_sign((q, q + 2), term.range.sign)
    variation = NumericalIntegral(sp.Abs(highest, evaluate=False), (t, A, B))
    bound = abs(following) if monotone else 2 * abs(sp.bernoulli(q)) / sp.factorial(q) * variation
    return EulerMaclaurin(
        integral=term.conditional(term.integral()),
        boundary=term.finished((term.at(term.f, A) + term.at(term.f, B)) / 2),
        corrections=tuple(corrections),
        next_correction=following,
        remainder=term.conditional(remainder.doit()),
        bound=term.conditional(bound),
        monotone=monotone,
        assumptions=tuple(map(term.finished, term.range.assumptions)),
    )


def tail_expansion(summand: Any, k: sp.Symbol, kappa: sp.Symbol, theta: sp.Expr, order: int) -> list[sp.Expr]:
    """Terms 0..order, in derivatives at kappa, of the sum from k = kappa + theta to infinity.

    Term 0 is the integral from kappa on. Moving each Euler-Maclaurin term from the first rank back to kappa
    by its Taylor series makes term j equal to -B_j(theta) / j! times derivative j - 1 of the summand. If the
    sum converges only under a condition, term 0 is a Piecewise that states it.
    """
    order, theta = _order(order, 2 * MAX_CORRECTIONS), _expression("theta", theta)
    term = Summand(summand, (k, kappa, sp.oo))
    derivatives = Derivatives(term.f, term.t, order - 1)
    terms = [term.conditional(term.integral())]
    for j in range(1, order + 1):
        polynomial = (
            sp.S.Half - theta if j == 1 else sp.factor_terms(sp.bernoulli(j, theta)) / -sp.factorial(j)
        )
        terms.append(polynomial * term.finished(term.at(derivatives[j - 1], term.A)))
    return terms

"""Proofs that a summand is smooth over a range, or the conditions on its parameters under which it is."""

import math
from typing import Any

import sympy as sp
from mpmath import iv
from sympy.core.function import AppliedUndef

from zipf_rhm.errors import InputError

MAX_BOXES, MAX_DEGREE, MAX_SLOPES = 2000, 40, 2
MAX_EXACT_ARGUMENT, FLOAT_DIGITS = 1000, 60
SMOOTH_EVERYWHERE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.erf, sp.erfc)
SMOOTH_WHERE_REAL = (sp.tanh, sp.sech, sp.atan, sp.asinh)
SMOOTH_WHERE_POSITIVE = (
    sp.log,
    sp.gamma,
    sp.loggamma,
    sp.polygamma,
    sp.LambertW,
    sp.expint,
    sp.Ei,
    sp.besselj,
)
PIECEWISE = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Heaviside)
FACTORIALS = (sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial, sp.FallingFactorial)
QUOTIENTS = {
    sp.tan: sp.cos,
    sp.sec: sp.cos,
    sp.cot: sp.sin,
    sp.csc: sp.sin,
    sp.coth: sp.Id,
    sp.csch: sp.Id,
    sp.acot: sp.Id,
}
INTERVAL_FUNCTIONS = {sp.log: iv.log, sp.sin: iv.sin, sp.cos: iv.cos}


class Smooth(sp.logic.boolalg.Boolean):  # type: ignore[misc]
    """The assumption that an undefined function has all derivatives over the range."""


def is_positive(value: sp.Expr) -> sp.Basic:
    """The condition value > 0, written as s > 1 in place of s - 1 > 0."""
    if (known := value.is_extended_positive) is not None:
        return sp.S(known)
    number, rest = value.as_coeff_Add()
    return sp.Gt(rest, -number).canonical


def substituted(expression: sp.Expr, t: sp.Symbol, value: sp.Expr) -> sp.Expr:
    """`subs`, but powers and factorials too long to write out become floats."""
    if isinstance(expression, sp.Derivative | sp.Subs) or not expression.args:
        return expression.subs(t, value)
    if not expression.has(t):
        return expression
    *others, last = (substituted(x, t, value) for x in expression.args)
    written_out = expression.is_Pow or isinstance(expression, sp.gamma | sp.loggamma | sp.polygamma)
    if written_out and last.is_Rational and max(abs(last), last.q) > MAX_EXACT_ARGUMENT:
        last = sp.Float(last, FLOAT_DIGITS)
    return expression.func(*others, last)


class Range:
    """The values A <= t <= B, and the assumptions made so far. `index` is the user's name for t."""

    def __init__(self, index: sp.Symbol, A: sp.Expr, B: sp.Expr) -> None:
        self.index, self.A, self.B = index, A, B
        self.t = sp.Dummy("t", **{"positive" if A.is_positive else "real": True})
        self.assumptions: list[sp.Basic] = []
        self._signs: dict[sp.Expr, int | None] = {}

    def shown(self, expression: sp.Expr) -> str:
        """An expression for a message, in the user's own symbols."""
        names = {x: sp.Symbol(x.name) for x in expression.atoms(sp.Dummy)}
        return str(expression.xreplace(names | {self.t: sp.Symbol(self.index.name)}))

    def assume(self, condition: sp.Basic) -> bool:
        """Record a condition on the parameters, unless it is known. False if it cannot hold."""
        if condition not in (sp.true, sp.false, *self.assumptions):
            self.assumptions.append(condition)
        return condition is not sp.false

    def sign(self, g: sp.Expr, slopes: int = MAX_SLOPES) -> int | None:
        """1 or -1 if g is proved to keep that sign, and never to be 0. Otherwise None."""
        if self._signs.get(g) is None:
            self._signs[g] = self._prove_sign(g, slopes)
        return self._signs[g]

    def _prove_sign(self, g: sp.Expr, slopes: int) -> int | None:
        if g.has(AppliedUndef):
            return None
        step = sp.Dummy(nonnegative=True)
        views = [g] + [g.xreplace({self.t: end + way * step}) for end, way in self._ends() if end.is_finite]
        for view in views:
            if view.is_positive or view.is_negative:
                return 1 if view.is_positive else -1
        if not g.has(self.t):
            return 1 if is_positive(g) in self.assumptions else None
        if g.free_symbols == {self.t} and (found := self._search(g)[0]):
            return found
        if slopes:
            for sign in (1, -1):
                if self._least_is_positive(sign * g, slopes) is sp.true:
                    return sign
        return None

    def _ends(self) -> list[tuple[sp.Expr, int]]:
        return [(self.A, 1), (self.B, -1)]

    def _least_is_positive(self, g: sp.Expr, slopes: int = MAX_SLOPES) -> sp.Basic | None:
        """The condition for g > 0, if g is monotone and so has its least value at an end."""
        if g.has(AppliedUndef):
            return None
        slope = g.diff(self.t)
        direction = self.sign(slope, slopes - 1)
        if direction is None and self.A.is_finite:
            # The slope may touch 0, as that of t - log t does at 1.
            onward = sp.together(slope).xreplace({self.t: self.A + sp.Dummy(nonnegative=True)})
            direction = 1 if onward.is_nonnegative else -1 if onward.is_nonpositive else None
        if direction is None and slope.has(self.t):
            return None
        conditions = []
        for end, way in self._ends():
            if direction != -way:
                if not end.is_infinite:
                    conditions.append(is_positive(substituted(g, self.t, end)))
                elif slope.has(self.t):
                    return None
                else:
                    conditions.append(is_positive(-way * slope))
        return sp.And(*conditions)

    def _search(self, g: sp.Expr) -> tuple[int | None, str | None]:
        """The sign of a g without parameters, or else a point at which it may vanish."""
        low = self.A if self.A.is_number else sp.S(0 if self.A.is_nonnegative else -sp.oo)
        low = sp.S.One if not self.A.is_number and (self.A - 1).is_nonnegative else low
        high = self.B if self.B.is_number else sp.oo
        if g.is_polynomial(self.t) and not any(p.exp > MAX_DEGREE for p in g.atoms(sp.Pow)):
            polynomial = sp.Poly(g, self.t)
            if polynomial.domain in (sp.ZZ, sp.QQ) and 0 < polynomial.degree() <= MAX_DEGREE:
                roots = polynomial.real_roots()
                for root in roots:
                    if low <= root <= high:
                        return None, f"at {self.index} = {root if root.is_Rational else root.evalf(6)}"
                # The sign changes at each root on the way down from infinity.
                return int(sp.sign(polynomial.LC())) * (-1) ** sum(bool(r > high) for r in roots), None
        boxes = [(math.nextafter(float(low), -math.inf), math.nextafter(float(high), math.inf))]
        for _ in range(MAX_BOXES):
            left, right = boxes.pop()
            try:
                values = _enclosure(g, iv.mpf([left, right]))
            except (KeyError, TypeError):
                return None, None
            except (ValueError, ArithmeticError):
                values = iv.mpf([-1, 1])
            if not isinstance(values, iv.mpf) or 0 in values:
                middle = left + 1 + abs(left) if right == math.inf else (left + right) / 2
                middle = (
                    (0.0 if right == math.inf else right - 1 - abs(right)) if left == -math.inf else middle
                )
                if not math.isfinite(middle):
                    return None, None
                if right - left < 1e-9 * max(1, abs(middle)):
                    return None, f"near {self.index} = {round(middle, 6) + 0:g}"
                boxes += [(middle, right), (left, middle)]
            elif not boxes:
                # g is continuous, since inner expressions are checked first.
                return (1 if values.a > 0 else -1), None
        return None, None

    def smooth(self, f: sp.Expr) -> sp.Expr:
        """f, in a form whose every part is smooth over the range. Anything else is refused."""
        t = self.t
        if not f.has(t) or f == t:
            return f
        if isinstance(f, PIECEWISE):
            f = f.func(*map(self.smooth, f.args))
            f = f.rewrite(sp.Piecewise) if isinstance(f, PIECEWISE) else f
        if isinstance(f, sp.Piecewise):
            decided = f.xreplace({c: self._decide(c) for c in f.atoms(sp.core.relational.Relational)})
            if isinstance(decided, sp.Piecewise) or decided.has(sp.nan):
                raise self._not_smooth(f)
            return self.smooth(decided)
        if isinstance(f, FACTORIALS) and (plain := f.rewrite(sp.gamma, piecewise=False)) != f:
            return self.smooth(plain)
        if isinstance(f, sp.harmonic) and len(f.args) == 1:
            return self.smooth(sp.polygamma(0, f.args[0] + 1) + sp.EulerGamma)
        if not (f.is_Add or f.is_Mul or f.is_Pow or f.is_Function):
            raise self._not_smooth(f)
        if (rebuilt := f.func(*map(self.smooth, f.args))) != f:
            return self.smooth(rebuilt)
        self._check_outermost(f)
        return f

    def _check_outermost(self, f: sp.Expr) -> None:
        last = f.args[-1]
        if f.is_Pow:
            if f.exp.has(self.t) and f.base.is_negative:
                raise InputError(
                    f"{self.shown(f)} alternates, so it is not smooth: sum the even and the odd terms apart."
                )
            if not (f.exp.is_integer and f.exp.is_nonnegative):
                self._require_sign(f, f.base, either=bool(f.exp.is_integer))
        elif f.func in QUOTIENTS:
            self._require_sign(f, QUOTIENTS[f.func](last), either=True)
        elif isinstance(f, SMOOTH_WHERE_POSITIVE) and not any(x.has(self.t) for x in f.args[:-1]):
            self._require_sign(f, last, either=False)
        elif isinstance(f, AppliedUndef):
            self.assume(Smooth(f.xreplace({self.t: self.index})))
        elif not (
            f.is_Add
            or f.is_Mul
            or isinstance(f, SMOOTH_EVERYWHERE)
            or (isinstance(f, SMOOTH_WHERE_REAL) and not last.has(sp.I))
        ):
            raise self._not_smooth(f)

    def _not_smooth(self, f: sp.Expr) -> InputError:
        return InputError(
            f"the summand is not smooth, or not known to be: it holds {self.shown(f)}. "
            "Split the sum into ranges on which it is, or write it with elementary functions."
        )

    def _decide(self, relation: sp.Basic) -> sp.Basic:
        sign = self.sign(self.smooth(relation.lhs - relation.rhs))
        return relation if sign is None else relation.func(sign, 0)

    def _require_sign(self, f: sp.Expr, g: sp.Expr, *, either: bool) -> None:
        """g must be positive for f to be smooth, or of `either` sign."""
        if (sign := self.sign(g)) == 1 or (sign and either):
            return
        where = f"from {self.index} = {self.shown(self.A)} to {self.shown(self.B)}"
        if sign:
            raise InputError(f"{self.shown(f)} is not real and smooth {where}: {self.shown(g)} is negative.")
        if g.free_symbols.union(self.A.free_symbols, self.B.free_symbols) != {self.t} and not g.has(sp.I):
            ways = [self._least_is_positive(way * g) for way in ((1, -1) if either else (1,))]
            ways = [way for way in ways if way is not None] if g.has(self.t) else [is_positive(g)]
            if self.assume(sp.Or(*ways)):
                self._signs[g] = None if either else 1
                return
        point = self._search(g)[1] if g.free_symbols == {self.t} else None
        for end, _ in self._ends():
            if not point and end.is_finite and substituted(g, self.t, end).is_zero:
                point = f"at {self.index} = {self.shown(end)}"
        if point:
            raise InputError(
                f"{self.shown(f)} is singular {point}: split the sum there, and add near terms directly."
            )
        raise InputError(
            f"{self.shown(f)} may be singular {where}, since {self.shown(g)} may vanish: "
            "give numbers for its symbols, or declare them positive."
        )


def _enclosure(g: sp.Expr, box: Any) -> Any:
    """An interval that holds every value of g for its one symbol in `box`."""
    if g.is_Symbol:
        return box
    if g.is_number:
        value = float(g)
        if not g.is_Integer or abs(value) > 2**53:
            return iv.mpf([math.nextafter(value, -math.inf), math.nextafter(value, math.inf)])
        return iv.mpf(value)
    parts = [_enclosure(argument, box) for argument in g.args]
    if g.is_Add or g.is_Mul:
        return sum(parts) if g.is_Add else math.prod(parts)
    if g.is_Pow:
        return parts[0] ** int(g.exp) if g.exp.is_Integer else _exp(parts[1] * iv.log(parts[0]))
    return (_exp if g.func is sp.exp else INTERVAL_FUNCTIONS[g.func])(*parts)


def _exp(box: Any) -> Any:
    """Widened at huge arguments, where a tower of exponentials would not fit in memory."""
    low, high = float(box.a), float(box.b)
    if max(abs(low), abs(high)) < 1e15:
        return iv.exp(box)
    return iv.exp(
        iv.mpf([min(box.a, 1e15) if low > -1e15 else "-inf", max(box.b, -1e15) if high < 1e15 else "inf"])
    )

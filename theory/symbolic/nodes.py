"""Elementary operations that stay unevaluated, each with its exact, mpmath and NumPy value."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp
from sympy.core.symbol import Str

from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import calculus
from zipf_rhm.theory.symbolic.evaluation import MAX_DIGITS, Node, RangeNode, as_mpf, compare, length, rational
from zipf_rhm.theory.symbolic.floats import Arrays

MAX_ROOT = 12
MAX_ROOTED_DIGITS = 100


class AnyFails(Node):
    """AnyFails(u, n) is 1 - (1 - u)^n, kept accurate at small u. More pairs (u, n) add more factors."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        pairs = [(u, n) for u, n in zip(arguments[::2], arguments[1::2], strict=True) if 0 not in (u, n)]
        if 2 * len(pairs) < len(arguments):
            return cls(*(item for pair in pairs for item in pair))
        if any(u == 1 and n.is_positive for u, n in pairs):
            return sp.S.One
        if len(pairs) == 1 and 1 in pairs[0]:
            return pairs[0][0]
        return None if pairs else sp.S.Zero

    @property
    def pairs(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return list(zip(self.args[::2], self.args[1::2], strict=True))

    def definition(self, evaluate: bool = True) -> sp.Expr:
        return 1 - sp.Mul(*(sp.Pow(1 - u, n, evaluate=evaluate or not u.is_Rational) for u, n in self.pairs))

    def length(self) -> float:
        return sum(float(n) * length(u) if n.is_Integer else math.inf for u, n in self.pairs)

    def rational(self) -> sp.Rational:
        return 1 - sp.Mul(*((1 - rational(u)) ** n for u, n in self.pairs))

    def mpf(self) -> Any:
        log_success = mp.fsum(as_mpf(n) * mp.log1p(-min(as_mpf(u), 1)) for u, n in self.pairs)
        return -mp.expm1(max(log_success, -mp.prec))

    def floats(self, arrays: Arrays) -> Any:
        # A summed tail can round above 1, and an n beyond the floats must not turn u = 0 into NaN.
        terms = (np.minimum(arrays(n), 1e308) * np.log1p(-np.minimum(arrays(u), 1)) for u, n in self.pairs)
        return 0.0 - np.expm1(sum(terms))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        # SymPy's rule for powers divides by 1 - u, which is 0 until a rule is resolved.
        slope = sp.S.Zero
        for index, (u, n) in enumerate(self.pairs):
            others = 1 - AnyFails(*self.args[: 2 * index], *self.args[2 * index + 2 :])
            slope += others * n * (1 - u) ** (n - 1) * u.diff(symbol)
            if n.has(symbol):
                slope -= others * (1 - u) ** n * sp.log(1 - u) * n.diff(symbol)
        return slope

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any = None, cdir: int = 0) -> sp.Expr:
        if any(n.has(x) for _, n in self.pairs):
            return super()._eval_as_leading_term(x, logx, cdir)
        leading = [(u.as_leading_term(x, cdir=cdir), n) for u, n in self.pairs]
        limits = [item for u, n in leading for item in (sp.limit(u, x, 0), n)]
        if (value := AnyFails(*limits)) != 0:
            return value
        return sp.Add(*(n * u for u, n in leading)).as_leading_term(x)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        # Inside a power, SymPy would swallow a refusal.
        parts = [part._eval_nseries(x, n, logx, cdir).removeO() for part in self.args]
        plain = sp.Expr.__new__(AnyFails, *parts).definition()
        return plain._eval_nseries(x, n, logx, cdir) + sp.Order(x**n, x)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.definition(evaluate=False))})"

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.definition(evaluate=False))}\right)"


class Clip(RangeNode):
    """Clip(value, low, high) is the value, kept within the limits."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        value, low, high = arguments
        if not all(argument.is_number for argument in arguments):
            return None
        if high is not sp.oo and compare(value, high) >= 0:
            return high
        return low if compare(value, low) <= 0 else value

    def definition(self) -> sp.Expr:
        value, low, high = self.arguments
        return sp.Min(high, sp.Max(low, value, evaluate=False), evaluate=False)

    def floats(self, arrays: Arrays) -> Any:
        return np.clip(*map(arrays, self.arguments))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        value, low, high = self.arguments
        slopes = [part.diff(symbol) for part in self.arguments]
        return sp.Piecewise((slopes[1], value < low), (slopes[2], value > high), (slopes[0], True))

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        near = self.subs(x, calculus.NEAR)
        active = [part for part in self.arguments if part.subs(x, calculus.NEAR) == near]
        if not active or self.arguments[0].subs(x, 0).has(*calculus.UNDEFINED):
            raise calculus.refusal()
        return active[0]._eval_nseries(x, n, logx, cdir)


class Power(Node):
    """A positive base to a power that SymPy would labour over: 0.6180339887, or 10^12."""

    is_positive = True
    stays = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        base, exponent = arguments
        if is_awkward(base, exponent):
            return None
        # For the root of a sum SymPy asks whether each node in it is 1, to 100 digits where it is.
        return sp.Pow(
            base,
            exponent,
            evaluate=not (base.is_Add and base.has(Node) and exponent.is_Rational and exponent.q > 1),
        )

    def definition(self) -> sp.Expr:
        return sp.Pow(*self.args, evaluate=False)

    def mpf(self) -> Any:
        with mp.extraprec(max(0, mp.mag(as_mpf(self.args[1])))):
            return mp.power(*map(as_mpf, self.args))

    def floats(self, arrays: Arrays) -> Any:
        return np.power(*map(arrays, self.args))

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr:
        return power(self.args[0], self.args[1] * exponent)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        base, exponent = self.args
        return exponent * power(base, exponent - 1) * base.diff(symbol)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        factor, order = self.args[0].leadterm(x)
        rest, exponent = sp.expand_mul(self.args[0] / (factor * x**order)), self.args[1]
        terms = sp.ceiling(n - order * exponent)
        series = sp.Pow(rest, exponent)._eval_nseries(x, max(terms, 1), logx, cdir)
        return sp.expand_mul(power(factor, exponent) * x ** (order * exponent) * series)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any = None, cdir: int = 0) -> sp.Expr:
        factor, order = self.args[0].leadterm(x)
        return power(factor, self.args[1]) * x ** (order * self.args[1])


def is_awkward(base: sp.Expr, exponent: sp.Expr) -> bool:
    if not exponent.is_Rational or base in (0, 1, sp.oo):
        return False
    if exponent.q > MAX_ROOT:
        return True
    # SymPy takes the roots of numerator and denominator apart, and neither may fit a float.
    if (
        exponent.q > 1
        and (base.is_Rational or isinstance(base, Node))
        and MAX_ROOTED_DIGITS < length(base) < math.inf
    ):
        return True
    return bool(abs(exponent) * length(base.as_coeff_Mul(rational=True)[0]) > MAX_DIGITS)


def power(base: Any, exponent: Any) -> sp.Expr:
    """base^exponent, as a `Power` only where it has to be."""
    return Power(base, exponent)


class Restricted(Node):
    """Restricted(value, parameter, allowed, reason) is the value, unless the parameter is not allowed."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        value, parameter, allowed, reason = arguments
        if not parameter.is_number:
            return None
        # `in` would go through SymPy's set logic, which takes milliseconds.
        if not allowed.start <= parameter <= allowed.end or (
            allowed.left_open and parameter == allowed.start
        ):
            raise InputError(reason.name.format(parameter))
        return value

    def definition(self) -> sp.Expr:
        return self.args[0]

    def floats(self, arrays: Arrays) -> Any:
        return arrays.pointwise(self)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.args[0])})"


def restricted(value: sp.Expr, parameter: sp.Expr, allowed: sp.Interval, reason: str) -> sp.Expr:
    """`reason` has {} for the parameter's value."""
    return Restricted(value, parameter, allowed, Str(reason))


def substitute(expression: sp.Expr, values: Mapping[sp.Expr, Any]) -> sp.Expr:
    """`xreplace`, with every power built by `power`, and with bound symbols left alone."""

    # A series repeats its parts thousands of times.
    known: dict[sp.Basic, sp.Basic] = {}

    def replaced(part: sp.Basic) -> sp.Basic:
        if part in values or not part.args:
            return sp.sympify(values.get(part, part))
        if isinstance(part, sp.Lambda) and not values.keys().isdisjoint(part.variables):
            return substitute(part, {old: new for old, new in values.items() if old not in part.variables})
        if part not in known:
            arguments = tuple(map(replaced, part.args))
            rebuild = power if part.is_Pow else part.func
            known[part] = part if arguments == part.args else rebuild(*arguments)
        return known[part]

    return replaced(expression)

"""Nodes, which stay unevaluated, and the value of an expression that holds them: a fraction, or in mpmath."""

from __future__ import annotations

import hashlib
import math
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_fraction
from zipf_rhm.theory.symbolic import calculus

SHORT_DIGITS = 40_000  # fractions up to this length are written out unasked
MAX_DIGITS = 500_000
GUARD_BITS = 30
# The nodes that lambdified functions refer to, each with its symbols in the order of the call.
LAMBDIFIED: dict[str, tuple[Node, list[sp.Symbol]]] = {}


class Node(sp.Expr):  # type: ignore[misc]
    """An exact quantity that SymPy's own functions would expand eagerly or evaluate badly.

    `doit()` gives its fraction, where that is not too long. With symbols, it gives the `definition`, unless
    the node `stays` because SymPy would go wrong with that. `rewrite(Sum)` gives the definition regardless.
    """

    is_commutative = True
    is_extended_real = True
    stays = False
    has_steps = False  # in its first argument, and is constant between them
    tie_digits = 1000  # as many as `compare` can afford

    def __new__(cls, *arguments: Any) -> sp.Expr:
        arguments = tuple(map(sp.sympify, arguments))
        value = cls.simplified(*arguments)
        return super().__new__(cls, *arguments) if value is None else value

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        """The value, where it is immediate."""
        return None

    def definition(self) -> sp.Expr:
        """The same quantity in SymPy's own terms."""
        raise NotImplementedError

    def length(self) -> float:
        """An upper estimate of the digits of its fraction; infinite if it has none."""
        return math.inf

    def rational(self) -> sp.Rational:
        return self.func(*map(rational, self.args)).definition()

    def mpf(self) -> Any:
        """The value at mpmath's working precision."""
        raise NotImplementedError

    def floats(self, arrays: Any) -> Any:
        """The values at many sizes. `arrays` is a `floats.Arrays`, which gives those of the arguments."""
        raise NotImplementedError

    @cached_property
    def is_number(self) -> bool:
        return not self.free_symbols

    def doit(self, **hints: Any) -> sp.Expr:
        if self.is_number:
            return shortened(self, MAX_DIGITS)
        if not self.stays:
            return self.definition().doit(**hints)
        # A sequence is left as it is, in the form that its sums recognise.
        return self.func(*(part if isinstance(part, sp.Lambda) else part.doit(**hints) for part in self.args))

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        # SymPy asks for one value at many precisions close to each other.
        return sp.Float(_node_value(self, 32 * math.ceil((precision + GUARD_BITS) / 32)), precision=precision)

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.definition())}\right)"

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.definition().diff(symbol)

    def _eval_rewrite_as_Sum(self, *arguments: Any, **hints: Any) -> sp.Expr:
        return self if (plain := self.definition()) is self else plain.rewrite(sp.Sum)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any = None, cdir: int = 0) -> sp.Expr:
        if self.stays:
            return calculus.limit(self, x, cdir)
        return self.definition().as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        if self.stays:
            return calculus.taylor_series(self, x, n, smooth=False)
        return self.definition()._eval_nseries(x, n, logx, cdir)

    def _eval_is_meromorphic(self, x: sp.Symbol, point: sp.Expr) -> bool | None:
        # `sympy.limit` swallows a refusal everywhere but here.
        if self.has(x):
            y = sp.Dummy(positive=True)
            try:
                self.subs(x, 1 / y if point is sp.oo else point + y).as_leading_term(y)
            except (NotImplementedError, sp.PoleError):
                raise calculus.refusal() from None
        return None

    def _eval_rewrite_as_tractable(self, *arguments: Any, limitvar: Any = None, **hints: Any) -> None:
        if self.has(limitvar):
            raise calculus.refusal()

    def _code(self, printer: Any, function: str) -> str:
        """For `sympy.lambdify`: a call of this package, by way of lambdified.py."""
        if self.is_number:
            return f"({printer._print(self.evalf(50))})"
        variables = list(sp.ordered(self.free_symbols))
        key = hashlib.sha256(sp.srepr(self).encode()).hexdigest()[:16]
        LAMBDIFIED[key] = self, variables
        name = printer._module_format(f"{__package__}.lambdified.{function}")
        return f"{name}({key!r}, {', '.join(map(printer._print, variables))})"

    def _pythoncode(self, printer: Any) -> str:
        return self._code(printer, "node_in_floats")

    _numpycode = _pythoncode

    def _mpmathcode(self, printer: Any) -> str:
        return self._code(printer, "node_in_mpmath")


class RangeNode(Node):
    """A node whose last argument is a last rank.

    An infinite one is left out of `args`, since `sympy.limit` gives up on any expression that holds oo.
    """

    stays = True
    arity = 3

    def __new__(cls, *given: Any) -> sp.Expr:
        *others, last = map(sp.sympify, (*given, sp.oo)[: cls.arity])
        if (value := cls.simplified(*others, last)) is not None:
            return value
        return sp.Expr.__new__(cls, *others) if last is sp.oo else sp.Expr.__new__(cls, *others, last)

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (*self.args, sp.oo)[: self.arity]

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({', '.join(map(printer._print, self.arguments))})"


@lru_cache(maxsize=1024)
def _node_value(node: Node, precision: int) -> Any:
    with mp.workprec(precision):
        return node.mpf()


class LongRational(sp.Rational):  # type: ignore[misc]
    """A rational that prints even beyond Python's limit of 4300 digits for integers."""

    __slots__ = ()

    def __hash__(self) -> int:
        return hash(sp.Rational(self.p, self.q))

    def _sympystr(self, printer: Any) -> str:
        return f"{Decimal(self.p)}/{Decimal(self.q)}"

    def _latex(self, printer: Any) -> str:
        return rf"\frac{{{Decimal(self.p)}}}{{{Decimal(self.q)}}}"


def length(expression: sp.Expr) -> float:
    """An upper estimate of the digits needed to write `expression` as a fraction."""
    if expression.is_Rational:
        return math.log10(max(abs(expression.p), expression.q))
    if expression.is_Add or expression.is_Mul:
        return sum(map(length, expression.args))
    if expression.is_Pow and expression.exp.is_Integer:
        return float(abs(expression.exp)) * length(expression.base)
    return expression.length() if isinstance(expression, Node) and expression.is_number else math.inf


@lru_cache(maxsize=256)
def rational(expression: sp.Expr) -> sp.Rational:
    """The fraction of an expression of finite `length`."""
    if isinstance(expression, Node):
        return expression.rational()
    return expression.func(*map(rational, expression.args)) if expression.args else expression


def shortened(expression: sp.Expr, limit: float = SHORT_DIGITS) -> sp.Expr:
    """`expression` as a fraction if it has one within `limit` digits, and otherwise as it is."""
    if length(expression) > limit:
        return expression
    value = rational(expression)
    return LongRational(value.p, value.q) if length(value) > 4000 and value.q > 1 else value


def require_fraction(expression: sp.Expr) -> sp.Rational:
    require_numbers(expression)
    remedy = "ask for digits instead (precise() or predict() in Python, no --exact on the command line)"
    if (digits := length(expression)) == math.inf:
        raise InputError(f"this value is irrational, or too long for any fraction: {remedy}.")
    if digits > MAX_DIGITS:
        raise InputError(
            f"the exact fraction takes up to {digits:.2g} digits, "
            f"above the limit of {MAX_DIGITS:.0e}: {remedy}."
        )
    return shortened(expression, MAX_DIGITS)


def require_numbers(*expressions: sp.Basic, besides: sp.Symbol | None = None) -> None:
    if missing := set().union(*(expression.free_symbols for expression in expressions)) - {besides}:
        raise InputError(f"a number needs a value for {', '.join(sorted(map(str, missing)))}: give each one.")


def as_mpf(expression: sp.Expr) -> Any:
    """The value at mpmath's working precision."""
    return _as_mpf(expression, mp.prec)


@lru_cache(maxsize=1024)
def _as_mpf(expression: sp.Expr, precision: int) -> Any:
    if isinstance(expression, Node) and expression.is_number:
        # By way of `evalf`, each level of nested nodes would add about 45 bits.
        return +_node_value(expression, 8 * (precision // 8 + 2))
    return mp.inf if expression is sp.oo else +expression._to_mpmath(precision, allow_ints=False)


def as_float(expression: sp.Expr) -> float:
    require_numbers(expression)
    with mp.workprec(64):
        return float(as_mpf(expression))


def compare(left: sp.Expr, right: sp.Expr) -> int:
    """The sign of left - right. Numbers with no fraction are equal if they share their `tie_digits`."""
    if left == right:
        return 0
    for digits in (30, 150, Node.tie_digits):
        if digits > 30 and any(digits > node.tie_digits for node in sp.Tuple(left, right).atoms(Node)):
            break
        with mp.workdps(digits + 10):
            first, second = as_mpf(left), as_mpf(right)
            if not mp.almosteq(first, second, rel_eps=mp.mpf(10) ** -digits, abs_eps=0):
                return 1 if first > second else -1
        if length(left) + length(right) <= MAX_DIGITS:
            return int(sp.sign(rational(left) - rational(right)))
    return 0


def exact_number(name: str, value: Any) -> sp.Expr:
    """A SymPy expression as it is, and anything else as the fraction it stands for."""
    if isinstance(value, sp.Expr) and (not value.is_Number or value.is_Rational):
        return value
    return sp.Rational(as_fraction(name, value))

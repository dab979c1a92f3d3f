"""Three ways to evaluate one SymPy expression: as a fraction, with mpmath, and on NumPy arrays."""

import math
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_fraction
from zipf_rhm.theory.symbolic import symbols

SHORT_DIGITS = 40_000  # fractions up to this length are written out unasked
MAX_DIGITS = 500_000
GUARD_BITS = 30
UFUNCS = {sp.exp: np.exp, sp.log: np.log, sp.ceiling: np.ceil, sp.floor: np.floor, sp.Abs: np.abs}
FOLDS = {sp.Add: np.add, sp.Pow: np.power, sp.Min: np.minimum, sp.Max: np.maximum}


class Node(sp.Expr):  # type: ignore[misc]
    """An exact quantity that SymPy's own functions would expand eagerly or evaluate badly.

    `doit()` rewrites it with those functions, or as a fraction where that is not too long.
    """

    is_commutative = True
    is_extended_real = True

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

    def floats(self, arrays: "Arrays") -> Any:
        raise NotImplementedError

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def doit(self, **hints: Any) -> sp.Expr:
        if self.is_number:
            return shortened(self, MAX_DIGITS)
        node = self.func(*(argument.doit(**hints) for argument in self.args))
        plain = node.definition() if isinstance(node, Node) else node
        return plain.xreplace({inner: inner.doit() for inner in plain.atoms(Node) - {node}})

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        # SymPy asks for one value at many precisions close to each other.
        return sp.Float(_node_value(self, 64 * math.ceil((precision + GUARD_BITS) / 64)), precision=precision)

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.definition())}\right)"

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        plain = self.definition()
        return None if plain is self else sp.powsimp(plain.diff(symbol))

    def closed_form(self) -> sp.Expr:
        """The definition, without a sum over ranks where that is possible."""
        return self.definition()

    def _pythoncode(self, printer: Any) -> str:
        """For `sympy.lambdify`, which knows nothing of ties or of the far tail."""
        if (plain := self.evalf(50) if self.is_number else self.closed_form()) is self:
            raise InputError(f"{type(self).__name__} has no closed form to lambdify: use theory.evaluate.")
        return f"({printer._print(plain)})"

    _numpycode = _mpmathcode = _pythoncode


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
    return mp.inf if expression is sp.oo else +expression._to_mpmath(precision, allow_ints=False)


def as_float(expression: sp.Expr) -> float:
    require_numbers(expression)
    with mp.workprec(64):
        return float(as_mpf(expression))


def compare(left: sp.Expr, right: sp.Expr) -> int:
    """The sign of left - right. Irrational numbers that share 1000 digits count as equal."""
    if left == right:
        return 0
    for digits in (30, 150, 1000):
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
    return sp.Rational(as_fraction(name, float(value) if isinstance(value, sp.Float) else value))


class Arrays:
    """Evaluates expressions for many positive values of one variable, each subexpression once."""

    def __init__(self, variable: sp.Symbol, values: ArrayLike) -> None:
        self.variable = variable
        try:
            given = np.asarray(values)
            self.shape, self.given = given.shape, given.ravel()
            if given.dtype.kind in "iuf" or all(type(x) is int and abs(x) < 1e308 for x in self.given):
                floats = self.given.astype(float)
            else:
                floats = np.array([as_float(exact_number(variable.name, x)) for x in self.given.tolist()])
        except InputError:
            raise
        except ValueError:
            raise InputError(f"the values of {variable} are ragged: give a list or an array.") from None
        if not (valid := (floats > 0) & (floats < math.inf)).all():
            raise InputError(
                f"{variable} = {floats[~valid][0]:g} is not allowed: floats hold positive values up to 1e308."
            )
        self.known: dict[sp.Expr, Any] = {variable: floats}

    def __call__(self, expression: sp.Expr) -> Any:
        """A float for a constant, and otherwise a flat array."""
        if expression not in self.known:
            self.known[expression] = self._evaluate(expression)
        return self.known[expression]

    def _evaluate(self, expression: sp.Expr) -> Any:
        if not expression.has(self.variable):
            return np.float64(as_float(expression))
        if isinstance(expression, Node):
            return expression.floats(self)
        if expression.is_Mul:
            # The product of the constants may fit a float even where a factor does not.
            constant, varying = expression.as_independent(self.variable)
            return math.prod(map(self, sp.Mul.make_args(varying)), start=self(constant))
        if expression.func in FOLDS:
            return reduce(FOLDS[expression.func], map(self, expression.args))
        if expression.func in UFUNCS:
            return UFUNCS[expression.func](self(expression.args[0]))
        raise InputError(f"{expression.func} cannot be evaluated on arrays: use sympy.lambdify or evalf.")

    def decided(self, expression: sp.Expr, indices: IntArray) -> list[float]:
        """`expression` at some of the values exactly as given, for ties that floats cannot decide."""
        values = self.given[indices].tolist()
        exact = {x: expression.xreplace({self.variable: exact_number("P", x)}) for x in set(values)}
        results = {x: float(result) for x, result in exact.items()}
        return [results[x] for x in values]


def evaluate(expression: sp.Expr, sizes: ArrayLike, variable: sp.Symbol = symbols.P) -> FloatArray:
    """The values of an expression whose only symbol is `variable`, in the shape of `sizes`."""
    require_numbers(expression, besides=variable)
    arrays = Arrays(variable, sizes)
    if not arrays.given.size:
        return np.empty(arrays.shape)
    # Overflow to infinity and log(0) are limits that the formulas rely on.
    with np.errstate(over="ignore", under="ignore", divide="ignore"):
        return np.broadcast_to(arrays(expression), arrays.given.shape).reshape(arrays.shape).copy()

"""An expression on NumPy arrays of one variable."""

from __future__ import annotations

import math
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import Node, as_float, exact_number, require_numbers

UFUNCS = {sp.exp: np.exp, sp.log: np.log, sp.ceiling: np.ceil, sp.floor: np.floor, sp.Abs: np.abs}
FOLDS = {sp.Add: np.add, sp.Pow: np.power, sp.Min: np.minimum, sp.Max: np.maximum}
RELATIONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


@lru_cache(maxsize=64)
def _special_function(function: Any, arity: int) -> Any:
    """A SymPy function of floats. mpmath has nearly all of them, and keeps their digits."""
    arguments = sp.symbols(f"y:{arity}", cls=sp.Dummy)
    in_mpmath = sp.lambdify(arguments, function(*arguments, evaluate=False), "mpmath")

    def in_floats(*values: float) -> float:
        with mp.workprec(80):
            value = mp.convert(in_mpmath(*(int(y) if y % 1 == 0 and abs(y) < 1e15 else y for y in values)))
        return float(value.real) if value.imag == 0 else math.nan

    return in_floats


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
        if isinstance(expression, sp.Piecewise):
            values, conditions = zip(*expression.args, strict=True)
            with np.errstate(invalid="ignore"):  # in the pieces that are not chosen
                choices = list(map(self, values))
            return np.select([self._holds(condition) for condition in conditions], choices, np.nan)
        if isinstance(expression, sp.Function) and all(isinstance(part, sp.Expr) for part in expression.args):
            function = np.vectorize(_special_function(expression.func, len(expression.args)), otypes=[float])
            return function(*map(self, expression.args))
        return self.pointwise(expression)

    def _holds(self, condition: sp.Basic) -> Any:
        if isinstance(condition, sp.Rel):
            return RELATIONS[condition.rel_op](*map(self, condition.args))
        if isinstance(condition, sp.And | sp.Or):
            fold = np.logical_and if isinstance(condition, sp.And) else np.logical_or
            return reduce(fold, map(self._holds, condition.args))
        return np.full(self.given.shape, bool(condition))

    def pointwise(self, expression: sp.Expr) -> FloatArray:
        """By way of mpmath, for an expression that has no faster route."""
        return np.array(self.decided(expression, np.arange(self.given.size)))

    def decided(self, expression: sp.Expr, indices: IntArray) -> list[float]:
        """`expression` at some of the values exactly as given, for ties that floats cannot decide."""
        values = self.given[indices].tolist()
        exact = {x: expression.xreplace({self.variable: exact_number("P", x)}) for x in set(values)}
        results = {x: as_float(result) for x, result in exact.items()}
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

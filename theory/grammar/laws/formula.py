"""The law that `RuleLaw(expression, k)` makes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_fraction
from zipf_rhm.theory.grammar.laws.base import Parameter, RuleLaw
from zipf_rhm.theory.grammar.laws.listed import Listed

RANK = sp.Dummy("k", positive=True)
MAX_LISTED = 100_000
MAX_LISTED_DIGITS = 1000


def without_floats(expression: sp.Expr) -> sp.Expr:
    """With each float as the fraction that it stands for."""
    return expression.xreplace(
        {x: sp.Rational(as_fraction("a number", x)) for x in expression.atoms(sp.Float)}
    )


@dataclass(frozen=True, init=False)
class Formula(RuleLaw):
    """A weight given as a SymPy expression. It has no name, so files hold its probabilities instead."""

    name = ""

    formula: sp.Expr

    def __init__(self, expression: Any = None, k: Any = None) -> None:
        if not isinstance(expression, sp.Expr) or not isinstance(k, sp.Symbol):
            raise InputError("RuleLaw takes a SymPy expression and its rank symbol: RuleLaw((k + 3)**-2, k).")
        vars(self).update(formula=without_floats(expression).xreplace({k: RANK}))
        if not self.formula.has(RANK) and self.formula.free_symbols:
            raise InputError(f"the weight {expression} does not contain the rank {k}: name its own symbol.")

    def weight(self, k: Any, lib: Any) -> Any:
        return self.formula.xreplace({RANK: k}) if lib is sp else sp.lambdify(RANK, self.formula, "mpmath")(k)

    def _converted(self, convert: Callable[[Parameter], Any]) -> Self:
        if self.is_symbolic:
            raise InputError(
                f"the law {self.label} needs a value for {', '.join(self.numbers)}: give each one."
            )
        return self

    def expression(self, k: Any) -> Any:
        return self.weight(sp.sympify(k), sp)

    @property
    def numbers(self) -> dict[str, Parameter]:
        return {symbol.name: symbol for symbol in sp.ordered(self.formula.free_symbols - {RANK})}

    @property
    def is_uniform(self) -> bool:
        return not self.formula.has(RANK)

    @property
    def label(self) -> str:
        return str(self.expression(sp.Symbol("k", positive=True)))

    @property
    def spec(self) -> str:
        raise InputError(f"the law {self.label} has no name to store: put it in an RHM, which lists it.")

    def __repr__(self) -> str:
        return f"RuleLaw({self.label}, k)"

    def weights(self, m: int) -> FloatArray:
        weight = sp.lambdify(RANK, self._converted(float).formula, "mpmath")
        try:
            first = abs(weight(mp.one))
            return np.array([weight(mp.mpf(k)) / first for k in range(1, m + 1)], dtype=float)
        except (ZeroDivisionError, TypeError):
            return np.full(m, np.nan)

    def storable(self, m: int) -> Listed:
        """Its m probabilities: as fractions where these are short, and otherwise as floats."""
        if m > MAX_LISTED:
            raise InputError(f"m = {m} is above {MAX_LISTED}, too many to list: use a named law.")
        floats, weights, total = self.probabilities(m), [], sp.S.Zero
        for k in range(1, m + 1):
            weights.append(self.expression(k) if floats[k - 1] else sp.nan)
            total += weights[-1]
            if not total.is_Rational or total.q > 10**MAX_LISTED_DIGITS:
                return Listed(floats.tolist())
        return Listed([weight / total for weight in weights])

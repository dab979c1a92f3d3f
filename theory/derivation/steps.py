"""An argument as a sequence of named steps, each of which can be checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import sympy as sp

from zipf_rhm.errors import require_choice
from zipf_rhm.theory.derivation import rendering
from zipf_rhm.theory.symbolic.nodes import substitute

DIGITS = 30


@dataclass(frozen=True)
class Check:
    """A number that a step's expression must reproduce, found by the independent route `against`.

    `at` gives a value to every symbol of the expression. `tolerance` is absolute, for an approximation
    with a known error; rounding is always allowed for, unless both sides are fractions. A `bound` must
    also lie on its own side of the reference.
    """

    against: str
    reference: Any
    at: Mapping[sp.Symbol, Any] = field(default_factory=dict)
    tolerance: Any = 0
    bound: Literal["lower", "upper"] | None = None

    def value(self, expression: sp.Expr) -> sp.Expr:
        number = substitute(sp.sympify(expression), self.at)
        return number if number.is_Rational else sp.N(number, DIGITS)

    def accepts(self, value: sp.Expr) -> bool:
        reference = self.value(self.reference)
        exact = value.is_Rational and reference.is_Rational
        rounding = 0 if exact else abs(reference) / 10 ** (DIGITS - 5)
        allowed = self.value(self.tolerance)
        below, above = (0 if self.bound == side else allowed for side in ("upper", "lower"))
        return bool(value.is_comparable and -below - rounding <= value - reference <= above + rounding)


@dataclass(frozen=True, kw_only=True)
class Step:
    """The claim `symbol = expression`. In `text` and `assumptions`, simple LaTeX may stand between $ signs.

    An `exact` step follows from the ones before it, an `asymptotic` one does so in a stated limit, and a
    `heuristic` one is a modelling assumption. `equation` is the place in the paper, such as "Eq. 6", and
    `paper` is what the paper has for the same quantity, where that differs.
    """

    name: str
    text: str
    symbol: sp.Expr
    expression: sp.Expr
    status: Literal["exact", "asymptotic", "heuristic"]
    check: Check
    assumptions: tuple[str, ...] = ()
    equation: str | None = None
    paper: sp.Expr | None = None

    @cached_property
    def value(self) -> sp.Expr:
        """The expression at the point of the check."""
        return self.check.value(self.expression)

    @cached_property
    def paper_value(self) -> sp.Expr | None:
        return None if self.paper is None else self.check.value(self.paper)

    @property
    def passed(self) -> bool:
        return self.check.accepts(self.value)

    def __str__(self) -> str:
        return rendering.step_as_text(self, self.name)

    def _repr_markdown_(self) -> str:
        return rendering.step_as_markdown(self, self.name)


@dataclass(frozen=True)
class Derivation:
    """Steps in order. `derivation["threshold"]` and `derivation[0]` both give a `Step`."""

    title: str
    steps: tuple[Step, ...]
    introduction: str = ""

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: int | str) -> Step:
        if not isinstance(key, str):
            return self.steps[key]
        by_name = {step.name: step for step in self}
        require_choice("step", key, by_name)
        return by_name[key]

    def expanded(self, key: int | str) -> sp.Expr:
        """A step's expression, with each symbol that an earlier step defines replaced by its definition."""
        step = self[key]
        expression = step.expression
        for earlier in reversed(self.steps[: self.steps.index(step)]):
            expression = substitute(expression, {earlier.symbol: earlier.expression})
        return expression

    @property
    def passed(self) -> bool:
        return all(step.passed for step in self)

    def render(self, format: str = "text") -> str:
        """The derivation as `text`, as a complete `latex` document, or as `markdown`."""
        require_choice("format", format, rendering.FORMATS)
        return rendering.FORMATS[format](self)

    def __repr__(self) -> str:
        return self.render("text")

    def _repr_markdown_(self) -> str:
        return self.render("markdown")

"""The law that is a list of probabilities."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_distribution, as_fraction, is_expression, is_list
from zipf_rhm.theory.grammar.laws.base import Parameter, RuleLaw

LABELLED_VALUES = 3


@dataclass(frozen=True)
class Listed(RuleLaw):
    """The probability of each rule. They sum to 1, and may be zero or in any order."""

    values: Parameter

    def read(self, name: str, value: Any) -> tuple[Parameter, ...]:
        return read_probabilities("the list", value)

    def expression(self, k: Any) -> Any:
        raise InputError("a list of probabilities has no formula: give a named law, or RuleLaw(weight, k).")

    @property
    def is_uniform(self) -> bool:
        return all(f == self.values[0] for f in self.values)

    @property
    def is_symbolic(self) -> bool:
        return any(map(is_expression, self.values))

    @property
    def text(self) -> str:
        return ",".join(map(str, self.values))

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.text}"

    @property
    def label(self) -> str:
        if len(self.text) <= 20 or self.is_symbolic:
            return repr(self)
        # The digest keeps the labels of lists apart that begin alike.
        head = ", ".join(f"{float(f):.2g}" for f in self.values[:LABELLED_VALUES])
        return f"Listed({head}, ... #{hashlib.sha256(self.text.encode()).hexdigest()[:4]})"

    def __repr__(self) -> str:
        return f"Listed([{', '.join(map(str, self.values))}])"

    @classmethod
    def from_items(cls, items: list[str], missing: object = None) -> Self:
        if len(items) != 1:
            raise InputError("a listed law is one list of probabilities: write listed:1/2,1/4,1/4.")
        return cls(items[0].strip("[]").split(","))

    def alpha(self, m: float = math.inf) -> None:
        return None

    def support(self, m: int) -> int:
        return sum(f != 0 for f in self.values)

    def probabilities(self, m: int) -> FloatArray:
        return np.array(self.values, dtype=float)

    weights = probabilities

    def weights_at(self, ranks: FloatArray) -> FloatArray:
        return np.interp(ranks, np.arange(1, len(self.values) + 1), self.probabilities(0), right=0)

    @property
    def is_rational(self) -> bool:
        return True

    def fraction_size(self, m: int) -> float:
        return 0  # they are written out already

    def exact_weights(self, m: int) -> list[Fraction]:
        return list(self.values)


def read_probabilities(name: str, values: Iterable[Any]) -> tuple[Parameter, ...]:
    """Exact probabilities, among which there may be SymPy expressions."""
    values = list(values) if is_list(values) else values
    if not (is_list(values) and any(map(is_expression, values))):
        return as_distribution(name, values)
    f: tuple[Any, ...] = tuple(
        value if is_expression(value) else as_fraction(f"a probability in {name}", value) for value in values
    )
    if (total := sum(f[1:], f[0]).cancel()).is_number and total != 1:
        raise InputError(f"the probabilities of {name} sum to {total}, not 1: rescale them.")
    return f

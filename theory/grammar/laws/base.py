"""What every rule law offers. SymPy is imported only where an expression is asked for."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields
from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction, is_expression

# A fraction once the law is made, or, for `LearningCurve`, a SymPy expression.
Parameter = Any

MAX_EXACT_BITS = 2_000_000_000
STEEPER_THAN_ANY_POWER = 1e4


@dataclass(frozen=True, repr=False)
class RuleLaw:
    """The weights of a symbol's rules by rank. `RuleLaw(expression, k)` makes one from a SymPy expression.

    A named law is a frozen dataclass that derives from this one. Its fields are its numbers, and it needs
    only `weight`. Its `name` in files and options is the class's, in lower case, unless it sets another.
    """

    name: ClassVar[str]

    def __new__(cls, *arguments: Any, **numbers: Any) -> Self:
        if cls is RuleLaw:
            from zipf_rhm.theory.grammar.laws.formula import Formula

            return object.__new__(Formula)  # type: ignore[return-value]
        return object.__new__(cls)

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())
        # A dataclass would print each number as Fraction(1, 1).
        cls.__repr__ = vars(cls).get("__repr__", RuleLaw.__repr__)  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        vars(self).update({name: self.read(name, value) for name, value in self.numbers.items()})
        self.check()

    def read(self, name: str, value: Any) -> Parameter:
        """One of the law's numbers, from what the user gave."""
        return value if is_expression(value) else as_fraction(name, value)

    def check(self) -> None:
        """Raise `InputError` for numbers outside the law's range."""

    def weight(self, k: Any, lib: Any) -> Any:
        """The weight of rank k >= 1, positive and not rising with k. `lib` has exp, log and sqrt.

        The one formula serves NumPy arrays, fractions, mpmath and SymPy.
        """
        raise NotImplementedError

    @property
    def numbers(self) -> dict[str, Parameter]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def is_uniform(self) -> bool:
        return False

    @property
    def is_symbolic(self) -> bool:
        return any(map(is_expression, self.numbers.values()))

    @property
    def spec(self) -> str:
        """The law as text, for files and options: `mandelbrot:a=1:q=3`."""
        return ":".join([self.name, *(f"{name}={value}" for name, value in self.numbers.items())])

    @property
    def label(self) -> str:
        """A short name, for tables and legends."""
        numbers = ", ".join(f"{name}={_short(value)}" for name, value in self.numbers.items())
        return type(self).__name__ + (f"({numbers})" if numbers else "")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{n}={value}' for n, value in self.numbers.items())})"

    @staticmethod
    def parse(spec: str, missing: Callable[[str], Parameter] | None = None) -> RuleLaw:
        """The law that has this `spec`. Nothing in the text is evaluated.

        `missing` gives a value, from its name, for each number that the text leaves out.
        """
        name, *items = (part.strip() for part in spec.split(":"))
        laws = {law.name: law for law in _descendants(RuleLaw) if law.name}
        spellings = {_plain(text): law.name for law in laws.values() for text in (law.__name__, law.name)}
        require_choice("law", name := spellings.get(_plain(name), name), laws)
        return laws[name].from_items(items, missing)

    @classmethod
    def from_items(cls, items: list[str], missing: Callable[[str], Parameter] | None = None) -> Self:
        """The law from the parts of its `spec` that follow the name."""
        names = {field.name.lower(): field.name for field in fields(cls)}
        pairs = [item.partition("=") for item in items]
        given = {names.get(name.strip().lower(), ""): value for name, _, value in pairs}
        required = {field.name for field in fields(cls) if field.default is MISSING}
        repeated = len(given) < len(items)
        given = {name: missing(name) for name in required} | given if missing else given
        if repeated or not required <= set(given) <= set(names.values()):
            form = ":".join([cls.name, *(f"{name}=NUMBER" for name in names.values())])
            raise InputError(f"the law {':'.join([cls.name, *items])} has the wrong numbers: write {form}.")
        return cls(**given)

    def storable(self, m: int) -> RuleLaw:
        """The same probabilities at this m, as a law that has a `spec`."""
        return self

    def _converted(self, convert: Callable[[Parameter], Any]) -> Self:
        twin = copy.copy(self)
        vars(twin).update({name: convert(value) for name, value in self.numbers.items()})
        return twin

    def expression(self, k: Any) -> Any:
        """The weight, as a SymPy expression in k."""
        import sympy

        return sympy.sympify(self._converted(sympy.sympify).weight(k, sympy))

    def alpha(self, m: float = math.inf) -> float | None:
        """The exponent with which the lost mass falls while it is far from rank m; None if it is no power.

        A weight that falls as k^-sigma gives 1 - 1/sigma, and one that falls faster than any power gives 1.
        """
        from mpmath import mp

        sigma = math.nan
        for bits in (2**j for j in range(2, 15)):
            # Spare bits keep a weight such as ln(1 + 1/k^2) from cancelling.
            with mp.workprec(64 + 4 * min(bits, 512)):
                law, k, earlier = self._converted(mp.mpmathify), mp.ldexp(1, bits), sigma
                sigma = float(mp.log(law.weight(k, mp) / law.weight(2 * k, mp), 2))
            if sigma > STEEPER_THAN_ANY_POWER:
                return 1.0
            if bits > 64 and abs(sigma - earlier) < 1e-13:
                return 1 - 1 / sigma if sigma > 1 + 1e-13 else None
        # A logarithmic factor still moves the slope here, by about 1e-4.
        return round(1 - 1 / sigma, 3) if sigma > 1.001 else None

    def support(self, m: int) -> int:
        """The number of ranks with a positive probability."""
        return m

    def weights_at(self, ranks: FloatArray) -> FloatArray:
        """The weights as floats, at ranks that need not be whole."""
        with np.errstate(all="ignore"):
            return np.asarray(np.ones(len(ranks)) * self._converted(float).weight(ranks, np))

    def weights(self, m: int) -> FloatArray:
        """Floats in proportion to the weights of ranks 1 to m."""
        weights = self.weights_at(np.arange(1.0, m + 1))
        if 1e-100 < weights[0] < 1e100 or np.isnan(weights[0]) or weights[0] < 0:
            return weights
        from mpmath import mp

        # The weights are beyond the range of floats, but their ratios need not be.
        law, weights = self._converted(mp.mpmathify), np.zeros(m)
        if 0 < (first := law.weight(mp.one, mp)) < mp.inf:
            for k in range(m):
                weights[k] = law.weight(mp.mpf(k + 1), mp) / first
                if not weights[k]:
                    break
        return weights

    def probabilities(self, m: int) -> FloatArray:
        """f_k for k = 1 to m."""
        weights = self.weights(m)
        if not (weights[0] > 0 and weights.min() >= 0 and (np.diff(weights) <= 1e-12 * weights[:-1]).all()):
            raise InputError(
                f"the weights of {self.label} are not positive and falling from rank 1 to {m}: "
                "change the law, or list its probabilities."
            )
        return weights / float(weights.sum())

    @property
    def is_rational(self) -> bool:
        return isinstance(self.weight(Fraction(1), math), Fraction | int)

    def fraction_size(self, m: int) -> float:
        """Roughly the digits of the common denominator of the probabilities, where they are rational."""
        return float(
            m * sum(abs(number) + number.denominator.bit_length() for number in self.numbers.values())
        )

    def exact_weights(self, m: int) -> list[Fraction]:
        """The weights of a law that `is_rational`."""
        return [Fraction(self.weight(Fraction(k), math)) for k in range(1, m + 1)]

    def fractions(self, m: int) -> tuple[Fraction, ...]:
        """`probabilities` as fractions, for a law that `is_rational`."""
        if m == 1 or self.is_uniform:
            return (Fraction(1, m),) * m
        if m * (64 + 3 * self.fraction_size(m)) > MAX_EXACT_BITS:
            raise InputError(f"exact probabilities of {self.label} at m = {m} are too long: use floats.")
        total = sum(weights := self.exact_weights(m))
        return tuple(weight / total for weight in weights)


def _descendants(parent: type[RuleLaw]) -> Iterator[type[RuleLaw]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _short(number: Parameter) -> str:
    return f"{float(number):.6g}" if isinstance(number, Fraction) and len(str(number)) > 4 else str(number)

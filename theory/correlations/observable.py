"""What is correlated with the label: a tuple or a single symbol, of some level."""

from dataclasses import dataclass
from typing import Any, Self

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.rhm import RHM

UNITS = ("tuple", "symbol")


@dataclass(frozen=True)
class Observable:
    """mu: an s-tuple or one symbol of `level` (0 holds the tokens).

    With a `rank`, counted from 1, only the grammars count in which the tuple is a rule of that rank.
    """

    rhm: RHM
    unit: str
    level: int
    rank: int | None

    @classmethod
    def checked(cls, rhm: RHM, unit: str = "tuple", level: Any = 0, rank: Any = None) -> Self:
        if not isinstance(rhm, RHM):
            raise InputError(f"rhm is a {type(rhm).__name__}: give an RHM, such as grammar.rhm.")
        require_choice("unit", unit, UNITS)
        if (level := as_integer("level", level, 0)) >= rhm.L:
            raise InputError(f"level = {level} is not below the label: choose 0 (tokens) to {rhm.L - 1}.")
        if rank is not None:
            if unit != "tuple":
                raise InputError("a single symbol has no rank: leave out rank, or choose the unit tuple.")
            if (rank := as_integer("rank", rank, 1)) > rhm.m:
                raise InputError(f"rank = {rank} is above m = {rhm.m}: choose one from 1 to {rhm.m}.")
        return cls(rhm, unit, level, rank)

    @property
    def is_tuple(self) -> bool:
        return self.unit == "tuple"

    @property
    def node_level(self) -> int:
        """The level of the one symbol through which the label acts on mu: a tuple's parent (Eq. 5)."""
        return self.level + self.is_tuple

    @property
    def node_symbols(self) -> int:
        return self.rhm.parents(self.node_level)

    @property
    def upper_layers(self) -> range:
        """The layers between the label and that symbol, from the root down."""
        return range(self.rhm.L, self.node_level, -1)

    def position(self, position: Any) -> int:
        """`position` as an index among the tuples or symbols of the level."""
        index, count = as_integer("position", position, 0), self.rhm.choices(self.node_level)
        if index >= count:
            raise InputError(f"position = {index} is past the last {self.unit}: choose 0 to {count - 1}.")
        return index

    def slots(self, position: Any) -> list[int]:
        """The child to follow in each of `upper_layers` to reach `position`."""
        index, s = self.position(position), self.rhm.s
        return [index // s ** (l - self.node_level - 1) % s for l in self.upper_layers]

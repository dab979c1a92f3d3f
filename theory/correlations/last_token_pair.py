"""Where mu stands in the tree, relative to the last token."""

from dataclasses import dataclass
from typing import Any, Self

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.grammar.tasks import as_task


@dataclass(frozen=True)
class Pair:
    """The last token, and a mu at `position` to its left. Their paths from the root part at one layer."""

    observable: Observable
    position: int

    @classmethod
    def checked(cls, observable: Observable, position: Any = None, ancestor: Any = None) -> Self:
        """Without a position, mu is the first one below the `ancestor`, which by default is the lowest."""
        rhm, node = observable.rhm, observable.node_level
        if (count := rhm.choices(node)) == 1:
            raise InputError(
                f"level {observable.level} has no {observable.unit} to the left of the last token: "
                "raise L or s, or choose a lower level or the unit symbol."
            )
        if position is None:
            ancestor = node + 1 if ancestor is None else as_integer("ancestor", ancestor, node + 1)
            if ancestor > rhm.L:
                raise InputError(
                    f"ancestor = {ancestor} is above L: choose a level from {node + 1} to {rhm.L}."
                )
            return cls(observable, count - rhm.s ** (ancestor - node))
        if ancestor is not None:
            raise InputError("the position of mu fixes the ancestor: give one or the other.")
        if (position := observable.position(position)) == count - 1:
            raise InputError(
                f"the {observable.unit} at position {position} holds the last token: choose 0 to {count - 2}."
            )
        return cls(observable, position)

    @classmethod
    def for_task(
        cls, task: str, observable: Observable, position: Any = None, ancestor: Any = None
    ) -> Self | None:
        """None where the task's target is the label, whose moments are the same at every position."""
        if as_task(task).level(observable.rhm) == 0:
            return cls.checked(observable, position, ancestor)
        if ancestor is not None:
            raise InputError(
                "the label is the ancestor of every mu: leave out ancestor, or choose last_token."
            )
        observable.position(position or 0)
        return None

    @property
    def slots(self) -> dict[int, int]:
        """The child that leads towards mu in each layer, from the root down."""
        return dict(zip(self.observable.upper_layers, self.observable.slots(self.position), strict=True))

    @property
    def ancestor(self) -> int:
        """The level of the lowest symbol above both."""
        return next(layer for layer, slot in self.slots.items() if slot != self.observable.rhm.s - 1)

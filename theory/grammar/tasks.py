"""What a network is asked: one symbol of a sentence's tree, given its tokens."""

from abc import ABC, abstractmethod
from typing import ClassVar

from zipf_rhm.arrays import IntArray
from zipf_rhm.errors import require_choice
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.trees import Trees

TASKS: dict[str, "Task"] = {}


class Task(ABC):
    """The target is the last symbol of one level of the tree. A subclass registers itself by `name`."""

    name: ClassVar[str]
    # Whether the input fixes the target, so that the Bayes loss is 0 and any sample can be fitted.
    determined: ClassVar[bool]

    def __init_subclass__(cls) -> None:
        TASKS[cls.name] = cls()

    @abstractmethod
    def level(self, rhm: RHM) -> int:
        """The level of the target: 0 holds the tokens, and L the label."""

    def outputs(self, rhm: RHM) -> int:
        """The number of values that the target can take."""
        return rhm.parents(self.level(rhm))

    def inputs(self, trees: Trees, rhm: RHM) -> IntArray:
        """The (P, s^L) tokens that a network sees. A token that is the target is hidden, as id v."""
        if self.level(rhm) > 0:
            return trees.tokens
        tokens = trees.tokens.copy()
        tokens[:, -1] = rhm.v
        return tokens

    def targets(self, trees: Trees, rhm: RHM) -> IntArray:
        return trees.symbols[self.level(rhm)][:, -1]


class Classification(Task):
    name, determined = "class", True

    def level(self, rhm: RHM) -> int:
        return rhm.L


class LastToken(Task):
    name, determined = "last_token", False

    def level(self, rhm: RHM) -> int:
        return 0


def as_task(task: str | Task) -> Task:
    if isinstance(task, Task):
        return task
    require_choice("task", name := str(task).replace("-", "_"), TASKS)
    return TASKS[name]

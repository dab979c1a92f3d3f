"""What a function assigns to or changes in place, as far as its bytecode shows (a heuristic)."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType

ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
SHARED_READS = ("LOAD_GLOBAL", "LOAD_DEREF", *ATTRIBUTE_READS)
LIST_CHANGES = ("append", "extend", "insert", "pop", "remove", "clear")


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from instructions_of(inner)


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    """Where its source starts and ends."""
    line, end_line, column, end_column = (number or 0 for number in step.positions or dis.Positions())
    return (line, column), (end_line, end_column)


@dataclass
class Changes:
    """`names` are the variables, attributes and keys that get new values. `containers` change under a
    computed key, or grow. With `any_list`, a list changes under a local name, which may stand for any."""

    names: set[str] = field(default_factory=set)
    containers: set[str] = field(default_factory=set)
    any_list: bool = False

    def add(self, code: CodeType, steps: list[dis.Instruction]) -> None:
        """`steps` are the `instructions_of` the code."""
        own_lists = {step.argval for before, step in pairwise(steps) if before.opname == "BUILD_LIST"}
        for before, step in pairwise(steps):
            # What a new object gives itself is its setting.
            own = step.opname == "STORE_ATTR" and before.argrepr.split(", ")[-1] in code.co_varnames[:1]
            if step.opname in ASSIGNMENTS and not (own and code.co_name in ("__init__", "__post_init__")):
                self.names.add(step.argval)
            elif step.opname == "STORE_SUBSCR":
                self._add_target(step, steps)
            elif step.opname in ATTRIBUTE_READS and step.argval in LIST_CHANGES:
                self.any_list |= not self._add_target(step, steps) and before.argval not in own_lists

    def _add_target(self, change: dis.Instruction, steps: list[dis.Instruction]) -> bool:
        """Of `a.b["key"].append` or `a.b[i] = ...`, the key or else a and b. False if it names neither."""
        start, end = _span(change)
        inside = [step for step in steps if start <= _span(step)[0] and _span(step)[1] < end]
        keys = {
            step.argval for step in inside if step.opname == "LOAD_CONST" and isinstance(step.argval, str)
        }
        path = {step.argval for step in inside if step.opname in SHARED_READS and _span(step)[0] == start}
        self.names |= keys
        self.containers |= keys or path
        return bool(keys or path)

"""The code of a user's network and the settings that it reads, found without running it."""

import argparse
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise, product
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

from torch import Tensor, nn

# Their code is not the user's to edit.
LIBRARIES = {"torch", "numpy", "zipf_rhm", *sys.stdlib_module_names}
ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
LIST_CHANGES = ("append", "extend", "insert", "pop", "remove", "clear")


def plain(value: Any) -> Any:
    """A value without what changes from one process to the next: addresses, and the order of sets."""
    if isinstance(value, Tensor):
        return "tensor"
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, plain(value.co_consts)]
    return re.sub(r" at 0x\w+", "", repr(value))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _assigned(instructions: list[dis.Instruction], code: CodeType) -> Iterator[object]:
    """The variables and attributes that are assigned to, but for those that a new object gives itself."""
    constructor = code.co_name in ("__init__", "__post_init__")
    for before, step in pairwise(instructions):
        own = step.opname == "STORE_ATTR" and before.argrepr.endswith("self")
        if step.opname in ASSIGNMENTS and not (constructor and own):
            yield step.argval


def _changed_in_place(instructions: list[dis.Instruction]) -> Iterator[object]:
    """The names and keys in `log.append(...)`, `state["key"] = ...` and `state["key"] += ...`."""
    for i, step in enumerate(instructions):
        augmented = [ahead.opname for ahead in instructions[i : i + 2]] == ["COPY", "COPY"]
        if augmented or step.opname == "STORE_SUBSCR":
            yield from (before.argval for before in instructions[i - 2 : i])
        elif step.opname in ATTRIBUTE_READS and step.argval in LIST_CHANGES:
            yield instructions[i - 1].argval


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in LIBRARIES


def _holds_settings(value: object) -> bool:
    if isinstance(value, dict | argparse.Namespace | SimpleNamespace):
        return True
    return _is_users(type(value).__module__) and not isinstance(value, nn.Module)


def _entry(holder: object, name: str) -> object:
    """Read without running any of the user's code."""
    if isinstance(holder, dict):
        return dict.get(holder, name)
    found = inspect.getattr_static(holder, name, None)
    return getattr(holder, name, None) if isinstance(found, MemberDescriptorType) else found


def _scalars(items: list[Any]) -> list[str]:
    return [repr(item) for item in items if isinstance(item, int | float | str)]


class Definition:
    """The user's code that a network can reach, and the constants that it reads.

    It holds bytecode, which is what runs: the file may have changed since. Of a dictionary or a
    configuration object, it holds the entries that the code names. What the code changes is left out, since
    caches, logs and counters live there.
    """

    def __init__(self, network: nn.Module) -> None:
        self._reached: list[FunctionType | type] = []
        self._holders: list[object] = []
        self._named: set[str] = set()
        self._assigned: set[object] = set()
        self._changed: set[object] = set()
        self._lists: list[tuple[str, list[Any], list[Any]]] = []
        self._code: list[Any] = []
        self._constants: list[tuple[str, str]] = []
        for module in network.modules():
            self._add(type(module))
            for name, value in vars(module).items():
                hooks = name.endswith("_hooks") and isinstance(value, dict)
                self._add(tuple(value.values()) if hooks else value, name if isinstance(value, list) else "")
        for parameter in network.parameters():
            self._add(tuple((parameter._backward_hooks or {}).values()))
        self._follow()

    def _follow(self) -> None:
        """Code names entries, and an entry may be more code. Recursion would overflow on a large library."""
        done = 0
        opened: set[tuple[int, str]] = set()
        while True:
            while done < len(self._reached):
                found, done = self._reached[done], done + 1
                if isinstance(found, FunctionType):
                    self._add_function(found)
                elif _is_users(found.__module__):
                    self._add_class(found)
            if not (entries := set(product(range(len(self._holders)), self._named)) - opened):
                return
            opened |= entries
            for i, name in sorted(entries):
                self._add(_entry(self._holders[i], name), name)

    def parts(self) -> list[Any]:
        """Ask after the network has run: a list that has changed since is state, whatever its name."""
        variables = self._assigned | self._changed
        logs = {
            id(items)
            for name, items, first in self._lists
            if name in self._changed or _scalars(items) != first
        }
        return [
            self._code,
            [value for name, value in self._constants if name not in variables],
            *(first for _, items, first in self._lists if first and id(items) not in logs),
        ]

    def _add(self, value: Any, name: str = "") -> None:
        """`name` is that of a variable that outlives the network."""
        if isinstance(value, int | float | str):
            self._constants.append((name, repr(value)))
        elif isinstance(value, tuple):
            for item in value:
                self._add(item, name)
        elif isinstance(value, partial):
            self._add((value.func, value.args, tuple(value.keywords.items())))
        elif isinstance(value, staticmethod | classmethod):
            self._add(value.__func__)
        elif isinstance(value, property):
            self._add(value.fget)
        elif isinstance(value, FunctionType | type):
            if value not in self._reached:
                self._reached.append(value)
        elif isinstance(value, list):
            self._lists.append((name, value, _scalars(value)))
        elif _holds_settings(value) and all(value is not known for known in self._holders):
            self._holders.append(value)

    def _add_class(self, kind: type) -> None:
        self._add(kind.__bases__)
        # Sending a class to a worker may reorder its attributes, and add special ones.
        for name, attribute in sorted(vars(kind).items()):
            if isinstance(attribute, FunctionType) or not name.startswith("__"):
                self._add(attribute, name)

    def _add_function(self, function: FunctionType) -> None:
        self._add(getattr(function, "__wrapped__", None))
        if not _is_users(function.__globals__.get("__name__")):
            return
        code = function.__code__
        constants = [value for value in code.co_consts if value not in (function.__doc__, None)]
        self._code.append([code.co_code.hex(), code.co_names, plain(constants)])
        # Following an installed library would take seconds, and meet its changing state.
        if re.search(r"(site|dist)-packages", code.co_filename):
            return
        instructions = list(_instructions(code))
        self._assigned.update(_assigned(instructions, code))
        self._changed |= {name for name in _changed_in_place(instructions) if name and isinstance(name, str)}
        self._named |= {step.argval for step in instructions if isinstance(step.argval, str)}
        self._add((function.__defaults__, tuple((function.__kwdefaults__ or {}).values())))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                self._add(cell.cell_contents, name)
        read = None
        for step in instructions:
            if step.opname == "LOAD_GLOBAL":
                read = function.__globals__.get(step.argval)
            elif step.opname in ATTRIBUTE_READS and isinstance(read, ModuleType):
                read = vars(read).get(step.argval) if _is_users(read.__name__) else None
            else:
                read = None
            self._add(read, step.argval)

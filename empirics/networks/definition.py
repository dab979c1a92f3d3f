"""The code of a user's network and the settings that it reads, found without running it."""

import argparse
import inspect
import re
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import chain, product
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor, nn

from zipf_rhm.empirics.networks.changes import ATTRIBUTE_READS, Changes, instructions_of

# Their code is not the user's to edit.
LIBRARIES = {"torch", "numpy", "zipf_rhm", *sys.stdlib_module_names}
SCALARS = (int, float, str, Enum, np.generic)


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


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in LIBRARIES


def _holds_settings(value: object) -> bool:
    if isinstance(value, (*SCALARS, nn.Module, defaultdict, Counter)):
        return False
    return isinstance(value, dict | argparse.Namespace | SimpleNamespace) or _is_users(type(value).__module__)


def _entry(holder: object, name: str) -> object:
    """Read without running any of the user's code."""
    if isinstance(holder, dict):
        return dict.get(holder, name)
    found = inspect.getattr_static(holder, name, None)
    return getattr(holder, name, None) if isinstance(found, MemberDescriptorType) else found


def _scalars(items: list[Any]) -> list[str]:
    """With those in the pairs of a schedule."""
    flat = chain.from_iterable(item if isinstance(item, tuple | list) else [item] for item in items)
    return [repr(item) for item in flat if isinstance(item, SCALARS)]


class Definition:
    """The user's code that a network can reach, and the constants that it reads.

    It holds bytecode, which is what runs: the file may have changed since. Of a dictionary or a
    configuration object, it holds the entries that the code names. What the code changes is left out, since
    caches, logs and counters live there.
    """

    def __init__(self, network: nn.Module) -> None:
        self._reached: list[FunctionType | type] = []
        self._holders: list[tuple[str, object]] = []
        self._named = {"__call__"}
        self._changes = Changes()
        self._lists: list[tuple[str, list[Any], list[Any]]] = []
        self._code: list[Any] = []
        self._constants: list[tuple[str, str]] = []
        for module in network.modules():
            self._add(type(module))
            for name, value in vars(module).items():
                hooks = name.endswith("_hooks") and isinstance(value, dict)
                is_container = isinstance(value, list) or _holds_settings(value)
                self._add(tuple(value.values()) if hooks else value, name if is_container else "")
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
            state = {id(holder) for name, holder in self._holders if name in self._changes.containers}
            for i, name in sorted(entries):
                if id(holder := self._holders[i][1]) not in state:
                    self._add(_entry(holder, name), name)

    def parts(self, twin: "Definition") -> list[Any]:
        """What differs in `twin`, a second build, is no setting: a timer, say. Nor is a list that has
        changed since, so ask after the network has run."""
        changes, shared = self._changes, set(twin._constants)
        logs = {
            id(items)
            for name, items, first in self._lists
            if changes.any_list or name in changes.containers or len(items) != len(first)
        }
        return [
            self._code,
            [
                value
                for name, value in self._constants
                if name not in changes.names and (name, value) in shared
            ],
            *(text for _, items, first in self._lists if id(items) not in logs and (text := _scalars(first))),
        ]

    def _add(self, value: Any, name: str = "") -> None:
        """`name` is that of a variable that outlives the network."""
        if isinstance(value, SCALARS):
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
            self._lists.append((name, value, value.copy()))
        elif _holds_settings(value) and not any(name == n and value is known for n, known in self._holders):
            self._holders.append((name, value))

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
        instructions = list(instructions_of(code))
        self._changes.add(code, instructions)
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

"""Digests that tell one user's network from another, so that an edited network gets new runs."""

import dis
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zipf_rhm.empirics.settings import fingerprint

# Their code is not the user's to edit.
LIBRARIES = {"torch", "numpy", "zipf_rhm", *sys.stdlib_module_names}
ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


class Calls(TorchFunctionMode):
    """Every torch function that is called, with its arguments other than tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.made: list[str] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.made.append(f"{getattr(func, '__name__', '')}{_plain([args, sorted((kwargs or {}).items())])}")
        return func(*args, **kwargs or {})


def _plain(value: Any) -> Any:
    """A value without what changes from one process to the next: addresses, and the order of sets."""
    if isinstance(value, Tensor):
        return "tensor"
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _plain(value.co_consts)]
    return re.sub(r" at 0x\w+", "", repr(value))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in LIBRARIES


class Definition:
    """The user's code that a network can reach, and the constants that it reads.

    It holds bytecode, which is what runs: the file may have changed since. Lists, dictionaries and shared
    variables that the code assigns to are left out, since caches, logs and counters live there.
    """

    def __init__(self, network: nn.Module) -> None:
        self._reached: list[FunctionType | type] = []
        self._assigned: set[str] = set()
        self._code: list[Any] = []
        self._constants: list[tuple[str, str]] = []
        for module in network.modules():
            self._add(type(module))
            for name, value in vars(module).items():
                hooks = name.endswith("_hooks") and isinstance(value, dict)
                self._add(tuple(value.values()) if hooks else value)
        for parameter in network.parameters():
            self._add(tuple((parameter._backward_hooks or {}).values()))
        # The list grows as it is read. Recursion would overflow on a large library.
        for found in self._reached:
            if isinstance(found, FunctionType):
                self._add_function(found)
            elif _is_users(found.__module__):
                self._add_class(found)

    def parts(self) -> list[Any]:
        return [self._code, [value for name, value in self._constants if name not in self._assigned]]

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
        elif isinstance(value, FunctionType | type) and value not in self._reached:
            self._reached.append(value)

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
        self._code.append([code.co_code.hex(), code.co_names, _plain(constants)])
        # Following an installed library would take seconds, and meet its changing state.
        if re.search(r"(site|dist)-packages", code.co_filename):
            return
        instructions = list(_instructions(code))
        self._assigned |= {step.argval for step in instructions if step.opname in ASSIGNMENTS}
        self._add((function.__defaults__, tuple((function.__kwdefaults__ or {}).values())))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                self._add(cell.cell_contents, name)
        read = None
        for step in instructions:
            if step.opname == "LOAD_GLOBAL":
                read = function.__globals__.get(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(read, ModuleType):
                read = vars(read).get(step.argval) if _is_users(read.__name__) else None
            else:
                read = None
            self._add(read, step.argval)


def _norm(tensor: Tensor) -> str:
    """Four digits survive the rounding differences between machines."""
    return f"{tensor.detach().double().norm():.3e}"


def digest(network: nn.Module, inputs: Tensor) -> str:
    """Of a new network's structure, code, weights, and what it computes in training and in evaluation.

    The calls catch an edit that changes no number yet, such as relu6 for relu, however its code is reached;
    the definition catches one in a branch that is taken only later.
    """
    definition = Definition(network).parts()
    held = (value for module in network.modules() for value in vars(module).values())
    tensors = [*network.parameters(), *network.buffers(), *filter(torch.is_tensor, held)]
    norms = [_norm(tensor.abs() if tensor.is_complex() else tensor) for tensor in tensors]
    # What a module computes once and caches, such as a mask, must not tell its first digest from its second.
    network.eval()(inputs)
    with Calls() as calls:
        tested, logits = network.eval()(inputs), network.train()(inputs)
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(logits.logsumexp(1).sum(), trainable, materialize_grads=True)
    # A gradient that is 0 in exact arithmetic, as a bias before batch norm has, is all rounding, so the
    # gradients get one norm.
    norms += map(_norm, (*tested, *logits, torch.cat([gradient.flatten() for gradient in gradients])))
    return fingerprint([_plain(network), definition, calls.made, norms, len(trainable)])[:10]

"""Digests that tell one user's network from another, so that an edited network gets new runs."""

import re
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zipf_rhm.empirics.settings import fingerprint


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


def _own_code(network: nn.Module) -> Iterator[Any]:
    """The methods of the user's classes. Bytecode is what runs: the file may have changed since."""
    for kind in dict.fromkeys(base for module in network.modules() for base in type(module).__mro__):
        if kind.__module__.partition(".")[0] not in ("torch", "zipf_rhm"):
            for method in vars(kind).values():
                if isinstance(method, FunctionType):
                    code = method.__code__
                    constants = [value for value in code.co_consts if value not in (method.__doc__, None)]
                    yield [code.co_code.hex(), code.co_names, _plain(constants)]


def digest(network: nn.Module, inputs: Tensor) -> str:
    """Of a new network's structure, code, weights, and what it computes in training and in evaluation.

    The calls catch an edit that changes no number yet, such as relu6 for relu, wherever its code is; the
    classes' code catches one in a branch that is taken only later.
    """
    # What a module computes once and caches, such as a mask, must not tell its first digest from its second.
    network.eval()(inputs)
    with Calls() as calls:
        tested, logits = network.eval()(inputs), network.train()(inputs)
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(logits.logsumexp(1).sum(), trainable, materialize_grads=True)
    # Norms to four digits survive the rounding differences between machines. A gradient that is 0 in exact
    # arithmetic, as a bias before batch norm has, is all rounding, so the gradients get one norm.
    whole_gradient = torch.cat([gradient.flatten() for gradient in gradients])
    tensors = (*tested, *logits, *network.parameters(), whole_gradient)
    norms = [f"{tensor.detach().double().norm():.3e}" for tensor in tensors]
    return fingerprint([_plain(network), list(_own_code(network)), calls.made, norms, len(trainable)])[:10]

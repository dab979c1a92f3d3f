"""Digests that tell one user's network from another, so that an edited network gets new runs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zipf_rhm.empirics.networks.definition import Definition, plain
from zipf_rhm.empirics.settings import fingerprint


class Calls(TorchFunctionMode):
    """Every torch function that is called, with its arguments other than tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.made: list[str] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.made.append(f"{getattr(func, '__name__', '')}{plain([args, sorted((kwargs or {}).items())])}")
        return func(*args, **kwargs or {})


def _norm(tensor: Tensor) -> str:
    """Four digits survive the rounding differences between machines."""
    return f"{tensor.detach().double().norm():.3e}"


def digest(network: nn.Module, twin: Definition, inputs: Tensor) -> str:
    """Of a new network's structure, code, weights, and what it computes in training and in evaluation.

    The calls catch an edit that changes no number yet, such as relu6 for relu, however its code is reached;
    the definition catches one in a branch that is taken only later. `twin` is that of a second build.
    """
    definition = Definition(network)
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
    return fingerprint([plain(network), definition.parts(twin), calls.made, norms, len(trainable)])[:10]

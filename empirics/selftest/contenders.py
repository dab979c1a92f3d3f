"""Three ways to the CNN's gradient, for timing side by side. Each returns a call that computes one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.engine.graphs import run_and_capture
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.engine.selection import choose_operations
from zipf_rhm.empirics.engine.switches import enabled
from zipf_rhm.empirics.networks.modules import CNN, encode
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.trees import Trees

Gradient = Callable[[], object]


class Case(NamedTuple):
    m: int
    L: int
    a: int
    layer: int
    P: int
    width: int

    def build(self, device: torch.device) -> tuple[CNN, Trees]:
        rhm = RHM(m=self.m, L=self.L, a=self.a, layer=self.layer)
        return CNN(rhm, self.width).to(device), rhm.grammar(0).sample(self.P, 1)


CASES = {
    "cpu": (Case(10, 2, 1, 1, 1600, 128), Case(10, 3, 2, 1, 5000, 256)),
    "cuda": (Case(100, 2, 1, 1, 10**6, 512), Case(100, 2, 1, 2, 10**6, 512), Case(10, 3, 2, 1, 10**5, 512)),
}


def _inputs_and_labels(network: CNN, trees: Trees) -> tuple[Tensor, Tensor]:
    tokens, labels = (
        torch.tensor(part, device=network.readout.device) for part in (trees.tokens, trees.labels)
    )
    return encode(tokens, network.filters[0].shape[1]), labels


def conv(network: CNN, trees: Trees, precision: torch.dtype) -> Gradient:
    """The module itself, on every sentence, as a plain script has it: float32, with cuDNN's TF32."""
    inputs, labels = _inputs_and_labels(network, trees)
    weights = list(network.parameters())
    return lambda: torch.autograd.grad(functional.cross_entropy(network(inputs), labels), weights)


def dense(network: CNN, trees: Trees, precision: torch.dtype) -> Gradient:
    """The same network as matrix products under `torch.compile`."""
    inputs, labels = _inputs_and_labels(network, trees)
    inputs = inputs.mT.contiguous().to(precision)
    filters = [weight.detach().permute(2, 1, 0).flatten(0, 1).contiguous() for weight in network.filters]
    weights = [weight.requires_grad_() for weight in (*filters, network.readout.detach())]

    @torch.compile(dynamic=False)
    def loss(hidden: Tensor, *weights: Tensor) -> Tensor:
        for weight in weights[:-1]:
            hidden = (
                hidden.reshape(-1, len(weight)) @ (weight / math.sqrt(len(weight))).to(precision)
            ).relu()
        return functional.cross_entropy(
            (hidden @ weights[-1].to(precision)).float() / len(weights[-1]), labels
        )

    return lambda: torch.autograd.grad(loss(inputs, *weights), weights)


def ours(network: CNN, trees: Trees, precision: torch.dtype) -> Gradient:
    """The engine, as training uses it."""
    (width, _, s), device = network.filters[0].shape, network.readout.device
    operations = choose_operations(device, precision, s, width, network.readout.shape[1])
    engine = Engine([network], [Dataset.of(trees.tokens, trees.labels)], "variance", precision, operations)
    captures = device.type == "cuda" and engine.capturable and enabled("graphs")
    graph = run_and_capture(engine.backward, [engine.gradient]) if captures else None
    return lambda: graph.replay() if graph else engine.backward()

"""What can be learnt of any module by running it on a few sentences."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from zipf_rhm.empirics.networks.modules import encode

# Floats held for one block of sentences; a larger batch is taken block by block.
BLOCK_FLOATS = {"cpu": 2**23, "cuda": 2**28}
# CUDA's efficient attention refuses more than 65,535 rows.
MAX_BLOCK = 2**15


@contextmanager
def forked_generators(gpus: Iterable[int]) -> Iterator[None]:
    """The global generators that a module may draw from (torch's, NumPy's, Python's) are put back after."""
    numpys, pythons = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        np.random.set_state(numpys)  # noqa: NPY002
        random.setstate(pythons)


@contextmanager
def undisturbed(network: nn.Module, *, training: bool) -> Iterator[None]:
    """Run a module in one mode. Its mode, its buffers and the generators are then put back."""
    modes = [(module, module.training) for module in network.modules()]
    buffers = {name: buffer.clone() for name, buffer in network.named_buffers()}
    gpus = {parameter.device.index for parameter in network.parameters() if parameter.is_cuda}
    try:
        with forked_generators(gpus):
            network.train(training)
            yield
    finally:
        for module, mode in modes:
            module.training = mode
        for name, saved in buffers.items():
            network.get_buffer(name).data = saved


def like_weights(network: nn.Module) -> Tensor:
    """A tensor with the device and the type that the module's inputs need."""
    return next((weight for weight in network.parameters() if weight.is_floating_point()), torch.empty(0))


def trial_inputs(network: nn.Module, rows: int, v: int, length: int) -> Tensor:
    like = like_weights(network)
    tokens = torch.randint(v, (rows, length), generator=torch.Generator().manual_seed(0))
    return encode(tokens.to(like.device), v, dtype=like.dtype)


@torch.no_grad()
def mixes_sentences(network: nn.Module, v: int, length: int) -> bool:
    """Whether, in training, the output for a sentence depends on the rest of its batch."""
    # A readout that starts at zero would hide batch norm from the trial below.
    if any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in network.modules()):
        return True
    inputs, outputs = trial_inputs(network, 12, v, length), []
    for batch in (inputs[:8], torch.cat([inputs[:4], inputs[8:]])):
        with undisturbed(network, training=True):
            outputs.append(network(batch)[:4])
    return bool((outputs[0] - outputs[1]).norm() > 1e-5 * outputs[0].norm())


def block_rows(network: nn.Module, v: int, length: int) -> int:
    """How many sentences to pass at once, from what the module keeps of each for its backward pass."""
    kept = [0, 0]
    for trial, inputs in enumerate(trial_inputs(network, 5, v, length).split_with_sizes([2, 3])):

        def count(tensor: Tensor, trial: int = trial) -> None:
            kept[trial] += tensor.numel()

        hooks = torch.autograd.graph.saved_tensors_hooks(count, lambda nothing: nothing)
        with undisturbed(network, training=False), torch.enable_grad(), hooks:
            network(inputs.clone().requires_grad_().clone())
    floats = max(kept[1] - kept[0], 0) + v * length
    budget = BLOCK_FLOATS.get(like_weights(network).device.type, BLOCK_FLOATS["cpu"])
    return max(2, min(MAX_BLOCK, budget // floats))

"""Building a seeded network from a name or from the user's own factory."""

import inspect
import pkgutil
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from zipf_rhm.empirics.architectures import ARCHITECTURES
from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.networks.definition import Definition
from zipf_rhm.empirics.networks.identity import digest
from zipf_rhm.empirics.networks.inspection import forked_generators, trial_inputs
from zipf_rhm.empirics.settings import Recipe, TrainingOptions
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.tasks import as_task

Factory = Callable[[RHM, int], nn.Module]
BUILT_IN: dict[str, Factory] = {
    name: pkgutil.resolve_name(f"zipf_rhm.empirics.networks.{kind.module}")
    for name, kind in ARCHITECTURES.items()
}
# A user's network is named by what its factory builds at this vocabulary and width, whatever the run's are.
NAMING_V, NAMING_WIDTH = 16, 256
TRIAL_ROWS = 4

_generator_lock = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Lend the global generators, which modules draw from, to a run; their states are restored afterwards."""
    gpus = [device.index] if device is not None and device.type == "cuda" else []
    state = int(stream(seed, "initialisation").generate_state(1, "uint64")[0])
    with _generator_lock, forked_generators(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(state)
        # All three are Mersenne twisters, and with one seed would draw the same numbers.
        np.random.seed(state >> 32)  # noqa: NPY002
        random.seed(state)
        yield


def as_factory(network: str | Factory) -> Factory:
    if not isinstance(network, str):
        return network
    if network.lower() in BUILT_IN:
        return BUILT_IN[network.lower()]
    try:
        factory: Factory = pkgutil.resolve_name(network)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"network = {network!r} is not found ({error}): give {', '.join(BUILT_IN)} or module:factory."
        ) from None
    return factory


def build(factory: Factory, rhm: RHM, width: int, task: str) -> nn.Module:
    """A new network, with all of its weights. A factory that has an argument `task` is told the task."""
    told = {"task": task} if "task" in inspect.signature(factory).parameters else {}
    if not isinstance(network := factory(rhm, width, **told), nn.Module):
        raise InputError(f"it returns {type(network).__name__}, not a module")
    if any(map(nn.parameter.is_lazy, (*network.parameters(), *network.buffers()))):
        network.eval()(trial_inputs(network, TRIAL_ROWS, rhm.v, rhm.length))
    return network.train()


def _storage(network: nn.Module) -> set[int]:
    """Where the module keeps what training changes."""
    return {weight.data_ptr() for weight in network.parameters() if weight.requires_grad and weight.numel()}


def _checked_digest(factory: Factory, rhm: RHM, width: int, task: str) -> tuple[str, str]:
    """The name of the class that the factory builds, and the network's digest."""
    outputs = as_task(task).outputs(rhm)
    contract = (
        "give a function or class, called as network(rhm, width), that returns a new torch.nn.Module "
        f"from (batch, {rhm.v}, {rhm.length}) inputs to (batch, {outputs}) logits."
    )
    try:
        if isinstance(factory, nn.Module):
            raise ValueError("it is a module that is already built")
        with seeded(0), torch.enable_grad():
            trial, network = (build(factory, rhm, width, task) for _ in range(2))
            if not _storage(trial):
                raise ValueError("it has no weights to train")
            if _storage(trial) & _storage(network):
                raise ValueError("every call returns the same weights, so each run would go on from the last")
            twin, inputs = Definition(trial), trial_inputs(trial, TRIAL_ROWS, rhm.v, rhm.length)
            if not isinstance(logits := trial(inputs), torch.Tensor):
                raise ValueError(f"its output is a {type(logits).__name__}, not a tensor")
            if logits.shape != (TRIAL_ROWS, outputs):
                raise ValueError(f"it returns shape {tuple(logits.shape)} for a batch of {TRIAL_ROWS}")
            return type(network).__name__, digest(network, twin, inputs)
    except Exception as error:  # the user's code may raise anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"the network failed ({cause}): {contract}") from error


def resolve_recipe(rhm: RHM, factory: Factory, options: TrainingOptions) -> Recipe:
    """A user's network is stored under a name and a fingerprint, both of which change if it is edited.

    The fingerprint is of the network for this very model. The name is the same for every vocabulary, m and
    width, so that its curves form a family, unless the factory works for some of them only.
    """
    for name, built_in in BUILT_IN.items():
        if factory is built_in:
            return Recipe.resolve(rhm, options, name)
    recipe = Recipe.resolve(rhm, options, network="")
    kind, own = _checked_digest(factory, rhm, recipe.width, recipe.task)
    try:
        model = RHM(v=NAMING_V, n_c=NAMING_V, m=NAMING_V if rhm.s > 1 else 1, s=rhm.s, L=rhm.L)
        kind, shared = _checked_digest(factory, model, NAMING_WIDTH, recipe.task)
    except InputError:
        shared = own
    return replace(recipe, network=f"{kind}#{shared}", fingerprint=own)

"""Building a seeded network from a name or from the user's own factory."""

import hashlib
import pkgutil
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.networks.modules import CNN, FullyConnected, encode
from zipf_rhm.empirics.settings import NETWORKS
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM

Factory = Callable[[RHM, int], nn.Module]
BUILT_IN: dict[str, Factory] = dict(zip(NETWORKS, (CNN, FullyConnected), strict=True))

_generator_lock = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Lend torch's global generator, which modules draw from, to a run; its state is restored afterwards."""
    gpus = [device.index] if device is not None and device.type == "cuda" else []
    state = int(stream(seed, "initialisation").generate_state(1, "uint64")[0])
    with _generator_lock, torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(state)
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
            f"network = {network!r} is not found ({error}): give cnn, fcn or module:factory."
        ) from None
    return factory


def network_name(factory: Factory, rhm: RHM, width: int) -> str:
    """The name under which runs are stored.

    For the user's networks it ends in a digest of the structure and of the outputs at initialisation, so
    that editing the class or a captured argument does not reuse the runs of the old network.
    """
    for name, built_in in BUILT_IN.items():
        if factory is built_in:
            return name
    inputs = encode(torch.from_numpy(rhm.grammar(0).sample(4).tokens), rhm.v)
    contract = (
        "give a function or class, called as network(rhm, width), that returns a torch.nn.Module "
        f"from (batch, {rhm.v}, {rhm.length}) inputs to (batch, {rhm.n_c}) logits."
    )
    try:
        with seeded(0):
            network = factory(rhm, width)
            logits = network(inputs)
            trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
            gradients = torch.autograd.grad(logits.exp().sum(), trainable, materialize_grads=True)
    except (TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise InputError(f"the network failed ({str(error).partition(chr(10))[0]}): {contract}") from error
    if logits.shape != (len(inputs), rhm.n_c):
        raise InputError(f"the network returns shape {tuple(logits.shape)} for a batch of 4: {contract}")
    # Norms to four digits survive the rounding differences between machines.
    norms = [f"{tensor.detach().norm():.3e}" for tensor in (*logits, *trainable, *gradients)]
    structure = re.sub(r" at 0x\w+", "", repr(network))
    return f"{type(network).__name__}#{hashlib.sha256(repr((structure, norms)).encode()).hexdigest()[:10]}"

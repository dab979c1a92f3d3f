"""Choosing the operations for a device. Fused kernels are trusted only after they match the plain path."""

from functools import cache

import numpy as np
import torch

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.engine.operations import Operations
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.engine.switches import enabled, give_up
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.theory.grammar.rhm import RHM

# Relative distance between gradients. It allows for the few ReLUs that rounding flips.
TOLERANCE = {torch.float32: 5e-3, torch.bfloat16: 0.15}


def choose_precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 for the engine on hardware that multiplies it natively, and float32 otherwise."""
    if recipe.precision != "auto":
        precision: torch.dtype = getattr(torch, recipe.precision)
        return precision
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native and recipe.on_subtrees else torch.float32


def discrepancy(
    operations: Operations, device: torch.device, precision: torch.dtype, s: int, width: int, n_c: int
) -> float:
    """How far losses and gradients are from those of the plain operations, on two small uneven data sets."""
    rng = np.random.default_rng(0)
    rhm = (
        RHM(n_c=n_c, v=n_c, m=1, s=s, L=2)
        if s == 1
        else RHM(n_c=n_c, v=max(4, int(n_c ** (1 / s)) + 1), m=1, s=s, L=2)
    )
    tokens = [rng.geometric(0.6, (P, rhm.length)) % rhm.v for P in (1500, 100)]
    datasets = [Dataset.of(part, rng.integers(n_c, size=len(part))) for part in tokens]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        networks = [CNN(rhm, width).to(device) for _ in datasets]
    results = []
    for candidate in (Operations(), operations):
        engine = Engine(networks, datasets, precision=precision, operations=candidate)
        results.append([engine.backward(), *engine.split(engine.gradient)])
    gaps = [
        (plain - other).norm() / plain.norm().clamp(min=1e-30) for plain, other in zip(*results, strict=True)
    ]
    return float(torch.stack(gaps).max())


def checked_fused_operations(
    device: torch.device, precision: torch.dtype, s: int, width: int, n_c: int
) -> Operations:
    """The fused operations if they compile and agree with the plain ones; else the plain ones."""
    try:
        from zipf_rhm.empirics.engine.fused import FusedOperations

        gap = discrepancy(FusedOperations(), device, precision, s, width, n_c)
        if gap <= TOLERANCE[precision]:
            return FusedOperations()
        reason = f"their gradient is off by {gap:.1e}"
    # Triton fails in many ways: no package, no compiler, too little shared memory.
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
    give_up("kernels", reason, device)
    return Operations()


@cache
def choose_operations(
    device: torch.device, precision: torch.dtype, s: int, width: int, n_c: int
) -> Operations:
    """Checked once for each set of constants that the kernels are compiled with."""
    if device.type == "cuda" and precision in TOLERANCE and enabled("kernels"):
        return checked_fused_operations(device, precision, s, width, n_c)
    return Operations()

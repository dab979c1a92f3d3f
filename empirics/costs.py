"""Heuristic estimates of a run's work and memory: for ordering, batching and refusing runs beforehand."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import torch

from zipf_rhm.empirics.devices import CPU_TABLE_BYTES, free_gpu_bytes, table_budget
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.theory.grammar.grammar import MAX_LENGTH

MAX_P = 10**10
WORKER_BYTES = 2**29
MAX_BATCH_RUNS = 64
# Weights and activations of a batch of runs; beyond this a GPU is busy anyway.
MAX_BATCH_FLOATS = 2**27
TYPICAL_STEPS, TYPICAL_FLOPS_PER_CORE = 150, 6e10


def distinct_subtrees(settings: Settings, *, typical: bool) -> list[float]:
    """Per height from 1 to L: a bound, or else an estimate that discounts rare rules by their entropy."""
    rhm, counts, log_variants = settings.rhm, [], 0.0
    for l, f in enumerate(rhm.probabilities, 1):
        used = f[f > 0]
        # The Renyi entropy of order 1/2 lies between the number of rules and the number of common ones.
        log_variants = rhm.s * log_variants + (
            2 * math.log((used**0.5).sum()) if typical else math.log(len(used))
        )
        possible = rhm.parents(l) * math.exp(min(log_variants, 100))
        counts.append(min(possible, settings.P * rhm.choices(l)))
    return counts


def weight_count(settings: Settings) -> float:
    rhm, width = settings.rhm, float(settings.recipe.width)
    fan = rhm.s if settings.recipe.network == "cnn" else 1
    first = rhm.v * (rhm.s if settings.recipe.network == "cnn" else rhm.length)
    return width * (first + (rhm.L - 1) * fan * width + rhm.n_c)


def core_seconds(settings: Settings) -> float:
    rhm, width = settings.rhm, settings.recipe.width
    *hidden, sentences = distinct_subtrees(settings, typical=True)
    if settings.recipe.on_subtrees:
        products = width * (rhm.s * sum(hidden) * width + sentences * (rhm.n_c + 20))
    else:
        products = min(sentences, 10 * (settings.recipe.batch_size or math.inf)) * weight_count(settings)
    return 0.2 + TYPICAL_STEPS * 6 * products / TYPICAL_FLOPS_PER_CORE


def _weight_bytes(settings: Settings) -> float:
    # The module, the engine's copy, its gradient, Adam's two moments, and as much again in passing.
    return 10 * weight_count(settings) * (8 if settings.recipe.precision == "float64" else 4)


def _table_bytes(settings: Settings, budget: int) -> float:
    """Tables, their gradients and temporaries, for training or for testing."""
    tested = replace(settings, P=max(settings.P, settings.recipe.test_size or 2**18))
    rows = settings.rhm.s * sum(distinct_subtrees(tested, typical=False))
    return 2 * min(budget, 8 * rows * settings.recipe.width)


def host_bytes(batch: Sequence[Settings]) -> float:
    """What one worker needs. The runs of a batch share their tables' budget."""
    sentences = sum(distinct_subtrees(run, typical=False)[-1] * (60 + 30 * run.rhm.length) for run in batch)
    return WORKER_BYTES + sentences + sum(map(_weight_bytes, batch)) + _table_bytes(batch[0], CPU_TABLE_BYTES)


def _gpu_bytes(batch: Sequence[Settings], device: torch.device) -> float:
    return sum(map(_weight_bytes, batch)) + min(
        2 * table_budget(device), sum(_table_bytes(run, table_budget(device)) for run in batch)
    )


def require_within_limits(settings: Settings) -> None:
    rhm = settings.rhm
    if settings.P > MAX_P:
        raise InputError(f"P = {settings.P:.3g} is above the limit of {MAX_P:.0e}: give smaller sizes.")
    if rhm.length > MAX_LENGTH:
        raise InputError(f"sentences of {rhm.s}^{rhm.L} tokens are longer than {MAX_LENGTH}: lower s or L.")


def _describe(run: Settings) -> str:
    return f"the run at m = {run.rhm.m}, P = {run.P:.3g}, width = {run.recipe.width}"


def devices_with_room(
    batches: Sequence[Sequence[Settings]], devices: list[torch.device]
) -> list[torch.device]:
    """The devices that can take every batch: on a shared machine, some GPUs may be full. Refuse if none."""
    largest = max(batches, key=host_bytes)
    require_memory(_describe(largest[0]), host_bytes(largest), "lower P or the width")
    if devices[0].type != "cuda":
        return devices
    largest = max(batches, key=lambda batch: _gpu_bytes(batch, devices[0]))
    roomy = [device for device in devices if _gpu_bytes(largest, device) <= free_gpu_bytes(device)]
    if not roomy:
        best = max(devices, key=free_gpu_bytes)
        what, remedy = (
            f"on {best}, {_describe(largest[0])}",
            "free the GPU, lower the width, or choose another device",
        )
        require_memory(what, _gpu_bytes(largest, best), remedy, free_gpu_bytes(best))
    return roomy or devices


def trainings(runs: Iterable[Settings]) -> list[list[Settings]]:
    """The runs that each training yields, by rising P: one, or every P of a seed if it is online."""
    found: dict[Settings, list[Settings]] = {}
    for run in sorted(runs, key=lambda run: run.P):
        found.setdefault(replace(run, P=0) if run.recipe.protocol == "online" else run, []).append(run)
    return list(found.values())


def in_batches(runs: Sequence[Settings]) -> list[list[Settings]]:
    """Group small runs of one shape, recipe and rough size: a batch is padded to its largest run."""

    def shape(settings: Settings) -> str:
        rhm = settings.rhm
        return repr((rhm.n_c, rhm.v, rhm.s, rhm.L, settings.recipe))

    def floats(settings: Settings) -> float:
        rows = settings.rhm.s * sum(distinct_subtrees(settings, typical=False))
        return rows * settings.recipe.width + 4 * weight_count(settings)

    joinable = [run for run in runs if run.recipe.on_subtrees and run.recipe.protocol != "online"]
    batches = trainings(set(runs) - set(joinable))
    for _, alike in groupby(sorted(joinable, key=lambda run: (shape(run), -floats(run))), shape):
        room, largest = 0, 0.0
        for run in alike:
            if room <= 0 or floats(run) < largest / 4:
                batches.append([])
                largest = floats(run)
                room = min(MAX_BATCH_RUNS, int(MAX_BATCH_FLOATS // largest))
            batches[-1].append(run)
            room -= 1
    return batches

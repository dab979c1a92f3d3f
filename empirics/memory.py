"""Heuristic estimates of the memory that runs need, and the refusal of those that cannot fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from zipf_rhm.empirics.architectures import architecture
from zipf_rhm.empirics.counts import distinct_subtrees
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.theory.grammar.grammar import MAX_LENGTH

MAX_P = 10**10
# A process that has imported torch.
WORKER_BYTES = 3e8
# What CUDA and its libraries take of a GPU in each process that uses it.
CONTEXT_BYTES = 1e9
CPU_TABLE_BYTES = 2**29
GPU_TABLE_SHARE = 8
# Testing holds this many tokens at a time, however many it tests in all.
TESTED_TOKENS = 2**21


@dataclass(frozen=True)
class Gpu:
    name: str  # as "cuda:0"
    total_bytes: int
    free_bytes: int
    shareable: bool = False  # whether the driver says that several processes may use it at once


def weight_count(run: Settings) -> float:
    return architecture(run.recipe.network).weights(run.rhm, float(run.recipe.width))


def _weight_bytes(run: Settings) -> float:
    # The module, the engine's copy, its gradient, Adam's two moments, and as much again in passing.
    return 10 * weight_count(run) * _float_bytes(run)


def _float_bytes(run: Settings) -> int:
    return 8 if run.recipe.precision == "float64" else 4


def _table_rows(run: Settings, P: float) -> float:
    """Subtrees below the top have s rows each. Whole sentences are streamed, and have none."""
    return run.rhm.s * sum(distinct_subtrees(run.rhm, P)[:-1])


def _table_bytes(batch: Sequence[Settings], budget: float) -> float:
    """Training holds every run's tables and their gradients. Testing holds one run's tables."""
    run = batch[0]
    trained = sum(_table_rows(one, min(one.P, one.recipe.batch_size or one.P)) for one in batch)
    rows = max(2 * trained, _table_rows(run, TESTED_TOKENS / run.rhm.length))
    # Gathering takes half as much again.
    return 1.5 * min(budget, rows * run.recipe.width * _float_bytes(run))


def _trained(batch: Sequence[Settings]) -> Sequence[Settings]:
    return batch[-1:] if batch[0].recipe.protocol == "online" else batch


def _sentence_bytes(run: Settings) -> float:
    held = run.recipe.batch_size if run.recipe.protocol == "online" else run.P
    return distinct_subtrees(run.rhm, held or run.P)[-1] * (60 + 30 * run.rhm.length)


def host_bytes(batch: Sequence[Settings]) -> float:
    """What a batch adds to the memory of the process that trains it."""
    batch = _trained(batch)
    held = sum(_sentence_bytes(run) + _weight_bytes(run) for run in batch)
    return held + 50 * TESTED_TOKENS + _table_bytes(batch, CPU_TABLE_BYTES)


def gpu_bytes(batch: Sequence[Settings], gpu: Gpu) -> float:
    batch, budget = _trained(batch), gpu.total_bytes / GPU_TABLE_SHARE
    indices = min(budget, sum(map(_sentence_bytes, batch)))
    return sum(map(_weight_bytes, batch)) + indices + _table_bytes(batch, budget)


def has_room_for_two(batches: Sequence[Sequence[Settings]], gpu: Gpu) -> bool:
    """Whether any two of the batches fit, each in its own process and with a whole chunk to spare.

    Only the engine's memory is known well enough. Another network may need all of the GPU.
    """
    need = max(gpu_bytes(batch, gpu) for batch in batches) + gpu.total_bytes / GPU_TABLE_SHARE + CONTEXT_BYTES
    return 2 * need <= gpu.free_bytes and all(batch[0].recipe.on_subtrees for batch in batches)


def require_within_limits(run: Settings) -> None:
    rhm = run.rhm
    if run.P > MAX_P:
        raise InputError(f"P is above the limit of {MAX_P:.0e}: give smaller sizes.")
    if rhm.length > MAX_LENGTH:
        raise InputError(f"sentences of {rhm.s}^{rhm.L} tokens are longer than {MAX_LENGTH}: lower s or L.")


def _describe(run: Settings) -> str:
    return f"the run at m = {run.rhm.m}, P = {run.P:.3g}, width = {run.recipe.width}"


def require_host_memory(batches: Sequence[Sequence[Settings]]) -> None:
    largest = max(batches, key=host_bytes)
    require_memory(_describe(largest[-1]), host_bytes(largest), "lower P or the width")


def gpus_with_room(batches: Sequence[Sequence[Settings]], gpus: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that can take every batch: on a shared machine, some may be full. Refuse if none can."""
    best = max(gpus, key=lambda gpu: gpu.free_bytes)
    largest = max(batches, key=lambda batch: gpu_bytes(batch, best))
    roomy = [gpu for gpu in gpus if gpu_bytes(largest, gpu) <= gpu.free_bytes]
    if not roomy:
        remedy = "free the GPU, lower the width, or choose another device"
        what = f"on {best.name}, {_describe(largest[-1])}"
        require_memory(what, gpu_bytes(largest, best), remedy, best.free_bytes)
    return roomy

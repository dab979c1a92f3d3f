"""Replaying a fixed piece of GPU work as one CUDA graph."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from zipf_rhm.empirics.engine.switches import give_up

# The distance between a replay and the eager work, as a share of the change that the work makes.
REPLAY_TOLERANCE = 0.05


def run_and_capture(work: Callable[[], object], state: Sequence[Tensor]) -> torch.cuda.CUDAGraph | None:
    """Do `work` once, and return its graph if replaying it changes `state[0]` in the same way.

    `state` is every tensor that `work` carries from one call to the next.
    """
    device, before = state[0].device, [tensor.clone() for tensor in state]
    work()
    after = [tensor.clone() for tensor in state]
    try:
        graph = torch.cuda.CUDAGraph()
        # The default stream of torch.cuda.graph stays on the first GPU that captured anything.
        stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        with torch.cuda.stream(stream):
            # cuBLAS gets a lasting workspace for each stream. Made during the capture, it would keep a piece
            # of the graph's memory from ever being freed.
            torch.cuda.current_blas_handle()  # type: ignore[no-untyped-call]
        # If a capture fails, torch leaves its stream current. The outer context restores ours.
        with (
            torch.cuda.stream(torch.cuda.current_stream(device)),
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
            work()
        _assign(state, before)
        graph.replay()
        gap, change = (state[0] - after[0]).norm(), (after[0] - before[0]).norm()
        # NaN from the replay is a fault, unless the eager steps have diverged too.
        if change.isfinite() and not gap <= REPLAY_TOLERANCE * change:
            raise RuntimeError("a replay differs from the eager steps")
    except RuntimeError as error:
        give_up("graphs", error, device)
        _assign(state, after)
        return None
    _assign(state, after)
    return graph


def _assign(targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        target.copy_(value)

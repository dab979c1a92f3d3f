"""What is done around a capture, with stand-ins for CUDA's streams and graphs."""

import math
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from zipf_rhm.empirics.engine.graphs import run_and_capture


@pytest.mark.parametrize(
    ("eager", "replayed", "kept"),
    [(1, 1, True), (1, 2, False), (1, math.nan, False), (math.inf, math.inf, True)],
)
def test_a_graph_is_kept_only_if_its_replay_agrees_and_the_work_counts_once(
    eager, replayed, kept, monkeypatch
):
    weights = torch.zeros(3)
    for name in ("Stream", "stream", "current_stream", "current_blas_handle", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    monkeypatch.setattr(
        torch.cuda, "CUDAGraph", lambda: SimpleNamespace(replay=lambda: weights.add_(replayed))
    )
    with nullcontext() if kept else pytest.warns(UserWarning, match="a replay differs"):
        graph = run_and_capture(lambda: weights.add_(eager), [weights])
    assert (graph is not None, weights.tolist()) == (kept, [eager] * 3)

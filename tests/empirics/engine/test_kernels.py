"""The Triton kernels: on a GPU if there is one, and otherwise in Triton's interpreter."""

import json
import os
import subprocess
import sys
from itertools import cycle, product, repeat
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from zipf_rhm import RHM
from zipf_rhm.empirics import CNN, Dataset, Engine, encode, train
from zipf_rhm.empirics.engine import stopwatch
from zipf_rhm.empirics.engine.operations import Operations
from zipf_rhm.empirics.engine.selection import checked_fused_operations

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
triton = pytest.importorskip("triton")

from zipf_rhm.empirics.engine import fused, tiles  # noqa: E402


@pytest.mark.parametrize(
    ("rhm", "width", "sizes"),
    [
        (RHM(m=4, L=3), 40, [150, 20]),
        (RHM(n_c=3, v=3, m=5, s=3, a=2), 70, [200]),
        (RHM(n_c=140, v=17, m=2, L=1), 16, [90]),
        (RHM(n_c=3, v=4, m=1, s=1), 5, [9, 1]),
    ],
)
def test_kernels_give_the_modules_loss_and_gradients(rhm, width, sizes, monkeypatch):
    monkeypatch.setattr(tiles, "BACKWARD_PROGRAMS", 4)
    torch.manual_seed(0)
    samples = [rhm.grammar(seed).sample(P, seed) for seed, P in enumerate(sizes)]
    networks = [CNN(rhm, width).to(DEVICE) for _ in sizes]
    datasets = [Dataset.of(trees.tokens, trees.labels) for trees in samples]
    engine = Engine(networks, datasets, operations=fused.FusedOperations())
    losses = engine.backward()
    for run, (network, trees) in enumerate(zip(networks, samples, strict=True)):
        logits = network.cpu().double()(encode(torch.tensor(trees.tokens), rhm.v, dtype=torch.float64))
        loss = functional.cross_entropy(logits, torch.tensor(trees.labels))
        assert losses[run].item() == pytest.approx(loss.item(), rel=1e-5)
        expected = torch.autograd.grad(loss, [*network.filters, network.readout])
        for found, wanted in zip(engine.in_module_layout(engine.gradient, run), expected, strict=True):
            assert (found.cpu() - wanted).norm() <= 1e-4 * wanted.norm()


def test_the_schedule_sums_uneven_segments_in_short_groups():
    rng = np.random.default_rng(0)
    picks = np.minimum(rng.zipf(1.5, (1, 5000, 2)), 40)
    values = rng.normal(size=5000)
    rounds, scratch = fused.summation_rounds(picks, 50)
    table, source = np.full(50 + scratch, np.nan), values
    for sources, bounds, targets in rounds:
        assert np.diff(bounds).max() <= fused.FAN_IN
        table[targets] = [source[group].sum() for group in np.split(sources, bounds[1:-1])]
        source = table
    assert len(rounds) == 3
    np.testing.assert_allclose(table[:50], np.bincount(picks.ravel(), values.repeat(2), 50), atol=1e-10)


def test_kernels_are_used_only_after_they_pass_a_check(monkeypatch):
    assert type(checked_fused_operations(DEVICE, torch.float32, 2, 16, 3)) is fused.FusedOperations
    monkeypatch.setattr(fused, "through_relu", lambda gradient, hidden: gradient)
    with pytest.warns(UserWarning, match="gradient is off"):
        assert type(checked_fused_operations(DEVICE, torch.float32, 2, 16, 3)) is Operations


def readout_inputs():
    torch.manual_seed(0)
    picks, labels = torch.randint(30, (1, 300, 2), dtype=torch.int32), torch.randint(5, (1, 300))
    inputs = torch.randn(30, 80), picks, torch.randn(1, 5, 80), labels, torch.rand(1, 300)
    return [tensor.to(DEVICE) for tensor in inputs]


def test_every_tile_shape_gives_the_same_result():
    inputs = readout_inputs()
    first, *others = (tiles.readout_forward(shape, *inputs) for shape in tiles.FORWARD_TILES)
    torch.testing.assert_close(others, [first] * len(others))
    first, *others = (tiles.readout_backward(shape, *inputs[:3], first[1]) for shape in tiles.BACKWARD_TILES)
    torch.testing.assert_close(others, [first] * len(others))


def test_tuning_takes_the_fastest_shape_that_fits_the_card_and_is_right(monkeypatch):
    def launch(shape, table, picks):
        if shape == "too large":
            raise triton.OutOfResources(2, 1, "shared memory")
        return torch.ones(3), torch.full((3,), 2.0 if shape == "wrong" else 1.0)

    seconds = {"first": 3, "too large": 0, "wrong": 1, "fast": 2, "slow": 4}
    waits = {"fast": cycle([50, 50, 0, 50])}  # for another process on the same GPU

    def seconds_of(call, device):
        return seconds[call.args[0]] + next(waits.get(call.args[0], repeat(0)))

    monkeypatch.setattr(stopwatch, "seconds_of", seconds_of)
    tuned = tiles.Tuned(launch, list(seconds))
    tuned(torch.ones(1), torch.ones(1, 100))
    assert tuned.shapes == list(seconds)
    tuned(torch.ones(1), torch.ones(1, tiles.TUNED_SENTENCES))
    assert tuned.shapes == ["fast"]


def test_kernels_compile_for_ampere_and_hopper_and_fit_a_consumer_card(tmp_path):
    """The interpreter accepts code that the compiler refuses."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    compiled = [json.loads(line) for line in result.stdout.splitlines()]
    names = ("gather_relu", "segment_sum", "readout_loss", "readout_backward")
    assert {(one["kernel"], one["sm"]) for one in compiled} == set(product(names, (80, 86, 90)))
    assert max(one["shared"] for one in compiled) <= 99 * 1024


@pytest.mark.skipif(DEVICE.type == "cpu", reason="needs a GPU")
@pytest.mark.filterwarnings("error:Training without")
def test_a_gpu_run_uses_kernels_and_graph_and_matches_the_cpu():
    on_gpu, on_cpu = (train(RHM(m=10), 1000, device=device).outcome for device in ("cuda", "cpu"))
    assert on_gpu.stopped_by == "loss_target"
    assert on_gpu.error == pytest.approx(on_cpu.error, rel=0.05)

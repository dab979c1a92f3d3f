"""Each fast path against the plain one. A check takes the device, and yields what it found."""

import copy
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from multiprocessing import get_context
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.dataset import Dataset, training_set
from zipf_rhm.empirics.devices import chosen_gpus
from zipf_rhm.empirics.engine.operations import Operations
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.engine.selection import (
    TOLERANCE,
    checked_fused_operations,
    choose_operations,
    choose_precision,
)
from zipf_rhm.empirics.engine.stopwatch import seconds_per_call
from zipf_rhm.empirics.engine.switches import variable
from zipf_rhm.empirics.memory import has_room_for_two
from zipf_rhm.empirics.networks.factories import as_factory
from zipf_rhm.empirics.networks.modules import CNN, encode
from zipf_rhm.empirics.networks.transformer import Transformer
from zipf_rhm.empirics.outcome import VALID_ENDS
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.selftest.parts import Check, Unavailable
from zipf_rhm.empirics.settings import Recipe, Settings, TrainingOptions
from zipf_rhm.empirics.sweeps import worker
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.run import Run, finished_runs
from zipf_rhm.theory.grammar.rhm import RHM

MODEL, WIDTH = RHM(m=10, L=3), 192
PRECISIONS = {"float64": torch.float64, "float32": torch.float32, "bfloat16": torch.bfloat16}
TOLERANCES = {torch.float64: 1e-9} | TOLERANCE
# Rounding sends two trainings down different paths, so their errors differ by a few percent.
ERROR_TOLERANCE = 0.1


def forbid_fallbacks() -> None:
    """Training would go on without a fast path that fails. Here that is a failure."""
    warnings.filterwarnings("error", "Training without")


def _ms(action: Callable[[], object], device: torch.device) -> float:
    return 1e3 * seconds_per_call(action, device, 0.05)


def _gap(found: Sequence[Tensor], wanted: Sequence[Tensor]) -> float:
    """The largest relative distance in any layer; NaN if any is."""
    gaps = [(ours - plain).norm() / plain.norm() for ours, plain in zip(found, wanted, strict=True)]
    return float(torch.stack(gaps).max())


def _plain_gradient(network: nn.Module, data: Dataset, v: int) -> Sequence[Tensor]:
    weights = [*network.filters, network.readout] if isinstance(network, CNN) else list(network.parameters())
    tokens, labels, counts = (
        torch.tensor(column, device=weights[0].device) for column in (data.tokens, data.labels, data.weights)
    )
    logits = network(encode(tokens, v, dtype=weights[0].dtype))
    losses = functional.cross_entropy(logits, labels.long(), reduction="none")
    return torch.autograd.grad((losses * counts).sum() / counts.sum(), weights)


def _against_module(name: str, engine: Engine, datasets: Sequence[Dataset]) -> Check:
    """The engine's gradient for each of its runs, beside that of the module in float64."""
    engine.backward()
    found: list[Tensor] = []
    wanted: list[Tensor] = []
    pairs = list(zip(engine.networks, datasets, strict=True))
    for run, (network, data) in enumerate(pairs):
        found += engine.in_module_layout(engine.gradient, run)
        wanted += _plain_gradient(copy.deepcopy(network).double(), data, engine.v)
    plain_ms = _ms(lambda: [_plain_gradient(*pair, engine.v) for pair in pairs], engine.device)
    ms = _ms(engine.backward, engine.device)
    return Check(name, _gap(found, wanted), TOLERANCES[engine.precision], ms, plain_ms)


def _data(device: torch.device, seed: int = 0, task: str = "class") -> Dataset:
    return training_set(
        MODEL.grammar(seed), (50_000 if device.type == "cuda" else 400) // (1 + seed), seed, task
    )


def _default_engine(device: torch.device, datasets: Sequence[Dataset], budget: int | None = None) -> Engine:
    precision = choose_precision(Recipe.resolve(MODEL, {}), device)
    operations = choose_operations(device, precision, MODEL.s, WIDTH, MODEL.n_c)
    networks = [CNN(MODEL, WIDTH).to(device) for _ in datasets]
    return Engine(networks, datasets, precision=precision, operations=operations, budget=budget)


def _trained(device: torch.device, seeds: Sequence[int], **options: Unpack[TrainingOptions]) -> list[Run]:
    rhm = RHM(m=10)
    batch = [Settings(rhm, Recipe.resolve(rhm, options), 1000, seed) for seed in seeds]
    runs = sorted(finished_runs(batch, as_factory("cnn"), device), key=lambda run: run.settings.seed)
    if failed := [run.outcome.stopped_by for run in runs if run.outcome.stopped_by not in VALID_ENDS]:
        raise RuntimeError(f"a run that should converge ended by {failed[0]}")
    return runs


def _same_errors(name: str, fast: Sequence[Run | Result], plain: Sequence[Run | Result]) -> Check:
    errors = np.array([[run.outcome.error for run in runs] for runs in (fast, plain)])
    ms, plain_ms = (1e3 * sum(run.outcome.train_seconds for run in runs) for runs in (fast, plain))
    return Check(name, float(np.abs(errors[0] / errors[1] - 1).max()), ERROR_TOLERANCE, ms, plain_ms)


def kernels(device: torch.device) -> Iterator[Check]:
    """Every tile shape, then the shapes that tuning picks. A CPU runs one shape in Triton's interpreter."""
    if not find_spec("triton"):
        raise Unavailable("Triton is not installed")
    os.environ["TRITON_INTERPRET"] = str(int(device.type == "cpu"))
    from triton import OutOfResources

    from zipf_rhm.empirics.engine.fused import FusedOperations
    from zipf_rhm.empirics.engine.tiles import BACKWARD_TILES, FORWARD_TILES

    def check(name: str, rhm: RHM, width: int, P: int, precision: str, *shapes: Any) -> Check:
        data, operations = [training_set(rhm.grammar(0), P, 0)], FusedOperations(*shapes)
        engine = Engine([CNN(rhm, width).to(device)], data, "variance", PRECISIONS[precision], operations)
        engine.backward()
        tiles = " and ".join(
            f"{t.rows}x{t.columns}" for t in (operations.forward.shapes[0], operations.backward.shapes[0])
        )
        return _against_module(f"{name} {tiles}, {precision}", engine, data)

    if device.type == "cpu":
        yield check("interpreted tiles", RHM(m=3), 32, 40, "float32")
        return
    for precision in ("bfloat16", "float32"):
        # Training's own check at first use, whose warning is an error here.
        checked_fused_operations(device, PRECISIONS[precision], MODEL.s, WIDTH, MODEL.n_c)
        for forward, backward in zip(FORWARD_TILES, BACKWARD_TILES, strict=True):
            try:
                yield check("tiles", RHM(m=100), 512, 10**5, precision, [forward], [backward])
            except OutOfResources:
                if forward == FORWARD_TILES[0]:
                    raise
        yield check("tuned tiles", RHM(m=100), 512, 10**5, precision)
        yield check("140 classes, s = 3, tiles", RHM(n_c=140, v=17, m=9, s=3), 200, 5000, precision)


def graphs(device: torch.device) -> Iterator[Check]:
    if device.type != "cuda":
        raise Unavailable("only a GPU has graphs")
    os.environ[variable("graphs")] = "1"  # or else eager steps might be compared with themselves
    _trained(device, [0])  # so that compiling the kernels is timed with neither
    replayed = _trained(device, [0])
    os.environ[variable("graphs")] = "0"
    yield _same_errors("a run's error, with and without", replayed, _trained(device, [0]))


def engine(device: torch.device) -> Iterator[Check]:
    data = [_data(device)]
    for name, precision in PRECISIONS.items():
        network = CNN(MODEL, WIDTH).to(device, torch.promote_types(precision, torch.float32))
        plain_operations = Engine([network], data, precision=precision, operations=Operations())
        yield _against_module(f"gradient without kernels, {name}", plain_operations, data)


def batches(device: torch.device) -> Iterator[Check]:
    data = [_data(device, seed) for seed in range(3)]
    yield _against_module("gradients of 3 uneven runs", _default_engine(device, data), data)
    seeds = range(16 if device.type == "cuda" else 3)
    # In bfloat16, rounding alone takes the worst of so many runs close to the tolerance.
    trained = partial(_trained, device, precision="float32")
    alone = [run for seed in seeds for run in trained([seed])]
    yield _same_errors(f"errors of {len(seeds)} runs, together and alone", trained(seeds), alone)


def chunks(device: torch.device) -> Iterator[Check]:
    data = [_data(device)]
    # The smaller budget is too small even for the indices of a large data set, which then stay on the host.
    for budget in (2**24, 2**21) if device.type == "cuda" else (2**18,):
        chunked = _default_engine(device, data, budget)
        yield _against_module(f"gradient in {len(chunked.chunks)} chunks", chunked, data)


def minibatches(device: torch.device) -> Iterator[Check]:
    loaded, batch = _default_engine(device, [_data(device)]), [_data(device, 2, "last_token")]
    loaded.backward()
    loaded.load(batch)
    yield _against_module("gradient of a new batch with a hidden token", loaded, batch)


def module(device: torch.device) -> Iterator[Check]:
    data, inputs = _data(device, 4), MODEL.v * MODEL.length
    perceptron = nn.Sequential(nn.Flatten(), nn.Linear(inputs, 37), nn.GELU(), nn.Linear(37, MODEL.n_c))
    for name, network in {"a user's perceptron": perceptron, "the transformer": Transformer(MODEL)}.items():
        plain = copy.deepcopy(network.to(device))
        wanted = _plain_gradient(copy.deepcopy(plain).double(), data, MODEL.v)
        for precision in ("float32", "bfloat16"):
            learner = DenseLearner(network, data, MODEL.v, bfloat16=precision == "bfloat16")
            learner.backward()
            # As one vector, since some weights, such as the bias of attention's keys, have no gradient.
            found, exact = map(nn.utils.parameters_to_vector, (learner.split(learner.gradient), wanted))
            gap, tolerance = _gap([found], [exact]), TOLERANCES[PRECISIONS[precision]]
            plain_ms = _ms(partial(_plain_gradient, plain, data, MODEL.v), device)
            yield Check(
                f"gradient of {name}, {precision}", gap, tolerance, _ms(learner.backward, device), plain_ms
            )


def precisions(device: torch.device) -> Iterator[Check]:
    plain = _trained(torch.device("cpu"), [0], precision="float64")
    for name in PRECISIONS:
        yield _same_errors(f"a run's error in {name}", _trained(device, [0], precision=name), plain)


def sharing(device: torch.device) -> Iterator[Check]:
    """The times are of whole runs, from sampling to the test, since that is what a second worker overlaps."""
    rhm, P, width = (RHM(m=100), 10**5, 512) if device.type == "cuda" else (RHM(m=10), 1000, WIDTH)
    runs = [[Settings(rhm, Recipe.resolve(rhm, {"width": width}), P, seed)] for seed in range(6)]
    if not all(gpu.shareable and has_room_for_two(runs, gpu) for gpu in chosen_gpus(str(device))):
        raise Unavailable("a sweep would not share this GPU, for its compute mode or its free memory")
    measure = partial(worker.measure, network="cnn", device=str(device), keep=Keep(), threads=1)
    with ProcessPoolExecutor(1, get_context("spawn"), worker.start, (os.getpid(),)) as other:

        def by_two() -> list[Result]:
            theirs = other.map(measure, runs[3:])
            return list(chain(*map(measure, runs[:3]), *theirs))

        other.submit(forbid_fallbacks).result()
        by_two()  # so that starting and compiling are timed with neither
        started = time.perf_counter()
        together, halfway = by_two(), time.perf_counter()
        alone, ended = list(chain(*map(measure, runs))), time.perf_counter()
    check = _same_errors("errors of 6 runs, by two processes and by one", together, alone)
    yield replace(check, ms=1e3 * (halfway - started), plain_ms=1e3 * (ended - halfway))

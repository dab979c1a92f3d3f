"""The time and the memory that a sweep will take on this machine."""

import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from zipf_rhm.empirics.memory import WORKER_BYTES, host_bytes
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps import worker
from zipf_rhm.empirics.sweeps.layout import WORKER_START_SECONDS, Layout, jobs_of, on_cores, on_gpus
from zipf_rhm.empirics.sweeps.pilots import Corrections
from zipf_rhm.empirics.sweeps.scheduling import Request, available_cores, require_torch

# What `python_slowness` times, on the machine of the unit costs.
LOOP, LOOP_SECONDS = "sorted(str(number) for number in range(20_000))", 2.5e-3
STORING_SECONDS = 0.003


@dataclass(frozen=True)
class Forecast:
    """`seconds` run from the start of the workers to the last record. `memory_bytes` is their peak."""

    seconds: float
    memory_bytes: float
    where: str


def python_slowness() -> float:
    """How many times longer plain Python takes here than where the costs were fitted."""
    return timeit.timeit(LOOP, number=40) / 40 / LOOP_SECONDS


def _peak_bytes(layout: Layout) -> float:
    """A worker keeps much of what its largest job took, so the largest jobs count as if they ran together."""
    needs = sorted(((host_bytes(job.batch), job.threads) for job in layout.jobs), reverse=True)
    together = needs[: min(len(layout.devices), layout.cores // needs[0][1])]
    return len(layout.devices) * WORKER_BYTES + sum(need for need, _ in together)


def forecast(request: Request, missing: Sequence[Settings]) -> Forecast:
    """This trains a few runs briefly, and stores nothing. A cluster is not asked about its speed."""
    require_torch()
    cores = available_cores()
    on_cores(
        jobs_of(missing, request.keep, gpu=False), cores
    )  # refuses what does not fit, before anything is tried
    started = time.perf_counter()
    gpus = worker.gpus(None if request.scheduler else request.device)
    start_up = max(time.perf_counter() - started, WORKER_START_SECONDS * python_slowness())
    device = on_gpus(jobs_of(missing, request.keep, gpu=True), gpus, cores).devices[0] if gpus else "cpu"

    def train(run: Settings) -> Outcome:
        return worker.measure([run], request.network, device, Keep(), 1)[0].outcome

    jobs = jobs_of(missing, request.keep, gpu=bool(gpus), corrections=Corrections(missing, train, bool(gpus)))
    layout = on_gpus(jobs, gpus, cores) if gpus else on_cores(jobs, cores)
    if not find_spec("loky"):
        layout = layout.alone()
    count, unit = (len(layout.gpus), "GPU") if gpus else (cores, "core")
    seconds = start_up + layout.seconds + STORING_SECONDS * len(missing)
    return Forecast(seconds, _peak_bytes(layout), f"{count} {unit}{'s' * (count > 1)}")

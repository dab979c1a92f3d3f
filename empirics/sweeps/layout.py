"""Which runs train together, in what order and on how many threads, so that no core idles at the end."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from zipf_rhm.empirics.counts import distinct_subtrees
from zipf_rhm.empirics.memory import (
    WORKER_BYTES,
    Gpu,
    gpus_with_room,
    has_room_for_two,
    host_bytes,
    require_host_memory,
    weight_count,
)
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.costs import Correction, Work, work_of
from zipf_rhm.machine import free_memory

MAX_BATCH_RUNS = 64
# Weights and activations of a batch of runs; beyond this a GPU is busy anyway.
MAX_BATCH_FLOATS = 2**27
# About what a process takes to import torch. A worker with less to do than this is not worth starting.
WORKER_START_SECONDS = 1.5
# Costs are rough, and threads waste work, so more threads must promise at least this gain.
MIN_GAIN = 1.08
# Threads wait for each other at every operation, which on a busy machine can cost many times what they save.
# So a job gets another only for this much work that they can share.
SECONDS_PER_THREAD = 0.75
# This much work beside the longest job should repay the start of a GPU's second worker (a heuristic).
SECOND_WORKER_SECONDS = 5

Batch = list[Settings]


@dataclass(frozen=True, eq=False)
class Job:
    """One call of a worker."""

    batch: Batch
    work: Work
    threads: int = 1

    @property
    def seconds(self) -> float:
        return self.work.seconds(self.threads)

    def useful_threads(self, available: int) -> int:
        return max(1, int(min(available, self.work.parallel / SECONDS_PER_THREAD)))


@dataclass(frozen=True)
class Layout:
    """`jobs` in the order in which they start. There is a worker for each entry of `devices`, and the
    threads of the jobs that run at one time add up to at most `cores`."""

    jobs: list[Job]
    devices: list[str]
    cores: int

    @property
    def gpus(self) -> set[str]:
        return set(self.devices) - {"cpu"}

    @property
    def seconds(self) -> float:
        """No gain is counted for a GPU's second worker, since none has been measured."""
        total = sum(job.seconds for job in self.jobs)
        return max(_finish(self.jobs, self.cores), total / len(self.gpus or self.devices))

    def alone(self) -> "Layout":
        """The same jobs in one process. The smallest go first: an interrupted sweep has the most to show."""
        jobs = [replace(job, threads=job.useful_threads(self.cores)) for job in self.jobs]
        return Layout(sorted(jobs, key=lambda job: job.seconds), self.devices[:1], self.cores)

    @property
    def gains_from_workers(self) -> bool:
        if 0 < len(self.gpus) < len(self.devices):
            return True
        return len(self.devices) > 1 and self.seconds + WORKER_START_SECONDS < self.alone().seconds


def trainings(runs: Iterable[Settings]) -> list[Batch]:
    """The runs that each training yields, by rising P: one, or every P of a seed if it is online."""
    found: dict[Settings, Batch] = {}
    for run in sorted(runs, key=lambda run: run.P):
        found.setdefault(replace(run, P=0) if run.recipe.protocol == "online" else run, []).append(run)
    return list(found.values())


def in_batches(runs: Sequence[Settings]) -> list[Batch]:
    """For a GPU: group small runs of one shape, recipe and rough size. A batch is padded to its largest."""

    def shape(run: Settings) -> str:
        return repr((run.rhm.n_c, run.rhm.v, run.rhm.s, run.rhm.L, run.recipe))

    def floats(run: Settings) -> float:
        rows = run.rhm.s * sum(distinct_subtrees(run.rhm, run.P))
        return rows * run.recipe.width + 4 * weight_count(run)

    def joinable(run: Settings) -> bool:
        return run.recipe.on_subtrees and not run.recipe.batch_size and run.recipe.protocol != "online"

    batches = trainings(run for run in runs if not joinable(run))
    for _, alike in groupby(
        sorted(filter(joinable, runs), key=lambda run: (shape(run), -floats(run))), shape
    ):
        room, largest = 0, 0.0
        for run in alike:
            if room <= 0 or floats(run) < largest / 4:
                batches.append([])
                largest = floats(run)
                room = min(MAX_BATCH_RUNS, int(MAX_BATCH_FLOATS // largest))
            batches[-1].append(run)
            room -= 1
    return batches


def in_order(jobs: Iterable[Job]) -> list[Job]:
    """Widest and longest first, so that the short ones fill the gaps at the end."""
    return sorted(jobs, key=lambda job: (-job.threads, -job.seconds))


def _finish(jobs: Sequence[Job], cores: int) -> float:
    """When the last of `jobs` ends, if each starts in turn as soon as enough cores are free."""
    free_at = [0.0] * cores
    for job in jobs:
        start = max(heapq.heappop(free_at) for _ in range(job.threads))
        for _ in range(job.threads):
            heapq.heappush(free_at, start + job.seconds)
    return max(free_at)


def _widened(jobs: list[Job], cores: int) -> list[Job]:
    """Runs side by side use cores best, but the longest get more threads if others would wait for them."""
    jobs = sorted(jobs, key=lambda job: -job.seconds)
    long, short = jobs[: 4 * cores], jobs[4 * cores :]
    filling = sum(job.seconds * job.threads for job in short)

    def finish() -> float:
        busy = filling + sum(job.seconds * job.threads for job in long)
        return max(_finish(in_order(long), cores), busy / cores)

    best, best_finish = list(long), finish()
    for _ in range(2 * cores):
        if not (narrow := [i for i, job in enumerate(long) if job.threads < job.useful_threads(cores)]):
            break
        longest = max(narrow, key=lambda i: long[i].seconds)
        long[longest] = replace(long[longest], threads=long[longest].threads + 1)
        if MIN_GAIN * (found := finish()) < best_finish:
            best, best_finish = list(long), found
    return in_order(best + short)


def on_cores(jobs: list[Job], cores: int) -> Layout:
    require_host_memory([job.batch for job in jobs])
    needs, free = [host_bytes(job.batch) for job in jobs], free_memory()
    worthwhile = math.ceil(sum(job.seconds for job in jobs) / WORKER_START_SECONDS)
    fitting = min(free / (WORKER_BYTES + min(needs)), (free - max(needs)) / WORKER_BYTES)
    workers = max(1, min(cores, len(jobs), worthwhile, int(fitting)))
    # A job takes at least the share of the cores that it takes of the memory, so whatever runs together fits.
    room = max(free - workers * WORKER_BYTES, *needs)
    jobs = [
        replace(job, threads=max(job.useful_threads(cores // workers), math.ceil(cores * need / room)))
        for job, need in zip(jobs, needs, strict=True)
    ]
    jobs = _widened(jobs, cores)
    return Layout(jobs, ["cpu"] * min(workers, cores // jobs[-1].threads), cores)


def on_gpus(jobs: list[Job], gpus: Sequence[Gpu], cores: int) -> Layout:
    """Two workers share a GPU if they can, so that one trains while the other samples, plans or tests."""
    require_host_memory(batches := [job.batch for job in jobs])
    fitting = int(free_memory() / (WORKER_BYTES + max(map(host_bytes, batches))))
    gpus = gpus_with_room(batches, gpus)
    names = [gpu.name for gpu in gpus]
    longest, each = max(job.seconds for job in jobs), sum(job.seconds for job in jobs) / len(gpus)
    # A job that shares its GPU may take twice as long, and the other GPUs would then wait for it.
    if (len(gpus) == 1 or 2 * longest <= each) and each - longest >= SECOND_WORKER_SECONDS:
        shared = [gpu.name for gpu in gpus if gpu.shareable and has_room_for_two(batches, gpu)]
        names += shared[: max(0, cores - len(gpus))]
    names = names[: max(1, min(len(jobs), fitting))]
    threads = max(1, cores // len(names))
    return Layout(in_order(replace(job, threads=threads) for job in jobs), names, threads * len(names))


def jobs_of(
    runs: Sequence[Settings],
    keep: Keep,
    *,
    gpu: bool,
    corrections: Callable[[Settings], Correction] = lambda run: Correction(),
) -> list[Job]:
    batches = in_batches(runs) if gpu else trainings(runs)
    return [Job(batch, work_of(batch, gpu, corrections(batch[-1]), keep.history)) for batch in batches]

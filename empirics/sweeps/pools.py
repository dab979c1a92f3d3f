"""Places where jobs are computed: this process, local worker processes, or a Dask cluster."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from zipf_rhm.empirics.memory import Gpu
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.sweeps import worker
from zipf_rhm.empirics.sweeps.layout import Job, Layout
from zipf_rhm.errors import InputError
from zipf_rhm.machine import allow_open_files

if TYPE_CHECKING:
    from zipf_rhm.empirics.networks.factories import Factory

CONNECT_SECONDS = 15
CENSUS_SECONDS = 3
# Loky keeps 7 pipes and 7 semaphores for a worker, and macOS counts both as open files.
FILES_PER_WORKER, OTHER_FILES = 14, 200
WORKER_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
    # An idle thread soon sleeps. Spinning, it would hold up the one that it waits for on a busy machine.
    "GOMP_SPINCOUNT": "10000",
    # Loky takes a worker that grew by 300 MB for leaking, and replaces it. Ours grow with their runs.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # Glibc then keeps the memory of freed arrays. Fetching it again took a tenth of a small run's time.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


class Pool:
    def __init__(self, network: "str | Factory") -> None:
        self.network = network

    def has_room(self, job: Job) -> bool:
        return True

    def submit(self, job: Job, keep: Keep) -> Future[list[Result]]:
        raise NotImplementedError

    def lost_worker(self, error: BaseException) -> bool:
        """Whether `error` means that a worker died, so that its job deserves another try."""
        return False

    def news(self) -> str | None:
        """Asked while the sweep waits: what the user should be told, if anything."""
        return None

    def close(self) -> None:
        pass


class ThisProcess(Pool):
    def __init__(self, network: "str | Factory", device: str) -> None:
        super().__init__(network)
        self.device = device

    def submit(self, job: Job, keep: Keep) -> Future[list[Result]]:
        future: Future[list[Result]] = Future()
        future.set_result(worker.measure(job.batch, self.network, self.device, keep, job.threads))
        return future


class LocalWorkers(Pool):
    """One process for each device of a layout. With loky, a calling script needs no `__main__` guard."""

    def __init__(self, network: "str | Factory", layout: Layout) -> None:
        super().__init__(network)
        self.layout = layout
        self.executors: dict[int, Any] = {}
        self.latest: dict[int, tuple[Job, Future[list[Result]]]] = {}

    def _call(self, slot: int, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        import loky

        if slot not in self.executors:
            allow_open_files(OTHER_FILES + FILES_PER_WORKER * (slot + 1))
            self.executors[slot] = loky.ProcessPoolExecutor(
                1, initializer=worker.start, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
            )
        try:
            future: Future[Any] = self.executors[slot].submit(function, *arguments)
        except loky.BrokenProcessPool:
            self.executors.pop(slot).shutdown(kill_workers=True)
            return self._call(slot, function, *arguments)
        return future

    def start(self, count: int, device: str | None) -> Future[list[Gpu]]:
        """Let `count` workers import torch side by side. The first says which GPUs `device` names."""
        gpus = self._call(0, worker.gpus, device)
        for slot in range(1, count):
            self._call(slot, os.getpid)
        return gpus

    def use(self, layout: Layout) -> None:
        self.layout = layout
        self._stop([slot for slot in self.executors if slot >= len(layout.devices)])

    def _busy(self) -> dict[int, Job]:
        return {slot: job for slot, (job, future) in self.latest.items() if not future.done()}

    def has_room(self, job: Job) -> bool:
        busy = self._busy().values()
        threads = job.threads + sum(other.threads for other in busy)
        return len(busy) < len(self.layout.devices) and threads <= self.layout.cores

    def submit(self, job: Job, keep: Keep) -> Future[list[Result]]:
        slot = min(set(range(len(self.layout.devices))) - self._busy().keys())
        device = self.layout.devices[slot]
        arguments = job.batch[0].key, job.batch, self.network, device, keep, job.threads
        future = self._call(slot, worker.measure_for_caller, *arguments)
        self.latest[slot] = job, future
        return future

    def lost_worker(self, error: BaseException) -> bool:
        from loky.process_executor import TerminatedWorkerError

        return isinstance(error, TerminatedWorkerError)

    def _stop(self, slots: list[int]) -> None:
        for slot in slots:
            self.executors.pop(slot).shutdown(kill_workers=True)

    def close(self) -> None:
        self._stop(list(self.executors))


class Cluster(Pool):
    """Results return to the caller, so workers need no shared disk. Dask reruns a dead worker's tasks."""

    def __init__(self, network: "str | Factory", address: str, device: str | None) -> None:
        super().__init__(network)
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "a scheduler needs Dask, which is missing: install the extra `cluster`."
            ) from None
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address} ({error}): check the address."
            ) from None
        self.address, self.device, self.executor = address, device, self.client.get_executor(pure=False)
        self.counted_at, self.had_workers = -float("inf"), True

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise InputError(
                f"the Dask scheduler at {self.address} has closed: start it again, and repeat the sweep. "
                "Finished runs are stored."
            )

    def submit(self, job: Job, keep: Keep) -> Future[list[Result]]:
        self._require_scheduler()
        future: Future[list[Result]] = self.executor.submit(
            worker.measure_for_caller, job.batch[0].key, job.batch, self.network, self.device, keep, None
        )
        return future

    def lost_worker(self, error: BaseException) -> bool:
        from distributed import KilledWorker

        return isinstance(error, KilledWorker)

    def news(self) -> str | None:
        self._require_scheduler()
        if time.monotonic() < self.counted_at + CENSUS_SECONDS:
            return None
        try:
            has_workers = bool(self.client.nthreads())
        except OSError:
            return None  # it is closing, which the next call reports
        lost_them = self.had_workers and not has_workers
        self.counted_at, self.had_workers = time.monotonic(), has_workers
        return f"The scheduler at {self.address} has no workers. Waiting for some." if lost_them else None

    def close(self) -> None:
        if self.client.status == "running":
            self.executor.shutdown(wait=False)
        self.client.close()

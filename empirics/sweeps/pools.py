"""Places where batches of runs are computed: this process, local worker processes, or a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Protocol

import loky
import torch

from zipf_rhm.empirics.networks.factories import Factory
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.training.run import measure_batch
from zipf_rhm.errors import InputError

CONNECT_SECONDS = 15


class Pool(Protocol):
    @property
    def has_room(self) -> bool: ...

    def submit(self, batch: Sequence[Settings], keep: Keep) -> Future[list[Result]]: ...

    def lost_worker(self, error: BaseException) -> bool:
        """Whether `error` means that a worker died, so that its batch deserves another try."""


class ThisProcess:
    has_room = True

    def __init__(self, factory: Factory, device: torch.device) -> None:
        self.factory, self.device = factory, device

    def submit(self, batch: Sequence[Settings], keep: Keep) -> Future[list[Result]]:
        future: Future[list[Result]] = Future()
        future.set_result(measure_batch(batch, self.factory, str(self.device), keep))
        return future

    def lost_worker(self, error: BaseException) -> bool:
        return False


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


class LocalWorkers:
    """One process for each entry of `devices`. With loky, a calling script needs no `__main__` guard."""

    def __init__(self, factory: Factory, devices: Sequence[torch.device], threads: int) -> None:
        self.factory, self.devices, self.threads = factory, devices, threads
        self.executors: dict[int, loky.ProcessPoolExecutor] = {}
        self.latest: dict[int, Future[list[Result]]] = {}

    def _idle(self) -> list[int]:
        return [
            slot for slot in range(len(self.devices)) if slot not in self.latest or self.latest[slot].done()
        ]

    @property
    def has_room(self) -> bool:
        return bool(self._idle())

    def submit(self, batch: Sequence[Settings], keep: Keep) -> Future[list[Result]]:
        slot = self._idle()[0]
        if slot not in self.executors:
            threads = {f"{library}_NUM_THREADS": str(self.threads) for library in ("OMP", "MKL", "OPENBLAS")}
            self.executors[slot] = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=threads
            )
        try:
            self.latest[slot] = self.executors[slot].submit(
                measure_batch, batch, self.factory, str(self.devices[slot]), keep
            )
        except loky.BrokenProcessPool:
            self.executors.pop(slot).shutdown(kill_workers=True)
            return self.submit(batch, keep)
        return self.latest[slot]

    def lost_worker(self, error: BaseException) -> bool:
        return isinstance(error, loky.process_executor.TerminatedWorkerError)

    def close(self) -> None:
        for executor in self.executors.values():
            executor.shutdown(kill_workers=True)


class Cluster:
    """Results return to the caller, so workers need no shared disk. Dask reruns a dead worker's tasks."""

    has_room = True

    def __init__(self, factory: Factory, address: str, device: str | None) -> None:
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
        self.factory, self.device, self.executor = factory, device, self.client.get_executor(pure=False)

    def submit(self, batch: Sequence[Settings], keep: Keep) -> Future[list[Result]]:
        future: Future[list[Result]] = self.executor.submit(
            measure_batch, batch, self.factory, self.device, keep
        )
        return future

    def lost_worker(self, error: BaseException) -> bool:
        from distributed import KilledWorker

        return isinstance(error, KilledWorker)

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        self.client.close()

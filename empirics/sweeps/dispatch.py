"""Handing batches to a pool, and storing each result as it arrives."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress

from filelock import BaseFileLock, Timeout

from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.pools import Pool
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.errors import InputError

# Each run in flight holds a lock, and so an open file.
MAX_IN_FLIGHT = 512
MAX_ATTEMPTS = 3
POLL_SECONDS = 0.25

Batch = list[Settings]
Report = Callable[[Settings, Outcome | None], None]


class Dispatcher:
    """A run is locked while in flight, so that sweeps which share a folder share the work.

    `report` hears of each run once: with its outcome, or with None if another sweep stored it.
    """

    def __init__(self, folder: RunFolder, pool: Pool, keep: Keep, report: Report) -> None:
        self.folder, self.pool, self.keep, self.report = folder, pool, keep, report
        self.locks: dict[Settings, BaseFileLock] = {}
        self.running: dict[Future[list[Result]], Batch] = {}
        self.pending: deque[Batch] = deque()
        self.elsewhere: Batch = []
        self.attempts: Counter[Settings] = Counter()

    def complete(self, batches: Iterable[Batch]) -> None:
        self.pending.extend(batches)
        try:
            while self.pending or self.running or self.elsewhere:
                if self.pending and self.pool.has_room and len(self.locks) < MAX_IN_FLIGHT:
                    if batch := [run for run in self.pending.popleft() if self._claim(run)]:
                        self.running[self.pool.submit(batch, self.folder.keep_for(batch, self.keep))] = batch
                    self._collect(timeout=0)
                elif self.running:
                    self._collect(timeout=POLL_SECONDS)
                else:
                    # The sweep that holds these runs will store them, or die and so free them.
                    time.sleep(POLL_SECONDS)
                    self.pending.extend([run] for run in self.elsewhere)
                    self.elsewhere.clear()
        finally:
            for lock in self.locks.values():
                lock.release()

    def _claim(self, run: Settings) -> bool:
        lock = self.folder.lock(run.key)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        if self.folder.holds(run, self.keep):
            lock.release()
            self.report(run, None)
        elif lock.is_locked:
            self.locks[run] = lock
        else:
            self.elsewhere.append(run)
        return run in self.locks

    def _collect(self, timeout: float) -> None:
        done = wait(self.running, timeout, FIRST_COMPLETED).done
        # Results first, so that another batch's exception loses none of them.
        for future in sorted(done, key=lambda future: future.exception() is not None):
            batch, error = self.running.pop(future), future.exception()
            if error and self.pool.lost_worker(error):
                self._retry(batch)
            else:
                for run, result in zip(batch, future.result(), strict=True):
                    self.folder.store(run, result)
                    self.report(run, result.outcome)
            for run in batch:
                self.locks.pop(run).release()

    def _retry(self, batch: Batch) -> None:
        self.attempts.update(batch)
        if self.attempts[run := batch[0]] >= MAX_ATTEMPTS:
            raise InputError(
                f"the run at m = {run.rhm.m}, P = {run.P} lost its worker {MAX_ATTEMPTS} times, probably for "
                "lack of memory: free some, or lower P or the width. Finished runs are stored."
            )
        self.pending.append(batch)

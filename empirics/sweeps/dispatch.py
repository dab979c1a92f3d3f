"""Handing jobs to a pool, and storing each result as it arrives."""

import time
from collections import Counter, deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace

from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.claims import Claims
from zipf_rhm.empirics.sweeps.layout import Job
from zipf_rhm.empirics.sweeps.pools import Pool
from zipf_rhm.empirics.sweeps.progress import Progress
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.errors import InputError

# More than a cluster has workers, and few enough to watch.
MAX_JOBS_IN_FLIGHT = 2048
MAX_ATTEMPTS = 3
POLL_SECONDS = 0.25


class Dispatcher:
    def __init__(self, folder: RunFolder, pool: Pool, keep: Keep, progress: Progress) -> None:
        self.folder, self.pool, self.keep, self.progress = folder, pool, keep, progress
        self.claims = Claims(folder)
        self.running: dict[Future[list[Result]], Job] = {}
        self.pending: deque[Job] = deque()
        self.elsewhere: list[Job] = []
        self.attempts: Counter[Settings] = Counter()

    def complete(self, jobs: Iterable[Job]) -> None:
        self.pending.extend(jobs)
        waited = False
        with closing(self.claims):
            while self.pending or self.running or self.elsewhere:
                if (
                    self.pending
                    and len(self.running) < MAX_JOBS_IN_FLIGHT
                    and self.pool.has_room(self.pending[0])
                ):
                    self._start(self.pending.popleft())
                    self._collect(timeout=0)
                elif self.running:
                    self._collect(timeout=POLL_SECONDS)
                    if news := self.pool.news():
                        self.progress.say(news)
                else:
                    if not waited:
                        self.progress.say("Waiting for the runs that another sweep in this folder has begun.")
                    waited = True
                    # The sweep that holds these runs will store them, or die and so free them.
                    time.sleep(POLL_SECONDS)
                    self.pending.extend(self.elsewhere)
                    self.elsewhere.clear()

    def _start(self, job: Job) -> None:
        ours, theirs = [], []
        for run in job.batch:
            # Claimed first: the other way round, a sweep could store and release it in between.
            if not self.claims.take(run):
                theirs.append(run)
            elif self.folder.holds(run, self.keep):
                self.claims.release(run)
                self.progress.finished(run, None)
            else:
                ours.append(run)
        if theirs:
            self.elsewhere.append(replace(job, batch=theirs))
        if ours:
            job = replace(job, batch=ours)
            self.progress.started(ours)
            self.running[self.pool.submit(job, self.folder.keep_for(ours, self.keep))] = job

    def _collect(self, timeout: float) -> None:
        done = wait(self.running, timeout, FIRST_COMPLETED).done
        # Results first, so that another job's exception loses none of them.
        for future in sorted(done, key=lambda future: future.cancelled() or future.exception() is not None):
            job = self.running.pop(future)
            # Dask cancels every job when its scheduler closes; the pool says so when it is next asked.
            if future.cancelled() or ((error := future.exception()) and self.pool.lost_worker(error)):
                self._retry(job)
            else:
                for run, result in zip(job.batch, future.result(), strict=True):
                    self.folder.store(run, result)
                    self.progress.finished(run, result.outcome)
            for run in job.batch:
                self.claims.release(run)

    def _retry(self, job: Job) -> None:
        self.attempts.update(job.batch)
        if self.attempts[run := job.batch[-1]] >= MAX_ATTEMPTS:
            raise InputError(
                f"the run at m = {run.rhm.m}, P = {run.P} lost its worker {MAX_ATTEMPTS} times, probably for "
                "lack of memory: free some, or lower P or the width. Finished runs are stored."
            )
        self.pending.append(job)

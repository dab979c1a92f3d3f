"""One progress bar with the time left. Where there is no terminal, a line now and then."""

import threading
import time
from collections.abc import Iterable, Sequence
from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console

from zipf_rhm.empirics.outcome import VALID_ENDS, Outcome
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.layout import Job

# Below this, the estimate is not worth a sentence.
ANNOUNCED_SECONDS = 20
REDRAW_SECONDS = 0.5
# A log gets a line after 30 seconds, and then whenever the time spent has grown by half, up to half an hour.
FIRST_LINE_SECONDS, LONGEST_SILENCE = 30, 1800
# A job that is still running counts as at most this far along.
MOST_OF_A_JOB = 0.9


def duration(seconds: float) -> str:
    for unit, length in (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.{int(seconds < 10 * length)}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


class Pace:
    """The share of the work done each second: the `expected` one, until what has finished contradicts it.

    Extrapolating from the finished runs alone would mislead, since the longest start first.
    """

    def __init__(self, expected_seconds: float | None) -> None:
        self.rate = 1 / expected_seconds if expected_seconds else 0.0

    def share(self, elapsed: float, finished: float, running: float) -> float:
        most = finished + MOST_OF_A_JOB * running
        self.rate = max(finished, min(self.rate * elapsed, most or self.rate * elapsed)) / elapsed
        return self.rate * elapsed


class Progress:
    def __init__(self, jobs: Sequence[Job], stored: int, seconds: float | None, *, visible: bool) -> None:
        costs = {run: job.seconds * job.threads / len(job.batch) for job in jobs for run in job.batch}
        total = sum(costs.values())
        self.shares = {run: cost / total for run, cost in costs.items()}
        self.count, self.done, self.running = 0, 0.0, dict[Settings, float]()
        self.pace, self.began, self.ended = Pace(seconds), time.monotonic(), threading.Event()
        self.console = Console(stderr=True, quiet=not visible, markup=False, highlight=False, soft_wrap=True)
        self.live = visible and (self.console.is_terminal or self.console.is_jupyter)
        self.bar = progress.Progress(
            progress.BarColumn(),
            "{task.description}",
            console=self.console,
            auto_refresh=False,
            transient=True,
            disable=not self.live,
        )
        self.task = self.bar.add_task("", total=1)
        self.ticker = threading.Thread(target=self._tick, daemon=True)
        estimate = ""
        if seconds and seconds >= ANNOUNCED_SECONDS:
            estimate = f" That is roughly {duration(seconds)} of work; `plan` times it on this machine."
        self.say(f"{len(costs)} run{'s' * (len(costs) > 1)} to compute, {stored} already stored.{estimate}")

    def __enter__(self) -> Self:
        if self.live:
            self.bar.start()
        self.ticker.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.ended.set()
        self.ticker.join()
        if self.live:
            self.bar.stop()

    def say(self, text: str) -> None:
        self.console.print(text)

    def started(self, runs: Iterable[Settings]) -> None:
        self.running.update((run, self.shares[run]) for run in runs)

    def finished(self, run: Settings, outcome: Outcome | None) -> None:
        """`outcome` is None if another sweep stored the run."""
        self.count, self.done = self.count + 1, self.done + self.shares[run]
        self.running.pop(run, None)
        if outcome and outcome.stopped_by not in VALID_ENDS:
            self.say(
                f"A run failed, stopped by {outcome.stopped_by} after {outcome.steps} steps: "
                f"{run.rhm}, P = {run.P}, seed {run.seed}."
            )

    def _tick(self) -> None:
        next_line = FIRST_LINE_SECONDS
        while not self.ended.wait(REDRAW_SECONDS):
            elapsed = time.monotonic() - self.began
            share = min(1, self.pace.share(elapsed, self.done, sum(self.running.copy().values())))
            text = f"{self.count}/{len(self.shares)} runs after {duration(elapsed)}"
            if share:
                text += f", about {duration(elapsed * (1 - share) / share)} left"
            if self.live:
                self.bar.update(self.task, completed=share, description=text, refresh=True)
            elif elapsed >= next_line:
                self.say(f"{text}.")
                next_line += min(LONGEST_SILENCE, max(FIRST_LINE_SECONDS, next_line // 2))

"""Timing a few short trainings, which tell how this machine and this recipe differ from the counted cost."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.costs import (
    Correction,
    batch_size,
    expected_steps,
    other_work,
    steps_are_known,
    tested_sentences,
    training_work,
    work_of,
)

# Speed is measured on the runs at these shares of the sweep's cost, counted from the cheapest.
COST_QUANTILES = (0.1, 0.5, 0.9)
# The time for the steps of such a pilot, and for its test. It is shrunk until a few steps fit.
TIMING_SECONDS, TESTING_SECONDS, WANTED_STEPS = 0.25, 0.1, 5
# With fewer, however long the sentences, a test's fixed costs would pass for those of its sentences.
FEWEST_TESTED = 30
# A user's network may be far slower than counted, so it is first tried on this size and share of the time.
PROBE_P, PROBE_SHARE = 64, 0.02
# Where the number of steps is in doubt, pilots of these lengths are trained to their end.
FINISHING_SECONDS = (0.8, 4.0)
# Such a pilot is sized to take this share of its time, and if it is cut off, is taken to have been this far.
SHARE_OF_THE_TIME = 0.5

Train = Callable[[Settings], Outcome]


@dataclass(frozen=True)
class Pilot:
    run: Settings
    correction: Correction
    cut_off: bool


def _cut_short(run: Settings, steps: int, test_size: int) -> Settings:
    recipe = replace(run.recipe, test_size=test_size)
    if recipe.protocol == "online":
        return replace(run, recipe=recipe, P=steps * batch_size(run))
    limit = {"step_budget" if recipe.step_budget else "max_steps": steps}
    return replace(run, recipe=replace(recipe, **limit))  # type: ignore[arg-type]


def _steps_taken(pilot: Settings, outcome: Outcome, allowed: int) -> float:
    """A run that stops at its best held-out loss reports that step, though it went on beyond it."""
    from zipf_rhm.empirics.training.stopping import last_patient_step

    if outcome.stopped_by == "best_held_out":
        return min(allowed, last_patient_step(outcome.steps, math.ceil(pilot.P / batch_size(pilot))))
    return allowed if outcome.stopped_by == "step_limit" else max(1, outcome.steps)


def _interpolated(
    pilots: Sequence[Pilot], name: str, run: Settings, size: Callable[[Settings], float]
) -> float:
    """On logarithmic axes, and constant beyond the pilots."""
    points = np.log(sorted((size(pilot.run), getattr(pilot.correction, name)) for pilot in pilots))
    return math.exp(np.interp(math.log(size(run)), *points.T))


class Corrections:
    """The `Correction` for each of the `runs` of one sweep, from pilots that `train` makes."""

    def __init__(self, runs: Sequence[Settings], train: Train, gpu: bool) -> None:
        self.train, self.gpu = train, gpu
        self.timed = [Pilot(runs[0], Correction(), cut_off=True)]
        self.finished: list[Pilot] = []
        distinct = dict.fromkeys(replace(run, seed=runs[0].seed) for run in runs)
        costs = {run: work_of([run], gpu, Correction()).seconds() for run in distinct}
        ranked = sorted(costs, key=costs.__getitem__)
        spent = np.cumsum(sorted(costs.values()))
        # The first call loads what torch loads late. The second tells roughly how to size the pilots.
        probes = [self._time(replace(ranked[0], P=min(ranked[0].P, PROBE_P)), PROBE_SHARE) for _ in range(2)]
        self.timed = probes[1:]
        for place in sorted({int(spent.searchsorted(share * spent[-1])) for share in COST_QUANTILES}):
            self.timed.append(self._time(ranked[place]))
        del self.timed[0]
        if not all(map(steps_are_known, distinct)):
            for seconds in FINISHING_SECONDS:
                self._finish(ranked[-1], seconds)

    def __call__(self, run: Settings) -> Correction:
        step, other = (_interpolated(self.timed, name, run, self._step_seconds) for name in ("step", "other"))
        steps = _interpolated(self.finished, "steps", run, lambda one: one.P) if self.finished else 1
        return Correction(steps, step, other)

    def _step_seconds(self, run: Settings) -> float:
        return training_work([run], 1, self.gpu).seconds()

    def _seconds(self, run: Settings, steps: float, tests: float = 0) -> float:
        """As far as the pilots so far can tell."""
        correction = self(run)
        training = training_work([run], steps, self.gpu).seconds() * correction.step
        return training + other_work(run, self.gpu, tests).seconds() * correction.other

    def _steps_within(self, run: Settings, seconds: float) -> int:
        return max(2, int(100 * seconds / (self._seconds(run, 100) - self._seconds(run, 0))))

    def _time(self, run: Settings, share: float = 1) -> Pilot:
        while run.P > 1 and self._seconds(run, WANTED_STEPS) > 2 * share * TIMING_SECONDS:
            run = replace(run, P=run.P * 2 // 3)
        testing = self._seconds(run, 0, tests=1) - self._seconds(run, 0)
        wanted = share * max(FEWEST_TESTED, tested_sentences(run) * TESTING_SECONDS / testing)
        test_size = min(tested_sentences(run), math.ceil(wanted))
        return self._fly(run, self._steps_within(run, share * TIMING_SECONDS), test_size)

    def _finish(self, run: Settings, seconds: float) -> None:
        """Train the largest version of `run` that should end in time, if there is one."""
        while self._seconds(run, expected_steps(run) * self(run).steps) > SHARE_OF_THE_TIME * seconds:
            if run.P == 1:
                return
            run = replace(run, P=run.P * 2 // 3)
        self.finished = [pilot for pilot in self.finished if not pilot.cut_off or pilot.run.P > run.P]
        if all(pilot.run.P < run.P for pilot in self.finished):
            self.finished.append(
                self._fly(run, min(run.recipe.max_steps, self._steps_within(run, seconds)), 1)
            )

    def _fly(self, run: Settings, steps: int, test_size: int) -> Pilot:
        pilot, started = _cut_short(run, steps, test_size), time.perf_counter()
        outcome = self.train(pilot)
        other = time.perf_counter() - started - outcome.train_seconds
        taken = _steps_taken(pilot, outcome, steps)
        cut_off = outcome.stopped_by == "step_limit"
        correction = Correction(
            steps=taken / (SHARE_OF_THE_TIME if cut_off else 1) / expected_steps(run),
            step=outcome.train_seconds / training_work([pilot], taken, self.gpu).seconds(),
            other=other / other_work(pilot, self.gpu).seconds(),
        )
        return Pilot(run, correction, cut_off)

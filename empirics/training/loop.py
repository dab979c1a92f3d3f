"""The training loop, for every task, protocol, network and device."""

import time
from collections.abc import Iterator

from zipf_rhm.empirics.training.history import Recorder
from zipf_rhm.empirics.training.stopping import Ending, StoppingRule


def optimise(rule: StoppingRule, recorder: Recorder | None = None) -> Iterator[tuple[Ending, float]]:
    """Train until every run has ended. Yield each ending with the seconds of training up to it.

    At that moment, the run's network holds its final weights. The seconds leave out the recorder's tests.
    """
    stepper, started = rule.stepper, time.perf_counter()
    while rule.waiting:
        stepper.advance_to(min(rule.next_check, recorder.next_step) if recorder else rule.next_check)
        if recorder and stepper.steps == recorder.next_step:
            paused = time.perf_counter()
            recorder.record(stepper, rule.waiting)
            started += time.perf_counter() - paused
        if stepper.steps == rule.next_check:
            for ending in rule.check():
                paused = time.perf_counter()
                yield ending, paused - started
                started += time.perf_counter() - paused

"""On a pretended machine and clock, whose speed and steps are planted."""

from types import SimpleNamespace

import pytest

from zipf_rhm import RHM
from zipf_rhm.empirics.sweeps import pilots
from zipf_rhm.empirics.sweeps.costs import expected_steps, other_work, training_work
from zipf_rhm.empirics.sweeps.grid import plan_sweep


@pytest.mark.parametrize(
    ("options", "more_steps"), [({}, 1), ({"rate": 0.01}, 6), ({"protocol": "paper"}, 0.3)]
)
@pytest.mark.parametrize("slower", [0.3, 20])
def test_pilots_find_the_planted_speed_and_steps_within_seconds(monkeypatch, options, more_steps, slower):
    clock = [0.0]
    monkeypatch.setattr(pilots, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def train(run):
        needed = round(more_steps * expected_steps(run))
        steps = min(needed, run.recipe.max_steps)
        seconds = slower * training_work([run], steps, False).seconds()
        clock[0] += seconds + 2 * slower * other_work(run, False).seconds()
        end = "loss_target" if steps == needed else "step_limit"
        return SimpleNamespace(steps=steps, stopped_by=end, train_seconds=seconds)

    runs = plan_sweep([RHM(m=10), RHM(m=100)], x=[1, 10, 100], **options)
    found = pilots.Corrections(runs, train, gpu=False)(runs[-1])
    assert (found.step, found.other) == pytest.approx((slower, 2 * slower))
    assert clock[0] < 15
    if slower < 1:  # on the slow machine, no pilot reaches its end
        assert found.steps == pytest.approx(more_steps, rel=0.1)

import time

import pytest

from zipf_rhm import RHM
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.sweeps import progress
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.layout import jobs_of
from zipf_rhm.empirics.sweeps.progress import Pace, Progress, duration


@pytest.mark.parametrize("expected", [None, 10, 100, 1000])
def test_the_pace_corrects_a_wrong_estimate(expected):
    """Ten equal jobs take 10 s each, one after the other."""
    pace = Pace(expected)
    shares = [pace.share(second, second // 10 / 10, 0.1) for second in range(1, 46)]
    assert shares[-1] == pytest.approx(0.45, abs=0.05)


def test_a_right_estimate_survives_a_long_first_job():
    assert Pace(100).share(30, finished=0.01, running=0.8) == pytest.approx(0.3)


def test_durations_are_short_words():
    assert list(map(duration, [0.2, 90, 150, 3000, 9e4, 1e6])) == [
        *("1 s", "90 s", "2.5 min", "50 min", "25 hours", "12 days")
    ]


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_is_announced_and_the_time_left_is_shown(capsys, monkeypatch, terminal):
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.001)
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.001)
    monkeypatch.setattr(progress.Console, "is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    runs, shown = plan_sweep(RHM(m=3), 10, 2), ""
    with Progress(jobs_of(runs, Keep(), gpu=False), 5, 3000, visible=True) as bar:
        bar.started(runs)
        for _ in range(5000):
            if "left" in (shown := shown + capsys.readouterr().err):
                break
            time.sleep(0.002)
    assert "2 runs to compute, 5 already stored. That is roughly 50 min" in shown
    assert "about 50 min left" in shown
    assert ("\x1b" in shown) == terminal

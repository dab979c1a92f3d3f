import json

import pytest

from zipf_rhm import RHM, empirics, validation
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Result
from zipf_rhm.empirics.settings import TrainingOptions
from zipf_rhm.empirics.sweeps import pilots
from zipf_rhm.empirics.sweeps.forecast import Forecast
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.validation import planning

OUTCOME = Outcome(30, "loss_target", 1e-4, 0.0, 0.25, 0.0, 0.5, 0.5, 0.1, "cpu")


@pytest.fixture
def untimed(monkeypatch):
    monkeypatch.setattr(planning, "forecast", lambda request, runs: Forecast(len(runs), 1e9, "2 cores"))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--protocol paper",
        "--network fcn --batch-size 8 --steps 40",
        "--task last_token --v 6",
        "--task last_token --v 6 --protocol online --network transformer --history",
    ],
)
def test_plan_prints_its_fields_and_stores_nothing(cli, tmp_path, monkeypatch, options):
    monkeypatch.setattr(pilots, "TIMING_SECONDS", 0.02)
    monkeypatch.setattr(pilots, "FINISHING_SECONDS", (0.1, 0.2))
    monkeypatch.chdir(tmp_path)
    result = cli("plan", "--m", "3,4", "--P", "10,300", "--width", 32, "--json", *options.split())
    found = json.loads(result.out)
    assert (found["runs"], len(found["curves"])) == (12, 2)
    assert found["seconds"] > 0
    assert 1e8 < found["memory_bytes"] < 1e10
    assert [(curve["decisive"], bool(curve["advice"])) for curve in found["curves"]] == [(False, True)] * 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", ["--m 4 --P 0", "--m 4 --width 1e6", "--m 4 --device tpu"])
def test_plan_refuses_what_run_refuses(cli, tmp_path, arguments):
    planned, ran = (cli(command, *arguments.split(), "--out", tmp_path) for command in ("plan", "run"))
    assert planned.code == ran.code == 2
    assert planned.err[:40] == ran.err[:40]


def test_stored_runs_cost_nothing_and_count_towards_the_precision(tmp_path, untimed):
    model, x = RHM(m=18, a=2), [10, 30, 100]
    alone = validation.plan(model, x=x, out=tmp_path)
    for run in [*plan_sweep(model, x=x[:2]), *plan_sweep(RHM(m=27, a=2), x=[*x, 300])]:
        RunFolder(tmp_path).store(run, Result(OUTCOME))
    joint = validation.plan(model, x=x, out=tmp_path)
    assert (alone.runs, joint.runs, joint.stored, len(joint.curves)) == (9, 3, 6, 1)
    assert joint.curves[0].half_width < alone.curves[0].half_width
    assert validation.plan(model, x=x, out=tmp_path, rate=0.1).curves == alone.curves
    assert validation.plan(model, x=x, out=tmp_path, history=True).runs == 9
    assert str(validation.plan(model, x=x[:2], out=tmp_path)).startswith("Nothing to train")


def test_the_default_sizes_decide_and_small_ones_get_advice(tmp_path, untimed):
    models = [RHM(m=m, a=2) for m in (12, 18, 27)]
    assert all(curve.decisive for curve in validation.plan(models, out=tmp_path).curves)
    short = validation.plan(models, x=[1, 3], out=tmp_path, width=[64, 128])
    assert [curve.decisive for curve in short.curves] == [False] * 6
    assert "add the sizes" in str(short)


def test_the_help_lists_every_training_option(cli):
    helps = [cli(command, "--help").out.replace("-", "_") for command in ("run", "plan")]
    for name in TrainingOptions.__annotations__:
        assert all(f"__{name} " in text for text in helps)
        assert all(name in function.__doc__ for function in (empirics.sweep, validation.plan))

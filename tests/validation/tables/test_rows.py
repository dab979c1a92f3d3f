import pandas as pd
import pytest

from zipf_rhm import InputError, validation

TRACKER = """Name,State,Runtime,lr,seed,train_size,test/error
run-0,finished,11,1e-3,0,250,0.2
run-1,finished,12,0.001,1,250,0.3
run-2,finished,13,0.001,0,1k,0.1
run-3,crashed,14,0.001,1,1k,0.9
run-4,finished,15,0.001,0,4k,0.05
run-5,running,16,0.001,1,4k,0.7
"""


@pytest.mark.parametrize("options", [{}, {"seed": "seed"}, {"ignore": "seed"}])
def test_unfinished_runs_are_named_and_left_out(table, options):
    reading = validation.read_curves(table(TRACKER), **options)
    assert reading.curves[0].mean.tolist() == [0.25, 0.1, 0.05]
    assert reading.notes[:2] == (
        "Left out, with State = crashed: line 5.",
        "Left out, with State = running: line 7.",
    )


@pytest.mark.parametrize(
    ("where", "errors"),
    [
        ("seed=0", [0.2, 0.1, 0.05]),
        ("Train Size >= 1e3", [0.1, 0.05]),
        (["train_size<4k", "seed != 1"], [0.2, 0.1]),
        ("name=run-0,run-4", [0.2, 0.05]),
        ({"lr": 0.001, "train_size": [250, 1000]}, [0.25, 0.1]),
        ("state!=crashed", [0.25, 0.1, 0.375]),
    ],
)
def test_a_filter_keeps_the_rows_that_pass(table, where, errors):
    assert validation.read_curves(table(TRACKER), where=where).curves[0].mean == pytest.approx(errors)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("seed", "not a condition"),
        ("sead=1", "'sead' is not one of"),
        ("State=done", "holds 'finished', 'crashed', 'running'"),
        ("seed>abs(-1)", "give one number"),
    ],
)
def test_a_bad_filter_is_refused(table, where, message):
    with pytest.raises(InputError, match=message):
        validation.read_curves(table(TRACKER), where=where)


def test_an_unknown_status_is_kept_and_named(frame):
    reading = validation.read_curves(frame.assign(status=["ok"] * 6 + ["stopped early"]))
    assert len(reading.curves[0].sizes) == 7
    assert reading.notes == ("Kept, with status = stopped early: row 6.",)


def test_a_numeric_state_is_a_seed(frame):
    runs = pd.concat(frame.assign(state=state) for state in (1, 2))
    assert validation.read_curves(runs).columns["seed"] == ["state"]

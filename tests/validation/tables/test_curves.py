"""Tables of our own runs, with the columns that a sweep writes."""

from dataclasses import asdict

import pandas as pd
import pytest

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Result
from zipf_rhm.empirics.settings import TRAINER_VERSION, Recipe, Settings
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.validation.measured import families


def runs(m, *, model=None, network="cnn", columns=None, **options):
    rhm = RHM(m=m, **model or {})
    row = rhm.to_row() | asdict(Recipe.resolve(rhm, options, network)) | {"trainer_version": TRAINER_VERSION}
    row |= {"seed": 0, "stopped_by": "loss_target", "train_error": 0.0} | (columns or {})
    return pd.DataFrame({"P": P, "error": 10 / P} | row for P in (20, 40, 80))


def read(*tables, **options):
    return validation.read_curves(pd.concat(tables), **options)


def collapsed(*tables):
    return [[curve.rhm.m for curve in members] for _, members in families(read(*tables).curves)]


def test_only_curves_of_one_recipe_are_a_family():
    tables = runs(5), runs(6), runs(8, width=16, loss_target=0.3), runs(60)
    assert collapsed(*tables) == [[5, 6, 60]]
    curves = read(*tables).curves
    assert [curve.label for curve in curves] == [
        "m = 5",
        "m = 6",
        "m = 8, width = 16, loss_target = 0.3",
        "m = 60",
    ]


@pytest.mark.parametrize(
    "other",
    [
        {"rate": 0.01},
        {"batch_size": 8},
        {"protocol": "paper"},
        {"network": "fcn"},
        {"protocol": "online", "columns": {"stopped_by": "sentences_seen"}},
        {"steps": 50, "columns": {"stopped_by": "step_budget"}},
        {"optimiser": "sgd"},
        {"model": {"a": 2}},
        {"model": {"L": 3}},
        {"model": {"laws": {1: theory.Geometric(r="1/2")}}},
        {"columns": {"trainer_version": TRAINER_VERSION + 1}},
    ],
)
def test_any_other_setting_or_grammar_makes_another_family(other):
    assert sorted(collapsed(runs(5), runs(6), runs(7, **other), runs(8, **other))) == [[5, 6], [7, 8]]


def test_a_setting_may_be_fixed_or_in_proportion_to_m():
    assert collapsed(runs(10, width=256), runs(60, width=256)) == [[10, 60]]
    assert collapsed(runs(10, width=40), runs(60, width=240)) == [[10, 60]]
    assert collapsed(*(runs(m, width=width) for m in (10, 60) for width in (256, 1024))) == [[10, 60]] * 2
    assert collapsed(runs(10, protocol="paper"), runs(60, protocol="paper")) == [[10, 60]]
    assert collapsed(*(runs(m, model={"v": v}) for m in (4, 6) for v in (20, 30))) == [[4, 6]] * 2


def test_a_by_column_splits_families():
    tables = [runs(m, columns={"lab": lab}) for m in (4, 6) for lab in "xy"]
    assert [name for name, _ in families(read(*tables, by="lab").curves)] == ["x", "y"]


def test_one_module_at_several_m_is_one_family_unless_it_was_edited():
    new = [runs(m, network="Net#1a", columns={"fingerprint": f"f{m}"}) for m in (4, 5, 6)]
    old = [runs(m, network=f"Net#{m}b") for m in (4, 5, 6)]
    for tables in (new, old):
        assert collapsed(*tables) == [[4, 5, 6]]
        assert [curve.label for curve in read(*tables).curves] == ["m = 4", "m = 5", "m = 6"]
    assert collapsed(*new[:2], runs(6, network="Net#2c", columns={"fingerprint": "f6"})) == [[4, 5]]
    assert collapsed(*old, runs(6, network="Net#edited")) == []


def test_a_run_that_did_not_fit_its_data_is_marked_and_named():
    table = runs(4, protocol="paper", rate=1).assign(stopped_by="schedule_end", train_error=[0, 0.12, 0])
    reading = read(table)
    assert reading.curves[0].usable.tolist() == [True, False, True]
    assert (
        "not fitted their training data: the runs at m = 4, P = 40, seed = 0, train_error = 0.12"
        in reading.notes[0]
    )


def test_a_run_with_a_fixed_budget_need_not_fit_its_data():
    (curve,) = read(runs(4, steps=50).assign(stopped_by="step_budget", train_error=0.3)).curves
    assert curve.usable.all()


def test_rows_of_an_older_table_join_their_curve():
    older = runs(4, protocol="paper").drop(columns=["task", "weight_decay"]).assign(seed=1)
    assert [curve.seeds for curve in read(older, runs(4, protocol="paper")).curves] == [2]


def test_the_last_token_gives_its_excess_loss():
    last = runs(4).assign(task="last_token", test_loss=[1.5, 1.25, 0.99], bayes_loss=1.0)
    reading = read(last)
    (curve,) = reading.curves
    assert (curve.task, reading.error_name) == ("last_token", "test_loss - bayes_loss")
    assert curve.mean == pytest.approx([0.5, 0.25, -0.01])
    assert curve.censored.tolist() == [False, False, True]
    both = read(runs(4).assign(task="class", test_loss=3.0), last).curves
    assert [curve.mean[1] for curve in both] == [0.25, 0.25]
    assert both[0].mean[2] == 0.125
    assert read(last, error="error").curves[0].rhm is None


def test_there_is_no_theory_unless_the_size_is_P(frame):
    tables = [runs(4, width=width, protocol="paper") for width in (16, 32, 64)]
    reading = read(*tables, size="width", by="P")
    assert [(c.label, c.rhm, c.sizes.tolist(), c.confounders) for c in reading.curves] == [
        (f"P = {P}", None, [16, 32, 64], ()) for P in (20, 40, 80)
    ]
    assert "No theory is applied" in " ".join(reading.notes)
    assert read(frame.rename(columns={"P": "step"}), m=4).curves[0].rhm is None
    assert read(frame.rename(columns={"P": "x"}), m=4, a=2).curves[0].rhm == RHM(m=4, a=2)


def test_laws_come_from_a_column_or_an_option(frame):
    rhm = RHM(m=6, laws={2: theory.Mandelbrot(a=1, q=3)})
    for reading in (read(runs(6, model={"laws": rhm.laws})), read(frame, m=6, laws=["2:mandelbrot:a=1:q=3"])):
        assert reading.curves[0].known_rhm == rhm
        assert rhm.law_label in reading.curves[0].label


@pytest.mark.parametrize("model", [{"m": 10, "L": 1000}, {"m": 1, "n_c": 2, "L": 500}, {"m": 10**8, "L": 9}])
def test_a_huge_model_is_refused(frame, model):
    with pytest.raises(InputError, match="beyond any measured curve"):
        validation.fit(frame, a=1, **model)
    assert read(frame.assign(**model)).curves[0].rhm is None


def test_a_folder_gives_errors_by_rank_and_histories(tmp_path):
    (folder := RunFolder(tmp_path)).create()
    outcome = Outcome(9, "loss_target", 0.0, 0.0, 0.2, 0.0, 0.2, 1.0, 1.0, "cpu", error_by_rank="1:0.1 2:0.4")
    for P in (20, 10):
        settings = Settings(rhm := RHM(m=3), Recipe.resolve(rhm, {}), P, 7)
        folder.store(settings, Result(outcome, {"step": [0, P], "error": [0.6, 0.2]}))
    (curve,) = validation.read_curves(tmp_path).curves
    assert curve.by_rank.to_numpy().tolist() == [
        [P, 7, *pair] for P in (10, 20) for pair in ((1, 0.1), (2, 0.4))
    ]
    assert curve.history.step.tolist() == [0, 10, 0, 20]
    assert curve.grammar_seeds == (7,)


def test_the_defaults_of_release_0_1_0_stay_out_of_labels():
    def old(m, L=2, **options):
        given = {"rate": 0.5 if L == 2 else 0.15, "precision": "float32", "test_size": 2e6} | options
        return runs(m, model={"L": L}, columns={"trainer_version": 1}, **given)

    def labels(*tables):
        return sorted(curve.label for curve in read(*tables).curves)

    assert labels(old(4), old(4, L=3), old(5, rate=0.1)) == [
        "m = 4, L = 2",
        "m = 4, L = 3",
        "m = 5, L = 2, rate = 0.1",
    ]
    assert labels(old(4), runs(4), runs(4, precision="float64")) == [
        "float64, trainer_version = 3",
        "trainer_version = 1",
        "trainer_version = 3",
    ]
    assert labels(runs(4), runs(4, protocol="paper", columns={"trainer_version": 1})) == [
        "converged",
        "paper",
    ]

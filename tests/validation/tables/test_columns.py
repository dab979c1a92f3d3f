import json

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import InputError, validation
from zipf_rhm.cli import main


def means(source, **options):
    """The first error of each curve, by label."""
    curves = validation.read_curves(source, **options).curves
    return {curve.label: round(float(curve.mean[0]), 9) for curve in curves}


@pytest.mark.parametrize(
    ("size", "measure", "convert"),
    [
        ("Training dataset size", "Test error", lambda e: e),
        ("num_input_tokens_seen", "test_mae", lambda e: e),
        ("params.train_size", "metrics.valLoss", lambda e: e),
        ("# of training examples", "WER (%)", lambda e: 100 * e),
        ("trainer/global_step", "eval/bits_per_byte", lambda e: e),
        ("Step", "Value", lambda e: e),
        ("n", "dice_loss", lambda e: e),
        ("n", "1 - accuracy", lambda e: e),
        ("n", "neg_log_likelihood", lambda e: e),
        ("n", "test_f1", lambda e: 1 - e),
        ("n", "val mAP", lambda e: 100 - 100 * e),
        ("n", "R2", lambda e: 1 - e),
        ("n", "mean_test_score", lambda e: 1 - e),
        ("n", "mean_test_score", lambda e: -e),
        ("n", "neg_mean_squared_error", lambda e: -e),
        ("n", "log_likelihood", lambda e: -e),
        ("n", "error (mean ± std)", lambda e: e.map("{} ± 0.01".format)),
        ("n", "loss", lambda e: e.map("tensor({}, device='cuda:0')".format)),
    ],
)
def test_names_are_recognised_and_scores_become_errors(frame, table, size, measure, convert):
    reading = validation.read_curves(
        table(pd.DataFrame({size: frame.P, measure: convert(frame.error)}).to_csv())
    )
    assert reading.curves[0].mean == pytest.approx(frame.error)
    assert (reading.columns["size"], reading.columns["error"]) == (size, [measure])
    assert repr(size) in reading.columns_text
    assert repr(measure) in reading.columns_text


def test_an_unknown_score_is_refused_with_advice_that_works(frame):
    scores = pd.DataFrame({"P": frame.P, "quality": 1 - frame.error})
    with pytest.raises(InputError, match="rise with the size: give --accuracy 'quality'"):
        validation.read_curves(scores)
    assert means(scores, accuracy="quality") == {"curve": 0.35}
    assert "--accuracy" in validation.read_curves(scores, error="quality").notes[0]


@pytest.mark.parametrize(
    "bar", ["std", "error_std", "std_err", "yerr", "sem", "ci95", "error (sd)", "loss_err"]
)
def test_a_named_error_bar_is_passed_over(frame, bar):
    assert means(pd.DataFrame({"P": frame.P, bar: frame.error / 50, "mae": frame.error})) == {"curve": 0.35}


@pytest.mark.parametrize(
    ("value", "bar"), [("mae", "err"), ("mae", "error"), ("y", "err"), ("mean", "error")]
)
def test_a_bare_error_beside_a_value_is_refused_with_both(frame, value, bar):
    both = pd.DataFrame({"P": frame.P, value: frame.error, bar: 0.01 * frame.P**-0.2})
    with pytest.raises(InputError, match=f"'{value}', '{bar}'.*error bar"):
        validation.read_curves(both)
    assert means(both, error=value) == {"curve": 0.35}


def test_an_error_bar_named_after_its_column_is_passed_over(frame):
    wide = {"P": frame.P, "cnn": frame.error, "cnn_err": frame.error / 20, "y": 2 * frame.error}
    assert means(wide | {"+/-": frame.error / 10}) == {"cnn": 0.35, "y": 0.7}


def test_an_error_beside_other_results_is_no_error_bar(frame):
    results = frame.assign(f1=1 - frame.error, precision=0.99 - frame.error, train_loss=frame.error * 9)
    assert means(results[["P", "precision", "f1", "train_loss", "error"]]) == {"curve": 0.35}


@pytest.mark.parametrize(
    ("heads", "expected"),
    [
        ("seed0 seed1", {"curve": 0.525}),
        ("Run_1 Run_2", {"curve": 0.525}),
        ("error_1 error_2", {"curve": 0.525}),
        ("0 1", {"curve": 0.525}),
        ("seed0 seed1 mean std", {"curve": 0.525}),
        ("mlp cnn", {"mlp": 0.35, "cnn": 0.7}),
        ("a b", {"a": 0.35, "b": 0.7}),
        ("model1 model2", {"model1": 0.35, "model2": 0.7}),
        ("width=16 width=32", {"width=16": 0.35, "width=32": 0.7}),
        ("16 32 64", {"16": 0.35, "32": 0.7, "64": 1.05}),
        ("cnn_loss mlp_loss", {"cnn_loss": 0.35, "mlp_loss": 0.7}),
        ("cnn_mean cnn_std mlp_mean mlp_std", {"cnn_mean": 0.35, "mlp_mean": 1.05}),
        ("cnn_err mlp_err", {"cnn_err": 0.35, "mlp_err": 0.7}),
        ("cnn_seed0 cnn_seed1 mlp_seed0 mlp_seed1", {"cnn": 0.525, "mlp": 1.225}),
    ],
)
def test_a_wide_table_holds_repeats_or_curves(frame, heads, expected):
    wide = {"P": frame.P} | {head: n * frame.error for n, head in enumerate(heads.split(), 1)}
    assert means(wide) == expected


def test_different_measures_are_never_taken_for_a_wide_table(frame):
    for heads in (("val_loss", "test_loss"), ("cnn_mae", "cnn_f1")):
        with pytest.raises(InputError, match="could each be the error"):
            validation.read_curves({"P": frame.P} | dict.fromkeys(heads, frame.error))


def test_a_repeated_option_reads_every_column(frame, table, capsys):
    path = table(frame.assign(cnn=frame.P**-0.5, mlp=frame.P**-0.4).to_csv(index=False))
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(path), "--error", "cnn", "--error", "mlp", "--where", "P>100", "--json"])
    curves = json.loads(capsys.readouterr().out)["curves"]
    assert [curve["label"] for curve in curves] == ["cnn", "mlp"]
    assert [curve["verdict"]["exponent"]["value"] for curve in curves] == pytest.approx([0.5, 0.4], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model,100,1k,10k\ncnn,.5,.2,.1\nmlp,.6,.4,.3\n", {"cnn": 0.5, "mlp": 0.6}),
        (",100,1000,10000\ncnn,.5,.2,.1\nmlp,.6,.4,.3\n", {"cnn": 0.5, "mlp": 0.6}),
        ("seed,n=100,n=1000,n=10000\n0,.5,.2,.1\n1,.6,.4,.3\n", {"curve": 0.55}),
        ("P,100,1000,10000\nerror,.5,.2,.1\nstd,.01,.01,.02\n", {"curve": 0.5}),
    ],
)
def test_sizes_may_run_across_the_top(table, text, expected):
    assert means(table(text)) == expected
    assert validation.read_curves(table(text)).curves[0].sizes.tolist() == [100, 1000, 10_000]


def test_a_chart_of_weights_and_biases(frame):
    chart = {"Step": frame.P}
    for n, run in enumerate(["run-1", "max-pool"], 1):
        for metric, values in (
            ("_step", frame.P),
            ("train/loss", frame.error / 9),
            ("val/loss", n * frame.error),
        ):
            chart |= {f"{run} - {metric}{end}": values for end in ("", "__MIN", "__MAX")}
    assert means(chart) == {"run-1": 0.35, "max-pool": 0.7}
    assert list(means(chart, error="train/loss").values()) == pytest.approx([0.35 / 9] * 2)


def test_a_log_of_mlflow(frame):
    log = pd.concat(
        pd.DataFrame(
            {"run_id": run, "key": key, "value": n * frame.error, "step": frame.P, "timestamp": 1e12}
        )
        for run, key, n in (
            ("a1", "train_loss", 0.1),
            ("a1", "val_loss", 1),
            ("b2", "val_loss", 2),
            ("b2", "lr", 1),
        )
    )
    assert means(log) == {"a1": 0.35, "b2": 0.7}
    assert means(log, error="train_loss") == {"curve": 0.035}


def test_the_sparse_log_of_lightning(frame):
    steps = frame.rename(columns={"P": "step"}).assign(epoch=np.arange(7) // 3)
    training = steps.assign(step=steps.step - 1, train_loss=steps.error / 2, **{"lr-Adam": 1 / steps.step})
    log = pd.concat([training.drop(columns="error"), steps.rename(columns={"error": "val_loss"})])
    (curve,) = validation.read_curves(log).curves
    assert (curve.sizes.tolist(), curve.confounders) == (frame.P.tolist(), ())
    assert curve.mean == pytest.approx(frame.error)

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import InputError, validation


def losses(params, tokens, name="params"):
    params, tokens = np.broadcast_arrays(params, tokens)
    loss = 1.7 + 400 * params**-0.34 + 2000 * tokens**-0.45
    return pd.DataFrame({name: params.round(), "tokens": tokens.round(), "loss": loss})


def iso_flop(name):
    budgets, ratios = np.geomspace(1e17, 1e22, 6)[:, None], np.array([12, 20, 31])
    return losses(np.sqrt(budgets / ratios).ravel(), np.sqrt(budgets * ratios).ravel(), name)


@pytest.mark.parametrize("name", ["params", "n_params", "d_model", "Model size (M)", "N", "k"])
def test_a_second_quantity_that_changes_along_the_curve_is_a_confounder(name):
    reading = validation.read_curves(iso_flop(name), size="tokens")
    assert [curve.confounders for curve in reading.curves] == [(name,)]
    verdict = validation.analyse(reading.curves[0]).verdict
    assert verdict.exponent is None
    assert repr(name) in verdict.statement
    assert validation.read_curves(iso_flop(name), size="tokens", ignore=name).curves[0].confounders == ()


def test_a_model_that_grows_in_proportion_to_the_data_confounds_either():
    runs = losses(params := np.geomspace(1e7, 1e10, 8), 20 * params)
    assert validation.read_curves(runs).curves[0].confounders == ("params",)
    assert validation.read_curves(runs, size="params").curves[0].confounders == ("tokens",)


@pytest.mark.parametrize(("name", "by"), [("n_params", None), ("k", "k")])
def test_models_at_sizes_of_their_own_are_separate_curves(name, by):
    runs = pd.concat(losses(N, np.geomspace(2 * N, 150 * N, 7), name) for N in (1e7, 1e8, 1e9))
    if by:
        assert validation.read_curves(runs).curves[0].confounders == (name,)
    curves = validation.read_curves(runs.assign(flops=6 * runs[name] * runs.tokens), by=by).curves
    assert [(curve.group[name], len(curve.sizes), curve.confounders) for curve in curves] == [
        (N, 7, ()) for N in (1e7, 1e8, 1e9)
    ]


def test_an_unknown_column_that_makes_the_curve_jump_is_a_confounder():
    tokens = np.geomspace(1e8, 1e11, 24)
    runs = losses(np.where(tokens < 2e9, 1e7, 1e9), tokens).drop(columns="params")
    (curve,) = validation.read_curves(runs.assign(rig=np.where(tokens < 2e9, "old", "new"))).curves
    assert curve.confounders == ("rig",)


def test_columns_that_do_not_bear_on_the_error_leave_the_curve_whole():
    rng, runs = np.random.default_rng(0), losses(1e8, np.geomspace(1e8, 1e11, 24))
    for _ in range(20):
        harmless = runs.assign(
            loss=runs.loss * rng.lognormal(0, 0.01, 24),
            step=runs.tokens // 4096,
            flops=6e8 * runs.tokens,
            lr=np.cos(np.linspace(0, 1.5, 24)),
            gpu=rng.choice(["a", "b", "c"], 24),
            job=rng.integers(1, 10**6, 24),
            n_test=2e11 - runs.tokens,
            tokens_per_second=rng.uniform(1, 2, 24),
        )
        (curve,) = validation.read_curves(harmless).curves
        assert (len(curve.sizes), curve.confounders) == (24, ())


def test_a_setting_with_the_name_of_a_metric_is_not_averaged_over(frame):
    runs = pd.concat(frame.assign(bits=bits, error=frame.error / bits) for bits in (4, 8))
    with pytest.raises(InputError, match="differ in 'bits'"):
        validation.read_curves(runs)
    assert len(validation.read_curves(runs, by="bits").curves) == 2


def test_the_runs_of_a_tracker_are_curves_unless_a_seed_makes_them_repeats(frame):
    runs = pd.concat(frame.assign(Name=name, seed=seed) for seed, name in enumerate(["calm-sun", "red-fox"]))
    assert [curve.seeds for curve in validation.read_curves(runs).curves] == [2]
    assert [c.label for c in validation.read_curves(runs.drop(columns="seed")).curves] == [
        "calm-sun",
        "red-fox",
    ]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("experts", 2 ** np.arange(7)),
        ("seq_len", [128, 128, 256, 256, 512, 512, 512]),
        ("k", np.geomspace(0.07, 13, 7)),
        ("label_noise", np.linspace(0.3, 0, 7)),
        ("L", np.arange(2, 9)),
        ("tokens_per_param", np.geomspace(5, 90, 7)),
        ("model_size", ["xs", "s", "m", "l", "xl", "2xl", "3xl"]),
    ],
)
def test_a_quantity_that_moves_steadily_with_the_size_is_a_confounder(frame, name, values):
    repeated = pd.concat(frame.assign(seed=seed, **{name: values}) for seed in (0, 1))
    for runs in (frame.assign(**{name: values}), repeated):
        assert validation.read_curves(runs).curves[0].confounders == (name,)


@pytest.mark.parametrize("name", ["job_id", "cost_usd", "wall_s", "log_P", "tokens_per_second", "batch_size"])
def test_what_only_records_a_run_may_move_with_the_size(frame, name):
    assert validation.read_curves(frame.assign(**{name: np.log(frame.P)})).curves[0].confounders == ()


def test_an_unknown_result_that_differs_between_repeats_is_no_confounder(frame):
    runs = pd.concat(frame.assign(seed=seed, sharpness=frame.P * (1 + seed / 9)) for seed in (0, 1))
    assert validation.read_curves(runs).curves[0].confounders == ()

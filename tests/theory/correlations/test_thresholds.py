"""Signal, noise and thresholds: the derivation's steps, one model's values, and their measurement."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure

from zipf_rhm import RHM, InputError
from zipf_rhm.theory.correlations import detectability
from zipf_rhm.theory.derivation.correlation_steps import correlation_steps
from zipf_rhm.validation.signal_noise import measure_signal_noise, plot_signal_noise


@pytest.mark.parametrize("several_layers", [False, True])
def test_every_step_passes_and_would_fail_if_it_were_wrong(several_layers):
    for step in correlation_steps(several_layers):
        assert step.passed, step.name
        factor = sp.Rational(21, 20) if step.method == "asymptotic" else sp.Rational(1001, 1000)
        assert not replace(step, expression=step.expression * factor).passed, step.name


def test_the_chain_ends_in_the_papers_thresholds_with_one_heuristic():
    steps = correlation_steps(False)
    assert [str(step.expression) for step in steps[-2:]] == ["m**L*n_c", "m**(L - 1)*n_c/f_k"]
    assert [step.name for step in steps if step.method == "heuristic"] == ["finite-size threshold"]


def test_finite_size_threshold_exceeds_the_papers_by_a_known_factor():
    result = detectability(RHM(m=10, L=3), rank=3)
    assert result.threshold / result.paper["threshold"] == (Fraction(99, 100) / Fraction(9, 10)) ** 2
    assert result.noise_floor / result.threshold == result.signal
    assert detectability(RHM(m=10), rank=3).paper["threshold"] == Fraction(9841645, 7056)


def test_the_papers_signal_and_noise_are_those_of_one_token():
    rhm = RHM(m=1000, a=-1)
    token, pair = detectability(rhm, unit="symbol"), detectability(rhm)
    for name in ("posterior_variance", "posterior_noise"):
        assert token.linearised[name] / token.paper[name] == pytest.approx(1, rel=0.01)
        assert pair.linearised[name] / pair.paper[name] == pytest.approx(1000, rel=0.01)
    assert pair.threshold / pair.paper["threshold"] == pytest.approx(1, rel=0.01)


def test_an_unused_rule_has_no_threshold():
    assert detectability(RHM(m=3, a="inf"), rank=2).threshold is None
    with pytest.raises(InputError, match="rules in use"):
        measure_signal_noise(RHM(m=3, a="inf"), ranks=[2])


@pytest.mark.parametrize(
    "rhm", [RHM(n_c=3, v=5, m=4), RHM(n_c=2, v=2, m=2, L=1), RHM(m=4, L=3, layer=2)], ids=str
)
def test_measured_signal_and_noise_match_the_prediction(rhm):
    table = measure_signal_noise(rhm, [200, 2000], [1, 2], grammars=300)
    for name in ("signal", "noise"):
        assert (abs(table[name] - table[f"{name}_predicted"]) <= 4 * table[f"{name}_se"] + 1e-12).all()
        assert (table[f"{name}_se"] < 0.1 * table[name]).all()


def test_the_plot_draws_the_prediction_on_the_given_axes():
    table, ax = measure_signal_noise(RHM(m=3), grammars=3), Figure().subplots()
    assert plot_signal_noise(table, ax) is ax
    signal, noise = (
        next(line for line in ax.lines if name in line.get_label())
        for name in ("exact signal", "exact noise")
    )
    signal, noise = signal.get_ydata()[0], np.log(noise.get_xydata())
    assert signal == pytest.approx(1 / 18)
    assert np.diff(noise[:, 1]) / np.diff(noise[:, 0]) == pytest.approx(-1)


def test_an_endless_measurement_is_refused():
    with pytest.raises(InputError, match="lower the sizes"):
        measure_signal_noise(RHM(m=3), ["1e12"])

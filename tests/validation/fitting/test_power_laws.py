"""Curves with no grammar. The first tests are small curves on which common fitting code goes wrong."""

import numpy as np
import pytest
from scipy import optimize, stats

from zipf_rhm import InputError, validation

DECADES = np.logspace(2, 6, 5)
HALVING = [0.5, 0.16, 0.05, 0.016, 0.005]


def analysed(sizes, errors, **options):
    return validation.fit(sizes, errors, **options).curves[0]


def test_errors_are_relative_over_a_wide_range():
    errors = [0.4, 0.19, 0.05, 0.016, 0.005]
    slope, line = analysed(DECADES, errors).slope.exponent, stats.linregress(np.log(DECADES), np.log(errors))
    assert slope.value == pytest.approx(0.488, abs=5e-4)
    assert slope.half_width == pytest.approx(stats.t(3).ppf(0.975) * line.stderr)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e6, 1e30])
def test_a_floor_is_found_in_any_unit_of_size(unit):
    found = analysed(DECADES * unit, [0.6, 0.258113883, 0.15, 0.1158113883, 0.105])
    assert (found.power_law.exponent.value, found.power_law.floor) == pytest.approx((0.5, 0.1), rel=1e-6)
    assert found.verdict.quote == "power_law"


def test_a_loss_above_one_is_fitted():
    sizes = np.logspace(6, 9, 12).round()
    law = analysed(sizes, (1.7 + 40 * sizes**-0.3).round(10)).power_law
    assert (law.exponent.value, law.floor) == pytest.approx((0.3, 1.7), rel=1e-6)


def test_a_logarithm_is_not_called_a_power_law():
    found = analysed(DECADES, [0.9, 0.8, 0.7, 0.6, 0.5])
    assert found.power_law.floor >= 0
    assert found.verdict.quote is None
    assert "No power law is identified" in found.verdict.statement


def test_a_mean_of_zero_is_censored():
    found = analysed(DECADES, [*HALVING[:4], 0])
    assert found.slope.exponent.value == pytest.approx(0.499, abs=5e-4)
    assert "P = 1000000" in found.notes[0]
    assert "Censored" in found.notes[0]


def test_two_points_give_a_slope_and_no_interval():
    found = analysed(DECADES[:2], HALVING[:2])
    assert found.slope.exponent == validation.Estimate(pytest.approx(0.495, abs=5e-4), None, None)
    assert "Two points" in found.verdict.statement


def test_identical_seeds_get_an_interval_from_the_residuals():
    repeated, single = analysed(DECADES, [HALVING] * 3), analysed(DECADES, HALVING)
    for name in ("slope", "power_law"):
        assert repeated.fits[name].exponent.half_width > 1e-3
        assert repeated.fits[name].exponent.half_width == pytest.approx(
            single.fits[name].exponent.half_width, rel=1e-3
        )


@pytest.mark.parametrize("errors", [[0.2, 0.2, 0.21, 0.22, 0.22], [0.3] * 5])
def test_a_curve_that_does_not_decay_is_called_so(errors):
    found = analysed(DECADES, errors, predict=1e7)
    assert (found.power_law, found.verdict.quote) == (None, None)
    assert "does not decay" in found.verdict.statement
    assert found.predictions[0].error == pytest.approx(errors[-1], rel=0.02)


def test_three_sizes_do_not_identify_three_parameters():
    found = analysed(DECADES[:3], [[0.5, 0.2, 0.1], [0.51, 0.21, 0.11]])
    assert (found.power_law.exponent.low, found.verdict.quote) == (None, None)


def test_the_fit_and_its_profile_match_scipy():
    sizes = np.logspace(0, 3, 10)
    errors = (0.05 + sizes**-0.6) * np.random.default_rng(1).lognormal(0, 0.04, 10)

    def least(exponent):
        misses = lambda p: np.log((p[0] + p[1] * sizes**-exponent) / errors)  # noqa: E731
        return 2 * optimize.least_squares(misses, [0.05, 1], bounds=(0, np.inf)).cost

    found, best = analysed(sizes, errors).power_law.exponent, optimize.minimize_scalar(least, bounds=(0.1, 2))
    assert found.value == pytest.approx(best.x, abs=1e-4)
    for end in (found.low, found.high):
        assert (least(end) / best.fun - 1) * 7 == pytest.approx(stats.f(1, 7).ppf(0.95), rel=0.03)


def test_intervals_cover_a_planted_law_when_seeds_tilt_together():
    rng, sizes, hits = np.random.default_rng(0), np.logspace(0, 3, 10), []
    for _ in range(60):
        tilts = sizes ** rng.normal(0, 0.02, (5, 1)) * rng.lognormal(0, 0.01, (5, 10))
        found = analysed(sizes, (0.02 + sizes**-0.5) * tilts, predict=1e4)
        at = found.predictions[0]
        hits.append((found.power_law.exponent.contains(0.5), at.low < 0.03 < at.high))
    assert np.mean(hits, axis=0).min() >= 0.85


def test_a_saturated_start_is_down_weighted():
    sizes = np.logspace(-1, 4, 30)
    errors = (0.01 + (1 + sizes) ** -0.5) * np.random.default_rng(0).lognormal(0, 0.002, (3, 30))
    found = analysed(sizes, errors)
    assert found.power_law.exponent.value == pytest.approx(0.5, abs=0.015)
    assert found.verdict.misfit


def test_an_exact_law_is_predicted_before_among_and_beyond_its_points():
    targets = np.array([10, 3e3, 1e7, 1e9])
    predictions = analysed(DECADES, 0.1 + 3 * DECADES**-0.37, predict=targets).predictions
    assert [at.error for at in predictions] == pytest.approx(0.1 + 3 * targets**-0.37, rel=1e-5)
    assert predictions[3].high / predictions[3].low > predictions[2].high / predictions[2].low > 1


def test_predictions_follow_a_change_of_regime():
    sizes = np.logspace(0, 4, 25)
    (at,) = analysed(sizes, (1 + (sizes / 300) ** 2) ** -0.4 * sizes**-0.1, predict="30k").predictions
    assert at.error == pytest.approx(100**-0.8 * 3e4**-0.1, rel=0.05)


@pytest.mark.parametrize("size", [0, -5, "inf", "soon"])
def test_impossible_sizes_are_not_predicted(size):
    with pytest.raises(InputError, match="predict"):
        analysed(DECADES, HALVING, predict=size)


def test_a_dense_curve_is_pooled_without_bias():
    sizes = np.arange(100, 20_000)
    law = analysed(sizes, 0.2 + 4 * sizes**-0.4).power_law
    assert (law.exponent.value, law.floor) == pytest.approx((0.4, 0.2), rel=1e-3)


def test_local_slopes_of_a_broken_line():
    (curve,) = validation.read_curves([1, 100, 10_000], [1, 0.1, 0.001]).curves
    sizes, slopes, _ = validation.local_slopes(curve)
    assert (*sizes, *slopes) == pytest.approx((10, 1000, 0.5, 1))


def test_a_forecast_narrows_with_the_noise():
    sizes, noise = np.logspace(8, 11, 10), np.random.default_rng(0).standard_normal(10)
    quiet, noisy = (
        analysed(sizes, (3.3 + 400 * sizes**-0.28) * (1 + size * noise), predict=1e12)
        for size in (0.003, 0.02)
    )
    (at,), (wide,) = quiet.predictions, noisy.predictions
    assert at.low < 3.3 + 400 * 1e12**-0.28 < at.high < quiet.curve.mean[-1]
    assert wide.high - wide.low > 2 * (at.high - at.low)


def test_forecasts_cover_noisy_laws():
    rng, covered = np.random.default_rng(1), []
    for _ in range(40):
        exponent, floor, count = rng.uniform(0.15, 0.7), rng.uniform(0, 3), rng.integers(6, 16)
        sizes = np.append(np.logspace(3, 6, count), 1e8)
        errors = floor + 2.5 * (sizes / 1e3) ** -exponent
        runs = errors[None, :-1] * rng.lognormal(0, 0.03, count)
        (at,) = validation.extrapolate(validation.MeasuredCurve(sizes[:-1], runs, np.zeros(count, int)), 1e8)
        covered.append(at.low <= errors[-1] <= at.high)
    assert sum(covered) >= 37


def test_a_search_bound_is_not_given_as_an_exponent():
    found = analysed(DECADES, [1, 0.1, 0.1, 0.1, 0.1])
    assert found.verdict.exponent is None
    assert found.power_law.exponent is None or found.power_law.exponent.high is None

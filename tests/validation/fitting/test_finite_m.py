import numpy as np
import pandas as pd
import pytest
from scipy import stats

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.validation.fitting import shape


def curves(*frames):
    return validation.read_curves(pd.concat(frames)).curves


@pytest.mark.parametrize(("m", "tolerance"), [(20, 1e-12), (100_000, 2e-3)])
@pytest.mark.parametrize(("a", "layer"), [(0.5, 1), (2, 2)])
def test_the_shape_holds_the_softened_curve(m, tolerance, a, layer):
    rhm, x = RHM(m=m, L=3, a=a, layer=layer), np.logspace(-1, 2.5, 8)
    theta = np.array([[rhm.alpha, 0, 0, shape.NO_DELAY, 0]])
    found, _ = shape.log_error(theta, np.log(x), validation.Structure(m, m, 2, 3, layer))
    assert np.exp(found[0]) == pytest.approx(theory.predict(rhm, x * rhm.scale, "softened"), rel=tolerance)


def test_derivatives_match_finite_differences():
    theta, x, step = np.array([[0.55, 0.3, 0.4, 0.8, -0.2]]), np.linspace(0, 5, 6), 1e-6 * np.eye(5)
    for function in (lambda t: shape.log_error(t, x, validation.Structure(7, 40, 2, 3)), shape.prior):
        numerical = (function(theta + step)[0] - function(theta - step)[0]).T / 2e-6
        assert function(theta)[1][0] == pytest.approx(numerical, abs=1e-7)


@pytest.mark.parametrize("a", [0.5, 1, 2, 4])
@pytest.mark.parametrize("unlearnt", [lambda z: z <= 1, lambda z: np.exp(-z)], ids=["step", "soft"])
def test_a_planted_exponent_is_recovered_where_the_slope_fails(planted, a, unlearnt):
    (curve,) = curves(planted(25, a, L=3, noise=0, points=14, scale=1.7, unlearnt=unlearnt))
    assert validation.fit_model(curve).exponent.value == pytest.approx(a / (1 + a), abs=0.015)


def test_intervals_cover_and_are_tight_outside_the_model(planted):
    models = [
        validation.fit_model(*curves(planted(50, noise=0.1, unlearnt=stats.lognorm(0.7).sf, rng=rng)))
        for rng in range(30)
    ]
    assert sum(model.exponent.contains(0.5) for model in models) >= 26
    assert np.median([model.exponent.half_width for model in models]) < 0.08
    assert sum(model.goodness.verdict == "misfit" for model in models) <= 3


def test_neither_the_unit_of_size_nor_the_column_a_enters_the_fit(planted):
    runs = planted()
    (expected,) = validation.fit(runs).curves
    for changed in (
        runs.assign(a=3),
        runs.assign(a="first"),
        runs.drop(columns="a"),
        runs.eval("P = P * 1e-9"),
    ):
        found = validation.fit(changed).curves[0].model.exponent
        assert vars(found) == pytest.approx(vars(expected.model.exponent), abs=1e-6)
    assert (expected.verdict.quote, expected.verdict.agrees) == ("model", True)
    assert validation.fit(runs.assign(a=3)).curves[0].verdict.agrees is False


def test_misfit_is_flagged_widens_the_interval_and_claims_no_agreement(planted):
    runs = planted(noise=0.02)
    wavy = runs.assign(error=runs["error"] * np.exp(0.2 * np.sin(3 * np.log(runs["P"]))))
    good, bad = (validation.fit(frame).curves[0] for frame in (runs, wavy))
    assert (good.verdict.misfit, bad.verdict.misfit, bad.verdict.agrees) == (False, True, None)
    assert bad.model.exponent.half_width > 2 * good.model.exponent.half_width


def test_late_uniform_layers_are_fitted_as_a_second_stage(planted):
    runs = planted(20, 2, L=3, noise=0.01)
    late = 1 - (1 - runs["error"]) * -np.expm1(-runs["P"] / 20**3 / 10)
    model = validation.fit_model(*curves(runs.assign(error=late)))
    assert model.exponent.value == pytest.approx(2 / 3, abs=0.02)
    assert model.parameters["delay"] == pytest.approx(10, rel=0.2)


def test_a_saturated_curve_identifies_nothing():
    found = validation.fit([100, 130, 160, 200, 250], [0.9, 0.88, 0.89, 0.86, 0.85], m=10, a=1).curves[0]
    assert (found.verdict.quote, found.verdict.agrees) == (None, None)
    assert "do not identify" in found.verdict.statement


def test_one_stretched_step_is_not_taken_for_a_steep_zipf_law():
    x = np.logspace(0, 2, 8)
    found = validation.fit(400 * x, 0.95 * np.exp(-((x / 6) ** 0.7)) + 1e-4, m=20).curves[0]
    assert found.verdict.quote is None


def test_a_real_curve_with_one_seed():
    # Converged CNNs at n_c = v = m = 100, L = 2, a = 2, from a trainer independent of this package.
    sizes = [1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7]
    errors = [0.627965, 0.320211, 0.130792, 0.062396, 0.028778, 0.013906, 0.006098]
    exponent = validation.fit(sizes, errors, m=100).curves[0].model.exponent
    assert exponent.contains(2 / 3)
    assert exponent.half_width < 0.06


@pytest.mark.parametrize(("L", "extra"), [(2, 0), (3, 0), (2, 0.5)])
def test_the_collapse_finds_the_planted_z(planted, L, extra):
    frames = [planted(m, 2, L=L, scale=0.6 * m**extra, rng=1).assign(width=8 * m) for m in (10, 25, 60)]
    report = validation.fit(pd.concat(frames))
    found = report.collapse
    assert found.z.value == pytest.approx(L - 1 + extra, abs=0.04)
    assert found.expected_z == L - 1
    assert ("disagrees" in found.statement) == bool(extra)
    assert found.overlap["fitted"] < found.overlap["unscaled"] / 4
    assert found.joint.exponent.contains(2 / 3)


def test_only_curves_that_differ_in_m_alone_are_collapsed(planted):
    report = validation.fit(pd.concat([planted(10, 1), planted(20, 1), planted(30, 2)]))
    assert list(report.collapses) == ["a = 1"]
    assert len(report.collapse.curves) == 2


def test_a_curve_with_one_seed_borrows_the_scatter_of_the_others(planted):
    joint = validation.fit_model(*curves(planted(10), planted(40, seeds=1)))
    assert joint.goodness.verdict == "consistent"


def shifted(law, shifts):
    sizes = np.logspace(0, 4, 12)
    return curves(
        *(
            pd.DataFrame({"curve": i, "P": sizes * right, "error": up * law(sizes * 1.2**i)}).eval(
                f"P = P * 1.2**{i}"
            )
            for i, (right, up) in enumerate(shifts)
        )
    )


def test_bent_curves_fix_both_scales():
    found = validation.collapse(
        shifted(lambda P: np.exp(-0.05 * np.log(3 * P) ** 2), [(1, 1), (7, 0.5)]), "both"
    )
    assert (*found.scales, *found.error_scales) == pytest.approx((1, 7, 1, 0.5), rel=1e-4)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_pure_power_laws_fix_one_scale_but_not_two(noise):
    rng = np.random.default_rng(0)
    lines = shifted(lambda P: P**-0.5 * rng.lognormal(0, noise, len(P)), [(1, 1), (9, 1), (30, 1)])
    assert validation.collapse(lines, "size").scales == pytest.approx([1, 9, 30], rel=0.05)
    both = validation.collapse(lines, "both")
    assert both.scales is None
    assert "cannot both be fixed" in both.statement


def test_the_model_asks_for_what_it_lacks(planted):
    with pytest.raises(InputError, match="needs a Zipf grammar"):
        validation.fit_model(*curves(planted().drop(columns=["m", "L"])))
    with pytest.raises(InputError, match="4 usable sizes, not 3"):
        validation.fit_model(*curves(planted(points=3)))

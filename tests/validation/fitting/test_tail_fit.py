import numpy as np
import pandas as pd
import pytest
from scipy import stats

from zipf_rhm import RHM, InputError, theory, validation


def curves(*frames):
    return validation.read_curves(pd.concat(frames)).curves


def verdict(*frames, **options):
    return validation.fit(pd.concat(frames), **options).curves[0].verdict


@pytest.mark.parametrize("a", [1, 2, 4])
@pytest.mark.parametrize("unlearnt", [lambda z: z <= 1, lambda z: np.exp(-z)], ids=["step", "soft"])
def test_a_planted_exponent_is_recovered_in_spite_of_the_cut_off(planted, a, unlearnt):
    (curve,) = curves(planted(25, a, noise=0.01, points=14, scale=0.7, unlearnt=unlearnt))
    assert validation.fit_model(curve).exponent.value == pytest.approx(a / (1 + a), abs=0.03)


def test_intervals_cover_and_are_tight_outside_the_model(planted):
    tables = [planted(50, noise=0.1, unlearnt=stats.lognorm(0.7).sf, rng=rng) for rng in range(20)]
    found = [validation.fit_model(*curves(table)).exponent for table in tables]
    assert sum(exponent.contains(0.5) for exponent in found) >= 17
    assert np.median([exponent.half_width for exponent in found]) < 0.11


@pytest.mark.parametrize("formula", ["staircase", "softened", "smooth"])
@pytest.mark.parametrize(("L", "a"), [(2, 1.5), (3, 2), (3, 2.5), (4, 2)])
def test_the_theorys_own_curves_agree(formula, L, a):
    tables = []
    for rhm in (RHM(m=m, L=L, a=a) for m in (40, 100)):
        sizes = rhm.scale * np.array([10, 30, 100, 300, 1000])
        tables.append(pd.DataFrame(rhm.to_row() | {"P": sizes, "error": theory.predict(rhm, sizes, formula)}))
    alone, joint = verdict(tables[1]), verdict(*tables)
    assert alone.exponent.contains(a / (1 + a))
    assert joint.exponent.value == pytest.approx(a / (1 + a), abs=0.02)
    assert joint.agrees


def test_few_rules_give_a_wide_interval_and_no_wrong_verdict():
    # Means of three CNNs of version 0.1.0. The last rules are being learnt from the first point on.
    rhm = RHM(n_c=4, v=10, m=5, L=3, a=1)
    found = verdict(pd.DataFrame(rhm.to_row() | {"P": [1e3, 3e3, 1e4], "error": [0.1277, 0.0258, 0.0019]}))
    assert found.agrees is None
    assert found.exponent.low < 0.58


def test_a_real_curve_with_one_seed_agrees():
    # Converged CNNs at n_c = v = m = 100, L = 2, a = 2, trained with standard Adam outside this package.
    sizes = [1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7]
    errors = [0.627965, 0.320211, 0.130792, 0.062396, 0.028778, 0.013906, 0.006098]
    (found,) = validation.fit(sizes, errors, m=100, a=2).curves
    assert found.verdict.exponent.contains(2 / 3)
    assert found.verdict.agrees
    assert found.fitted.tolist() == [False] * 2 + [True] * 5
    assert np.abs(found.residuals[2:]).max() < 0.05


@pytest.mark.parametrize("x", [(10, 30, 100, 300), (10, 14, 20)])
def test_the_column_a_enters_neither_the_estimate_nor_the_advice(softened, x):
    runs = softened(RHM(m=20, a=2), x)
    right, *others = (
        verdict(table) for table in (runs, runs.assign(a=0.7), runs.assign(a=0), runs.drop(columns="a"))
    )
    assert all(other.exponent == right.exponent for other in others)
    assert [other.status for other in others[1:]] == ["measured"] * 2
    if len(x) == 4:
        assert (right.agrees, others[0].agrees) == (True, False)
    else:
        assert (right.status, right.advice) == ("undecided", verdict(runs.assign(a=1.7)).advice)


@pytest.mark.parametrize(("a", "rules", "x"), [(2, [12, 20], (10, 30, 100)), (0.6, [8], (10, 17, 30, 55))])
def test_whether_the_data_can_decide_does_not_depend_on_a(softened, a, rules, x):
    runs = pd.concat(softened(RHM(m=m, a=a), x, noise=0.3) for m in rules)
    found = [verdict(runs.assign(a=label)) for label in (-0.5, 0.1, 0.4, 0.6, 0.8, 1, 1.3, 1.7, 2, 3, 4, 50)]
    assert len({each.exponent for each in found}) == 1
    open_ones = [each for each in found if each.agrees is None and each.expected]
    assert len(open_ones) > 1
    assert len({(each.status, each.advice) for each in open_ones}) == 1


def test_curves_of_several_m_share_one_narrower_exponent_unless_a_column_splits_them(softened):
    tables = [softened(RHM(m=m, a=1.5), (10, 30, 100)).assign(lab=m) for m in (12, 18, 27)]
    joint, apart = (validation.fit(pd.concat(tables), by=by).curves for by in (None, "lab"))
    assert len({found.verdict.exponent for found in joint}) == 1
    assert [found.verdict.exponent for found in apart] == [verdict(table).exponent for table in tables]
    assert joint[0].verdict.exponent.half_width < min(found.verdict.exponent.half_width for found in apart)


def test_curves_with_different_exponents_are_not_averaged(softened):
    tables = [softened(RHM(m=m, a=a)).drop(columns="a") for m, a in ((30, 1), (40, 3))]
    found = validation.fit(pd.concat(tables)).curves
    assert [each.verdict.exponent.value for each in found] == pytest.approx([0.5, 0.75], abs=0.04)
    assert "do not share" in found[0].notes[0]


def test_a_small_misfit_does_not_withhold_the_answer_and_a_large_one_does(softened):
    runs = softened(RHM(m=40, a=2), np.geomspace(10, 1000, 9), seeds=20, noise=0.005)
    small, medium, large = (
        verdict(runs.assign(error=runs["error"] * np.exp(size * np.cos(5.5 * np.log(runs["P"] / 16000)))))
        for size in (0.04, 0.2, 0.6)
    )
    assert (small.agrees, small.misfit, medium.misfit) == (True, False, True)
    assert medium.exponent.half_width > 1.3 * small.exponent.half_width
    assert (large.exponent, large.agrees, large.misfit) == (None, None, True)


def test_the_advice_on_an_undecided_curve_decides_it(softened):
    rhm = RHM(m=30, a=2)
    short = verdict(softened(rhm, (1, 3, 10)))
    assert (short.status, short.exponent) == ("undecided", None)
    added = [int(x) for x in short.advice.split("x = ")[1].split(" (")[0].split(", ")]
    assert verdict(softened(rhm, (1, 3, 10, *added))).agrees


def test_a_flat_law_is_not_testable_at_small_m(softened):
    found = verdict(softened(RHM(m=12, a=0.5), (10, 15, 22, 33, 50, 75)))
    assert (found.status, found.agrees) == ("not testable", None)


def test_an_interval_that_reaches_0_is_still_quoted(planted):
    tables = [planted(10, 0.5, noise=0.1, unlearnt=lambda z: z <= 1, rng=rng) for rng in range(4)]
    found = [validation.fit_model(*curves(table)).exponent for table in tables]
    assert all(exponent.contains(1 / 3) for exponent in found)
    assert min(exponent.low for exponent in found) < 0


def test_a_slow_learners_plateau_is_left_out(softened):
    runs = softened(RHM(m=20, a=2), (10, 30, 100, 300, 1000, 3000), c=3)
    runs.loc[runs["P"] <= 30 * 400, "error"] = 0.8
    assert verdict(runs).exponent.contains(2 / 3)


@pytest.mark.parametrize("errors", [[0.2, 0.02, 0.0045, 0.0011], [0.45, 0.3, 0.05, 0.0011]])
def test_the_end_of_the_grid_is_never_quoted(errors):
    (found,) = validation.fit(100 * np.array([10, 20, 40, 80]), errors, m=10, a=1).curves
    assert found.model.exponent is None
    assert found.model.parameters == {}


@pytest.mark.parametrize(("m", "L", "exponent"), [(8, 4, 0.3), (50, 4, 0.3), (3, 2, 0.3), (16, 2, 0.5)])
def test_a_power_law_that_only_has_columns_m_and_L_keeps_its_own_exponent(m, L, exponent):
    sizes = np.logspace(2, 6, 9).round()
    found = verdict(pd.DataFrame({"m": m, "L": L, "P": sizes, "loss": (2 * sizes**-exponent).round(7)}))
    assert (found.quote, found.exponent.value) == ("power_law", pytest.approx(exponent, abs=1e-3))


@pytest.mark.parametrize(
    ("law", "exponent"),
    [(theory.Geometric(r="1/2"), 1), (theory.Mandelbrot(a=3, q=1), 0.75), (theory.CutOffZipf(a=1, K=5), 1)],
)
def test_each_law_is_compared_with_its_own_exponent(softened, law, exponent):
    runs = softened(RHM(m=24, laws={1: law}))
    found = verdict(runs)
    assert (found.expected, found.agrees) == (exponent, True)
    assert found.exponent.contains(exponent)
    assert verdict(runs.assign(error=runs["error"] * (runs["P"] / 5760) ** 0.3)).agrees is False


def test_two_zipf_layers_are_compared_with_the_smaller_exponent():
    rhm = RHM(m=24, laws={1: theory.Zipf(a=3), 2: theory.Zipf(a=1.5)})
    sizes = rhm.scale * np.array([1, 2, 4, 8, 16, 32, 64, 128, 256])
    runs = pd.DataFrame(rhm.to_row() | {"P": sizes, "error": theory.predict(rhm, sizes, "smooth")})
    found = verdict(runs)
    assert found.expected == 0.6
    assert found.exponent.contains(0.6)
    wrong = verdict(runs.assign(**rhm.replace(laws={1: theory.Zipf(a=3), 2: theory.Zipf(a=0.5)}).to_row()))
    assert (wrong.exponent, wrong.agrees) == (found.exponent, False)


def test_the_papers_scale_is_within_reach_at_many_positions():
    rhm = RHM(m=20, a=2, L=4, s=4)
    sizes = rhm.scale * np.geomspace(10, 1e5, 9)
    runs = pd.DataFrame(rhm.to_row() | {"P": sizes, "error": theory.predict(rhm, sizes, "softened")})
    assert verdict(runs).agrees


def test_a_floor_is_named_beside_the_comparison_with_the_theory():
    sizes = 400 * np.geomspace(10, 1e4, 8)
    (found,) = validation.fit(sizes, 0.02 + 25 * sizes ** (-2 / 3), m=20, a=2).curves
    assert "above a floor of 0.02, which agrees" in found.verdict.statement


def test_the_fit_asks_for_what_it_lacks(planted, softened):
    with pytest.raises(InputError, match="needs a classification grammar"):
        validation.fit_model(*curves(planted().drop(columns=["m", "L"])))
    with pytest.raises(InputError, match=r"needs 3 sizes with x >= 10 .* not 2"):
        validation.fit_model(*curves(softened(RHM(m=20), (1, 3, 10, 30))))

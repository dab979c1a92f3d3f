import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, theory, validation

X = (1, 3, 10, 30, 100, 300)


@pytest.mark.parametrize(("extra", "collapses"), [(0, True), (1, False)])
def test_the_collapse_finds_the_planted_z(softened, extra, collapses):
    tables = [softened(RHM(m=m, a=2), X, c=(m / 15) ** extra) for m in (10, 25, 60)]
    found = validation.fit(pd.concat(tables)).collapse
    assert (found.z.value, found.expected_z) == (pytest.approx(1 + extra, abs=0.1), 1)
    assert found.collapses is collapses
    assert ("disagrees" in found.statement) is not collapses
    assert found.overlap["fitted"] < found.overlap["unscaled"] / 4


@pytest.mark.parametrize("known", [True, False])
def test_the_finite_m_correction_closes_the_gap_and_meets_the_asymptote(softened, known):
    runs = pd.concat(softened(RHM(m=m, a=1), X, c=1, noise=0.005) for m in (10, 25, 60))
    views = validation.fit(runs if known else runs.drop(columns="a")).collapse.views
    assert views["paper"].overlap > 0.3 > 0.05 > views["corrected"].overlap
    line, asymptote = views["corrected"].lines[-1], views["corrected"].asymptote
    height = np.interp(np.log(line.x[-1]), np.log(asymptote.x), np.log(asymptote.error))
    assert np.exp(height) == pytest.approx(line.error[-1], rel=0.06)


def test_equation_6_passes_its_own_collapse():
    x = np.geomspace(1.7, 300, 25)
    tables = [
        pd.DataFrame(
            {"m": rhm.m, "a": 1, "P": x * rhm.scale, "error": theory.predict(rhm, x * rhm.scale, "eq6")}
        )
        for rhm in (RHM(m=10), RHM(m=40))
    ]
    assert validation.fit(pd.concat(tables)).collapse.collapses


def test_uniform_rules_collapse_by_their_own_scale():
    x = np.geomspace(0.2, 4, 8)
    tables = [pd.DataFrame({"m": m, "a": -1, "P": x * m**3, "error": np.exp(-x)}) for m in (8, 12, 20)]
    found = validation.fit(pd.concat(tables)).collapse
    assert (found.z.value, found.expected_z, found.collapses) == (pytest.approx(2, abs=0.01), 2, True)


def test_only_curves_that_differ_in_m_alone_are_collapsed(planted):
    report = validation.fit(pd.concat([planted(10, 1), planted(20, 1), planted(30, 2)]))
    assert list(report.collapses) == ["a = 1"]
    assert len(report.collapse.curves) == 2


def test_curves_without_a_tail_are_still_drawn_together(softened):
    found = validation.fit(pd.concat(softened(RHM(m=m, a=2), (1, 2, 4)) for m in (10, 20))).collapse
    assert (found.z, found.scales, found.collapses) == (None, None, True)


def curves(*frames):
    return validation.read_curves(pd.concat(frames)).curves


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

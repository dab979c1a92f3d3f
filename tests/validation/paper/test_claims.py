"""Verdicts on planted curves, whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, theory, validation
from zipf_rhm.validation import Estimate
from zipf_rhm.validation.paper import claims
from zipf_rhm.validation.paper.criteria import Finding, combined, jackknife

X = np.geomspace(2, 200, 9)


def planted(rhm, errors, x=X, scatter=0.02):
    noise = np.random.default_rng(rhm.m + rhm.layer).normal(0, scatter, (4, len(x)))
    sizes = (x * rhm.scale).round()
    (curve,) = validation.read_curves(
        sizes, errors(sizes) * np.exp(noise), m=rhm.m, L=rhm.L, layer=rhm.layer
    ).curves
    return {rhm: curve}


def following(rhm, curve, truth=None, factor=1, **options):
    return planted(rhm, lambda P: factor * theory.predict(truth or rhm, P, curve=curve), **options)


def outcomes(claim, curves):
    return [finding.outcome for finding in claim(curves)]


@pytest.mark.parametrize(
    ("estimate", "outcome"),
    [
        (Estimate(0.5, 0.41, 0.59), "holds"),
        (Estimate(0.5, 0.39, 0.59), "undecided"),
        (Estimate(0.7, 0.59, 0.8), "undecided"),
        (Estimate(0.7, 0.61, 0.8), "fails"),
        (Estimate(0.2, 0.1, 0.39), "fails"),
        (Estimate(0.5), "undecided"),
        (None, "undecided"),
    ],
)
def test_the_whole_interval_decides(estimate, outcome):
    finding = Finding(2, "", "", estimate, 0.4, 0.6)
    assert finding.outcome == outcome
    assert replace(finding, misfits=True).outcome == "undecided"
    assert combined([finding, replace(finding, estimate=Estimate(0.5, 0.5, 0.5))]) == outcome


def test_the_jackknife_of_a_mean_is_the_t_interval():
    (curve,) = validation.read_curves([10], [[0.1], [0.2], [0.6]]).curves
    assert jackknife(lambda kept: kept.mean[0], curve).half_width == pytest.approx(4.3027 * 0.15275, rel=1e-3)


def test_equation_6_holds_only_for_curves_that_follow_it():
    rhm = RHM(m=50)
    assert outcomes(claims.equation_6, following(rhm, "eq6", factor=0.8)) == ["holds"]
    assert outcomes(claims.equation_6, following(rhm, "eq6", factor=0.5)) == ["fails"]


def test_a_planted_exponent_is_told_from_the_claimed_one():
    rhm = RHM(m=100, a=2)
    assert outcomes(claims.exponent, following(rhm, "smooth")) == ["holds"]
    assert outcomes(claims.exponent, following(rhm, "smooth", rhm.replace(a=9))) == ["fails"]


@pytest.mark.parametrize(("extra", "outcome"), [(0, "holds"), (1, "fails")])
def test_collapse_needs_the_papers_scale(extra, outcome):
    curves = {}
    for rhm in (RHM(m=m, a=2) for m in (50, 100, 200)):
        curves |= planted(
            rhm, lambda P, rhm=rhm: theory.predict(rhm, P / (rhm.m / 50) ** extra, curve="softened")
        )
    assert outcomes(claims.collapse_by_scale, curves) == [outcome] * 2


@pytest.mark.parametrize(("factor", "outcome"), [(0.9, "holds"), (0.5, "fails")])
def test_layers_are_compared_with_the_first(factor, outcome):
    rhm = RHM(m=50)
    curves = following(rhm, "smooth") | following(rhm.replace(layer=2), "smooth", rhm, factor)
    assert outcomes(claims.layer_independence, curves) == [outcome]


def test_uniform_rules_need_a_cliff_at_the_right_size():
    rhm, x = RHM(m=10, a=-1), np.geomspace(1, 50, 12)
    cliff = planted(rhm, lambda P: 0.9 * 2 ** -(P / 1000), x)
    power_law = planted(rhm, lambda P: 0.45 * (P / 200) ** -0.5, x, scatter=0.005)
    for claim in (claims.uniform_no_power_law, claims.uniform_threshold):
        assert outcomes(claim, cliff) + outcomes(claim, power_law) == ["holds", "fails"]


def test_a_lookup_table_does_not_pass_for_learning():
    rhm = RHM(m=10, L=3, a=2)
    assert outcomes(claims.beyond_memorisation, following(rhm, "memorisation")) == ["fails"]
    assert outcomes(claims.beyond_memorisation, following(rhm, "smooth")) == ["holds"]


def test_a_planted_learning_size_is_recovered():
    rhm, rows = RHM(m=4), []
    for rank, f in enumerate(rhm.probabilities[0], 1):
        rows += [(P, rank, 0.75 / (1 + 3 * P * f / rhm.scale)) for P in np.geomspace(1, 50, 30)]
    sizes = validation.learning_sizes(pd.DataFrame(rows, columns=["P", "rank", "error"]), rhm)
    np.testing.assert_allclose(sizes.learnt_at / sizes.P_k, [1 / 3] * 2 + [np.nan] * 2, rtol=1e-2)

import math

import numpy as np
import pytest

from zipf_rhm import RHM
from zipf_rhm.validation import Estimate
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.criteria import Finding, combined, rms_factor


@pytest.mark.parametrize(
    ("estimate", "high", "outcome"),
    [
        (Estimate(0.5, 0.41, 0.59), 0.6, "holds"),
        (Estimate(0.5, 0.39, 0.59), 0.6, "undecided"),
        (Estimate(0.7, 0.59, 0.8), 0.6, "undecided"),
        (Estimate(0.7, 0.61, 0.8), 0.6, "fails"),
        (Estimate(0.2, 0.1, 0.39), 0.6, "fails"),
        (Estimate(0.5), 0.6, "undecided"),
        (None, 0.6, "undecided"),
        (Estimate(1e9, 0.41, 1e12), math.inf, "holds"),
        (Estimate(5, 0.39, 50), math.inf, "undecided"),
        (Estimate(0.2, 0.1, 0.39), math.inf, "fails"),
    ],
)
def test_the_whole_interval_decides(estimate, high, outcome):
    assert Finding.of(2, "", "", estimate, 0.4, high).outcome == outcome


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ("holds,holds,fails", "fails"),
        ("holds,not testable", "holds"),
        ("holds,undecided", "holds where decided"),
        ("undecided,not testable", "undecided"),
        ("not testable", "not testable at this size"),
    ],
)
def test_a_claim_is_as_strong_as_its_tests(outcomes, verdict):
    assert combined(Finding(2, "", "", None, 0, 1, outcome) for outcome in outcomes.split(",")) == verdict


def test_the_interval_of_a_factor_covers_the_truth():
    rng, sizes, covered = np.random.default_rng(0), np.geomspace(10, 1000, 5), 0
    for _ in range(100):
        errors = 2 * sizes**-0.5 * np.exp(rng.normal(0, 0.05, (3, 1)) + rng.normal(0, 0.05, (3, 5)))
        curve = MeasuredCurve(sizes, errors, np.zeros(5, int))
        covered += rms_factor(np.log(curve.mean * sizes**0.5), curve).contains(2)
    assert 85 <= covered < 100


def test_one_seed_gives_no_interval(planted):
    curve = planted(RHM(m=10), np.array([10.0, 100]), np.array([0.5, 0.1]))
    single = MeasuredCurve(curve.sizes, curve.errors[:1], curve.failures)
    assert rms_factor(np.log([2, 2]), single) == Estimate(pytest.approx(2))

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, validation


def rules(*tables):
    return next(iter(validation.fit(pd.concat(tables)).rules.values()), None)


@pytest.mark.parametrize(("gamma", "extra", "agrees"), [(1, 0, True), (0.6, 0, False), (1, 1, False)])
def test_the_planted_law_of_the_thresholds_is_found(softened, gamma, extra, agrees):
    found = rules(*(softened(RHM(m=m, a=2), c=(m / 18) ** extra, gamma=gamma) for m in (12, 18, 27)))
    assert (found.gamma.value, found.z.value) == pytest.approx((gamma, 1 + extra), abs=0.04)
    assert found.agrees is agrees
    assert (found.overlap < 0.02) == agrees


def test_each_threshold_is_where_the_error_is_four_tenths_of_chance(softened):
    rhm = RHM(m=12, a=2)
    found = rules(softened(rhm, c=1.5, noise=0.001))
    f = rhm.probabilities[0][2:9]
    expected = 1.5 * -np.log(0.4) * rhm.scale / (2 * f)
    assert found.curves[0].learnt_at[2:9] == pytest.approx(expected, rel=0.01)
    assert found.learnt_at(rhm, f) == pytest.approx(expected, rel=0.01)
    assert (found.constant, found.z) == (pytest.approx(1.5 * -np.log(0.4), rel=0.01), None)


def test_the_interval_grows_with_the_scatter_of_the_seeds(softened):
    quiet, noisy = (rules(softened(RHM(m=12, a=2), noise=noise)).gamma for noise in (0.01, 0.5))
    assert noisy.half_width > 1.5 * quiet.half_width
    assert noisy.contains(1)


def test_too_few_thresholds_give_no_law(softened):
    found = rules(softened(RHM(m=12, a=2), (1, 3, 10)))
    assert (found.gamma, found.agrees) == (None, None)


def test_runs_without_errors_by_rank_are_passed_over(softened):
    old, new = softened(RHM(m=12, a=2)).assign(error_by_rank=None), softened(RHM(m=18, a=2))
    assert rules(old) is None
    assert [part.curve.rhm.m for part in rules(old, new).curves] == [18]

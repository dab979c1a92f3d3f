import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, validation
from zipf_rhm.theory.correlations.last_token_loss import last_token_curve

SIZES = 2.0 ** np.arange(4, 30)
MODEL = RHM(m=4, v=16, L=5, a=2)


def analysed(excess, rhm=MODEL):
    runs = {"task": "last_token", "P": SIZES, "test_loss": 0.3 + excess, "bayes_loss": 0.3}
    return validation.fit(pd.DataFrame(rhm.to_row() | runs)).curves[0]


@pytest.mark.parametrize("a", [-1, 2])
def test_the_theorys_own_curve_is_not_rejected_whatever_a_is(a):
    rhm = MODEL.replace(a=a)
    found = analysed(last_token_curve(rhm, SIZES, "softened"), rhm).verdict
    assert found.expected == 0.5
    assert found.exponent.value == pytest.approx(0.5, abs=0.08)
    assert found.agrees is not False


@pytest.mark.parametrize(("exponent", "lag", "agrees"), [(0.5, 1, True), (0.5, 100, True), (0.25, 1, False)])
def test_the_slope_is_taken_between_the_plateau_and_the_last_fall(exponent, lag, agrees):
    excess = np.minimum(2.5, (SIZES / 1000 / lag) ** -exponent)
    found = analysed(excess * np.where(excess < 0.001, 0.1, 1)).verdict
    assert (found.exponent.value, found.agrees) == (pytest.approx(exponent), agrees)


def test_a_grammar_without_useful_context_is_not_testable():
    found = analysed(SIZES**-0.5, RHM(m=4, L=4)).verdict
    assert (found.status, found.exponent) == ("not testable", None)
    assert "v = 16" in found.advice

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import validation

SIZES = 2.0 ** np.arange(4, 23)


def analysed(exponent, lag=1, **grammar):
    """A plateau, a power law, and after the last level a steeper fall."""
    excess = np.minimum(1.5, 1.5 * (SIZES / 1000 / lag) ** -exponent)
    excess *= np.where((SIZES > 7e5) & (excess < 0.02), 0.1, 1)
    runs = {"task": "last_token", "P": SIZES, "test_loss": 0.3 + excess, "bayes_loss": 0.3}
    return validation.fit(pd.DataFrame({"m": 4, "v": 16, "L": 4, "a": 2} | grammar | runs)).curves[0]


@pytest.mark.parametrize(("exponent", "agrees"), [(0.5, True), (0.25, False), (2 / 3 + 0.05, False)])
def test_the_slope_in_the_claimed_range_is_compared_with_beta(exponent, agrees):
    found = analysed(exponent).verdict
    assert (found.expected, found.agrees) == (0.5, agrees)
    assert found.exponent.value == pytest.approx(exponent, abs=0.01)


def test_a_slow_learner_is_followed_past_the_thresholds():
    found = analysed(0.5, lag=500)
    assert found.curve.sizes[found.fitted][-1] == SIZES[-1]
    assert found.verdict.exponent.value == pytest.approx(0.5, abs=0.1)


def test_a_grammar_without_useful_context_is_not_testable():
    found = analysed(0.5, v=4).verdict
    assert (found.status, found.exponent) == ("not testable", None)
    assert "v = 16" in found.advice

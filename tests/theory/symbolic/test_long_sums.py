import pytest
import sympy as sp
from mpmath import mp

from zipf_rhm.theory import LearningCurve, RuleLaw
from zipf_rhm.theory.symbolic.long_sums import long_sum
from zipf_rhm.theory.symbolic.sequences import RANK, mp_function


@pytest.mark.parametrize("digits", [15, 100])
def test_a_slow_tail_has_all_its_digits(digits):
    with mp.workdps(digits):
        assert abs(long_sum(lambda k: 1 / (k * (k + 1)), mp.mpf(7), mp.inf) * 7 - 1) < 4 * mp.eps


@pytest.mark.parametrize(
    "term",
    [
        lambda k: 1 / (mp.exp(3 * (k - 2000)) + 1),
        lambda k: mp.exp(-k - mp.exp(1500 - k)),
        lambda k: mp.exp(-(mp.mpf(10) ** 15) / k**3),
        lambda k: mp.sqrt(3001 - k),
    ],
    ids=["a cliff", "a narrow peak", "a steep end", "undefined past the end"],
)
def test_a_sum_that_is_not_its_integral_is_that_of_its_terms(term):
    with mp.workdps(35):
        expected = mp.fsum(map(term, mp.arange(1, 3001)))
    with mp.workdps(25):
        assert abs(long_sum(term, mp.one, 3000) / expected - 1) < 1e-23


@pytest.mark.parametrize("power", [1, 3])
def test_a_term_that_cancels_keeps_its_digits_at_far_ranks(power):
    with mp.workdps(20):
        k = mp.mpf(10) ** 100
        assert abs(mp_function(sp.log(1 + RANK**-power))(k) * k**power - 1) < 1e-18


def test_a_function_that_guards_itself_only_so_far_keeps_its_digits_too():
    with mp.workdps(20):
        k = mp.mpf(10) ** 100
        assert abs(mp_function(sp.beta(RANK, 3))(k) * k**3 - 2) < 1e-18


def test_ties_are_decided_where_an_endless_sum_is_a_fraction():
    k = sp.Symbol("k", positive=True)
    curve = LearningCurve(m=sp.oo, s=2, L=2, laws={1: RuleLaw(1 / (k * (k + 1)), k)})
    assert curve.predict([2, 6, 6 + 1e-12]) == pytest.approx([1, 3 / 4, 5 / 9])

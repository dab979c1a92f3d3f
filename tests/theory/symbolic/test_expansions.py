"""Series at infinity, inverses and integrals, each against numbers."""

import pytest
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.symbolic.expansions import VARIABLE, Expander, NoExpansion, with_enough_terms
from zipf_rhm.theory.symbolic.inversion import inverse
from zipf_rhm.theory.symbolic.regime import Regime
from zipf_rhm.theory.symbolic.solving import solution
from zipf_rhm.theory.symbolic.tail_integrals import tail_integral

k, y, a = sp.symbols("k y a", positive=True)
SAMPLE = {a: sp.Rational(3, 5)}


@pytest.mark.parametrize(
    "function",
    [
        sp.beta(k, 1 + a),
        k**-a - (k + 1) ** -a,
        sp.erfc(k),
        sp.atan(k) / sp.cosh(k),
        sp.binomial(2 * k, k),
        sp.log(1 + 1 / k),
    ],
    ids=str,
)
def test_a_second_term_brings_the_series_closer(function):
    series = Expander(Regime(SAMPLE), 5).of(function, k)
    first, second = (
        (term / function).subs(SAMPLE).subs(k, sp.Float(1000, 30)).evalf() for term in series.written(k)[:2]
    )
    assert abs(first + second - 1) < abs(first - 1) / 100 < 1e-4


def test_an_oscillating_function_is_refused():
    with pytest.raises(NoExpansion):
        with_enough_terms(Regime({}), lambda expander: expander.of(2 + sp.sin(k), k))


@pytest.mark.parametrize(
    "function", [k**2 * sp.log(k) ** a, sp.factorial(k), k * sp.exp(sp.log(k) ** 2)], ids=str
)
def test_the_series_of_an_inverse_closes_in_on_the_argument(function):
    series = with_enough_terms(Regime(SAMPLE), lambda expander: inverse(expander, function, k, VARIABLE, 2))
    rank = sp.Float("1e100", 150)
    first, second = (
        term.subs(SAMPLE).xreplace({y: function.subs(SAMPLE).subs(k, rank)}).evalf()
        for term in series.written(y)
    )
    assert abs(first + second - rank) < abs(first - rank) / 3 < rank / 50


@pytest.mark.parametrize(
    "weight",
    [
        (2 * k + 1) ** -3 * sp.exp(-k / 5),
        sp.exp(-(k**a)),
        sp.exp(-((sp.log(k) + a) ** 2)) / k,
        (k + 1) ** -2 * sp.log(k + 1) ** -a,
    ],
    ids=str,
)
def test_closed_forms_solve_and_integrate(weight):
    plain = weight.subs(SAMPLE)
    rank = solution(1 / weight, k, y, Regime(SAMPLE), [sp.S(2)])
    assert float(rank.subs(SAMPLE).subs(y, 1 / plain.subs(k, 17.0))) == pytest.approx(17)
    by_quadrature = mp.quad(sp.lambdify(k, plain, "mpmath"), [3, 30, 3000, mp.inf])
    assert float(tail_integral(weight, k).subs(SAMPLE).subs(k, 3)) == pytest.approx(float(by_quadrature))

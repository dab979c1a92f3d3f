from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp

from zipf_rhm import InputError, theory
from zipf_rhm.theory import LearningCurve, euler_maclaurin, tail_expansion

BASE = {"n_c": 10, "s": 2, "L": 2, "layer": 1}
k, kappa, a, q, theta = sp.symbols("k kappa a q theta", positive=True)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 6])
@settings(max_examples=5)
@given(st.fractions(Fraction(1, 2), 3, max_denominator=4), st.sampled_from([1, 3]))
def test_error_of_the_series_falls_at_the_claimed_rate(order, a, L):
    curve = LearningCurve(n_c=sp.oo, m=sp.oo, s=3, L=L, layer=1, a=a)
    a, residuals = sp.Rational(a), []
    H = sp.zeta(1 + a)
    for rank in (10**11, 10**12):
        P = H * (rank + sp.Rational(37, 100)) ** (1 + a)
        P = sp.Rational(P.evalf(40))
        series = curve.asymptotic(order, P).xreplace({H: H.evalf(170)})
        residuals.append(curve.error(P).evalf(130) - series.evalf(130))
    slope = sp.log(residuals[0] / residuals[1], 10).evalf() / (1 + a)
    # The first terms left out have i + j = order + 1, and 1 - (1-u)^n has none with i above n.
    claimed = min((i * a + order + 1 - i) / (1 + a) for i in range(1, min(order + 1, curve.choices()) + 1))
    assert float(slope) == pytest.approx(float(claimed), abs=0.005)


def test_first_orders_in_closed_form():
    curve = LearningCurve(m=sp.oo, s=2, L=3, layer=1)
    a, P = curve.a, curve.P
    c = sp.zeta(1 + a) ** (-1 / (1 + a)) / a
    assert sp.simplify(curve.asymptotic(1) - 4 * c * P ** (-a / (1 + a))) == 0
    rank = (P / sp.zeta(1 + a)) ** (1 / (1 + a))
    second = 4 * (sp.S.Half - sp.ceiling(rank) + rank) / P - 6 * c**2 * P ** (-2 * a / (1 + a))
    difference = (curve.asymptotic(2) - curve.asymptotic(1)).doit() - second
    assert abs(difference.subs({a: sp.Rational(2, 3), P: 1234}).evalf(30)) < 1e-25


def test_series_converges_on_the_staircase_at_finite_m():
    curve = LearningCurve(**BASE | {"m": 1000, "a": 1, "L": 3})
    sizes = np.geomspace(1e10, 1e13, 300)
    worst = [
        np.abs(theory.evaluate(curve.asymptotic(N), sizes) - curve.predict(sizes)).max() for N in (1, 2, 4, 6)
    ]
    assert (np.diff(np.log10(worst)) < -1).all()
    assert worst[-1] < 1e-9


def test_tail_expansion_yields_bernoulli_polynomials_for_zipf_mandelbrot():
    terms = tail_expansion((k + q) ** -(1 + a), k, kappa, theta, 5)
    for j, term in enumerate(terms):
        coefficient = (-1) ** j * sp.bernoulli(j, theta) / sp.factorial(j) * sp.rf(1 + a, j - 1)
        assert sp.cancel(sp.powsimp(term * (kappa + q) ** (a + j)) - sp.expand_func(coefficient)) == 0


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("summand", [1 / k, k**-sp.S.Half, (k + sp.S(27) / 10) ** -2, sp.exp(-k / 3)])
def test_remainder_lies_within_the_next_correction(summand, order):
    expansion = euler_maclaurin(summand, (k, 4, 30), order)
    total = sum(summand.subs(k, j) for j in range(4, 31))
    assert expansion.monotone
    assert 0 < ((total - expansion.approximation) / expansion.next_correction).evalf(30) < 1


def test_symbolic_zipf_mandelbrot_sum_is_hurwitz_zeta():
    expansion = euler_maclaurin((k + q) ** -(1 + a), (k, kappa, sp.oo), 3)
    point = {a: sp.S.Half, q: sp.S(27) / 10, kappa: 20}
    error = (sp.zeta(1 + a, kappa + q) - expansion.approximation).subs(point).evalf(30)
    assert 0.9 < abs(error) / expansion.bound.subs(point) < 1


def trapezoid(integrand, t, low, high):
    points = np.linspace(float(low), float(high), 1000)
    return sp.Float(np.trapezoid(sp.lambdify(t, integrand)(points), points))


def test_remainder_is_exact_for_a_summand_that_is_not_monotone():
    expansion = euler_maclaurin(sp.sin(2 * k), (k, 0, 3), 1)
    missing = float(sum(sp.sin(2 * j) for j in range(4)) - expansion.approximation)
    (t,) = expansion.remainder.variables
    integrand = sp.lambdify(t, expansion.remainder.function, "mpmath")
    assert not expansion.monotone
    assert float(mp.quad(integrand, range(4))) == pytest.approx(missing, rel=1e-12)
    assert abs(missing) < expansion.bound.replace(sp.Integral, lambda f, ends: trapezoid(f, *ends))


def test_polynomials_are_summed_exactly():
    B = sp.Symbol("B", positive=True, integer=True)
    assert sp.expand(euler_maclaurin(k**3, (k, 1, B), 2).approximation - (B * (B + 1) / 2) ** 2) == 0


@pytest.mark.parametrize("limits", [(k, 1, sp.oo), (k, 5, 2), (k, 1, 2.5)])
def test_divergent_or_empty_sums_are_refused(limits):
    with pytest.raises(InputError):
        euler_maclaurin(1 / k, limits)


def test_local_exponent_is_the_slope_of_the_asymptotic_curve():
    curve = LearningCurve(**BASE | {"m": 1000, "a": 0.75, "L": 3})
    sizes = np.geomspace(1e9, 1e12, 7)
    before, after = (curve.predict(sizes * np.exp(step), "asymptotic") for step in (-1e-4, 1e-4))
    assert theory.evaluate(curve.local_exponent(), sizes) == pytest.approx(
        np.log(before / after) / 2e-4, rel=1e-5
    )
    with pytest.raises(InputError, match="flat"):
        curve.local_exponent(1e20)


def test_trend_sample_size_inverts_the_asymptotic_curve():
    curve = LearningCurve(**BASE | {"m": 1000, "a": 0.75, "L": 3})
    assert curve.predict(curve.trend_sample_size(0.05), "asymptotic") == pytest.approx(0.05, rel=1e-6)


@pytest.mark.parametrize(("m", "a", "L", "ends"), [(100, 1, 2, (15, 136)), (10, 2, 3, (19, 38))])
def test_power_law_holds_inside_the_window(m, a, L, ends):
    curve = LearningCurve(**BASE | {"m": m, "a": a, "L": L})
    window = curve.window(0.1)
    slopes = theory.evaluate(curve.local_exponent() / curve.exponent, np.geomspace(window.low, window.high))
    assert (np.abs(slopes - 1) <= 0.1).all()
    assert [int(sp.floor(end / curve.scale + 0.5)) for end in curve.window_ends(0.1)] == pytest.approx(
        ends, abs=1
    )
    assert window.high == pytest.approx(float(curve.window_ends(0.1)[1]))


def test_window_starts_where_saturation_has_the_tolerated_effect():
    curve = LearningCurve(**BASE | {"m": sp.oo, "a": 1, "L": 4})
    window = curve.window(0.03)
    assert float(curve.local_exponent(window.low)) == pytest.approx(0.97 / 2)
    assert window.high == np.inf


@pytest.mark.parametrize(("m", "a"), [(10, 1), (100, 0.5)])
def test_a_missing_window_is_reported(m, a):
    window = LearningCurve(**BASE | {"m": m, "a": a}).window(0.1)
    assert not window
    assert str(window).startswith("No window at 10%")


@pytest.mark.parametrize("name", ["staircase", "eq7", "asymptotic", "smooth"])
def test_expressions_work_with_lambdify(name):
    curve = LearningCurve(**BASE | {"m": 30, "a": 0.75})
    assert sp.lambdify(curve.P, curve.error(curve=name), "mpmath")(1e4) == pytest.approx(
        curve.predict(1e4, name)
    )


def test_smooth_curve_can_be_differentiated():
    curve = LearningCurve(**BASE | {"m": 5, "a": 1})
    slope = curve.error(curve="smooth").diff(curve.P).subs(curve.P, 300).evalf()
    assert float(slope) == pytest.approx(np.diff(curve.predict([299.995, 300.005], "smooth"))[0] / 0.01)

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import LearningCurve

BASE = {"n_c": 10, "m": 10, "s": 2, "L": 2, "a": 1, "layer": 1}
EXPONENTS = st.one_of(st.integers(0, 4), st.fractions(Fraction(-9, 10), 5, max_denominator=50))


@st.composite
def models(draw, a=EXPONENTS, m=st.integers(2, 60)):  # noqa: B008
    L = draw(st.integers(1, 4))
    sizes = {"n_c": draw(st.integers(2, 20)), "m": draw(m), "s": draw(st.integers(1, 3)), "L": L}
    return sizes | {"a": draw(a), "layer": draw(st.integers(1, L))}


def whole_range(curve, points):
    last = curve.threshold(curve.m if curve.m.is_finite else 10**9)
    return np.geomspace(float(curve.scale) / 30, 3 * float(last), points)


HUGE = st.sampled_from([2, 7, 300, 10**6, 10**12])


@given(models(m=HUGE))
def test_staircase_falls_from_one_to_zero(model):
    curve = LearningCurve(**model)
    errors = curve.predict(whole_range(curve, 3000))
    assert errors[0] == 1
    assert errors[-1] == 0
    assert ((errors >= 0) & (errors <= 1)).all()
    assert (np.diff(errors) <= 0).all()


@given(models(m=HUGE))
def test_bounds_contain_the_staircase_at_every_size(model):
    curve = LearningCurve(**model)
    corners = [float(curve.threshold(k)) * (1 + side) for k in (1, 2) for side in (-1e-9, 1e-9)]
    sizes = np.append(whole_range(curve, 500), corners)
    errors = curve.predict(sizes)
    for kind in ("envelope", "power") if model["a"] > 0 else ("envelope",):
        lower, upper = (theory.evaluate(bound, sizes) for bound in curve.bounds(kind=kind))
        assert (lower <= errors * (1 + 1e-11)).all()
        assert (errors <= upper * (1 + 1e-11)).all()


@pytest.mark.parametrize("a", [1, Fraction(1, 2)])
def test_envelope_touches_both_corners_of_a_step(a):
    curve = LearningCurve(**BASE | {"a": a})
    P = curve.threshold(4)
    lower, upper = curve.bounds(P)
    assert abs((upper - curve.error(P)).evalf(30)) < 1e-25
    assert abs((lower - curve.error(curve.threshold(5))).evalf(30)) < 1e-25


@given(models(), st.floats(0, 1))
def test_three_evaluations_agree_with_the_direct_sum(direct, model, position):
    curve = LearningCurve(**model)
    P = int(whole_range(curve, 1001)[round(1000 * position)]) + 1
    expected = direct("staircase", P, **model)
    with mp.workdps(50):
        assert abs(curve.precise(P, digits=40) - expected) <= 1e-39 * expected
        assert abs(mp.mpf(curve.error(P).evalf(40)) - expected) <= 1e-39 * expected
        if model["a"] == int(model["a"]):
            assert abs(mp.convert(curve.fraction(P)) - expected) <= 1e-45 * expected
    assert curve.predict(P) == pytest.approx(float(expected), rel=1e-13, abs=0)


@given(models(m=HUGE), st.integers(1, 10**6))
def test_a_rule_is_still_unresolved_at_its_own_threshold(model, k):
    curve, k = LearningCurve(**model), min(k, model["m"])
    P = curve.threshold(k)
    above = P * (1 + sp.Rational(1, 10**40))
    assert (curve.resolved(P), curve.resolved(above)) == (k - 1, k)
    assert list(theory.evaluate(curve.resolved(), [P, above])) == [k - 1, k]


def test_floats_decide_whole_number_ties_beyond_their_own_precision():
    curve = LearningCurve(n_c=2 * 10**17, m=2, s=2, L=2, a=1, layer=1)
    P = int(curve.threshold(2))
    assert list(curve.predict(np.array([P - 1, P, P + 1]))) == pytest.approx([0.36, 0.36, 0])


@pytest.mark.parametrize(
    ("m", "a"), [(10**12, "1/100"), (10**12, 2), (10**9, 0), (10**7, "-1/2"), (3000, 20)]
)
def test_far_tail_keeps_its_digits(m, a):
    curve = LearningCurve(**BASE | {"m": m, "a": a})
    P = sp.Integer(((curve.threshold(m - 3) + curve.threshold(m - 2)) / 2).evalf(40))
    assert curve.resolved(P) == m - 3
    u = sum(1 / curve.threshold(k) for k in (m - 2, m - 1, m)) * curve.scale
    assert curve.predict(P) == pytest.approx(float(2 * u - u**2), rel=1e-12, abs=0)


@pytest.mark.parametrize(("a", "start"), [(20, 1000), (Fraction(1, 10**9), 7), (Fraction(-1, 2), 3), (0, 1)])
def test_tail_sum_reaches_any_precision(a, start):
    curve = LearningCurve(**BASE | {"m": 1500, "a": a})
    with mp.workdps(110):
        terms = [mp.power(k, -1 - mp.convert(a)) for k in range(1, 1501)]
        expected = mp.fsum(terms[start:]) / mp.fsum(terms)
        assert abs(mp.mpf(curve.rare().ranks.tail(start).evalf(100)) / expected - 1) < 1e-99


def test_symbolic_curve_takes_numbers_afterwards():
    curve = LearningCurve()
    values = {getattr(curve, name): value for name, value in BASE.items()} | {curve.P: 1600, curve.v: 10}
    for name in theory.CURVES:
        later = curve.error(curve=name).xreplace(values).doit()
        assert float(later) == pytest.approx(theory.predict(RHM(**BASE), 1600, name), rel=1e-12)
    assert curve.error().doit().subs(values).doit() == sp.Rational(885846213841, 3874319052241)


def test_symbolic_probabilities():
    p = sp.Symbol("p", positive=True)
    curve = LearningCurve(n_c=2, s=2, L=2, layer=1, probabilities=[p, 1 - p])
    for value in (sp.Rational(4, 5), sp.Rational(1, 5)):
        assert curve.error(6).subs(p, value).doit() == sp.Rational(9, 25)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=8).filter(any), st.integers(1, 400))
def test_any_probabilities_in_one_layer(weights, P):
    f = [Fraction(w, sum(weights)) for w in weights]
    curve = LearningCurve(n_c=2, s=3, L=2, layer=1, probabilities=f)
    for size in (P, 2 * len(f) / max(f)):
        resolved = [f_k for f_k in f if size * f_k > 2 * len(f)]
        assert curve.resolved(size) == len(resolved)
        assert curve.fraction(size) == 1 - sum(resolved) ** 3
        assert curve.predict([size])[0] == pytest.approx(1 - sum(resolved) ** 3, rel=1e-14, abs=0)


@settings(max_examples=20)
@given(models(m=HUGE), st.fractions(0, Fraction(99, 100), max_denominator=10**4))
def test_sample_size_is_the_first_to_reach_the_target(model, target):
    curve = LearningCurve(**model)
    P = curve.sample_size(target)
    assert curve.error(P).evalf(120) <= sp.Rational(target).evalf(120) < curve.error(P - 1).evalf(120)


def test_a_target_on_a_step_counts_as_reached():
    curve = LearningCurve(**BASE | {"n_c": 2, "m": 2})
    assert (curve.sample_size("9/25"), curve.sample_size(0.359)) == (6, 21)
    assert LearningCurve(m=2, s=2, L=2, a=1, layer=1).sample_size(0).subs(LearningCurve().n_c, 2) == 21


def test_long_fractions_print_and_pickle():
    value = LearningCurve(**BASE | {"m": 1000, "a": 2, "L": 3}).error(10**10)
    numerator, denominator = str(value).split("/")
    assert len(denominator) > 4300
    assert int(numerator[-20:]) == value.p % 10**20
    assert denominator in sp.latex(value)
    assert pickle.loads(pickle.dumps(value)) in {sp.Rational(value.p, value.q)}


@pytest.mark.parametrize("change", [{"m": 10**12}, {"L": 40}, {"a": 0.5}])
def test_impossible_fraction_is_refused_naming_the_numerical_route(change):
    curve = LearningCurve(**BASE | change)
    with pytest.raises(InputError, match=r"precise\(\) or predict\(\)"):
        curve.fraction(50 * curve.scale)
    assert 0 < curve.error(50 * curve.scale).evalf() <= 1


def test_eq6_and_eq7_are_as_printed():
    rhm = RHM(m=10, L=3, a=2, layer=3)
    u = 1160729947 / 19164113947
    assert theory.predict(rhm, 30000, "staircase") == pytest.approx(u)
    assert theory.predict(rhm, 30000, "eq6") == pytest.approx(1 - (1 - u) ** 4)
    assert theory.predict(rhm, [[1000, 8000]], "eq7").tolist() == [pytest.approx([4, 1])]

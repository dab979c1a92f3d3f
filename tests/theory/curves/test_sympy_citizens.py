"""Every expression that a curve hands out behaves under SymPy's own operations."""

import random

import numpy as np
import pytest
import sympy as sp
from mpmath import mp

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import CutOffZipf, Geometric, LearningCurve, Mandelbrot

P = LearningCurve.P
BASE = {"n_c": 10, "v": 10, "m": 10, "s": 2, "L": 2, "a": 1, "layer": 1}


def slope(function, x):
    return (function(x * (1 + 1e-5)) - function(x * (1 - 1e-5))) / (2e-5 * x)


def test_the_values_that_sympys_own_sum_gets_wrong():
    curve = LearningCurve.of(RHM(m=10))
    for name, expected in (("softened", -4.776e-6), ("smooth", -2.275e-6)):
        assert float(curve.error(P, name).diff(P).subs(P, 10000).evalf()) == pytest.approx(expected, rel=3e-4)
    assert float(curve.error(P, "smooth").doit().subs(P, 10000).evalf()) == pytest.approx(0.011376, rel=1e-4)


@pytest.mark.parametrize("name", theory.CURVES)
@pytest.mark.parametrize("seed", range(2))
def test_drawn_curves_survive_doit_diff_and_lambdify(name, seed):
    draw = random.Random(f"{name} {seed}")
    m = draw.choice([4, 12] if name == "memorisation" else [6, 300])
    law = draw.choice([Mandelbrot(1, 2), Geometric("4/5"), CutOffZipf(1, 9)])
    zipf = seed == 0 or name in ("eq7", "refined", "asymptotic")
    laws = {"a": draw.choice(["0.618034", 2]), "layer": draw.choice([1, 2])} if zipf else {"laws": {1: law}}
    curve = LearningCurve.of(RHM(m=m, **laws))
    error, size = curve.error(P, name), round(float(curve.threshold(3)) * draw.uniform(1.05, 1.1))
    value = pytest.approx(float(curve.predict(size, name)), rel=1e-9)
    derivative = pytest.approx(slope(lambda x: float(curve.predict(x, name)), size), rel=1e-5, abs=0)
    for expression, expected in [
        (error, value),
        (error.doit(), value),
        (error.diff(P), derivative),
        (error.doit().diff(P).doit(), derivative),
    ]:
        assert float(expression.subs(P, size).evalf()) == expected
        assert float(sp.lambdify(P, expression, "mpmath")(size)) == expected
        assert np.ravel(sp.lambdify(P, expression)(np.array([size, 2.0 * size])))[0] == expected
        assert theory.evaluate(expression, size) == expected


@pytest.mark.parametrize("name", ["staircase", "eq7", "asymptotic", "softened", "smooth", "refined"])
def test_the_derivative_in_a_is_the_numerical_one(name):
    curve = LearningCurve(**BASE | {"a": None, "m": 200, "v": 200})
    expected = slope(lambda a: LearningCurve(**BASE | {"a": a, "m": 200, "v": 200}).predict(1e5, name), 1.5)
    derivative = curve.error(10**5, name).diff(curve.a)
    assert float(derivative.subs(curve.a, 1.5).evalf()) == pytest.approx(expected, rel=1e-6)
    assert sp.lambdify(curve.a, derivative)(1.5) == pytest.approx(expected, rel=1e-6)


def test_the_envelope_has_a_slope():
    upper = LearningCurve(**BASE).bounds()[1]
    expected = slope(lambda x: theory.evaluate(upper, x), 3000)
    assert float(upper.diff(P).subs(P, 3000)) == pytest.approx(expected, rel=1e-6)


def test_lambdify_keeps_ties_and_the_far_tail():
    small = LearningCurve.of(RHM(m=2))
    assert sp.lambdify(P, small.error())(np.array([20, 21])) == pytest.approx([0.36, 0])
    wide = LearningCurve(**BASE | {"m": sp.oo, "v": sp.oo})
    assert sp.lambdify(P, wide.error(), "math")(1e60) == pytest.approx(
        2e-30 * 6**0.5 / np.pi, rel=1e-12, abs=0
    )
    with mp.workdps(30):
        assert abs(sp.lambdify(P, small.error(), "mpmath")(20) - mp.mpf(9) / 25) < 1e-29


@pytest.mark.parametrize("name", theory.CURVES)
@pytest.mark.parametrize(
    "change", [{"a": -1}, {"a": sp.oo}, {"a": 0}, {"s": 1, "m": 1}, {"L": 1}, {"m": 1}], ids=str
)
def test_substituting_gives_what_the_concrete_model_gives(name, change):
    sizes = [5, 150, 2000]
    symbolic = LearningCurve(**BASE | dict.fromkeys(change))
    error, values = symbolic.error(P, name), {getattr(symbolic, key): value for key, value in change.items()}
    try:
        expected = LearningCurve(**BASE | change).predict(sizes, name)
    except InputError:
        if change != {"m": 1} and "s" not in change:
            with pytest.raises(InputError):
                error.subs(values)
        return
    assert theory.evaluate(error.subs(values), sizes) == pytest.approx(expected, rel=1e-12, abs=0)
    assert float(error.doit().subs(P, 150).subs(values)) == pytest.approx(expected[1], rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["staircase", "softened", "smooth"])
@pytest.mark.parametrize("values", [(-1, 2), (2, -1), (-1, -1), (1, 2)], ids=str)
def test_a_layer_made_uniform_by_substitution_is_left_out(name, values):
    exponents, sizes = sp.symbols("a b"), [5, 35, 40, 150]
    symbolic, concrete = (
        LearningCurve(n_c=5, m=5, s=2, L=2, laws={1: theory.Zipf(first), 2: theory.Zipf(second)})
        for first, second in (exponents, values)
    )
    error = symbolic.error(P, name).subs(dict(zip(exponents, values, strict=True)))
    assert theory.evaluate(error, sizes) == pytest.approx(concrete.predict(sizes, name), rel=1e-12)


def test_limits_in_m_work():
    curve, infinite = (LearningCurve(n_c=3, m=m, s=2, L=2, a=1, layer=1) for m in (None, sp.oo))
    assert sp.limit(curve.amplitude, curve.m, sp.oo) == sp.sqrt(6) / sp.pi
    assert sp.limit(curve.error(1000), curve.m, sp.oo) == 1
    for name in ("staircase", "asymptotic", "smooth"):
        limit = sp.limit(curve.error(50 * curve.scale, name), curve.m, sp.oo)
        assert float(limit) == pytest.approx(infinite.predict(50, name), rel=1e-12)


def test_the_staircase_has_two_limits_at_a_step_and_is_flat_between():
    error = LearningCurve.of(RHM(m=2)).error()
    assert [float(sp.limit(error, P, 20, side)) for side in "-+"] == [0.36, 0]
    assert error.series(P, 10, 2).removeO() == sp.Rational(9, 25)


@pytest.mark.parametrize("name", ["eq7", "asymptotic", "smooth"])
def test_a_series_about_a_size_has_the_curves_slope(name):
    curve = LearningCurve(**BASE | {"a": "0.618034"})
    series = curve.error(P, name).series(P, 1000, 2).removeO()
    assert float(series.diff(P)) == pytest.approx(slope(lambda x: curve.predict(x, name), 1000), rel=1e-6)


def test_series_at_small_sizes_work():
    for name, m in (("softened", 500), ("memorisation", 12)):
        curve = LearningCurve(**BASE | {"m": m, "v": m})
        series = curve.error(P, name).series(P, 0, 3).removeO()
        assert float(0.9 - series.subs(P, 1)) == pytest.approx(0.9 - curve.predict(1, name), rel=1e-3)


@pytest.mark.parametrize("name", ["staircase", "softened", "memorisation"])
def test_what_sympy_cannot_do_is_refused_naming_the_method_that_can(name):
    error = LearningCurve(**BASE | {"m": 500, "v": 500}).error(P, name)
    with pytest.raises(InputError, match=r"asymptotic\(order\)"):
        error.series(P, sp.oo, 2)
    with pytest.raises(InputError, match=r"LearningCurve\(m=sympy.oo\)"):
        sp.limit(error * sp.sqrt(P), P, sp.oo)


def test_a_series_without_closed_forms_is_a_citizen_too():
    k, q = sp.symbols("k q", positive=True)
    general = LearningCurve(
        m=sp.oo, s=2, L=2, laws={1: theory.RuleLaw(1 / (k**3 + q * k + 1), k)}
    ).asymptotic(1)
    error = general.subs(q, 1)
    assert float(error.doit().subs(P, 100)) == pytest.approx(theory.evaluate(error, 100))
    in_size = slope(lambda x: theory.evaluate(error, x), 100)
    assert float(error.series(P, 100, 2).removeO().diff(P)) == pytest.approx(in_size, rel=1e-6)
    in_q = slope(lambda y: float(general.subs({q: y, P: 100})), 1)
    assert float(general.diff(q).subs({q: 1, P: 100})) == pytest.approx(in_q, rel=1e-6)
    for attempt in (lambda: sp.limit(error, P, sp.oo), lambda: error.series(P, sp.oo, 2)):
        with pytest.raises(InputError, match="leading_term"):
            attempt()


def test_the_series_is_refused_outside_its_range():
    curve = LearningCurve.of(RHM(m=10))
    for size in (10, 10**6):
        with pytest.raises(InputError, match=r"from P = 154\.977 to 15497\.7"):
            curve.asymptotic(2, size)
        with pytest.raises(InputError, match="use lost_mass"):
            curve.lost_mass_series(1, size)


def test_rewriting_gives_plain_sympy():
    plain = LearningCurve(**BASE).error().rewrite(sp.Sum)
    assert {type(part).__module__.partition(".")[0] for part in sp.preorder_traversal(plain)} == {"sympy"}
    assert plain.subs(P, 1600).doit() == sp.Rational(885846213841, 3874319052241)

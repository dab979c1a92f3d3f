"""Sums are right or refused. Every value is compared with a direct sum or a known closed form."""

import math
import pickle
import random

import numpy as np
import pytest
import sympy as sp
from mpmath import mp
from sympy import Rational, cos, exp, log, oo, pi, sin, sqrt

from zipf_rhm import InputError
from zipf_rhm.theory import euler_maclaurin, tail_expansion

k, b = sp.symbols("k b")
a, q, s, K, kappa, theta = sp.symbols("a q s K kappa theta", positive=True)


def direct(summand, first, last):
    term = sp.lambdify(k, summand, "mpmath")
    with mp.workdps(40):
        return sp.Float(mp.fsum(term(mp.mpf(j)) for j in range(first, last + 1)), 40)


def assert_sums_to(expansion, total, point=()):
    missing = (total - expansion.approximation.subs(point)).evalf(15)
    assert abs(missing) <= expansion.bound.subs(point).evalf() + 1e-25
    assert float(expansion.remainder.subs(point)) == pytest.approx(float(missing), rel=1e-9, abs=1e-20)


@pytest.mark.parametrize(
    ("summand", "first", "last", "total"),
    [
        (exp(-10 * k**2), -oo, oo, direct(exp(-10 * k**2), -5, 5)),
        (1 / (k**2 + 1), -oo, oo, pi / sp.tanh(pi)),
        ((k + 2) ** -2, 10, oo, sp.zeta(2, 12)),
        (1 / ((k + 1) * (k + 3) * (k + 6)), 10, oo, Rational(5567, 1801800)),
        (exp(-k / 50) / k**2, 10, oo, direct(exp(-k / 50) / k**2, 10, 3000)),
        (1 / k - 1 / (k + 1), 3, oo, Rational(1, 3)),
        (log(1 + k**-2), 1, oo, log(sp.sinh(pi) / pi)),
        (exp(-k / 2) * cos(k), 0, oo, direct(exp(-k / 2) * cos(k), 0, 150)),
        (1 / (1 + (k - 10**6) ** 4), 10**6 - 40, 10**6 + 9, direct(1 / (1 + k**4), -40, 9)),
        (exp(-((k - 5000) ** 2)) + 2**-k, 0, oo, 2 + direct(exp(-(k**2)), -9, 9)),
        (k**-1.01, 4, oo, sp.zeta(Rational(101, 100), 4)),
        (exp(k), -oo, 0, 1 / (1 - exp(-1))),
        (2**-k, 1, 10**12, 1),
        (abs(k - 20) ** -1, 1, 10, direct(1 / (20 - k), 1, 10)),
        (1 / (k - log(k)), 1, 9, direct(1 / (k - log(k)), 1, 9)),
    ],
    ids=str,
)
def test_the_remainder_is_what_is_missing_and_lies_within_its_bound(summand, first, last, total):
    assert_sums_to(euler_maclaurin(summand, (k, first, last), 1), total)


def random_summand(rng):
    def number():
        return Rational(rng.randint(1, 12), rng.choice([1, 2, 3]))

    factors = [
        (k + number()) ** -number(),
        (2 * k - 2 * rng.randint(-9, 9) - 1) ** -rng.randint(1, 2),
        exp(-k / number()),
        exp(-((k - number()) ** 2) / number()),
        1 / (k**2 + number()),
        log(k + number()),
        sin(k / number()),
        k ** rng.randint(1, 3),
    ]
    return math.prod(rng.sample(factors, rng.randint(1, 2))) * rng.choice([1, -2])


@pytest.mark.parametrize("seed", range(12))
def test_random_summands_are_right_or_have_a_singular_point(seed):
    rng = random.Random(seed)
    summand, first = random_summand(rng), rng.randint(-2, 8)
    last = first + rng.randint(0, 12)
    edges = [sp.solve(g.args[0], k)[0] for g in summand.atoms(sp.Pow, log) if is_cut_or_pole(g)]
    if any(first <= edge <= last for edge in edges):
        with pytest.raises(InputError, match="singular at"):
            euler_maclaurin(summand, (k, first, last))
    else:
        assert_sums_to(euler_maclaurin(summand, (k, first, last), seed % 3), direct(summand, first, last))


def is_cut_or_pole(g):
    return sp.degree(g.args[0], k) == 1 and (isinstance(g, log) or g.exp < 0)


@pytest.mark.parametrize(
    ("summand", "limits", "message"),
    [
        (sp.Piecewise((1, k <= 3), (0, True)), (k, 1, 10), "not smooth"),
        (abs(k - 5), (k, 1, 10), "not smooth"),
        (sp.floor(k / 2), (k, 1, 10), "not smooth"),
        (1 / (2 * k - 7) ** 2, (k, 1, 8), "singular at k = 7/2"),
        (sqrt(k), (k, 0, 8), "singular at k = 0"),
        (sp.tan(k), (k, 0, 3), "singular near k = 1.5708"),
        (1 / (k**2 - 2), (k, 0, oo), "singular at k = 1.41421"),
        (log(k - 20), (k, 1, 5), "negative"),
        (1 / (a + cos(k)), (k, 1, 9), "may be singular"),
        (cos(k) / k**2, (k, 10, oo), "oscillates"),
        ((-1) ** k / k, (k, 10, oo), "alternates"),
        (1 / (k * log(k)), (k, 2, oo), "diverges"),
        (sqrt(k + 1) - sqrt(k), (k, 1, oo), "diverges"),
        (exp(-k), (k, -oo, oo), "diverges towards k = -oo"),
        (k**a, (k, 1, oo), "diverges"),
        (sp.Function("f")(k), (k, 1, oo), "not known to converge"),
        (1 / sp.Symbol("k", positive=True), (k, 1, 5), "one symbol"),
        (1 / k, (k, 1), "limits"),
        (1 / k, (k, 1, k), "depend on the index"),
        (1 / k, (k, oo, oo), "whole number"),
        (None, (k, 1, 2), "SymPy expression"),
    ],
    ids=str,
)
def test_refusals_name_their_cause(summand, limits, message):
    with pytest.raises(InputError, match=message):
        euler_maclaurin(summand, limits, 1)


def test_a_complex_power_converges_by_its_real_part():
    total = euler_maclaurin(k ** (-2 - 3 * sp.I), (k, 10, oo))
    exact = complex(mp.zeta(2 + 3j, 10))
    assert complex(total.approximation + total.remainder) == pytest.approx(exact, rel=1e-12)
    assert abs(complex(total.approximation) - exact) <= float(total.bound) < 1e-6
    with pytest.raises(InputError, match="diverges"):
        euler_maclaurin(k ** (-1 + sp.I), (k, 10, oo))


def test_work_is_bounded():
    with pytest.raises(InputError, match="lower the order"):
        euler_maclaurin(1 / ((k + 1) * (k + 3) * (k + 6) * (k + 7)), (k, 10, oo), 100)


@pytest.mark.parametrize(
    ("summand", "condition", "inside", "total", "outside"),
    [
        (k**-s, s > 1, {s: 2}, sp.zeta(2, 10), {s: Rational(1, 2)}),
        (exp(-b * k), b > 0, {b: 1}, exp(-10) / (1 - exp(-1)), {b: -1}),
        (q**k, log(q) < 0, {q: Rational(1, 2)}, Rational(1, 512), {q: 2}),
        ((k + b) ** -2, b > -10, {b: 2}, sp.zeta(2, 12), {b: Rational(-25, 2)}),
    ],
    ids=str,
)
def test_a_condition_is_stated_and_no_number_comes_out_where_it_fails(
    summand, condition, inside, total, outside
):
    expansion = euler_maclaurin(summand, (k, 10, oo), 1)
    assert expansion.assumptions == (condition,)
    assert_sums_to(expansion, total, inside)
    assert expansion.approximation.subs(outside) is expansion.bound.subs(outside) is sp.nan
    assert math.isnan(sp.lambdify(list(outside), expansion.approximation)(*map(float, outside.values())))


@pytest.mark.parametrize(
    ("summand", "symbol", "value"),
    [(k**-s, s, 1), (exp(-b * k), b, 0), (1 / ((k + q) * (k + 2)), q, 2)],
    ids=str,
)
def test_a_removable_singularity_in_a_parameter_has_its_value_and_its_slope(summand, symbol, value):
    approximation = euler_maclaurin(summand, (k, 10, 100), 3).approximation
    total, slope = (float(direct(f.subs(symbol, value), 10, 100)) for f in (summand, summand.diff(symbol)))
    assert float(approximation.subs(symbol, value)) == pytest.approx(total, rel=1e-8)
    assert float(approximation.diff(symbol).subs(symbol, value)) == pytest.approx(slope, rel=1e-8)
    near = np.array([value, value + 1e-14])
    assert sp.lambdify(symbol, approximation)(near) == pytest.approx([total, total], rel=1e-8)


@pytest.mark.parametrize("summand", [k ** -(1 + a) * exp(-k / 5), exp(-a * k / 4) / (k + log(k))], ids=str)
def test_results_behave_under_doit_diff_lambdify_and_pickle(summand):
    expansion = euler_maclaurin(summand, (k, 4, oo), 1)
    whole = expansion.approximation + expansion.remainder
    total, slope = (float(direct(f.subs(a, 2), 4, 200)) for f in (summand, summand.diff(a)))
    for value, expected in ((whole, total), (whole.diff(a), slope)):
        assert float(value.doit().subs(a, 2)) == pytest.approx(expected, rel=1e-12)
        assert float(value.evalf(subs={a: 2})) == pytest.approx(expected, rel=1e-12)
    for module in ("numpy", "mpmath"):
        assert sp.lambdify(a, whole, module)(2) == pytest.approx(total, rel=1e-12)
    assert pickle.loads(pickle.dumps(whole)) == whole
    assert r"\int" in sp.latex(whole)


def test_the_slope_of_a_bound_is_its_numerical_derivative():
    bound = euler_maclaurin(1 / (k**2 + b**2), (k, 1, 9), 0).bound
    before, after = (bound.subs(b, 3 + step) for step in (-Rational(1, 10**5), Rational(1, 10**5)))
    assert float(bound.diff(b).subs(b, 3)) == pytest.approx(float(after - before) / 2e-5, rel=1e-8)


def test_quadrature_gives_the_digits_asked_for_even_on_a_slow_tail():
    integral = euler_maclaurin(1 / (k ** Rational(101, 100) + k ** Rational(1, 100)), (k, 1, oo)).integral
    # With u = 1/k it is the integral of u^(p-1) / (1 + u) from 0 to 1, for p = 1/100.
    expected = (sp.digamma(Rational(101, 200)) - sp.digamma(Rational(1, 200))) / 2
    assert isinstance(integral, sp.Integral)
    assert abs(integral.evalf(40) - expected.evalf(40)) < 1e-36


@pytest.mark.parametrize(
    ("weight", "point"),
    [
        (k ** -(1 + a) * exp(-k / K), {a: 1, K: 10}),
        ((k + q) ** -(1 + a) * exp(-k / K), {a: Rational(1, 2), q: 3, K: 10}),
        (exp(-k / K) / (1 + k**a), {a: 2, K: 10}),
    ],
    ids=str,
)
def test_tail_expansion_of_a_law_with_a_cut_off(weight, point):
    terms = [term.subs(point) for term in tail_expansion(weight, k, kappa, theta, 5)]
    values = [float(term.subs({kappa: Rational(403, 10), theta: Rational(7, 10)})) for term in terms]
    errors = np.abs(np.cumsum(values) / float(direct(weight.subs(point), 41, 500)) - 1)
    assert errors[0] > 1e-2 > errors[1] > errors[3] > errors[5]
    assert errors[5] < 1e-8


def test_an_undefined_function_is_assumed_smooth():
    f = sp.Function("f")
    expansion = euler_maclaurin(f(k), (k, 0, 5), 1)
    assert str(expansion.assumptions) == "(Smooth(f(k)),)"
    assert float(expansion.approximation.replace(f, sp.Lambda(k, k**3)).doit()) == pytest.approx(225)

"""Moments in SymPy: closed forms, their limits, and enumeration with symbolic probabilities."""

from fractions import Fraction

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from zipf_rhm import RHM, InputError
from zipf_rhm.testing import rhms
from zipf_rhm.theory.correlations import correlation_law, moment_formulas, moments
from zipf_rhm.theory.correlations.ensemble import QUANTITIES
from zipf_rhm.theory.correlations.expressions import SQUARE_SUMS as F

n_c, v, m, s, L = sp.symbols("n_c v m s L", positive=True, integer=True)
p, q = sp.symbols("p q", positive=True)
LINEAR = QUANTITIES[:8]


@given(rhms(max_size=3, exact=True), st.sampled_from(["tuple", "symbol"]), st.data())
def test_formulas_at_given_sizes_equal_the_enumeration(rhm, unit, data):
    level = data.draw(st.integers(0, rhm.L - 1))
    rank = data.draw(st.none() | st.integers(1, rhm.m)) if unit == "tuple" else None
    f = rhm.exact_probabilities
    sizes = {"n_c": rhm.n_c, "v": rhm.v, "s": rhm.s, "F": [sum(x**2 for x in layer) for layer in f]}
    formulas = moment_formulas(**sizes, f_k=rank and f[level][rank - 1], unit=unit, level=level)
    counted = moments(rhm, "enumerate", rank=rank, unit=unit, level=level)
    assert [formulas[name] for name in LINEAR] == [getattr(counted, name) for name in LINEAR]


@pytest.mark.parametrize(("layer", "uniform_above"), [(1, True), (1, False), (2, False), (4, False)])
def test_a_symbolic_depth_can_be_filled_in_later(layer, uniform_above):
    rhm = RHM(n_c=3, v=2, m=2, s=3, L=4, layer=layer)
    sums = {F[l]: sum(x**2 for x in f) for l, f in enumerate(rhm.exact_probabilities, 1)}
    formulas, counted = moment_formulas(uniform_above=uniform_above), moments(rhm, "enumerate")
    for name in LINEAR:
        value = formulas[name].subs({n_c: 3, v: 2, m: 2, s: 3, L: 4}).doit().subs(sums)
        assert value == getattr(counted, name), name


def test_leading_order_of_the_signal():
    assert moment_formulas(L=3, leading_order=True)["connected_variance"] == F[1] * F[2] * F[3] / (
        n_c**2 * v**s
    )
    limit = moment_formulas(uniform_above=True, leading_order=True)["linearised_posterior_variance"]
    assert sp.simplify(limit * n_c**2 * m ** (L - 1) / v) == 1


@pytest.mark.parametrize("options", [{}, {"f_k": "1/3"}, {"unit": "symbol"}, {"level": 2}])
@pytest.mark.parametrize("branching", [2, 3])
def test_formulas_approach_their_leading_order(options, branching):
    sizes = {"n_c": 2 * 10**6, "v": 10**6, "s": branching, "F": ["1/2", "1/3", "1/5"]} | options
    exact, leading = moment_formulas(**sizes), moment_formulas(**sizes, leading_order=True)
    for name, value in exact.items():
        assert abs(leading[name] - value) <= abs(value) / 10**4, name


@pytest.mark.parametrize("method", ["enumerate", "literal"])
def test_symbolic_probabilities_give_the_closed_form(method):
    result = moments(RHM(m=2), method, probabilities=[[p, 1 - p], [q, 1 - q]])
    formulas = moment_formulas(n_c=2, v=2, s=2, F=[p**2 + (1 - p) ** 2, q**2 + (1 - q) ** 2])
    closed = moments(RHM(m=2), probabilities=[[p, 1 - p], [q, 1 - q]])
    for name in LINEAR:
        assert sp.expand(getattr(result, name) - formulas[name]) == 0
        assert getattr(result, name) == getattr(closed, name)
    assert result.posterior_mean == sp.Rational(1, 2)
    assert result.posterior_variance.free_symbols == {q}
    assert result.posterior_variance.subs(q, Fraction(4, 5)) == Fraction(17, 150)


def test_a_symbolic_zipf_exponent_matches_each_number():
    a = sp.Symbol("a", positive=True)
    zipf = [k ** -(1 + a) / (1 + 2 ** -(1 + a)) for k in map(sp.Integer, (1, 2))]
    sizes = {"n_c": 2, "v": 3, "m": 2, "L": 3}
    result = moments(RHM(**sizes), "enumerate", probabilities=[[0.5, 0.5], zipf, ["1/2", "1/2"]])
    for value in (1, 2):
        numeric = moments(RHM(**sizes, a=value, layer=2), "enumerate")
        for name in QUANTITIES:
            assert getattr(result, name).subs(a, value) == getattr(numeric, name), name


def test_many_symbols_are_refused_by_enumeration_and_kept_unexpanded_in_closed_form():
    rhm, symbols = RHM(m=2, L=20, a=-1), sp.symbols("x:20")
    probabilities = [[x, 1 - x] for x in symbols]
    with pytest.raises(InputError, match="beyond enumeration"):
        moments(rhm, "enumerate", probabilities=probabilities)
    variance = moments(rhm, probabilities=probabilities).conditional_variance
    assert variance.xreplace(dict.fromkeys(symbols, sp.S.Half)) == moments(rhm).conditional_variance


def test_a_symbolic_law():
    law = correlation_law(RHM(m=2, L=1), probabilities=[[p, 1 - p]])
    assert law.counts("conditional") == {0: 12, p: 6, 1 - p: 6}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: moments(RHM(m=2), probabilities=[[p, 1 - p]]), "wrong shape"),
        (lambda: moments(RHM(m=2), probabilities=[p, q]), "wrong shape"),
        (lambda: moments(RHM(m=2, L=1), probabilities=[[p, 2 - p]]), "sum to 1"),
        (lambda: moments(RHM(m=2, L=1), "sample", probabilities=[[p, 1 - p]]), "cannot be sampled"),
        (lambda: moment_formulas(L=3, F=[p, q]), "one for each"),
        (lambda: moment_formulas(s=1, leading_order=True), "s > 1"),
    ],
)
def test_bad_requests_are_refused(request_, message):
    with pytest.raises(InputError, match=message):
        request_()

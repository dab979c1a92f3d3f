"""The four routes to the ensemble's moments, against reference values and against each other."""

import itertools
import json
import math
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from zipf_rhm import RHM, Grammar, InputError
from zipf_rhm.testing import rhms
from zipf_rhm.theory import moments
from zipf_rhm.theory.correlations import closed, correlation_law, correlation_tables, grammar_count, weights
from zipf_rhm.theory.correlations.distribution import TABLES, log10_grammar_count
from zipf_rhm.theory.correlations.ensemble import QUANTITIES
from zipf_rhm.theory.correlations.literal import literal_law
from zipf_rhm.theory.correlations.observable import Observable

REFERENCE = json.loads(Path(__file__).with_name("reference_moments.json").read_text())["values"]


@st.composite
def requests(draw, models):
    rhm = draw(models)
    unit, level = draw(st.sampled_from(["tuple", "symbol"])), draw(st.integers(0, rhm.L - 1))
    rank = draw(st.none() | st.integers(1, rhm.m)) if unit == "tuple" else None
    return rhm, {"unit": unit, "level": level, "rank": rank}


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["quantity"])
def test_reference_values_are_met_exactly(case):
    sizes = dict(case["parameters"])
    rank, f = sizes.pop("rank", None), sizes.pop("f", None)
    rhm = RHM(**sizes, probabilities=f)
    for method in case["methods"]:
        assert getattr(moments(rhm, method, rank=rank), case["quantity"]) == Fraction(case["value"])


@settings(max_examples=150)
@given(requests(rhms(max_size=3, exact=True) | rhms(max_size=5, max_L=2, exact=True, zipf=True)))
def test_closed_forms_equal_the_enumeration(request):
    rhm, options = request
    assume(rhm.v == 2 or len(Observable.checked(rhm, **options).upper_layers) < 3)  # within reach
    formulas, counted = moments(rhm, "closed", **options), moments(rhm, "enumerate", **options)
    assert formulas.exact
    for name in QUANTITIES:
        if (value := getattr(formulas, name)) is not None or name.endswith("mean"):
            assert value == getattr(counted, name), name


@settings(max_examples=60)
@given(requests(rhms(max_size=3, max_s=2, exact=True)), st.data())
def test_layered_counts_equal_the_literal_ones_for_any_position_and_mu(request, data):
    rhm, options = request
    assume(grammar_count(rhm) < 70_000)
    observable = Observable.checked(rhm, **options)
    position = data.draw(st.integers(0, rhm.choices(observable.node_level) - 1))
    mu = data.draw(st.integers(0, (rhm.tuples if observable.is_tuple else rhm.v) - 1))
    literal = literal_law(observable, weights.Weights(rhm), position=position, mu=mu)
    for table in TABLES:
        assert correlation_law(rhm, **options).counts(table) == literal.counts(table)


def test_counts_are_those_of_the_tables_of_every_grammar():
    rhm, mu = RHM(probabilities=[["4/5", "1/5"], ["2/3", "1/3"]]), (1, 0)
    layer = [np.reshape(rules, (2, 2, 2)) for rules in itertools.permutations(np.ndindex(2, 2))]
    tables = [
        correlation_tables(Grammar(rhm, rules), 1, exact=True) for rules in itertools.product(layer, layer)
    ]
    for name in TABLES:
        entries = Counter(np.atleast_2d(getattr(t, name))[-1, t.index(mu)] for t in tables)
        assert correlation_law(rhm).counts(name) == entries


def test_a_law_has_the_moments_and_the_size_of_the_ensemble():
    rhm = RHM(n_c=2, v=3, m=2, L=3, layer=2)
    law, result = correlation_law(rhm), moments(rhm, "enumerate")
    for table in TABLES:
        mean, square = (sum(x**power * p for x, p in law.probabilities(table).items()) for power in (1, 2))
        assert (mean, square - mean**2) == (
            getattr(result, f"{table}_mean"),
            getattr(result, f"{table}_variance"),
        )
    assert sum(law.counts("joint").values()) == result.grammar_count
    assert sum(law.counts("posterior").values()) == result.grammar_count * result.support_probability


@pytest.mark.parametrize(
    ("rhm", "options"),
    [
        (RHM(n_c=2, v=3, m=2, L=3, layer=2), {}),
        (RHM(n_c=3, v=4, m=3, L=2, a="1/2", layer=2), {"rank": 2}),
        (RHM(n_c=3, v=2, m=2, s=3, L=3, layer=3), {"unit": "symbol", "level": 1}),
        (RHM(n_c=2, v=40, m=3), {}),
        (RHM(m=4, L=3), {"rank": 4}),
        (RHM(m=3, L=1), {}),
    ],
    ids=str,
)
def test_sampling_agrees_within_its_standard_errors(rhm, options):
    sampled, exact = moments(rhm, "sample", samples=4000, **options), moments(rhm, "enumerate", **options)
    assert not sampled.exact
    for name, error in sampled.standard_errors.items():
        assert abs(getattr(sampled, name) - getattr(exact, name)) < 4 * error, name
    assert sampled.standard_errors["connected_variance"] < 0.05 * exact.connected_variance


@pytest.mark.parametrize("name", ["connected_variance", "posterior_variance", "support_probability"])
def test_standard_errors_match_the_scatter_between_seeds(name):
    runs = [moments(RHM(n_c=2, v=4, m=2, L=3), "sample", samples=200, seed=seed) for seed in range(150)]
    scatter = np.std([getattr(run, name) for run in runs])
    assert np.mean([run.standard_errors[name] for run in runs]) == pytest.approx(scatter, rel=0.2)


def test_sampling_repeats_with_its_seed():
    first, again, other = (moments(RHM(m=3), "sample", samples=50, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_equal_square_sums_can_have_different_posterior_variances():
    a, b = (
        RHM(n_c=2, v=3, probabilities=[["1/3"] * 3, [Fraction(w, 12) for w in f]])
        for f in [(6, 5, 1), (7, 3, 2)]
    )
    assert moments(a).connected_variance == moments(b).connected_variance
    assert moments(a).posterior_variance is None
    assert [round(float(moments(r, "enumerate").posterior_variance), 4) for r in (a, b)] == [0.1441, 0.1340]


def test_irrational_probabilities_give_floats():
    rhm = RHM(m=3, a="1/2", layer=2)
    counted, formula = moments(rhm, "enumerate"), moments(rhm)
    F = (1 + 2**-3 + 3**-3) / (1 + 2**-1.5 + 3**-1.5) ** 2
    assert not counted.exact
    assert not formula.exact
    for result in (counted, formula):
        assert result.connected_variance == pytest.approx(1 / 27 * F * 3 / 4 * 2 / 27, rel=1e-14)


def test_an_overlong_posterior_variance_is_a_float(monkeypatch):
    rhm = RHM(m=4, layer=2)
    exact = moments(rhm, "enumerate")
    monkeypatch.setattr(weights, "MAX_DENOMINATOR_BITS", 10)
    rounded = moments(rhm, "enumerate")
    assert (exact.exact, rounded.exact) == (True, False)
    assert rounded.posterior_variance == pytest.approx(float(exact.posterior_variance), rel=1e-14)


@pytest.mark.parametrize("rhm", [RHM(n_c=30, v=200, m=5), RHM(n_c=300, v=400, m=300)], ids=str)
def test_the_hypergeometric_sum_is_the_same_in_floats(monkeypatch, rhm):
    exact = moments(rhm)
    monkeypatch.setattr(closed, "MAX_EXACT_TERMS", 0)
    for name in ("posterior_variance", "support_probability"):
        assert getattr(moments(rhm), name) == pytest.approx(float(getattr(exact, name)), rel=1e-11)
    assert not moments(rhm).exact


@pytest.mark.parametrize("method", ["closed", "enumerate", "literal", "sample"])
def test_a_rule_that_is_never_used_has_no_posterior(method):
    result = moments(RHM(m=2, a="inf"), method, rank=2)
    assert (result.posterior_mean, result.posterior_variance, result.support_probability) == (None, None, 0)


@pytest.mark.parametrize("rhm", [RHM(m=20, L=3), RHM(n_c=2, v=10**6, m=3, s=3, L=1)], ids=str)
def test_the_logarithm_of_the_count(rhm):
    assert log10_grammar_count(rhm) == pytest.approx(math.log10(grammar_count(rhm)), rel=1e-12)


def test_long_fractions_can_be_printed():
    result = moments(RHM(m=3000))
    assert len(result.to_dict()["connected_variance"]) > 2 * 4300
    assert result.to_dict()["connected_variance"] in repr(result)
    assert result.grammar_count is None


@pytest.mark.parametrize(
    "rhm", [RHM(m=100, L=3), RHM(m=10**6), RHM(m=2, v=10**9, L=3), RHM(m=40, layer=2)], ids=str
)
def test_enumeration_past_its_reach_names_the_other_routes(rhm):
    with pytest.raises(InputError, match=r"closed.*sample"):
        moments(rhm, "enumerate")


def test_a_law_too_long_to_list_is_refused():
    with pytest.raises(InputError, match="give a rank"):
        correlation_law(RHM(m=600)).probabilities("conditional")


@pytest.mark.parametrize("method", ["enumerate", "sample"])
def test_probabilities_that_round_to_zero_are_refused(method):
    with pytest.raises(InputError, match="round to 0"):
        moments(RHM(n_c=2, v=3, m=2, a=2000.5, layer=2), method)


def test_effort_sets_the_reach():
    with pytest.raises(InputError, match="effort"):
        moments(RHM(m=6, L=3), "enumerate", effort="1e-4")
    assert moments(RHM(m=6, L=3), "enumerate", effort="1e-1").posterior_variance == Fraction(5, 36 * 49)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "enumerat"}, "did you mean enumerate"),
        ({"method": "literal"}, "can be listed"),
        ({"rank": 0}, "at least 1"),
        ({"rank": 4}, "above m = 3"),
        ({"rank": 1, "unit": "symbol"}, "no rank"),
        ({"level": 2}, "not below the label"),
        ({"samples": 100}, "method sample"),
        ({"method": "sample", "samples": 1}, "at least 30"),
        ({"method": "sample", "samples": "1e15"}, "draw fewer"),
        ({"method": "enumerate", "effort": 0}, "not positive"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        moments(RHM(m=3), **options)

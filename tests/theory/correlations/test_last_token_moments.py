"""The correlations with the last token: the recursion against enumeration, brute force and sampling."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from zipf_rhm import RHM, Grammar, InputError, theory
from zipf_rhm.theory.correlations import last_token_loss

QUANTITIES = [f"{table}_{x}" for table in ("joint", "marginal", "connected") for x in ("mean", "variance")]
TASK = {"task": "last_token"}


def values(result):
    return [getattr(result, name) for name in QUANTITIES]


@pytest.mark.parametrize(
    ("rhm", "where"),
    [
        (RHM(n_c=2, v=3, m=2, L=3), {"ancestor": 3, "rank": 2}),
        (RHM(n_c=3, v=2, m=2, s=3, layer=2), {"unit": "symbol", "position": 2}),
        (RHM(n_c=2, v=2, m=2, s=3, L=3, a=2, layer=2), {"position": 7}),
        (RHM(n_c=2, v=3, m=1, L=4), {"position": 3}),
        (RHM(n_c=2, v=3, m=2, L=1), {"unit": "symbol"}),
        (RHM(m=2, L=3, laws={1: "geometric:r=1/3", 2: "zipf:a=1", 3: "listed:0.9,0.1"}), {"position": 1}),
        (RHM(m=2, L=4, layer=3), {"level": 1}),
        (RHM(m=2, L=3, layer=2), {"level": 1, "unit": "symbol", "position": 2}),
    ],
    ids=str,
)
def test_the_recursion_equals_enumeration_as_fractions(rhm, where):
    closed, listed = (theory.moments(rhm, method, **TASK, **where) for method in ("closed", "enumerate"))
    assert values(closed) == values(listed)
    assert closed.exact
    assert closed.connected_variance > 0


def test_signal_and_noise_are_means_over_every_grammar_and_sentence():
    rhm = RHM(n_c=2, v=2, probabilities=[["2/3", "1/3"], ["3/4", "1/4"]])
    tables = [np.reshape(t, (2, 2, 2)) for t in itertools.permutations([(0, 0), (0, 1), (1, 0), (1, 1)])]
    signals, noises = [], []
    for rules in itertools.product(tables, repeat=2):
        if [0, 1] in rules[0][:, 1].tolist():  # mu = (0, 1) is a rule of rank 2
            grammar = Grammar(rhm, rules)
            (trees,) = grammar.sentence_blocks()
            chances, seen = grammar.probability(trees), (trees.tokens[:, :2] == (0, 1)).all(axis=1)
            for token in range(2):
                last = trees.tokens[:, -1] == token
                term = seen * (last - chances @ last)
                signals.append((chances @ term) ** 2)
                noises.append(chances @ term**2 - signals[-1])
    exact = theory.detectability(rhm, 2, **TASK)
    assert (exact.signal, exact.noise) == pytest.approx((np.mean(signals), np.mean(noises)), rel=1e-12)
    assert exact.threshold == exact.noise_floor / exact.signal


def test_sampled_moments_agree_where_enumeration_cannot_reach():
    rhm, where = RHM(v=16, m=4, L=4, a="1/2", layer=2), {"ancestor": 3, "rank": 1} | TASK
    closed, drawn = theory.moments(rhm, **where), theory.moments(rhm, "sample", samples=400, **where)
    for name, exact, estimate in zip(QUANTITIES, values(closed), values(drawn), strict=True):
        assert abs(estimate - exact) < 4 * drawn.standard_errors[name]
    assert drawn.standard_errors["connected_variance"] < 0.02 * closed.connected_variance


def test_one_grammars_tables_are_the_frequencies_of_its_sentences():
    grammar = RHM(n_c=3, v=4, m=2, L=3, a=-1).grammar(1)
    (trees,) = grammar.sentence_blocks()
    for position, where in itertools.product(range(3), ({}, {"unit": "symbol", "level": 1})):
        exact = theory.correlation_tables(grammar, position, exact=True, **TASK, **where)
        counted = theory.estimate_tables(grammar, trees, position, exact=True, **TASK, **where)
        assert exact.connected.tolist() == counted.connected.tolist()


def test_symbolic_probabilities_give_the_numerical_moments():
    p, q = sp.symbols("p q", positive=True)
    symbolic = theory.moments(RHM(m=2), **TASK, probabilities=[[p, 1 - p], [q, 1 - q]])
    numbers = theory.moments(RHM(probabilities=[["1/3", "2/3"], ["1/5", "4/5"]]), "enumerate", **TASK)
    assert [x.subs({p: Fraction(1, 3), q: Fraction(1, 5)}) for x in values(symbolic)] == values(numbers)


def test_thresholds_tend_to_the_leading_order_and_are_those_of_each_rank():
    m, v, levels = 2000, 8000, np.arange(1, 4)
    uniform = theory.last_token_thresholds(RHM(n_c=v, v=v, m=m, L=3, a=-1))
    assert uniform[:, 0] == pytest.approx(v * float(m) ** (2 * levels - 1) / 0.75, rel=0.005)
    rhm = RHM(v=9, m=3, L=3, a=2)
    each = [[theory.detectability(rhm, k, **TASK, ancestor=l).threshold for k in (1, 2, 3)] for l in (2, 3)]
    assert theory.last_token_thresholds(rhm)[1:] == pytest.approx(np.array(each, float))
    assert theory.detectability(RHM(m=4), **TASK).threshold is None


def test_the_staircase_of_uniform_rules_steps_through_the_entropies():
    grammar = RHM(v=16, m=4, L=4, a=-1).grammar(0)
    entropies = np.array([theory.last_token_entropy(grammar, level) for level in range(5)])
    steps = theory.last_token_thresholds(grammar.rhm)[:, 0]
    assert theory.last_token_curve(grammar, steps) == pytest.approx(entropies[:-1] - entropies[-1])
    assert theory.last_token_curve([grammar], steps * 1.01) == pytest.approx(entropies[1:] - entropies[-1])
    softened = theory.last_token_curve(grammar, steps[-1], "softened")
    assert softened == pytest.approx((entropies[3] - entropies[4]) / np.e, rel=0.01)


def test_sampled_entropies_stand_in_where_paths_are_too_many(monkeypatch):
    grammar, sizes = RHM(v=16, m=4, L=3).grammar(0), [10, 300, 3000]
    exact = theory.last_token_curve(grammar, sizes)
    monkeypatch.setattr(last_token_loss, "MAX_PATHS", 1)
    sampled = theory.last_token_curve(grammar, sizes)
    assert sampled == pytest.approx(exact, abs=0.02)
    assert (sampled != exact).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.moments(RHM(m=2, L=1), **TASK), "no tuple to the left"),
        (lambda: theory.moments(RHM(m=2), **TASK, position=1), "holds the last token"),
        (lambda: theory.moments(RHM(m=2), **TASK, ancestor=3), "above L"),
        (lambda: theory.moments(RHM(m=2), **TASK, ancestor=2, position=0), "one or the other"),
        (lambda: theory.moments(RHM(m=2), ancestor=2), "last_token"),
        (lambda: theory.moments(RHM(m=2), "literal", **TASK), "no method literal"),
        (lambda: theory.moments(RHM(m=4), "enumerate", **TASK), "beyond enumeration"),
        (lambda: theory.last_token_curve(RHM(m=2), [0]), "positive"),
        (lambda: theory.last_token_curve(RHM(m=2), [1], "smooth"), "staircase, softened"),
        (lambda: theory.last_token_curve([], [1]), "needs a model"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()

"""Entropies and posteriors, against sums over every sentence and an independent implementation."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory.correlations import last_token_bayes

# H_0 to H_L in nats, from a separate implementation that shares no code with this package.
ENTROPIES = [
    (
        RHM(v=16, n_c=16, m=4, L=4, a=-1).grammar(2362346),
        [2.68924483753, 1.371570689258, 0.494960437855, 0.207011931911, 0.15676072837],
    ),
    (
        RHM(v=32, n_c=32, m=8, L=4, a=1).grammar(0),
        [3.297574456342, 1.350382809189, 0.575261335264, 0.229711962782, 0.131730463237],
    ),
    (
        RHM(n_c=2, v=3, m=3, s=3, L=2, a=2, layer=2).grammar(1),
        [0.692066561491, 0.154617167258, 0.045834060056],
    ),
    (
        RHM(n_c=3, v=5, m=3, L=3, a="1/2", layer=2).grammar(1),
        [1.568993065965, 1.088132976972, 0.65810959862, 0.450632596811],
    ),
]
SMALL = [
    RHM(n_c=3, v=4, m=2, L=3, a=1, layer=2).grammar(3),
    RHM(n_c=5, v=3, m=3, s=3, L=2, a=2).grammar(0),
    RHM(n_c=2, v=4, probabilities=[["1/2", 0, "1/2"], ["1/6", "1/3", "1/2"]]).grammar(1),
    RHM(n_c=2, v=3, m=1, s=1, L=2).grammar(0),
    RHM(n_c=2, v=3, m=4, L=1).grammar(0),
]


@pytest.mark.parametrize("block", [last_token_bayes.BLOCK_ENTRIES, 50])
@pytest.mark.parametrize(("grammar", "expected"), ENTROPIES)
def test_entropies_match_an_independent_implementation(grammar, expected, block, monkeypatch):
    monkeypatch.setattr(last_token_bayes, "BLOCK_ENTRIES", block)
    entropies = [theory.last_token_entropy(grammar, level) for level in range(len(expected))]
    assert entropies == pytest.approx(expected, abs=1e-10)
    assert theory.last_token_entropy(grammar) == entropies[-1]


@pytest.mark.parametrize("grammar", SMALL)
def test_posterior_and_entropy_are_sums_over_all_sentences(grammar):
    (trees,), rhm = grammar.sentence_blocks(), grammar.rhm
    chances, last = grammar.probability(trees), trees.tokens[:, -1]
    for level in range(rhm.L + 1):
        contexts = [tuple(row) for row in trees.tokens[:, -(rhm.s**level) : -1]]
        joint = defaultdict(lambda: np.zeros(rhm.v))
        for context, token, chance in zip(contexts, last, chances, strict=True):
            joint[context][token] += chance
        expected = np.array([joint[context] / joint[context].sum() for context in contexts])
        assert np.allclose(theory.last_token_posterior(grammar, trees.tokens, level), expected, 0, 1e-14)
        loss = -chances @ np.log(expected[np.arange(len(last)), last])
        assert theory.last_token_entropy(grammar, level) == pytest.approx(loss, abs=1e-13)


@pytest.mark.parametrize("grammar", SMALL)
def test_the_quick_predictor_is_belief_propagation_even_on_impossible_contexts(grammar):
    rng, tokens = np.random.default_rng(0), grammar.sample(300).tokens
    tokens = np.where(rng.random(tokens.shape) < 0.1, rng.integers(grammar.rhm.v, size=tokens.shape), tokens)
    tokens[:, -1] = grammar.rhm.v
    expected = theory.symbol_posterior(grammar, tokens, position=-1)
    np.testing.assert_allclose(theory.last_token_posterior(grammar, tokens), expected, atol=1e-14)
    np.testing.assert_allclose(theory.last_token_posterior(grammar, tokens[0]), expected[0], atol=1e-14)


@pytest.mark.parametrize("grammar", SMALL)
def test_every_symbols_posterior_is_bayes_rule(grammar):
    (trees,), rhm = grammar.sentence_blocks(), grammar.rhm
    chances, tokens = grammar.probability(trees, exact=True), grammar.sample(6).tokens
    hidden = np.random.default_rng(1).random(tokens.shape) < 0.6
    fits = [((trees.tokens == row) | mask).all(axis=1) for row, mask in zip(tokens, hidden, strict=True)]
    for level, symbols in enumerate(trees.symbols):
        for position, column in enumerate(symbols.T):
            expected = [
                [
                    Fraction(chances[fit & (column == b)].sum(), chances[fit].sum())
                    for b in range(rhm.parents(level))
                ]
                for fit in fits
            ]
            where = {"level": level, "position": position}
            assert theory.symbol_posterior(grammar, tokens, hidden, **where, exact=True).tolist() == expected
            rounded = theory.symbol_posterior(grammar, tokens, hidden, **where)
            np.testing.assert_allclose(rounded, np.array(expected, float), atol=1e-14)


def test_beta_and_the_advice_where_it_vanishes():
    assert theory.last_token_exponent(RHM(v=16, m=4, a=2)) == pytest.approx(0.5)
    assert theory.last_token_exponent(RHM(v=4, m=2, s=3)) == pytest.approx(1.5)
    assert theory.last_token_exponent(RHM(n_c=2, v=4, m=1)) == math.inf
    assert theory.last_token_exponent(RHM(m=10)) == 0
    assert "v = 40 gives beta = 0.30" in theory.last_token_advice(RHM(m=10))
    assert "v = 6 gives" in theory.last_token_advice(RHM(m=9, v=3, n_c=3, s=3))
    assert theory.last_token_advice(RHM(m=10, v=11)) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: theory.last_token_entropy(g, 4), "above L"),
        (lambda g: theory.last_token_entropy(g.rhm), "give a Grammar"),
        (lambda g: theory.last_token_entropy(RHM(m=100, L=5).grammar()), "over a sample"),
        (lambda g: theory.last_token_posterior(g, [0] * 7), "shape"),
        (lambda g: theory.last_token_posterior(g, [-1] * 8), "symbol_posterior"),
        (lambda g: theory.symbol_posterior(g, [0] * 8, position=2, level=2), "past the end"),
        (lambda g: theory.symbol_posterior(g, [0] * 8, position=0, level=4), "above L"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call(SMALL[0])

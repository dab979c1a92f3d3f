"""One grammar's tables and label posteriors, against sums over all of its sentences."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zipf_rhm import RHM, InputError
from zipf_rhm.testing import grammars, rhms, seeds
from zipf_rhm.theory.correlations import belief, correlation_tables, estimate_tables, label_posterior, tables
from zipf_rhm.theory.correlations.distribution import TABLES

SMALL = grammars(rhms(max_size=4, max_sentences=400, exact=True))
GRAMMAR = RHM(n_c=3, v=4, m=3, L=3, layer=2).grammar(0)


def as_floats(table):
    return np.array(table, dtype=float)  # None becomes NaN


@given(SMALL, st.sampled_from(["tuple", "symbol"]), st.data())
def test_tables_are_sums_over_sentences(grammar, unit, data):
    rhm, (trees,) = grammar.rhm, grammar.sentence_blocks()
    level = data.draw(st.integers(0, rhm.L - 1))
    seen = trees.symbols[level].reshape(len(trees), -1, rhm.s if unit == "tuple" else 1)
    position = data.draw(st.integers(0, seen.shape[1] - 1))
    exact = correlation_tables(grammar, position, unit=unit, level=level, exact=True)
    chances = grammar.probability(trees, exact=True)
    assert exact.joint.sum() == 1
    for i, mu in enumerate(exact.columns):
        shows = (seen[:, position] == mu).all(axis=1)
        marginal = sum(chances[shows], Fraction(0))
        assert (exact.index(mu), exact.marginal[i]) == (i, marginal)
        for y in range(rhm.n_c):
            joint = sum(chances[shows & (trees.labels == y)], Fraction(0))
            assert exact.joint[y, i] == joint
            assert exact.conditional[y, i] == joint * rhm.n_c
            assert exact.connected[y, i] == joint - marginal / rhm.n_c
            assert exact.posterior[y, i] == (joint / marginal if marginal else None)


@pytest.mark.parametrize("ratio", [0, 16], ids=["sparse", "dense"])
@pytest.mark.parametrize("unit", ["tuple", "symbol"])
def test_floats_equal_fractions(monkeypatch, ratio, unit):
    monkeypatch.setattr(tables, "DENSE_RATIO", ratio)
    grammar = RHM(n_c=2, v=9, m=2, L=3, layer=2).grammar(1)
    floats, exact = (correlation_tables(grammar, 2, unit=unit, exact=flag) for flag in (False, True))
    assert np.isnan(floats.posterior).any()
    for name in TABLES:
        np.testing.assert_allclose(getattr(floats, name), as_floats(getattr(exact, name)), atol=1e-15)


@pytest.mark.parametrize(("unit", "level"), [("tuple", 0), ("symbol", 0), ("tuple", 1), ("symbol", 2)])
def test_every_sentence_once_gives_the_tables_of_uniform_rules(unit, level):
    grammar = RHM(n_c=2, v=3, m=2, L=3, a=-1).grammar(2)
    (trees,), options = grammar.sentence_blocks(), {"unit": unit, "level": level, "exact": True}
    true, counted = (
        correlation_tables(grammar, 1, **options),
        estimate_tables(grammar, trees.tokens, 1, **options),
    )
    for name in TABLES:
        assert np.array_equal(getattr(true, name), getattr(counted, name))


def test_estimates_converge_and_shuffled_labels_lose_the_signal():
    trees, true = GRAMMAR.sample(200_000, 0), correlation_tables(GRAMMAR, 3)
    shuffled = estimate_tables(GRAMMAR, trees, 3, labels=np.random.default_rng(0).permutation(trees.labels))
    assert np.abs(estimate_tables(GRAMMAR, trees, 3).joint - true.joint).max() < 0.002
    assert np.abs(shuffled.connected).max() < 0.002 < np.abs(true.connected).max() / 3


def test_an_unseen_label_has_no_conditional():
    trees = GRAMMAR.sample(1, 0)
    undefined = np.isnan(estimate_tables(GRAMMAR, trees).conditional).all(axis=1)
    assert undefined.tolist() == [y != trees.labels[0] for y in range(3)]


@given(SMALL, seeds())
def test_belief_propagation_is_bayes_rule(grammar, seed):
    rhm, (trees,), rng = grammar.rhm, grammar.sentence_blocks(), np.random.default_rng(seed)
    # Random tokens are mostly impossible, and sampled ones never are.
    tokens = np.vstack([grammar.sample(5, seed).tokens, rng.integers(rhm.v, size=(3, rhm.length))])
    hidden = rng.random(tokens.shape) < rng.random((len(tokens), 1))
    chances, expected = grammar.probability(trees, exact=True), []
    for row, mask in zip(tokens, hidden, strict=True):
        fits = ((trees.tokens == row) | mask).all(axis=1)
        total = chances[fits].sum()
        expected.append(
            [chances[fits & (trees.labels == y)].sum() / total if total else None for y in range(rhm.n_c)]
        )
    assert label_posterior(grammar, tokens, hidden, exact=True).tolist() == expected
    np.testing.assert_allclose(
        label_posterior(grammar, np.where(hidden, -1, tokens)), as_floats(expected), atol=1e-14
    )


def test_one_visible_patch_gives_eq_4():
    sentence, patch = GRAMMAR.sample(1, 5).tokens[0], correlation_tables(GRAMMAR, 1)
    posterior = label_posterior(GRAMMAR, sentence, np.arange(8) // 2 != 1)
    np.testing.assert_allclose(posterior, patch.posterior[:, patch.index(sentence[2:4])])


def test_long_sentences_do_not_underflow():
    grammar = RHM(m=8, L=11).grammar(0)
    trees = grammar.sample(3, 0)
    assert np.array_equal(label_posterior(grammar, trees.tokens), np.identity(8)[trees.labels])


def test_blocks_do_not_change_the_posterior(monkeypatch):
    tokens = np.where(np.random.default_rng(0).random((900, 8)) < 0.4, -1, GRAMMAR.sample(900, 0).tokens)
    whole = label_posterior(GRAMMAR, tokens)
    monkeypatch.setattr(belief, "BLOCK_ENTRIES", 16 * 400)
    monkeypatch.setattr(belief, "CACHE_ENTRIES", 1)
    np.testing.assert_allclose(label_posterior(GRAMMAR, tokens), whole)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: correlation_tables(GRAMMAR, 4), "choose 0 to 3"),
        (lambda: correlation_tables(GRAMMAR).index((9, 9)), "never occurs"),
        (lambda: correlation_tables(RHM(m=3, a="1/2").grammar(), exact=True), "leave out exact"),
        (lambda: correlation_tables(RHM(m=200).grammar(), exact=True), "leave out exact"),
        (lambda: estimate_tables(GRAMMAR, GRAMMAR.sample(0)), "at least one"),
        (lambda: estimate_tables(GRAMMAR, GRAMMAR.sample(2), labels=[0, 3]), "labels must be"),
        (lambda: label_posterior(GRAMMAR, [0] * 7), "shape"),
        (lambda: label_posterior(GRAMMAR, [5] * 8), "integers from 0"),
        (lambda: label_posterior(GRAMMAR, [0] * 8, [1] * 8), "booleans"),
        (lambda: label_posterior(GRAMMAR, [0] * 8, [True] * 3), "broadcast"),
    ],
)
def test_bad_requests_are_refused(request_, message):
    with pytest.raises(InputError, match=message):
        request_()

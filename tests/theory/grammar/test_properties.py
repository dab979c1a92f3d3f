"""The grammar's invariants, over all sizes and probabilities. test_planted_faults.py shows that they bite."""

import pytest
from hypothesis import Phase, find, given, settings

from zipf_rhm import RHM, InputError, testing
from zipf_rhm.testing import grammars, rhms, seeds


@given(grammars())
def test_rules_are_unambiguous(grammar):
    testing.check_unambiguous(grammar.rhm, grammar.rules)


@given(grammars(), seeds())
def test_parsing_inverts_sampling(grammar, seed):
    testing.check_parsing(grammar, seed)


@given(grammars(rhms(max_sentences=1000)))
def test_sentence_probabilities_sum_to_one(grammar):
    testing.check_normalisation(grammar)


@given(grammars(rhms(max_sentences=400, exact=True)))
def test_eq_5_holds_exactly(grammar):
    testing.check_factorisation(grammar)


@given(grammars(rhms(exact=True)))
def test_posterior_is_independent_of_the_layer_one_probabilities(grammar):
    testing.check_posterior_ignores_layer_one(grammar)


@given(grammars(), seeds())
def test_relabelling_changes_no_statistic(grammar, seed):
    testing.check_relabelling(grammar, seed)


@given(grammars(), seeds())
def test_a_synonym_keeps_the_label(grammar, seed):
    testing.check_synonyms(grammar, seed)


@given(grammars(), seeds())
def test_saving_and_loading_is_lossless(grammar, seed):
    testing.check_saving(grammar, seed)


@given(grammars(), seeds())
def test_ranks_follow_their_law(grammar, seed):
    testing.check_rank_law(grammar.rhm, grammar.rules, grammar.sample(2000, seed).tokens)


@given(rhms(), seeds())
def test_the_seed_decides_the_grammar(rhm, seed):
    testing.check_seeding(lambda other: rhm.grammar(other).rules, seed)


@given(grammars(), seeds())
def test_the_seed_decides_the_sample(grammar, seed):
    testing.check_seeding(lambda other: grammar.sample(20, other).symbols, seed)


@pytest.mark.parametrize(
    ("rhm", "draws"),
    [(RHM(m=2), 12_000), (RHM(n_c=2, v=3, m=1, L=1), 2000), (RHM(n_c=3, v=4, m=5, s=3, L=3), 1000)],
    ids=str,
)
def test_grammars_are_drawn_uniformly(rhm, draws):
    testing.check_uniform_draws(rhm, lambda rhm, seed: rhm.grammar(seed).rules, draws)


@pytest.mark.parametrize(
    "wanted",
    [
        lambda rhm: rhm.s == 1,
        lambda rhm: rhm.s == 3 and rhm.L == 3 and rhm.m > 1,
        lambda rhm: len({rhm.n_c, rhm.v, rhm.m}) == 3,
        lambda rhm: rhm.layer == 2 and rhm.m > 1,
        lambda rhm: rhm.exact_probabilities is None,
        lambda rhm: rhm.a is None and rhm.probabilities[0].min() == 0,
    ],
)
def test_the_strategy_reaches_the_corners(wanted):
    assert wanted(find(rhms(), wanted, settings=settings(max_examples=300, phases=[Phase.generate])))


def test_exact_checks_refuse_irrational_probabilities():
    with pytest.raises(InputError, match="exact=True"):
        testing.check_factorisation(RHM(m=2, a="1/2").grammar())

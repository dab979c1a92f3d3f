"""Faults planted in the grammar code, each with the properties that must catch it."""

import functools
import math
import random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from zipf_rhm import RHM, Grammar, testing
from zipf_rhm.testing import grammars, rhms, seeds

PROPERTIES = {
    "unambiguous": lambda g, seed: testing.check_unambiguous(g.rhm, g.rules),
    "parsing": testing.check_parsing,
    "normalisation": lambda g, seed: testing.check_normalisation(g),
    "Eq. 5": lambda g, seed: testing.check_factorisation(g),
    "synonyms": testing.check_synonyms,
    "saving": testing.check_saving,
    "rank law": lambda g, seed: testing.check_rank_law(g.rhm, g.rules, g.sample(2000, seed).tokens),
    "grammar seed": lambda g, seed: testing.check_seeding(lambda other: g.rhm.grammar(other).rules, seed),
    "sample seed": lambda g, seed: testing.check_seeding(lambda other: g.sample(20, other).symbols, seed),
}
draw, sample_blocks, to_dict, probabilities = (
    RHM.grammar,
    Grammar.sample_blocks,
    RHM.to_dict,
    RHM.probabilities,
)


def ambiguous_rule(patch):
    def faulty(rhm, seed=0):
        grammar = draw(rhm, seed)
        bottom = grammar.rules[0].copy()
        bottom[1, 0] = bottom[0, 0]
        # Set afterwards, since the constructor itself refuses an ambiguous table.
        grammar.rules = (bottom, *grammar.rules[1:])
        return grammar

    patch.setattr(RHM, "grammar", faulty)


def zipf_layer_counted_from_the_root(patch):
    patch.setattr(
        RHM, "probabilities", property(lambda rhm: probabilities.func(rhm)[:: 1 if rhm.a is None else -1])
    )


def exponent_a_for_one_plus_a(patch):
    def faulty(rhm):
        return probabilities.func(rhm.replace(a=rhm.a - 1) if rhm.alpha else rhm)

    patch.setattr(RHM, "probabilities", property(faulty))


def grammar_ignores_its_seed(patch):
    patch.setattr(RHM, "grammar", lambda rhm, seed=0: draw(rhm, 0))


def sample_ignores_its_seed(patch):
    patch.setattr(Grammar, "sample_blocks", lambda g, P, seed=0, rows=None: sample_blocks(g, P, 0, rows))


def sample_is_unseeded(patch):
    fresh = random.Random(0)
    patch.setattr(Grammar, "sample_blocks", lambda g, P, seed=0: sample_blocks(g, P, fresh.getrandbits(32)))


def saving_drops_the_layer(patch):
    patch.setattr(RHM, "to_dict", lambda rhm: {k: x for k, x in to_dict(rhm).items() if k != "layer"})


@pytest.mark.parametrize(
    ("plant", "name", "message"),
    [
        (ambiguous_rule, "unambiguous", "layer 1 is ambiguous"),
        (ambiguous_rule, "parsing", "does not invert"),
        (ambiguous_rule, "normalisation", "sum to"),
        (ambiguous_rule, "Eq. 5", "Eq. 5 fails"),
        (ambiguous_rule, "synonyms", "changes the label"),
        (zipf_layer_counted_from_the_root, "rank law", "ranks of layer"),
        (exponent_a_for_one_plus_a, "rank law", "ranks of layer"),
        (grammar_ignores_its_seed, "grammar seed", "seed is ignored"),
        (sample_ignores_its_seed, "sample seed", "seed is ignored"),
        (sample_is_unseeded, "sample seed", "two different results"),
        (saving_drops_the_layer, "saving", "changes the grammar"),
    ],
)
def test_a_property_holds_until_the_fault_is_planted(monkeypatch, plant, name, message):
    models = rhms(max_sentences=400, exact=True) if name in ("Eq. 5", "normalisation") else rhms()

    @settings(phases=[Phase.generate], report_multiple_bugs=False)
    @given(grammars(models), seeds())
    def holds(grammar, seed):
        PROPERTIES[name](grammar, seed)

    holds()
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=message):
        holds()


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (
            lambda rhm, seed: [np.sort(table, axis=1) for table in draw(rhm, seed).rules],
            "symbols in one slot",
        ),
        # Every rule is uniform by itself here, so only the count of whole grammars can tell.
        (lambda rhm, seed: draw(rhm, seed).rules[:1] * 2, "grammars do not follow"),
    ],
    ids=["sorted rules", "one table for all layers"],
)
def test_a_biased_draw_is_caught(faulty, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_uniform_draws(RHM(m=2), faulty)


def own_draw(rhm, seed):
    """A user's generator, which shares no code with ours."""
    rng = np.random.default_rng(seed)
    codes = [rng.permutation(rhm.tuples)[: rhm.parents(l) * rhm.m] for l in range(1, rhm.L + 1)]
    return [np.transpose(np.unravel_index(c, [rhm.v] * rhm.s)).reshape(-1, rhm.m, rhm.s) for c in codes]


def own_sample(rhm, rules, P, seed, fault=lambda ranks, parents, top: ranks):
    rng = np.random.default_rng(seed)
    level = labels = rng.integers(rhm.n_c, size=(P, 1))
    for table, f in zip(rules[::-1], rhm.probabilities[::-1], strict=True):
        ranks = fault(rng.choice(rhm.m, size=level.shape, p=f), level, level is labels)
        level = table[level, ranks].reshape(P, -1)
    return level, labels[:, 0]


def test_a_correct_outside_generator_passes_and_a_mislabelling_one_fails():
    testing.check_generator(own_draw, own_sample)

    def mislabelled(*arguments):
        tokens, labels = own_sample(*arguments)
        return tokens, labels[::-1]

    with pytest.raises(AssertionError, match="wrong label"):
        testing.check_generator(own_draw, mislabelled)


@pytest.mark.parametrize(
    "fault",
    [
        lambda ranks, parents, top: parents if top else ranks,
        lambda ranks, parents, top: np.sort(ranks, axis=1),
        # Any two of the four ranks are independent here, so only whole sentences can tell.
        lambda ranks, parents, top: (
            np.c_[ranks[:, 1:], ranks[:, 1:].sum(1) % 2] if ranks.shape[1] == 4 else ranks
        ),
    ],
    ids=["the top rank is the label", "sorted ranks", "a parity"],
)
def test_dependent_choices_are_caught_though_each_follows_its_law(fault):
    rhm, faulty = RHM(m=2, L=3, a=-1), functools.partial(own_sample, fault=fault)
    testing.check_rank_law(rhm, rules := own_draw(rhm, 0), faulty(rhm, rules, 2000, 0)[0])
    with pytest.raises(AssertionError, match=r"(pairs of .*|whole sentences) do not follow"):
        testing.check_generator(own_draw, faulty, st.just(rhm))


def test_an_exponent_of_1_1_for_1_is_caught_in_the_model_that_shows_it_least():
    def faulty(rhm, *arguments):
        return own_sample(rhm.replace(a=1.1), *arguments)

    with pytest.raises(AssertionError, match="ranks of layer 1"):
        testing.check_generator(own_draw, faulty, st.just(RHM(m=2, L=1)), examples=1)


@pytest.mark.parametrize("p", [[0.5, 0.5], [0.9, 0.099, 0.001]])
def test_the_evidence_has_mean_one_for_correct_counts_which_bounds_false_alarms(p):
    total, n = 0.0, 9
    for counts in np.ndindex(*[n + 1] * len(p)):
        if sum(counts) == n:
            chance = math.factorial(n) * math.prod(
                x**c / math.factorial(c) for x, c in zip(p, counts, strict=True)
            )
            total += chance * math.exp(testing._log_evidence(np.array(counts), np.array(p)))
    assert total == pytest.approx(1)

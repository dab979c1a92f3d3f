import json
import random
from fractions import Fraction

import numpy as np
import pytest

from zipf_rhm import RHM, Grammar, InputError


def test_defaults_and_equivalent_spellings():
    assert RHM(m=10) == RHM(n_c=10, v="1e1", m=np.int64(10), s=2, L=2.0, a=1, layer=1)
    assert RHM(m=3, a="1/3") == RHM(m=3, a=1 / 3) == RHM(m=3, a=Fraction(1, 3))
    assert RHM(probabilities=[[0.8, 0.2], [0.5, 0.5]]).exact_probabilities == RHM(m=2).exact_probabilities


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"m": 11, "v": 10}, "110 rules.*100 tuples"),
        ({"m": 3, "n_c": 4}, "12 rules"),
        ({"m": 2, "s": 1}, "4 rules"),
        ({"m": 3, "layer": 0}, "layer = 0"),
        ({"m": 3, "layer": 3}, "above L = 2"),
        ({"m": 3, "a": -1.5}, "below -1"),
        ({"m": 3, "a": "nan"}, "not a number"),
        ({"m": 3, "a": "1e999999999"}, "not a number"),
        ({"m": 2.5}, "whole number"),
        ({"m": True}, "not a number"),
        ({"m": 1}, "at least 2"),
        ({"m": 2, "v": 1}, "v = 1"),
        ({"m": 2, "s": 63}, "2\\^63"),
        ({"m": 2, "L": 10**9}, "limit"),
        ({}, "missing"),
        ({"probabilities": [[0.5, 0.4]]}, "sum to 0.9"),
        ({"probabilities": [[1.5, -0.5]]}, ">= 0"),
        ({"probabilities": [0.5, 0.5]}, "one list"),
        ({"probabilities": [[0.5, 0.5], [1]]}, "lengths"),
        ({"probabilities": [[0.5, 0.5]], "a": 1}, "one or the other"),
    ],
)
def test_impossible_parameters_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        RHM(**arguments)


def test_degenerate_laws():
    assert RHM(m=3, a=-1).exact_probabilities[0] == (Fraction(1, 3),) * 3
    assert RHM(m=3, a=0).exact_probabilities[0] == (Fraction(6, 11), Fraction(3, 11), Fraction(2, 11))
    assert RHM(m=3, a="inf").grammar(0).sample(500).ranks[0].max() == 0
    assert [RHM(m=3, a=a).alpha for a in (-1, -0.5, 0, 1, "inf")] == [None, None, None, 0.5, None]
    chain = RHM(n_c=3, v=3, m=1, s=1, L=4)
    assert (chain.nodes, chain.grammar(0).sentence_count, chain.grammar(0).sample(5).tokens.shape) == (
        4,
        3,
        (5, 1),
    )


def test_a_sample_is_the_start_of_a_larger_one_whatever_the_blocks():
    grammar = RHM(m=5, L=3).grammar(np.int64(1))
    large = grammar.sample(70_000, 2)
    assert np.array_equal(grammar.sample(10, 2).tokens, large.tokens[:10])
    assert np.array_equal(
        np.concatenate([b.tokens for b in grammar.sample_blocks(100, 2, rows=7)]), large[:100].tokens
    )


def test_a_vast_vocabulary_needs_no_table_of_tuples_and_no_global_state():
    before = random.getstate()
    grammar = RHM(n_c=2, v=1000, m=2, s=6).grammar(0)
    trees = grammar.sample(50, 1)
    assert np.array_equal(grammar.parse(trees.tokens).labels, trees.labels)
    assert random.getstate() == before


def test_parsing_marks_what_the_rules_cannot_derive():
    rhm = RHM(n_c=2, v=2, m=1, L=2)
    grammar = Grammar(rhm, [[[[0, 0]], [[0, 1]]], [[[0, 1]], [[1, 1]]]])
    sentences = [[0, 0, 0, 1], [0, 1, 0, 1], [0, 1, 0, 0], [0, 1, 1, 1]]
    trees = grammar.parse(sentences)
    assert trees.labels.tolist() == [0, 1, -1, -1]
    assert trees.symbols[1].tolist() == [[0, 1], [1, 1], [1, 0], [1, -1]]
    assert grammar.probability(sentences, exact=True).tolist() == [Fraction(1, 2)] * 2 + [0, 0]
    for tokens in ([[0, 0, 0]], [[0, 0, 0, 2]], [[0.5, 0, 0, 0]], [[0, 0, 0, 1], [0]]):
        with pytest.raises(InputError):
            grammar.parse(tokens)


def test_format_1_opens(tmp_path):
    rhm = {"n_c": 2, "v": 2, "m": 1, "s": 2, "L": 1, "a": "1/2", "layer": 1}
    document = {
        "format": "zipf-rhm grammar",
        "format_version": 1,
        "rhm": rhm,
        "rules": [[[[0, 1]], [[1, 1]]]],
    }
    (path := tmp_path / "grammar.json").write_text(json.dumps(document), encoding="utf-8-sig")
    assert Grammar.load(path).parse([[1, 1]]).labels.tolist() == [1]
    path.write_text(json.dumps(document | {"rules": [[[[0, 1]], [[0, 1]]]]}))
    with pytest.raises(InputError, match="same tuple"):
        Grammar.load(path)


@pytest.mark.parametrize(
    "request_",
    [
        lambda: RHM(m=10**5).grammar(0),
        lambda: RHM(m=3).grammar(0).sample(1e15),
        lambda: RHM(m=3, L=60).grammar(0).sample(1),
        lambda: RHM(m=3).grammar(-1),
    ],
)
def test_oversized_requests_are_refused(request_):
    with pytest.raises(InputError):
        request_()

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from zipf_rhm import RHM
from zipf_rhm.empirics.strata import RankStrata


@pytest.mark.parametrize(("stratum", "rule"), [(0, 2), (1, 0), (2, 1)])
def test_sentences_follow_their_law_given_the_rarest_rule(stratum, rule):
    f = np.array([0.3, 0.1, 0.6])
    grammar = RHM(n_c=2, v=3, s=3, probabilities=[["3/10", "1/10", "3/5"], ["1/2", "1/3", "1/6"]]).grammar(0)
    (everything,) = grammar.sentence_blocks()
    inside = everything[f[everything.ranks[0]].min(axis=1) == f[rule]]
    chances = dict(zip(map(bytes, inside.tokens), grammar.probability(inside), strict=True))

    strata = RankStrata(grammar, 1)
    drawn = strata.sample(30_000 * (np.arange(3) == stratum), np.random.default_rng(0))
    counts, share = Counter(map(bytes, drawn.tokens)), sum(chances.values())
    assert (strata.ranks[stratum], strata.shares[stratum]) == (rule + 1, pytest.approx(share))
    assert set(strata.of(drawn)) == {stratum}
    assert counts.keys() == chances.keys()
    expected = [30_000 * p / share for p in chances.values()]
    assert stats.chisquare([counts[sentence] for sentence in chances], expected).pvalue > 1e-3


def test_high_ranks_are_pooled_and_no_sentence_is_left_out():
    strata = RankStrata(RHM(m=200, L=3, a=1).grammar(0), 1)
    assert strata.ranks[:16] == list(range(1, 17))
    assert len(strata) < 35
    assert np.concatenate(strata.members).tolist() == list(range(200))
    assert strata.shares.sum() == pytest.approx(1)

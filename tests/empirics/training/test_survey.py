import numpy as np
import pytest

from zipf_rhm import RHM
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.empirics.training.survey import Survey


def wrong_from_rank(first, tested):
    """Wrong on odd labels whenever a rule from `first` on is used."""

    def measure(trees):
        tested.append(len(trees))
        return {"error": (trees.ranks[0].max(axis=1) >= first - 1) & (trees.labels % 2 == 1)}

    return measure


@pytest.mark.parametrize(("a", "first"), [(1, 2), (2, 9), (3, 6)])
def test_the_stratified_error_is_unbiased_and_its_standard_error_is_honest(a, first):
    rhm, tested = RHM(m=30, a=a), []
    strata, exact = RankStrata(rhm.grammar(0), 1), (1 - rhm.probabilities[0][: first - 1].sum() ** 2) / 2
    surveys = [Survey(strata, wrong_from_rank(first, tested), None, seed) for seed in range(40)]
    scores = [(survey.mean("error") - exact) / survey.standard_error for survey in surveys]
    assert abs(np.mean(scores)) < 0.5
    assert 0.5 < np.std(scores) < 1.3
    assert max(survey.standard_error for survey in surveys) < 0.016 * exact
    assert sum(tested) / 40 < 100_000


@pytest.mark.parametrize(("m", "size"), [(6, None), (30, None), (30, 200_000)])
def test_the_error_by_rank_shows_the_planted_step(m, size):
    survey = Survey(RankStrata(RHM(m=m, a=1).grammar(0), 1), wrong_from_rank(4, []), size, 0)
    by_rank = survey.by_rank("error")
    assert [by_rank[rank] for rank in range(1, 7)] == pytest.approx([0, 0, 0, 0.5, 0.5, 0.5], abs=0.07)
    assert (survey.standard_error == 0) == (m == 6)


def test_a_network_without_mistakes_is_not_tested_at_length():
    tested = []
    survey = Survey(RankStrata(RHM(m=4, L=5, a=2).grammar(0), 1), wrong_from_rank(9, tested), None, 0)
    assert survey.mean("error") == 0
    assert sum(tested) < 100_000

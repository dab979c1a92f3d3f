"""The two controls of each criterion, on the theory's own loss curves."""

from dataclasses import replace

import numpy as np
import pytest

from zipf_rhm import RHM, theory
from zipf_rhm.validation.fitting.findings import analyse
from zipf_rhm.validation.paper.last_token_claims import exponent_is_beta, independence_of_a

SIZES = 2.0 ** np.arange(4, 34)


@pytest.fixture
def following(planted):
    def curve(a, L=5, stretch=1):
        """`stretch` multiplies the exponent."""
        rhm = RHM(n_c=24, v=24, m=6, L=L, a=a)
        losses = theory.last_token_curve(rhm.grammar(0), 16 * (SIZES / 16) ** stretch, "softened")
        return planted(rhm, SIZES, losses, task="last_token", grammar_seeds=(0,))

    return curve


def outcomes(claim, *curves):
    return [finding.outcome for finding in claim({"learner": list(map(analyse, curves))})]


@pytest.mark.parametrize(("stretch", "outcome"), [(1, "holds"), (1.4, "fails"), (0.6, "fails")])
def test_independence_of_a(following, stretch, outcome):
    assert outcomes(independence_of_a, following(-1), following(2, stretch=stretch)) == [outcome]


@pytest.mark.parametrize("a", [-1, 1, 2])
@pytest.mark.parametrize(("stretch", "outcome"), [(1, "holds"), (0.6, "fails")])
def test_beta(following, a, stretch, outcome):
    assert outcomes(exponent_is_beta, following(a, stretch=stretch)) == [outcome]


def test_seeds_are_paired(following):
    """Grammars that differ much in slope still decide, if each differs alike for every a."""
    tilts = (SIZES / 1e5) ** np.array([[-0.06], [-0.02], [0.02], [0.06]])
    uniform, zipf = following(-1), following(1)
    uniform = replace(uniform, errors=uniform.errors * tilts)
    assert outcomes(independence_of_a, uniform, replace(zipf, errors=zipf.errors * tilts)) == ["holds"]
    assert outcomes(independence_of_a, uniform, replace(zipf, errors=zipf.errors / tilts)) == ["undecided"]


def test_a_grammar_on_which_the_theory_itself_would_not_pass_is_not_testable(following):
    assert outcomes(independence_of_a, following(-1, L=3), following(2, L=3)) == ["not testable"]
    assert outcomes(independence_of_a, following(-1, L=2), following(2, L=2)) == ["not testable"]

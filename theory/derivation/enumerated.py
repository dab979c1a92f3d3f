"""Moments over small ensembles, found by listing their grammars and training sets."""

import itertools
import math
from fractions import Fraction
from functools import cache

from zipf_rhm.theory.correlations.distribution import Distribution
from zipf_rhm.theory.correlations.layered import layered_law
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.rhm import RHM

RANK = 2  # of the layer-1 rule that is watched


def shared_child(v: int, s: int) -> Fraction:
    """The share of the pairs of different tuples that start with the same symbol."""
    pairs = list(itertools.permutations(itertools.product(range(v), repeat=s), 2))
    return Fraction(sum(first[0] == second[0] for first, second in pairs), len(pairs))


@cache
def law_of(rhm: RHM) -> Distribution:
    return layered_law(Observable.checked(rhm, rank=RANK), Weights(rhm))


def overlap_excess(rhm: RHM) -> Fraction:
    """D from its definition, v E[x(y)^2 - x(y) x(y')], where x(y) = P(a given symbol of level 1 | y)."""
    law = law_of(rhm)
    (factor,) = law.factors
    excess = sum(n * own * (own - Fraction(others, rhm.n_c - 1)) for (own, others), n in law.pairs.items())
    x_scale = law.scale * Weights(rhm).probability(1, RANK) / factor
    return Fraction(rhm.v * excess / (sum(law.pairs.values()) * x_scale**2))


def noise(law: Distribution, size: int, *, shuffled: bool = False) -> Fraction:
    """The mean squared error of the estimate of C, summed over every training set of this size."""
    n_c = law.observable.rhm.n_c
    (factor,) = law.factors
    # A sentence shows mu with the label y, mu with another label, or neither. Its score is in 1 / n_c, and
    # its chance in 1 / whole.
    scores, whole = (n_c - 1, -1, 0), n_c**2 * law.scale
    training_sets = list(itertools.product(range(3), repeat=size))
    total = 0
    for (own, others), count in law.pairs.items():
        shown = factor * n_c * (own + others)
        with_y = shown // n_c if shuffled else factor * n_c * own
        chances = (with_y, shown - with_y, whole - shown)
        mean = size * sum(score * chance for score, chance in zip(scores, chances, strict=True))
        total += count * sum(
            math.prod(chances[i] for i in kinds) * (whole * sum(scores[i] for i in kinds) - mean) ** 2
            for kinds in training_sets
        )
    return Fraction(total, sum(law.pairs.values()) * whole**size * (whole * n_c * size) ** 2)


@cache
def crossing(law: Distribution) -> Fraction:
    return Fraction(noise(law, 1, shuffled=True) / law.moments()["connected_variance"])

"""The variance over grammars of C = P(mu, nu) - P(mu) P(nu), where nu is the last token. It is exact.

C^2 is a sum over four paths down one grammar: paths 0 and 2 lead to mu, and paths 1 and 3 to nu. In a factor
P(mu, nu) the two paths belong to one sentence, so they are tied together down to the common ancestor. In
P(mu) P(nu) they are independent. Symbols are exchangeable, so all that matters at a level is which paths
stand on equal symbols: one of the 15 partitions of four things. Each layer is a linear map on their chances.
"""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cache, lru_cache
from operator import mul
from typing import Any

import numpy as np

from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.closed import closed_moments, factor_moments, overlaps
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.tables import Table
from zipf_rhm.theory.correlations.weights import Weights

Partition = tuple[int, ...]  # for each path, the lowest path in its block

PARTITIONS = [
    p for p in itertools.product(range(4), repeat=4) if all(p[b] == b <= i for i, b in enumerate(p))
]
APART, SAME_MU, SAME_MU_AND_NU = (0, 1, 2, 3), (0, 1, 0, 3), (0, 1, 0, 1)
# The ties in P(mu, nu)^2, in P(mu, nu) P(mu) P(nu), and in P(mu)^2 P(nu)^2.
TIES = ((0, 0, 2, 2), (0, 0, 2, 3), APART)


def _partition(labels: Iterable[Any]) -> Partition:
    listed = list(labels)
    return tuple(map(listed.index, listed))


@cache
def _joined(first: Partition, second: Partition) -> Partition:
    """The finest partition in which every block of either lies within one block."""
    for path, other in enumerate(second):
        first = tuple(first[other] if block == first[path] else block for block in first)
    return _partition(first)


@cache
def _merged_counts(fine: Partition, ties: Partition) -> list[int]:
    """For each block of the two joined, the number of blocks of `ties` in it."""
    coarse = _joined(fine, ties)
    return [sum(coarse[path] == block for path in set(ties)) for block in set(coarse)]


def _moebius(fine: Partition, coarse: Partition) -> int:
    """The coefficient that turns chances of at least these agreements into that of exactly these."""
    if _joined(fine, coarse) != coarse:
        return 0
    return math.prod(int((-1) ** (n - 1)) * math.factorial(n - 1) for n in _merged_counts(coarse, fine))


@lru_cache(maxsize=64)
def _child_map(v: int, N: int, *, same_slot: bool) -> tuple[Table, int]:
    """The matrix from the chances that paths use the same rules to those that their children agree.

    Different rules have different tuples, which inclusion and exclusion reduces to independent tuples. The
    slots of independent tuples are independent symbols, and n of them agree with the chance v^(1 - n). The
    entries are integers, over the denominator that comes with them.
    """
    slots = (0, 0, 0, 0) if same_slot else (0, 1, 0, 1)

    def ways(tuples: Partition, children: Partition) -> int:
        cells = _partition(zip(tuples, slots, strict=True))
        return int(N ** len(set(tuples)) // v ** (len(set(cells)) - len(set(_joined(cells, children)))))

    independent = np.array(
        [[ways(tuples, children) for tuples in PARTITIONS] for children in PARTITIONS], object
    )
    moebius = np.array([[_moebius(fine, coarse) for coarse in PARTITIONS] for fine in PARTITIONS], object)
    draws, scale = [math.perm(N, len(set(rules))) for rules in PARTITIONS], math.perm(N, min(N, 4))
    return (independent @ moebius.T * np.array([n and scale // n for n in draws], object)) @ moebius, scale


@lru_cache(maxsize=64)
def _agreement(ties: Partition, power_sums: tuple[Any, ...]) -> list[Any]:
    """The chances that paths make the same choice, if each group of tied paths makes one.

    n groups agree with the chance sum_k f_k^n, which is entry n - 1 of `power_sums`.
    """
    return [math.prod(power_sums[n - 1] for n in _merged_counts(p, ties)) for p in PARTITIONS]


def squared_sums(pair: Pair, weights: Weights) -> list[Any]:
    """The mean over grammars of the three products in `TIES`, summed over nu and over the symbol above mu."""
    rhm, node = pair.observable.rhm, pair.observable.node_level
    slots, ancestor = pair.slots, pair.ancestor
    power_sums = {layer: tuple(weights.power_sum(layer, n) for n in range(1, 5)) for layer in slots}
    labels = tuple(Fraction(1, rhm.n_c**n) for n in range(4))
    # Below mu's symbol only the two paths to nu are left, and they follow the map of the label's overlaps.
    v, N = Fraction(rhm.v), Fraction(rhm.tuples)
    factors = (closed_forms.overlap_factor(weights.square_sum(l), v=v, N=N) for l in range(node, 0, -1))
    D, B = closed_forms.overlaps(factors, closed_forms.overlap_offset(v=v, N=N))
    sums = []
    for ties in TIES:
        # For each partition, the chance that the paths within each block agree, whatever the others do.
        chances, scale = weights.over_one_denominator(_agreement(ties, labels))
        for layer, slot in slots.items():
            same_rank = _agreement(ties if layer >= ancestor else APART, power_sums[layer])
            ranks, rank_scale = weights.over_one_denominator(same_rank)
            matrix, child_scale = _child_map(rhm.v, rhm.tuples, same_slot=slot == rhm.s - 1)
            rules = list(map(mul, chances, ranks))
            chances, scale = [sum(map(mul, rules, row)) for row in matrix], scale * rank_scale * child_scale
        both, mu_only = (
            weights.ratio(chances[PARTITIONS.index(p)], scale) for p in (SAME_MU_AND_NU, SAME_MU)
        )
        sums.append(D * both + B * mu_only)
    return sums


def signal_and_floor(pair: Pair, weights: Weights) -> tuple[Any, Any]:
    """The variance of C, and P times the variance of its estimate if the last tokens were shuffled.

    The estimate is the sample mean of [mu occurs] ([the last token is nu] - P(nu)).
    """
    rhm, (e, w) = pair.observable.rhm, factor_moments(pair.observable, weights)
    tied, mixed, apart = squared_sums(pair, weights)
    D, B = overlaps(Observable(rhm, "symbol", 0, None), weights)
    equal_tokens = B + D / rhm.n_c  # the mean of sum_nu P(nu)^2
    return w * (tied - 2 * mixed + apart) / rhm.v, e * (1 - equal_tokens) / rhm.v


def closed_pair_moments(pair: Pair, weights: Weights) -> dict[str, Any]:
    """The moments of P(mu, nu), P(mu) and C, for a nu drawn uniformly from the vocabulary."""
    v, (e, w) = pair.observable.rhm.v, factor_moments(pair.observable, weights)
    tied, mixed, apart = squared_sums(pair, weights)
    values = {
        "joint_mean": e / v,
        "joint_variance": w * tied / v - (e / v) ** 2,
        "connected_mean": 0 * e,
        "connected_variance": w * (tied - 2 * mixed + apart) / v,
    }
    alone = closed_moments(pair.observable, weights)
    return {name: weights.result(value) for name, value in values.items()} | {
        name: alone[name] for name in ("marginal_mean", "marginal_variance")
    }

"""Sentences sorted by their rarest rule, which is where a network's errors are."""

from collections.abc import Sequence

import numpy as np

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.trees import Trees

# Beyond the first ranks, neighbours are pooled: four strata for each doubling of the rank.
SINGLE_RANKS, STRATA_PER_OCTAVE = 16, 4


class RankStrata:
    """A partition of a grammar's sentences by the rarest rule that they use in `layer`.

    Stratum i holds the rules `members[i]` (ranks from 0), and has probability `shares[i]`.
    """

    def __init__(self, grammar: Grammar, layer: int, *, pooled: bool = True) -> None:
        self.grammar, self.layer = grammar, layer
        self._f, self._n = grammar.rhm.probabilities[layer - 1], grammar.rhm.choices(layer)
        self._order = np.argsort(-self._f, kind="stable")[: np.count_nonzero(self._f)]
        bins = np.arange(1.0, len(self._order) + 1)
        if pooled:
            octaves = np.log2(bins[SINGLE_RANKS:] / SINGLE_RANKS)
            bins[SINGLE_RANKS:] = SINGLE_RANKS + np.ceil(STRATA_PER_OCTAVE * octaves)
        _, self._starts, places = np.unique(bins, return_index=True, return_inverse=True)
        self.members = np.split(self._order, self._starts[1:])
        self._stratum_of_rule = np.zeros(len(self._f), np.int64)
        self._stratum_of_rule[self._order] = places
        self.shares = np.array([self._first_places(i).sum() for i in range(len(self))])

    def __len__(self) -> int:
        return len(self.members)

    @property
    def ranks(self) -> list[int]:
        """The middle rank of each stratum, counted from 1."""
        return [int(rules[(len(rules) - 1) // 2]) + 1 for rules in self.members]

    def of(self, trees: Trees) -> IntArray:
        """The stratum of each sentence."""
        return np.asarray(self._stratum_of_rule[trees.ranks[self.layer - 1]].max(axis=1))

    def sample(self, counts: Sequence[int] | IntArray, rng: np.random.Generator) -> Trees:
        """`counts[i]` sentences of stratum i, for each i in turn."""
        rhm, rows = self.grammar.rhm, int(sum(counts))
        ranks = [
            np.concatenate([self._given(i, count, rng) for i, count in enumerate(counts) if count])
            if l == self.layer
            else rng.choice(rhm.m, (rows, rhm.choices(l)), p=None if f.min() == f.max() else f)
            for l, f in enumerate(rhm.probabilities, 1)
        ]
        return self.grammar.expand(rng.integers(rhm.n_c, size=rows), ranks)

    def _first_places(self, i: int) -> FloatArray:
        """The chance that stratum i first appears at each place, with no rarer rule after it."""
        below, inside = self._f[self._order[: self._starts[i]]].sum(), self._f[self.members[i]].sum()
        before = np.arange(self._n)
        return np.asarray(below**before * inside * (below + inside) ** before[::-1])

    def _given(self, i: int, rows: int, rng: np.random.Generator) -> IntArray:
        def draw(rules: IntArray, chosen: int) -> IntArray:
            return np.asarray(rng.choice(rules, chosen, p=self._f[rules] / self._f[rules].sum()))

        first, commoner = self._first_places(i), self._order[: self._starts[i]]
        offset = np.arange(self._n) - rng.choice(self._n, (rows, 1), p=first / first.sum())
        ranks = np.empty(offset.shape, np.int64)
        for places, rules in (
            (offset < 0, commoner),
            (offset == 0, self.members[i]),
            (offset > 0, np.append(commoner, self.members[i])),
        ):
            if places.any():
                ranks[places] = draw(rules, int(places.sum()))
        return ranks

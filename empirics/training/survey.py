"""Means over a grammar's sentences: summed where sentences are few, and sampled otherwise."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.memory import TESTED_TOKENS
from zipf_rhm.empirics.strata import RankStrata
from zipf_rhm.theory.grammar.trees import Trees

# Up to this many sentences, summing over all of them costs no more than sampling.
SUMMED_SENTENCES = 2**17
# Sampling stops at a standard error well below the scatter between seeds, which is about 5% of the error:
# 1.5% of it, kept between two bounds. The lower one ends the test of a network that makes no mistakes.
RELATIVE_PRECISION, PRECISION_BOUNDS = 0.015, (2e-5, 3e-3)
FIRST_SAMPLE, MAX_SAMPLE = 512, 2**18
# A stratum's mean from fewer sentences than this is mostly noise.
MIN_STRATUM_SAMPLE = 50

# Quantities by name, with a value for each sentence. "error" is among them, and lies from 0 to 1.
Measure = Callable[[Trees], dict[str, FloatArray | BoolArray]]


class Survey:
    """The quantities that `measure` gives, averaged over sentences, in all and by stratum.

    With a `size`, that many sentences are sampled, or all are summed if they are fewer. Without one, each
    stratum is sampled in proportion to the uncertainty that it adds, until the error is known well enough.
    """

    def __init__(self, strata: RankStrata, measure: Measure, size: int | None, seed: int) -> None:
        self.strata, self._measure, grammar = strata, measure, strata.grammar
        self._rows = max(1, TESTED_TOKENS // grammar.rhm.length)
        self._weights = np.zeros(len(strata))
        self._sums: dict[str, FloatArray] = defaultdict(lambda: np.zeros(len(strata)))
        self.exact = grammar.sentence_count <= (size or SUMMED_SENTENCES)
        self._stratified = not self.exact and size is None
        if self.exact:
            for trees in grammar.sentence_blocks(self._rows):
                self._add(trees, grammar.probability(trees))
        elif size:
            for trees in grammar.sample_blocks(size, stream(seed, "test"), self._rows):
                self._add(trees)
        else:
            self._sample_strata(np.random.default_rng(stream(seed, "test")))

    def mean(self, name: str) -> float:
        if self._stratified:
            return float(np.average(self._stratum_means(name), weights=self.strata.shares))
        return float(self._sums[name].sum() / self._weights.sum())

    def by_rank(self, name: str) -> dict[int, float]:
        known = self._weights > 0 if self.exact else self._weights >= MIN_STRATUM_SAMPLE
        means = self._stratum_means(name)
        return {rank: float(means[i]) for i, rank in enumerate(self.strata.ranks) if known[i]}

    @property
    def standard_error(self) -> float:
        """Of the mean error."""
        if self._stratified:
            return float(np.sqrt((self._spreads() ** 2 / self._weights.clip(min=1)).sum()))
        error = self.mean("error")
        return 0.0 if self.exact else float(np.sqrt(error * (1 - error) / self._weights.sum()))

    def _add(self, trees: Trees, weights: FloatArray | float = 1.0) -> None:
        strata, weights = self.strata.of(trees), np.broadcast_to(weights, len(trees))
        self._weights += np.bincount(strata, weights, len(self.strata))
        for name, values in self._measure(trees).items():
            self._sums[name] += np.bincount(strata, weights * values, len(self.strata))

    def _stratum_means(self, name: str) -> FloatArray:
        return self._sums[name] / np.where(self._weights > 0, self._weights, 1)

    def _spreads(self) -> FloatArray:
        """Share times standard deviation. Half a mistake is added, as a stratum with none may hide some."""
        error = (self._sums["error"] + 0.5) / (self._weights + 1)
        return np.asarray(self.strata.shares * np.sqrt(error * (1 - error)))

    def _sample_strata(self, rng: np.random.Generator) -> None:
        counts = np.where(self.strata.shares > 0, FIRST_SAMPLE, 0)
        while counts.any():
            edges = np.append(0, counts.cumsum())
            for start in range(0, edges[-1], self._rows):
                self._add(self.strata.sample(np.diff(edges.clip(start, start + self._rows)), rng))
            goal = np.clip(RELATIVE_PRECISION * self.mean("error"), *PRECISION_BOUNDS)
            if self.standard_error <= goal or self._weights.sum() >= MAX_SAMPLE:
                return
            # Neyman's allocation, with a margin that saves a last tiny round. The spreads are rough at first,
            # so a round at most triples the sample.
            spreads, taken = self._spreads(), self._weights.sum()
            missing = (1.1 * spreads * spreads.sum() / goal**2 - self._weights).clip(min=0)
            room = min(2 * taken, MAX_SAMPLE - taken)
            counts = np.ceil(missing * min(1, room / missing.sum())).astype(np.int64)

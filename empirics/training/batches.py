"""Minibatches for any learner: drawn from a training set, or fresh from the grammar."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor

from zipf_rhm.empirics.dataset import Dataset, stream, task_examples
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.scoring import Judge
from zipf_rhm.theory.grammar.grammar import Grammar

# Fresh sentences are sampled about this many tokens at a time, since a call costs more than a small batch.
SAMPLED_TOKENS = 2**16


def drawn_batches(data: Dataset, size: int, seed: int) -> Iterator[Dataset]:
    """Batches drawn from a training set with replacement."""
    rng, cumulative = np.random.default_rng(stream(seed, "batches")), data.weights.cumsum()
    for _ in count():
        rows = cumulative.searchsorted(rng.random(size) * cumulative[-1], side="right")
        yield Dataset(data.tokens[rows], data.labels[rows], np.ones(size))


def fresh_batches(grammar: Grammar, task: str, size: int, seed: int) -> Iterator[Dataset]:
    """Batches of new sentences. The first P of them are the training set of size P with this seed."""
    rows = size * max(1, SAMPLED_TOKENS // (size * grammar.rhm.length))
    for trees in grammar.sample_blocks(2**62, stream(seed, "train"), rows):
        tokens, labels = task_examples(grammar, trees, task)
        for start in range(0, rows, size):
            batch = slice(start, start + size)
            yield Dataset(tokens[batch], labels[batch].astype(np.int64), np.ones(size))


class Minibatches:
    """A learner that takes each gradient on the next of `batches`.

    Its loss and error are those on the `whole` training set, or if there is none, on the latest batch.
    """

    capturable = False

    def __init__(
        self, learner: Engine | DenseLearner, batches: Iterator[Dataset], whole: Dataset | None, judge: Judge
    ) -> None:
        self.learner, self.batches, self.whole, self.judge = learner, batches, whole, judge
        self.parameters, self.gradient = learner.parameters, learner.gradient
        self.layer_sizes = learner.layer_sizes

    def backward(self) -> Tensor:
        self.batch = next(self.batches)
        self.learner.load([self.batch])
        return self.learner.backward()

    def backward_on_first(self, rows: int) -> None:
        """Take the gradient again, on a part of the latest batch."""
        self.learner.load([Dataset(self.batch.tokens[:rows], self.batch.labels[:rows], np.ones(rows))])
        self.learner.backward()

    def loss_and_error(self) -> tuple[float, float]:
        self.export(0)
        return self.judge.loss_and_error(self.batch if self.whole is None else self.whole)

    def losses(self, latest: Tensor) -> Tensor:
        return torch.tensor(self.loss_and_error()[:1], dtype=torch.float64)

    def errors(self) -> list[float]:
        return [self.loss_and_error()[1]]

    def export(self, run: int) -> None:
        self.learner.export(run)

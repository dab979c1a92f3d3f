"""Sentences as torch datasets, for people with a training loop of their own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from zipf_rhm.empirics.dataset import Dataset, stream
from zipf_rhm.empirics.networks.modules import encode
from zipf_rhm.empirics.settings import WHITENINGS
from zipf_rhm.errors import InputError, require_choice, require_memory
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import Number
from zipf_rhm.theory.grammar.tasks import as_task
from zipf_rhm.theory.grammar.trees import Trees

# Inputs are encoded this many numbers at a time.
BLOCK_FLOATS = 2**18
# Excluded sentences are skipped as they are drawn. If fewer than this share is left, the rest is listed.
MIN_SHARE_LEFT, TRIAL_DRAWS, MAX_LISTED_TOKENS = 0.005, 2**14, 2**25
MAX_WORKERS = 1024

Example = tuple[Tensor, Tensor]


class _Source:
    """What both datasets share: drawing a task's examples, and encoding them."""

    def __init__(
        self, grammar: Grammar, seed: int, task: str, whitening: str | None, exclude: Sentences | None
    ) -> None:
        if not isinstance(grammar, Grammar):
            raise InputError(f"{grammar!r} is not a grammar: give one, such as RHM(m=10).grammar(seed=0).")
        if whitening is not None:
            require_choice("whitening", whitening, WHITENINGS)
        if exclude is not None and not isinstance(exclude, Sentences):
            raise InputError(f"exclude is a {type(exclude).__name__}: give a finite set, as Sentences(...).")
        self.grammar, self.task, self.whitening = grammar, as_task(task), whitening
        self.seed = as_integer("seed", seed, 0)
        self._rows = max(1, BLOCK_FLOATS // (grammar.rhm.v * grammar.rhm.length))
        self._excluded: Dataset | None = None
        self._rest: Trees | None = None
        if exclude is not None:
            # Whole inputs go, not only sentences: else a context would keep only its unseen last tokens.
            inputs = self.task.inputs(exclude.trees, grammar.rhm)
            self._excluded = Dataset.of(inputs, np.zeros(len(inputs), np.int64))
            trial = grammar.sample(TRIAL_DRAWS, stream(0, "probes"))
            if len(self._allowed(trial)) < MIN_SHARE_LEFT * TRIAL_DRAWS:
                self._rest = self._list_the_rest()

    def _allowed(self, trees: Trees) -> Trees:
        if self._excluded is None:
            return trees
        return trees[~self._excluded.contains(self.task.inputs(trees, self.grammar.rhm))]

    def _list_the_rest(self) -> Trees:
        few = self.grammar.sentence_count * self.grammar.rhm.length <= MAX_LISTED_TOKENS
        if few and len(rest := _joined(list(map(self._allowed, self.grammar.sentence_blocks())))):
            return rest
        raise InputError(
            f"the excluded sentences hold over {1 - MIN_SHARE_LEFT:.1%} of the grammar's probability, which "
            "leaves too few others to draw: exclude fewer, or take a larger grammar."
        )

    def _blocks(self, seed: np.random.SeedSequence) -> Iterator[Trees]:
        if self._rest is None:
            yield from map(self._allowed, self.grammar.sample_blocks(2**62, seed, max(256, self._rows)))
        else:
            rng, cumulative = np.random.default_rng(seed), self.grammar.probability(self._rest).cumsum()
            while True:
                yield self._rest[cumulative.searchsorted(rng.random(1024) * cumulative[-1], side="right")]

    def _examples(self, trees: Trees) -> Example:
        rhm = self.grammar.rhm
        tokens = torch.tensor(self.task.inputs(trees, rhm))
        inputs = tokens if self.whitening is None else encode(tokens, rhm.v, self.whitening)
        return inputs, torch.tensor(self.task.targets(trees, rhm))


class Sentences(_Source, data.Dataset[Example]):
    """P sampled (input, target) pairs: without `exclude`, the training set of the run with this seed.

    An input is the (v, s^L) array of `encode`, or with `whitening=None` the s^L token ids. No input is one
    that `exclude` holds, so `Sentences(grammar, 1000, exclude=training)` is a test set of unseen sentences.
    A slice gives a whole batch. `trees` holds the hidden symbols and rules.
    """

    def __init__(
        self,
        grammar: Grammar,
        P: Number,
        seed: int = 0,
        *,
        task: str = "class",
        whitening: str | None = "variance",
        exclude: Sentences | None = None,
    ) -> None:
        super().__init__(grammar, seed, task, whitening, exclude)
        missing, rhm, parts = as_integer("P", P, 1), grammar.rhm, []
        needed = 16.0 * missing * (rhm.length + 2 * rhm.nodes)
        require_memory(f"a set of P = {missing:.3g}", needed, "lower P or use SentenceStream")
        blocks = self._blocks(stream(self.seed, "train" if exclude is None else "test"))
        while missing:
            parts.append(next(blocks)[:missing])
            missing -= len(parts[-1])
        self.trees = _joined(parts)

    def __len__(self) -> int:
        return len(self.trees)

    def __getitem__(self, index: int | slice | list[int] | Tensor) -> Example:
        rows = index if isinstance(index, slice) else np.asarray(index)
        if isinstance(rows, slice) or rows.ndim:
            return self._examples(self.trees[rows])
        inputs, targets = self._examples(self.trees[int(rows)])
        return inputs[0], targets[0]

    def __getitems__(self, rows: list[int]) -> list[Example]:
        """A DataLoader asks for its batch at once."""
        return list(zip(*self[rows], strict=True))


class SentenceStream(_Source, data.IterableDataset[Example]):
    """Fresh (input, target) pairs, for ever or `epoch_size` at a time. The arguments are as in `Sentences`.

    Every pass and every worker of a DataLoader draws from its own stream, which the seed decides.
    """

    def __init__(
        self,
        grammar: Grammar,
        seed: int = 0,
        *,
        task: str = "class",
        whitening: str | None = "variance",
        exclude: Sentences | None = None,
        epoch_size: Number | None = None,
    ) -> None:
        super().__init__(grammar, seed, task, whitening, exclude)
        self.epoch_size = None if epoch_size is None else as_integer("epoch_size", epoch_size, 1)
        # Workers get a copy of the dataset for each epoch, so they count their passes in shared memory.
        self._passes = torch.zeros(MAX_WORKERS, dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]

    def __iter__(self) -> Iterator[Example]:
        worker, workers = (info.id, info.num_workers) if (info := data.get_worker_info()) else (0, 1)
        self._passes[worker] += 1
        key = (*stream(self.seed, "train").spawn_key, worker, int(self._passes[worker]))
        blocks = self._blocks(np.random.SeedSequence(self.seed, spawn_key=key))
        examples = (example for trees in blocks for example in zip(*self._examples(trees), strict=True))
        return islice(examples, self.epoch_size and len(range(worker, self.epoch_size, workers)))


def _joined(parts: list[Trees]) -> Trees:
    symbols = zip(*(part.symbols for part in parts), strict=True)
    ranks = zip(*(part.ranks for part in parts), strict=True)
    return Trees(tuple(map(np.concatenate, symbols)), tuple(map(np.concatenate, ranks)))

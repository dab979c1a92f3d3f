"""Sets of sentences in which repeats have become weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zipf_rhm.arrays import BoolArray, FloatArray, IntArray
from zipf_rhm.theory.grammar.grammar import BLOCK_TOKENS, Grammar
from zipf_rhm.theory.grammar.tasks import as_task
from zipf_rhm.theory.grammar.trees import Trees

# Sentences are merged this many tokens at a time, which bounds the memory beyond the distinct ones.
MERGE_TOKENS = 2**23

Stream = Literal["initialisation", "test", "train", "batches", "probes", "held_out"]
STREAMS: tuple[Stream, ...] = ("initialisation", "test", "train", "batches", "probes", "held_out")


def stream(seed: int, name: Stream) -> np.random.SeedSequence:
    """One of a run's independent random streams. Its grammar is `rhm.grammar(seed)`."""
    return np.random.SeedSequence(seed, spawn_key=(STREAMS.index(name),))


def renumber(codes: NDArray[Any], bound: int) -> tuple[IntArray, int]:
    """Replace codes below `bound` by 0, 1, ... in the same order, and count the distinct ones."""
    if bound > 8 * len(codes):
        distinct, numbers = np.unique(codes, return_inverse=True)
        return numbers, len(distinct)
    present = np.zeros(bound, bool)
    present[codes] = True
    below = present.cumsum() - 1
    return below[codes], int(below[-1]) + 1


def number_rows(rows: NDArray[Any]) -> tuple[IntArray, IntArray]:
    """The number of each row among the distinct rows in lexical order, and one row with each number."""
    codes: NDArray[Any]
    if rows.shape[1] > len(rows):  # a call for each token would cost more than sorting a few long sentences
        codes, bound = _as_text(rows), 2**63
    else:
        codes, bound, base = np.zeros(len(rows), np.int64), 1, int(rows.max()) + 1
        for column in rows.T:
            if bound * base >= 2**63:
                codes, bound = renumber(codes, bound)
            codes *= base
            codes += column
            bound *= base
    numbers, count = renumber(codes, bound)
    examples = np.empty(count, np.int64)
    examples[numbers] = np.arange(len(rows))
    return numbers, examples


@dataclass(frozen=True, eq=False)
class Dataset:
    """A task's inputs (`tokens`) and targets (`labels`). A weight is a count, or a probability.

    `of` and `merge` give distinct rows in lexical order, which `contains` relies on.
    """

    tokens: NDArray[Any]
    labels: IntArray
    weights: FloatArray

    @classmethod
    def of(cls, tokens: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Dataset:
        rows = _compact(np.column_stack([tokens, labels]))
        numbers, examples = number_rows(rows)
        distinct = rows[examples]
        return cls(
            distinct[:, :-1], distinct[:, -1].astype(np.int64), np.bincount(numbers, weights).astype(float)
        )

    @classmethod
    def merge(cls, parts: Iterable[Dataset]) -> Dataset:
        held: list[Dataset] = []
        for part in parts:
            held.append(part)
            # Merging whenever the rows have doubled keeps time linear, and memory to the distinct sentences.
            if sum(map(len, held)) > 2 * len(held[0]):
                held = [cls._join(held)]
        return cls._join(held)

    @classmethod
    def _join(cls, parts: list[Dataset]) -> Dataset:
        if len(parts) == 1:
            return parts[0]
        columns = ((part.tokens, _compact(part.labels), part.weights) for part in parts)
        return cls.of(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.labels)

    def contains(self, tokens: NDArray[Any]) -> BoolArray:
        """Which of the sentences `tokens` are in this set."""
        wanted = _as_text(tokens)
        found: BoolArray = self._texts[np.minimum(self._texts.searchsorted(wanted), len(self) - 1)] == wanted
        return found

    @cached_property
    def _texts(self) -> NDArray[np.bytes_]:
        return _as_text(self.tokens)


def _compact(symbols: NDArray[Any]) -> NDArray[Any]:
    return symbols.astype(np.min_scalar_type(-int(symbols.max()) - 1), copy=False)


def _as_text(tokens: NDArray[Any]) -> NDArray[np.bytes_]:
    """Each sentence as a byte string; big-endian, so that strings sort as sentences do."""
    return np.ascontiguousarray(tokens, ">u4").view(f"S{4 * tokens.shape[1]}").ravel()


def _in_parts(blocks: Iterator[tuple[NDArray[Any], ...]]) -> Iterator[Dataset]:
    while group := list(islice(blocks, MERGE_TOKENS // BLOCK_TOKENS)):
        yield Dataset.of(*map(np.concatenate, zip(*group, strict=True)))


def task_examples(grammar: Grammar, trees: Trees, task: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The inputs and targets of `trees`, in the smallest integers that hold them."""
    asked = as_task(task)
    return _compact(asked.inputs(trees, grammar.rhm)), _compact(asked.targets(trees, grammar.rhm))


def sampled_parts(
    grammar: Grammar, P: int, seed: np.random.SeedSequence, task: str = "class"
) -> Iterator[Dataset]:
    """P sampled sentences in parts of bounded size, weighted by their counts."""
    return _in_parts(task_examples(grammar, trees, task) for trees in grammar.sample_blocks(P, seed))


def training_set(grammar: Grammar, P: int, seed: int, task: str = "class") -> Dataset:
    """The training set of the run with this seed."""
    return Dataset.merge(sampled_parts(grammar, P, stream(seed, "train"), task))

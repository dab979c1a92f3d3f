"""The plan of a forward pass: which rows of each layer's table add up to which activation.

Filter size equals stride, so an activation depends only on the subtree below it. Layer l has one table row
for each (slot, subtree of height l - 1) that occurs: that subtree's activation times the slot's filter slice.
An activation is the ReLU of the sum of s such rows. Only tokens are used, never the grammar's latents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zipf_rhm.arrays import IntArray
from zipf_rhm.empirics.dataset import number_rows, renumber


@dataclass(frozen=True, eq=False)
class Subtrees:
    """`children[l - 1][i]` numbers the s children of the i-th distinct subtree of height l."""

    children: list[NDArray[Any]]

    @classmethod
    def of(cls, tokens: NDArray[Any], s: int, L: int) -> "Subtrees":
        """Sentences, at height L, keep their order."""
        level, children = tokens.reshape(-1, s), []
        for _ in range(L - 1):
            numbers, examples = number_rows(level)
            children.append(level[examples])
            level = numbers.reshape(-1, s)
        return cls([*children, level])

    def plan(self, sentences: slice) -> list[IntArray]:
        """Per layer, (slots, rows, s): for each activation, its row in each slot of that layer's table.

        The activations of a hidden layer fill the s slots of the next table; the last layer has one slot.
        """
        layers, picks = [], self.children[-1][sentences][None].astype(np.int64)
        for children in self.children[-2::-1]:
            used = []
            for slot in range(picks.shape[2]):
                subtrees = picks[:, :, slot].flatten()
                rows, count = renumber(subtrees, len(children))
                used.append(np.empty(count, np.int64))
                used[-1][rows] = subtrees
                picks[:, :, slot] = rows.reshape(picks.shape[:2])
            layers.append(picks)
            picks = children[stack_padded(used, "edge")].astype(np.int64)
        return [picks, *layers[::-1]]

    def chunks(self, max_rows: int, sentence_cost: float) -> Iterator[tuple[slice, list[IntArray]]]:
        """Plans for consecutive sentences, each with at most `max_rows` rows (or a single sentence)."""
        pending = [slice(0, len(self.children[-1]))]
        while pending:
            sentences = pending.pop()
            plan, count = self.plan(sentences), sentences.stop - sentences.start
            rows = sum(picks.shape[0] * picks.shape[1] for picks in plan[:-1]) + sentence_cost * count
            if rows <= max_rows or count == 1:
                yield sentences, plan
            else:
                pieces = min(count, int(rows // max(max_rows, 1)) + 1)
                edges = [sentences.start + count * piece // pieces for piece in range(pieces + 1)]
                pending += reversed(list(map(slice, edges, edges[1:])))


def stack_padded(arrays: Sequence[NDArray[Any]], mode: Any, axis: int = 0, multiple: int = 1) -> NDArray[Any]:
    """Stack arrays that differ in length along `axis`. Nothing refers to the padding, or it has weight 0."""
    longest = -(-max(array.shape[axis] for array in arrays) // multiple) * multiple
    padded = []
    for array in arrays:
        widths = [(0, longest - n if i == axis else 0) for i, n in enumerate(array.shape)]
        padded.append(np.pad(array, widths, mode))
    return np.stack(padded)


def join_plans(plans: Sequence[list[IntArray]], v: int, multiple: int, row_multiple: int) -> list[IntArray]:
    """The plans of several runs as one: per layer, (runs * slots, rows, s) indices into the flat table.

    The sentences are padded to a `multiple`, and the rows of hidden layers to a `row_multiple`.
    """
    joined, table_rows = [], v
    for l, layer in enumerate(zip(*plans, strict=True), 1):
        picks = stack_padded(layer, "edge", axis=1, multiple=multiple if l == len(plans[0]) else row_multiple)
        runs, slots, rows, s = picks.shape
        picks += np.arange(runs * s).reshape(runs, 1, 1, s) * table_rows
        joined.append(picks.reshape(runs * slots, rows, s))
        table_rows = rows
    return joined

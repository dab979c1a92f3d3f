"""The innermost operations of the engine in plain torch, by blocks of rows that stay in cache.

Shapes: `table` is (table rows, width), `picks.rows` is (groups, rows, s), and a group is one slot of one run
(in the readout, one run). No activation is kept: the backward pass recomputes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from zipf_rhm.arrays import IntArray

# Smaller probabilities would turn into denormal numbers, which are slow and change nothing.
LOG_PROBABILITY_FLOOR = -50.0
# The sentences of a chunk are padded to a multiple of this, so that threads can take equal shares.
MAX_LANES = 8


class Block:
    """The same range of rows in every group. Both passes are sums over bags of rows."""

    def __init__(self, rows: Tensor, place: slice, table_rows: int) -> None:
        self.place, self.table_rows, self.alone = place, table_rows, place.stop - place.start >= rows.shape[1]
        self.groups, _, self.s = rows.shape
        self.picked = rows[:, place].flatten()
        self.offsets = torch.arange(0, len(self.picked), self.s, device=rows.device)

    def of(self, tensor: Tensor, dim: int) -> Tensor:
        """This block's part of `tensor`, whose rows run along `dim`."""
        return (
            tensor if self.alone else tensor.narrow(dim, self.place.start, self.place.stop - self.place.start)
        )

    def activations(self, table: Tensor) -> Tensor:
        hidden = torch.embedding_bag(table, self.picked, self.offsets)[0]
        _signed_bits(hidden).relu_()
        return hidden.view(self.groups, -1, table.shape[1])

    @cached_property
    def _segments(self) -> tuple[Tensor, Tensor, Tensor]:
        """The table rows to return gradients to, and for each a bag of the activations that use it."""
        ordered, order = self.picked.sort(stable=True)
        targets = (
            torch.arange(self.table_rows, device=order.device)
            if self.alone
            else torch.unique_consecutive(ordered)
        )
        return targets, order // self.s, torch.searchsorted(ordered, targets)

    def return_gradient(self, d_hidden: Tensor, hidden: Tensor, d_table: Tensor) -> None:
        """After the last block of a pass, `d_table` is complete."""
        targets, sources, offsets = self._segments
        sums = torch.embedding_bag(through_relu(d_hidden, hidden).flatten(0, 1), sources, offsets)[0]
        if self.alone:
            d_table.copy_(sums)
            return
        if self.place.start == 0:
            d_table.zero_()
        d_table.index_add_(0, targets, sums.to(d_table.dtype))


@dataclass(frozen=True, eq=False)
class Picks:
    """The table rows behind each activation, and any `schedule` for summing gradients back into them."""

    rows: Tensor
    schedule: tuple[tuple[Tensor, ...], ...] = ()
    scratch_rows: int = 0
    _blocks: dict[int, list[Block]] = field(default_factory=dict, init=False)

    def to(self, device: torch.device) -> Self:
        schedule = tuple(tuple(part.to(device) for part in step) for step in self.schedule)
        return type(self)(self.rows.to(device), schedule, self.scratch_rows)

    def blocks(self, table: Tensor, outputs: int = 0, lanes: int = 1) -> list[Block]:
        """Blocks for a product with `outputs` columns, after cutting each group into `lanes`."""
        if lanes not in self._blocks:
            rows = self.rows.view(len(self.rows) * lanes, -1, self.rows.shape[2])
            groups, count, _ = rows.shape
            # A thin product is bound by memory and wants the cache; a square one wants long blocks.
            per_thread = max(256, 2**17 // table.shape[1], min(4 * outputs, 1024))
            # With bfloat16's fast products, returning each block's gradient to the table costs the most.
            per_thread *= 8 if table.dtype == torch.bfloat16 else 1
            size = (2**16 if table.is_cuda else per_thread * torch.get_num_threads()) / groups
            step = -(-count // max(1, round(count / max(size, 64))))
            self._blocks[lanes] = [
                Block(rows, slice(i, min(i + step, count)), len(table)) for i in range(0, count, step)
            ]
        return self._blocks[lanes]


class Operations:
    """The reference for every device, and the tuned path on the CPU."""

    # Rows of width floats that a sentence takes beyond its share of the tables.
    sentence_cost = 0.0

    def picks(self, rows: IntArray, table_rows: int) -> Picks:
        return Picks(torch.from_numpy(rows))

    def layer(self, table: Tensor, picks: Picks, filters: Tensor, scale: float, out: Tensor) -> None:
        """Fill the next table `out` (groups, rows, width), given `filters` (groups, width, width)."""
        for block in picks.blocks(table, filters.shape[2]):
            block.of(out, 1).baddbmm_(block.activations(table), filters, beta=0, alpha=scale)

    def layer_backward(
        self,
        table: Tensor,
        picks: Picks,
        filters: Tensor,
        scale: float,
        d_out: Tensor,
        d_filters: Tensor,
        d_table: Tensor,
    ) -> None:
        """Add to `d_filters` and fill `d_table`."""
        for block in picks.blocks(table, filters.shape[2]):
            hidden, d_block = block.activations(table), block.of(d_out, 1).to(table.dtype)
            block.return_gradient(
                through_filters(hidden, filters, scale, d_block, d_filters), hidden, d_table
            )

    def readout(
        self,
        table: Tensor,
        picks: Picks,
        readout: Tensor,
        labels: Tensor,
        weights: Tensor,
        d_readout: Tensor,
        d_table: Tensor,
    ) -> Tensor:
        """Each run's weighted cross-entropy. Add to `d_readout` (runs, classes, width) and fill `d_table`."""
        runs, classes, width = readout.shape
        # BLAS shares a batch of thin products between threads far better than it splits one.
        lanes = 1 if runs > 1 else min(MAX_LANES, 1 << torch.get_num_threads().bit_length() - 1)
        scaled = (readout / width).expand(runs * lanes, -1, -1)
        labels, weights = labels.view(runs * lanes, 1, -1), weights.view(runs * lanes, 1, -1)
        penalties, log_likelihoods, d_lanes = -weights, [], d_readout.new_zeros(scaled.shape)
        for block in picks.blocks(table, lanes=lanes):
            hidden, label = block.activations(table), block.of(labels, 2)
            # Classes come before rows: with few of them, BLAS and the softmax are several times faster so.
            log_p = scaled.bmm(hidden.mT).log_softmax(1, dtype=weights.dtype)
            log_likelihoods.append(log_p.gather(1, label))
            d_logits = log_p.clamp_(min=LOG_PROBABILITY_FLOOR).exp_().mul_(block.of(weights, 2))
            d_logits = d_logits.scatter_add_(1, label, block.of(penalties, 2)).to(table.dtype)
            _add_product(d_lanes, d_logits, hidden, 1 / width)
            block.return_gradient(d_logits.mT.bmm(scaled), hidden, d_table)
        d_readout += d_lanes.view(runs, lanes, classes, width).sum(1)
        return torch.cat(log_likelihoods, 2).mul_(penalties).view(runs, -1).sum(1)

    def logits(self, table: Tensor, picks: Picks, readout: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Each block's place and its (runs, classes, rows) logits."""
        scaled = readout / table.shape[1]
        for block in picks.blocks(table):
            yield block.place, scaled.bmm(block.activations(table).mT)


def through_filters(
    hidden: Tensor, filters: Tensor, scale: float, d_out: Tensor, d_filters: Tensor
) -> Tensor:
    """Add to `d_filters`, and return the gradient of `hidden`."""
    _add_product(d_filters, hidden.mT, d_out, scale)
    return torch.empty_like(hidden).baddbmm_(d_out, filters.mT, beta=0, alpha=scale)


def through_relu(d_hidden: Tensor, hidden: Tensor) -> Tensor:
    """Zero `d_hidden`, in place and in one pass, where the ReLU was off."""
    bits = _signed_bits(d_hidden)
    torch.ops.aten.threshold_backward.grad_input(bits, _signed_bits(hidden), 0, grad_input=bits)
    return d_hidden


def _signed_bits(values: Tensor) -> Tensor:
    """bfloat16 as integers, which have the same sign and zero, and which a CPU compares 4 times faster."""
    return values.view(torch.int16) if values.dtype == torch.bfloat16 else values


def _add_product(total: Tensor, left: Tensor, right: Tensor, scale: float) -> None:
    if total.dtype == left.dtype:
        total.baddbmm_(left, right, alpha=scale)
    else:
        total.add_(left @ right, alpha=scale)

"""The innermost operations of the engine in plain torch, by blocks of rows that stay in cache.

Shapes: `table` is (table rows, width), `picks.rows` is (groups, rows, s), and a group is one slot of one run
(in the readout, one run). No activation is kept: the backward pass recomputes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from zipf_rhm.theory.arrays import IntArray

# Smaller probabilities would turn into denormal numbers, which are slow and change nothing.
LOG_PROBABILITY_FLOOR = -50.0


@dataclass(frozen=True, eq=False)
class Picks:
    """The table rows behind each activation, and any `schedule` for summing gradients back into them."""

    rows: Tensor
    schedule: tuple[tuple[Tensor, ...], ...] = ()
    scratch_rows: int = 0

    def to(self, device: torch.device) -> Self:
        schedule = tuple(tuple(part.to(device) for part in step) for step in self.schedule)
        return type(self)(self.rows.to(device), schedule, self.scratch_rows)


class Operations:
    """The reference for every device, and the tuned path on the CPU."""

    # Rows of width floats that a sentence takes beyond its share of the tables.
    sentence_cost = 0.0

    def picks(self, rows: IntArray, table_rows: int) -> Picks:
        return Picks(torch.from_numpy(rows))

    def _blocks(
        self, table: Tensor, picks: Picks, outputs: int
    ) -> Iterator[tuple[int, slice, Tensor, Tensor]]:
        """Each block's group, place, (rows, s) picks and (rows, width) activations."""
        groups, count, s = picks.rows.shape
        if table.is_cuda:
            size = 2**16
        else:
            # A thin product is bound by memory and wants the cache; a square one wants long blocks.
            size = torch.get_num_threads() * max(256, 2**17 // table.shape[1], min(4 * outputs, 1024))
        size = -(-count // max(1, round(count / size)))
        offsets = torch.arange(0, size * s, s, device=table.device)
        for group in range(groups):
            for start in range(0, count, size):
                place = slice(start, start + size)
                rows = picks.rows[group, place]
                sums = torch.embedding_bag(table, rows.view(-1), offsets[: rows.shape[0]])[0]
                yield group, place, rows, sums.relu_()

    def _return_gradient(self, d_hidden: Tensor, hidden: Tensor, rows: Tensor, d_table: Tensor) -> None:
        d_hidden = through_relu(d_hidden, hidden).to(d_table.dtype)
        for slot in rows.unbind(1):
            d_table.index_add_(0, slot, d_hidden)

    def layer(self, table: Tensor, picks: Picks, filters: Tensor, scale: float, out: Tensor) -> None:
        """Fill the next table `out` (groups, rows, width), given `filters` (groups, width, width)."""
        for group, place, _, hidden in self._blocks(table, picks, filters.shape[2]):
            out[group, place].addmm_(hidden, filters[group], beta=0, alpha=scale)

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
        d_table.zero_()
        for group, place, rows, hidden in self._blocks(table, picks, filters.shape[2]):
            d_block = d_out[group, place].to(table.dtype)
            _add_product(d_filters[group], hidden.T, d_block, scale)
            d_hidden = torch.empty_like(hidden).addmm_(d_block, filters[group].T, beta=0, alpha=scale)
            self._return_gradient(d_hidden, hidden, rows, d_table)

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
        d_table.zero_()
        scale = 1 / table.shape[1]
        scaled, penalties, log_likelihoods = (readout * scale).unbind(), -weights, torch.empty_like(weights)
        for run, place, rows, hidden in self._blocks(table, picks, 0):
            # Classes come first: with few of them, BLAS and the softmax are several times faster so.
            log_p = (scaled[run] @ hidden.T).log_softmax(0, dtype=weights.dtype)
            label = labels[run, None, place]
            torch.gather(log_p, 0, label, out=log_likelihoods[run, None, place])
            d_logits = log_p.clamp_(min=LOG_PROBABILITY_FLOOR).exp_().mul_(weights[run, place])
            d_logits = d_logits.scatter_add_(0, label, penalties[run, None, place]).to(table.dtype)
            _add_product(d_readout[run], d_logits, hidden, scale)
            self._return_gradient(d_logits.T @ scaled[run], hidden, rows, d_table)
        return (log_likelihoods * penalties).sum(1)

    def logits(self, table: Tensor, picks: Picks, readout: Tensor) -> Iterator[tuple[int, slice, Tensor]]:
        """Each block's run, place and (classes, rows) logits."""
        scaled = readout / table.shape[1]
        for run, place, _, hidden in self._blocks(table, picks, 0):
            yield run, place, scaled[run] @ hidden.T


def through_relu(d_hidden: Tensor, hidden: Tensor) -> Tensor:
    """Zero `d_hidden`, in place and in one pass, where the ReLU was off."""
    torch.ops.aten.threshold_backward.grad_input(d_hidden, hidden, 0, grad_input=d_hidden)
    return d_hidden


def _add_product(total: Tensor, left: Tensor, right: Tensor, scale: float) -> None:
    if total.dtype == left.dtype:
        total.addmm_(left, right, alpha=scale)
    else:
        total.add_(left @ right, alpha=scale)

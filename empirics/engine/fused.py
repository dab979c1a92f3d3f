"""The innermost operations of the engine as fused Triton kernels, for CUDA."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from zipf_rhm.arrays import IntArray
from zipf_rhm.empirics.engine import kernels
from zipf_rhm.empirics.engine.operations import Operations, Picks, through_filters, through_relu
from zipf_rhm.empirics.engine.tiles import (
    BACKWARD_TILES,
    FORWARD_TILES,
    Tiles,
    Tuned,
    readout_backward,
    readout_forward,
)

FAN_IN = 16
COPY_ROWS, COPY_COLUMNS = 16, 128


def summation_rounds(picks: IntArray, table_rows: int) -> tuple[list[tuple[IntArray, ...]], int]:
    """A schedule that adds each activation's gradient to its s table rows, at most FAN_IN rows at a time.

    Zipf data make the segments very uneven, so long ones are summed as a tree through scratch rows that
    follow the table. Return each round's (sources, bounds, targets), and the number of scratch rows.
    """
    # NumPy sorts 16-bit numbers by radix, ten times faster than wider ones.
    sources = (
        picks.astype(np.min_scalar_type(table_rows)).argsort(axis=None, kind="stable") // picks.shape[-1]
    )
    lengths, owners = np.bincount(picks.ravel(), minlength=table_rows), np.arange(table_rows)
    rounds: list[tuple[IntArray, ...]] = []
    end = table_rows
    while len(owners):
        # An unused table row gets one empty group, which writes its zero.
        groups = np.maximum(1, -(-lengths // FAN_IN))
        place = np.arange(groups.sum()) - (groups.cumsum() - groups).repeat(groups)
        starts = (lengths.cumsum() - lengths).repeat(groups) + FAN_IN * place
        targets, unfinished = owners.repeat(groups), (groups > 1).repeat(groups)
        targets[unfinished] = scratch = end + np.arange(unfinished.sum())
        rounds.append((sources, np.append(starts, len(sources)), targets))
        sources, lengths, owners, end = scratch, groups[groups > 1], owners[groups > 1], end + len(scratch)
    return rounds, end - table_rows


class FusedOperations(Operations):
    """An instance serves one s, width, number of classes and precision: it keeps the tiles that suit them."""

    sentence_cost = 1.0

    def __init__(
        self, forward: Sequence[Tiles] = FORWARD_TILES, backward: Sequence[Tiles] = BACKWARD_TILES
    ) -> None:
        self.forward, self.backward = Tuned(readout_forward, forward), Tuned(readout_backward, backward)

    def picks(self, rows: IntArray, table_rows: int) -> Picks:
        rounds, scratch_rows = summation_rounds(rows, table_rows)
        schedule = tuple(tuple(torch.from_numpy(part).int() for part in step) for step in rounds)
        return Picks(torch.from_numpy(rows).int(), schedule, scratch_rows)

    def _activations(self, table: Tensor, picks: Picks) -> Tensor:
        (groups, rows, s), width = picks.rows.shape, table.shape[1]
        hidden = table.new_empty(groups, rows, width)
        grid = (cdiv(groups * rows, COPY_ROWS), cdiv(width, COPY_COLUMNS))
        kernels.gather_relu[grid](table, picks.rows, hidden, groups * rows, s, width, COPY_ROWS, COPY_COLUMNS)
        return hidden

    def _sum_segments(self, values: Tensor, picks: Picks, d_table: Tensor) -> None:
        width = d_table.shape[1]
        for sources, bounds, targets in picks.schedule:
            grid = (cdiv(len(targets), COPY_ROWS), cdiv(width, COPY_COLUMNS))
            kernels.segment_sum[grid](
                values,
                sources,
                bounds,
                targets,
                d_table,
                len(targets),
                width,
                FAN_IN,
                COPY_ROWS,
                COPY_COLUMNS,
            )
            values = d_table

    def layer(self, table: Tensor, picks: Picks, filters: Tensor, scale: float, out: Tensor) -> None:
        out.baddbmm_(self._activations(table, picks), filters, beta=0, alpha=scale)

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
        hidden, d_out = self._activations(table, picks), d_out.to(table.dtype)
        d_hidden = through_filters(hidden, filters, scale, d_out, d_filters)
        self._sum_segments(through_relu(d_hidden, hidden), picks, d_table)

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
        losses, d_logits = self.forward(table, picks.rows, readout, labels, weights)
        d_hidden, d_weights = self.backward(table, picks.rows, readout, d_logits)
        d_readout += d_weights
        self._sum_segments(d_hidden, picks, d_table)
        return losses

"""Launching the two readout kernels, with the tile shapes that are fastest on the card at hand."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from triton import TritonError, cdiv, next_power_of_2

from zipf_rhm.empirics.engine import kernels
from zipf_rhm.empirics.engine.stopwatch import fastest


class Tiles(NamedTuple):
    """`columns` is for bfloat16. A float32 tile has half as many, and so as many bytes."""

    rows: int
    columns: int
    warps: int
    stages: int


# The first of each fits the 99 kB of shared memory of a consumer card. A warp takes 16 rows of the forward
# tile: with fewer, the warps must exchange activations at barriers in the inner loop.
FORWARD_TILES = (Tiles(64, 64, 4, 2), Tiles(128, 64, 8, 3), Tiles(128, 128, 8, 2))
BACKWARD_TILES = (Tiles(64, 64, 4, 1), Tiles(64, 128, 8, 1), Tiles(128, 128, 8, 1))
MAX_CLASSES = 128
# Enough programs to fill a large card four times over. More would only add partial sums.
BACKWARD_PROGRAMS = 528
# With fewer sentences than this, compiling other shapes costs more than they can gain.
TUNED_SENTENCES = 2**15
TUNING_ROUNDS = 15
# Relative distance between the results of two shapes, which differ only in the order of their sums.
SHAPE_TOLERANCE = 2e-2

Launch = Callable[..., tuple[Tensor, Tensor]]


def launch_constants(tiles: Tiles, s: int, width: int, n_c: int, dtype: torch.dtype) -> dict[str, Any]:
    return {
        "S": s,
        "WIDTH": width,
        "N_C": n_c,
        "PADDED": 16 * cdiv(n_c, 16),
        "ROWS": tiles.rows,
        "COLUMNS": tiles.columns * 2 // dtype.itemsize,
        "CLASSES": min(MAX_CLASSES, max(16, next_power_of_2(n_c))),
        # Three tensor-core products keep the accuracy of float32.
        "DOT": "tf32x3" if dtype == torch.float32 else "ieee",
        "num_warps": tiles.warps,
        "num_stages": tiles.stages,
    }


def readout_forward(
    tiles: Tiles, table: Tensor, picks: Tensor, readout: Tensor, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Each run's loss, and the gradient of the logits."""
    (runs, rows, s), (_, n_c, width) = picks.shape, readout.shape
    constants = launch_constants(tiles, s, width, n_c, table.dtype)
    losses, d_logits = torch.empty_like(weights), table.new_empty(runs, rows, constants["PADDED"])
    kernels.readout_loss[cdiv(rows, tiles.rows), runs](
        table, picks, readout, labels, weights, losses, d_logits, rows, **constants
    )
    return losses.sum(1), d_logits


def readout_backward(
    tiles: Tiles, table: Tensor, picks: Tensor, readout: Tensor, d_logits: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of the last activations and of the readout."""
    (runs, rows, s), (_, n_c, width) = picks.shape, readout.shape
    constants = launch_constants(tiles, s, width, n_c, table.dtype)
    columns, classes = cdiv(width, constants["COLUMNS"]), cdiv(n_c, constants["CLASSES"])
    lanes = min(cdiv(rows, tiles.rows), cdiv(BACKWARD_PROGRAMS, columns * classes * runs))
    d_hidden = table.new_empty(runs, rows, width)
    d_lanes = table.new_empty(lanes, *readout.shape, dtype=torch.float32)
    kernels.readout_backward[columns * lanes, classes, runs](
        table, picks, readout, d_logits, d_hidden, d_lanes, rows, lanes, **constants
    )
    return d_hidden, d_lanes.sum(0)


class Tuned:
    """A launch with the first of its tile shapes, until a large input lets it time them all.

    Triton's own tuner would take the fastest shape without comparing its result with the others'.
    """

    def __init__(self, launch: Launch, shapes: Sequence[Tiles]) -> None:
        self._launch, self.shapes = launch, shapes

    def __call__(self, table: Tensor, picks: Tensor, *others: Tensor) -> tuple[Tensor, Tensor]:
        if len(self.shapes) > 1 and picks.shape[0] * picks.shape[1] >= TUNED_SENTENCES:
            self.shapes = [self._fastest(table, picks, *others)]
        return self._launch(self.shapes[0], table, picks, *others)

    def _fastest(self, *inputs: Tensor) -> Tiles:
        first, *others = self.shapes
        trusted, sound = self._launch(first, *inputs), [first]
        for tiles in others:
            with suppress(TritonError):  # it does not fit this card, or does not compile for it
                if all(map(_close, self._launch(tiles, *inputs), trusted)):
                    sound.append(tiles)
        launches = [partial(self._launch, tiles, *inputs) for tiles in sound]
        return sound[fastest(launches, inputs[0].device, TUNING_ROUNDS)]


def _close(found: Tensor, trusted: Tensor) -> bool:
    """This overwrites `found`, which can take gigabytes."""
    return bool(found.sub_(trusted).norm() <= SHAPE_TOLERANCE * trusted.norm())

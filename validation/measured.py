"""A measured learning curve: runs averaged over seeds, with the points that a fit may use."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray, IntArray
from zipf_rhm.theory.grammar.rhm import RHM

if TYPE_CHECKING:
    import pandas as pd

GroupValue = str | int | float | None
Group = Mapping[str, GroupValue]

UNNAMED = "curve"
LARGEST = 1e50  # of sizes and errors, so that their squares and ratios stay within floats


@dataclass(frozen=True)
class Family:
    """Curves of one family differ in m alone, so they may be collapsed or fitted jointly.

    n_c, v and the settings whose defaults scale with the grammar may follow m. `name` is what tells this
    family from the others in its table.
    """

    key: Hashable = ()
    name: str = field(default="", compare=False)


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredCurve:
    """`errors[i, j]` is the error of seed i at `sizes[j]`, or NaN where that run is missing or failed.

    For the last-token task, the error is the test loss less the Bayes loss.
    """

    sizes: FloatArray
    errors: FloatArray
    failures: IntArray  # at each size, the runs that did not finish or did not fit their training data
    label: str = UNNAMED
    group: Group = field(default_factory=dict)  # every column that defines the curve, `--by` included
    rhm: RHM | None = None  # None unless the grammar is known and the sizes are P
    law_known: bool = True  # if not, `rhm` has the right sizes and rare layer, and a = 0 as a placeholder
    task: str = "class"
    default_training: bool = True  # false if a column names another network or setting
    family: Family = Family()
    by_rank: pd.DataFrame | None = None  # the valid runs' errors, in the columns P, seed, rank and error
    history: pd.DataFrame | None = None  # P, seed and what each run recorded as it trained
    grammar_seeds: tuple[int, ...] = ()  # of the grammars that our own runs were trained on
    confounders: tuple[str, ...] = ()  # columns that change with the size, so that no exponent is its own

    @property
    def trainer_version(self) -> GroupValue:
        return self.group.get("trainer_version")

    @property
    def known_rhm(self) -> RHM | None:
        """The model, if enough of it is known to draw or score the theory."""
        return self.rhm if self.law_known else None

    def __repr__(self) -> str:
        reach = f" from {self.sizes[0]:g} to {self.sizes[-1]:g}" if len(self.sizes) else ""
        return f"<MeasuredCurve {self.label!r}: {len(self.sizes)} sizes{reach}, {self.seeds} seeds>"

    @classmethod
    def from_runs(
        cls, sizes: ArrayLike, errors: ArrayLike, seeds: ArrayLike, failed: ArrayLike = False
    ) -> Self:
        """Arrange runs, one per entry, of which no two share both size and seed."""
        distinct, column = np.unique(np.asarray(sizes, dtype=float), return_inverse=True)
        row = np.unique(np.asarray(seeds), return_inverse=True)[1]
        lost = np.broadcast_to(np.asarray(failed, dtype=bool), column.shape)
        table = np.full((row.max() + 1, len(distinct)), np.nan)
        table[row, column] = np.where(lost, np.nan, np.asarray(errors, dtype=float))
        return cls(distinct, table, np.bincount(column[lost], minlength=len(distinct)))

    @cached_property
    def counts(self) -> IntArray:
        """Valid runs at each size."""
        return np.asarray(np.isfinite(self.errors).sum(0))

    @cached_property
    def mean(self) -> FloatArray:
        """The arithmetic mean of the valid runs; NaN where there is none."""
        return np.asarray(np.nansum(self.errors, 0) / np.where(self.counts > 0, self.counts, np.nan))

    @cached_property
    def standard_error(self) -> FloatArray:
        """Of the mean, over seeds; NaN with fewer than two."""
        pairs = np.where(self.counts > 1, self.counts * (self.counts - 1), np.nan)
        return np.asarray(np.sqrt(np.nansum((self.errors - self.mean) ** 2, 0) / pairs))

    @property
    def censored(self) -> BoolArray:
        """Points whose mean has no logarithm: it is 0 or, for an excess loss, below it."""
        return np.asarray(self.mean <= 0)

    @cached_property
    def usable(self) -> BoolArray:
        """Points that enter fits. Failures gather at large P, so a mean of the survivors is biased."""
        return np.asarray((self.failures == 0) & (self.mean > 0))

    @property
    def log_sizes(self) -> FloatArray:
        """ln P of the usable points."""
        return np.log(self.sizes[self.usable])

    @property
    def log_errors(self) -> FloatArray:
        """ln(mean error) of the usable points."""
        return np.log(self.mean[self.usable])

    @property
    def seeds(self) -> int:
        return len(self.errors)

    @property
    def scale(self) -> float | None:
        """The paper's n_c m^(L-1), if the grammar is known."""
        return float(min(self.rhm.scale, LARGEST)) if self.rhm else None

    def within(self, points: BoolArray) -> Self:
        return replace(
            self, sizes=self.sizes[points], errors=self.errors[:, points], failures=self.failures[points]
        )

    def coarsened(self, limit: int) -> Self:
        """At most `limit` usable points, by geometric means of neighbours."""
        if len(x := self.log_sizes) <= limit:
            return self
        starts = np.unique(((x - x[0]) / np.ptp(x) * (limit - 0.5)).astype(int), return_index=True)[1]

        def pooled(values: FloatArray) -> FloatArray:
            known = np.add.reduceat(np.isfinite(values).astype(float), starts, axis=-1)
            total = np.add.reduceat(np.nan_to_num(values), starts, axis=-1)
            return np.asarray(total / np.where(known > 0, known, np.nan))

        errors = pooled(self.errors[:, self.usable] / self.mean[self.usable]) * np.exp(
            pooled(self.log_errors)
        )
        return replace(
            self, sizes=np.exp(pooled(x)), errors=errors, failures=np.zeros(len(starts), dtype=int)
        )


Curve = MeasuredCurve  # its other public name


def families(curves: Iterable[MeasuredCurve]) -> list[tuple[str, list[MeasuredCurve]]]:
    """The name and the curves of each family that holds several m."""
    found: dict[Family, list[MeasuredCurve]] = {}
    for curve in curves:
        found.setdefault(curve.family, []).append(curve)
    return [
        (family.name, members)
        for family, members in found.items()
        if len({curve.rhm.m for curve in members if curve.rhm}) > 1
    ]

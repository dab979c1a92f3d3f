"""Columns as codes, and the runs of a table as they are split into curves by one column after another."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from zipf_rhm.arrays import BoolArray, FloatArray, IntArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables.cells import MISSING, is_fractional, parse_column
from zipf_rhm.validation.tables.refusals import LIMITS

PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Factor:
    """A column that may separate curves: run i has the value `levels[codes[i]]`."""

    codes: IntArray
    levels: "pd.Index[Any]"

    @classmethod
    def of(cls, column: "pd.Series[Any]", rows: IntArray, *, numeric: bool = False) -> "Factor":
        """Numbers where they are meant, so that 1/2 and 0.5 are one curve. Other text stays as written."""
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        cells = pd.Series(distinct, name=column.name)
        if cells.dtype.kind not in "fiu":
            cells = as_levels(cells.astype(object), numeric=numeric)
        merged, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
        return cls(merged[codes[rows]], pd.Index(levels))

    @property
    def numbers(self) -> FloatArray:
        """NaN throughout for a column of text."""
        if self.levels.dtype.kind not in "fiu":
            return np.full(len(self.codes), np.nan)
        return self.levels.to_numpy(float, na_value=np.nan)[self.codes]


def as_levels(cells: "pd.Series[Any]", *, numeric: bool) -> "pd.Series[Any]":
    if len(cells) > LIMITS["curves"]:
        # Too many to name curves, so their spelling does not matter.
        with contextlib.suppress(ValueError, TypeError):
            return cells.astype(float)
    cells = cells.map(
        lambda cell: " ".join(unicodedata.normalize("NFC", str(cell)).split()) or None, "ignore"
    )
    written = [cell for cell in cells.dropna().tolist() if cell.lower() not in MISSING]
    with contextlib.suppress(InputError):
        if numeric:
            return parse_column(cells, counts=not is_fractional(cells))
        # Versions 1.1 and 1.10 are two curves.
        if (
            all(map(PLAIN_NUMBER.fullmatch, written))
            and (numbers := parse_column(cells)).nunique() == len(set(written)) > 0
        ):
            return numbers
    return cells


def combine(first: IntArray, second: IntArray) -> IntArray:
    """A code for each distinct pair."""
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def count_within(groups: IntArray, codes: IntArray) -> IntArray:
    """The number of distinct `codes` in each group."""
    width = codes.max() + 1
    return np.bincount(pd.unique(groups * width + codes) // width)


@dataclass
class Grouping:
    """The runs, split into curves by one column after another."""

    runs: pd.DataFrame
    size: IntArray
    curve: IntArray
    factors: dict[str, Factor] = field(default_factory=dict)

    def split(self, name: str, factor: Factor) -> None:
        self.factors[name] = factor
        if len(factor.levels) > 1:
            self.curve = combine(self.curve, factor.codes)

    def varying(self, factor: Factor) -> BoolArray:
        """For each curve, whether it holds several values."""
        if len(factor.levels) == 1:
            return np.zeros(self.curve.max() + 1, dtype=bool)
        return count_within(self.curve, factor.codes) > 1

    def in_blocks(self, factor: Factor) -> bool:
        """Whether splitting leaves curves, and not the single points that a growing model would leave."""
        if not (mixed := self.varying(factor)[self.curve]).any():
            return False
        pieces = combine(self.curve[mixed], factor.codes[mixed])
        return bool(
            np.median(count_within(pieces, self.size[mixed])) >= (2 if self.shares_sizes(factor) else 3)
        )

    def shares_sizes(self, factor: Factor) -> bool:
        """Whether some curve has several values at one size."""
        return bool(count_within(combine(self.curve, self.size), factor.codes).max() > 1)

    def members(self) -> list[IntArray]:
        order = np.argsort(self.curve, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.curve))[:-1])

    def points(self) -> IntArray:
        """Runs with one code have the same curve, size and seed."""
        point = combine(self.curve, self.size)
        return combine(point, self.runs["seed"].to_numpy()) if "seed" in self.runs else point

    def repeats(self) -> bool:
        return bool(self.points().max() + 1 < len(self.curve))

"""The limits on a table, and how rows and columns are named to the user."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zipf_rhm.errors import InputError

LIMITS = {
    "bytes": 500_000_000,
    "rows": 5_000_000,
    "columns": 2000,
    "cells": 100_000_000,
    "curves": 2000,
    "pairs of seed and size": 10_000_000,
}


def require_within(unit: str, count: int) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"the table is above the limit of {LIMITS[unit]:,} {unit}: split or thin it.")


def require_shape(rows: int, columns: int) -> None:
    for unit, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        require_within(unit, count)


def name_rows(rows: "pd.Index[Any]") -> str:
    """'line 7' or 'lines 7, 8, 9 and 40 more'. A table is indexed by where each row came from."""
    rows = rows.unique()
    listed = ", ".join(str(row) for row in rows[:8])
    more = f" and {len(rows) - 8} more" if len(rows) > 8 else ""
    kind = str(rows.name) if len(rows) == 1 else f"{rows.name}s".replace("entrys", "entries")
    return f"{kind} {listed}{more}"


def listing(names: Collection[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:30]) + (", ..." if len(names) > 30 else "")


def refuse_cells(column: "pd.Series[Any]", bad: ArrayLike, problem: str) -> None:
    """Refuse the first cell of `column` that is `bad`, if there is one."""
    if len(cells := column[np.asarray(bad, dtype=bool)]):
        where = name_rows(cells.index[:1])
        raise InputError(f"{str(cells.iloc[0])[:40]!r} in column {column.name!r}, {where}, {problem}.")

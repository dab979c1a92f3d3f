"""The rows that count: those that pass the user's filter, and are neither summaries nor unfinished runs."""

import contextlib
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from zipf_rhm.arrays import BoolArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import cells_matching, numbers_in, sample
from zipf_rhm.validation.tables.columns import Columns, find_column
from zipf_rhm.validation.tables.refusals import listing, name_rows

Where = str | Sequence[str] | Mapping[str, Any]

CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TOTAL = r"(?:grand |sub)?totals?:?"
SUMMARY = TOTAL + r"|(?:sum|mean|average|avg|median|std|sd|stdev|sem|min|max):?"
FINISHED = r"finished|completed?|done|ok|success(ful)?|succeeded|terminated|converged"
UNFINISHED = (
    r"crash(ed)?|fail(ed|ure)?|killed|running|preempt(ed|ing)|cancel+ed|aborted|interrupted|error(ed)?|oom"
    r"|time[ _]?out|diverged|pending|queued|scheduled|pruned|incomplete|unfinished|out_of_memory|node_fail"
)


def conditions(where: Where) -> Iterator[tuple[str, str, list[str]]]:
    """Each as a column, a comparison and its values. They are compared, and never evaluated."""
    if isinstance(where, Mapping):
        yield from ((name, "=", [str(v) for v in np.ravel(values)]) for name, values in where.items())
        return
    for text in [where] if isinstance(where, str) else where:
        if not (parts := CONDITION.fullmatch(str(text).strip())):
            raise InputError(f"--where {text!r} is not a condition: write it like model=cnn or 'P>=1000'.")
        yield parts[1].strip(), parts[2], [parts[3].strip().strip("'\"")]


def passing(column: "pd.Series[Any]", comparison: str, values: list[str]) -> BoolArray:
    if comparison in ORDERS:
        if np.isnan(bound := numbers_in(pd.Series(values)).iloc[0]):
            raise InputError(f"--where compares {column.name!r} with {values[0]!r}: give one number.")
        return np.asarray(ORDERS[comparison](numbers_in(column), bound))
    if pd.api.types.is_bool_dtype(column):
        column = column.astype(str)
    # A name may hold a comma itself.
    if len(values) == 1 and not cells_matching(column, re.escape(values[0])).any():
        values = [value.strip() for value in values[0].split(",")]
    equal = cells_matching(column, "|".join(map(re.escape, values))) | (column.isna() & ("" in values))
    if len(numbers := numbers_in(pd.Series(values)).dropna()):
        equal |= numbers_in(column).isin(numbers)
    return np.asarray(~equal if comparison == "!=" else equal)


def filtered(table: pd.DataFrame, where: Where, notes: list[str]) -> pd.DataFrame:
    for name, comparison, values in conditions(where):
        column = table[find_column("where", name, list(table.columns))]
        condition = f"{column.name} {comparison} {', '.join(values)}"
        if not (kept := passing(column, comparison, values)).any():
            found = [str(cell) for cell in sample(column).unique()[:10]]
            raise InputError(f"no row has {condition}: that column holds {listing(found)}.")
        notes.append(f"Kept the {kept.sum()} of {len(kept)} rows with {condition}.")
        table = table[kept]
    return table


def words_matching(column: "pd.Series[Any]", pattern: str) -> BoolArray:
    # A long column of numbers converts much faster than it is searched.
    with contextlib.suppress(ValueError, TypeError):
        column = column.astype(float)
    return cells_matching(column, pattern)


def without_summaries(table: pd.DataFrame, columns: Columns, notes: list[str]) -> pd.DataFrame:
    """Spreadsheets end in totals and means, which are not runs. A model may well be called 'mean', though."""
    summaries = np.zeros(len(table), dtype=bool)
    for name in (columns.size, *columns.seeds):
        summaries |= words_matching(table[name], SUMMARY)
    for name in {table.columns[0], *columns.labels, *columns.by} - {columns.size, *columns.measures}:
        summaries |= words_matching(table[name], TOTAL)
    if not summaries.any():
        return table
    notes.append(f"Skipped as a summary of other rows: {name_rows(table.index[summaries])}.")
    return table[~summaries]


def without_unfinished(table: pd.DataFrame, columns: Columns, where: Where, notes: list[str]) -> pd.DataFrame:
    """A tracker keeps the last value of a run that crashed. A filter on the status replaces this rule."""
    if columns.status is None or names.key(columns.status) in (names.key(c[0]) for c in conditions(where)):
        return table
    status = table[columns.status]
    unfinished = cells_matching(status, UNFINISHED)
    finished = cells_matching(status, FINISHED)
    doubtful = ~finished & ~unfinished & status.notna().to_numpy() & finished.any()
    for verb, chosen in (("Left out", unfinished), ("Kept", doubtful)):
        for value, rows in islice(
            status[chosen].groupby(status[chosen].astype(str).str.strip().to_numpy()), 20
        ):
            notes.append(f"{verb}, with {columns.status} = {value}: {name_rows(rows.index)}.")
    if unfinished.all():
        raise InputError(f"no run has finished: to use them as they are, give --ignore {columns.status}.")
    return table[~unfinished]

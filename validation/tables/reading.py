"""From a table of runs to curves. Every conversion and every row left out is written in the notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack, get_args

import pandas as pd
from numpy.typing import ArrayLike

from zipf_rhm.empirics.outcome import VALID_ENDS, StoppedBy
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.grammar.rhm import Number
from zipf_rhm.validation.measured import LARGEST, Curve
from zipf_rhm.validation.tables.cells import decimal_marks, parse_column
from zipf_rhm.validation.tables.columns import PERCENT, Columns, Wanted, identify
from zipf_rhm.validation.tables.grouping import GRAMMAR, describe_groups, group_table, require_distinct_runs
from zipf_rhm.validation.tables.loading import Source, load_table, name_rows

MAX_CURVES = 2000
TOTAL = r"^(?:grand |sub)?totals?:?$"
SUMMARY = TOTAL + r"|^(?:sum|mean|average|avg|median|std|sd|stdev|sem|min|max):?$"


class ReadOptions(TypedDict, total=False):
    """Names of columns, then parameters of the grammar for a table that lacks them."""

    size: str | None
    error: str | None
    accuracy: str | None
    seed: str | None
    by: str | Sequence[str] | None
    n_c: Number | None
    v: Number | None
    m: Number | None
    s: Number | None
    L: Number | None
    a: Number | None
    layer: Number | None


@dataclass(frozen=True)
class Reading:
    curves: tuple[Curve, ...]
    notes: tuple[str, ...]
    size_name: str
    error_name: str


def read_curves(data: Source, errors: ArrayLike | None = None, **options: Unpack[ReadOptions]) -> Reading:
    """Group the runs of a file, a run folder or a DataFrame into curves, and average them over seeds.

    With `errors`, of shape (n,) or (seeds, n), `data` holds the n sizes.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name in given:
        require_choice("option", name, ReadOptions.__annotations__)
    grammar = {name: given.pop(name) for name in GRAMMAR if name in given}
    if isinstance(given.get("by"), str):
        given["by"] = [name for name in given["by"].split(",") if name.strip()]
    wanted, notes = Wanted(**given), list[str]()
    table = load_table(data, errors, wanted.score_header, notes)
    columns = identify(list(table.columns), wanted)

    table = without_summaries(table, columns, notes)
    runs = measured_runs(table, columns, notes)
    table = table.loc[runs.index]
    groups = group_table(table, columns, runs["P"], grammar, notes)
    runs["curve"] = groups.groupby(list(groups), dropna=False).ngroup() if len(groups.columns) else 0
    if (count := runs["curve"].max() + 1) > MAX_CURVES:
        raise InputError(f"the table holds {count} curves, above the limit of {MAX_CURVES}: split it.")
    require_distinct_runs(table, columns, runs, notes)

    first_rows = runs["curve"].drop_duplicates().sort_values().index
    described = describe_groups(groups.loc[first_rows], notes, strict=bool(grammar))
    curves = tuple(
        replace(arrange(rows), **description)
        for (_, rows), description in zip(runs.groupby("curve"), described, strict=True)
    )
    error_name = f"1 - {columns.measure}" if columns.is_accuracy else columns.measure
    return Reading(curves, tuple(dict.fromkeys(notes)), columns.size, error_name)


def arrange(runs: pd.DataFrame) -> Curve:
    seeds: Any = pd.factorize(runs["seed"])[0] if "seed" in runs else None
    # Seeds that hardly recur from size to size pair nothing, and would only make the table sparse.
    if seeds is None or (seeds.max() + 1) * runs["P"].nunique() > 10 * len(runs):
        seeds = runs.groupby("P").cumcount().to_numpy()
    if (cells := (seeds.max() + 1) * runs["P"].nunique()) > 1e7:
        raise InputError(f"a curve has {cells:.0e} pairs of seed and size, above the limit of 1e7: thin it.")
    return Curve.from_runs(runs["P"], runs["error"], seeds, runs["failed"])


def cells_holding(column: "pd.Series[Any]", pattern: str) -> "pd.Series[bool]":
    if pd.api.types.is_numeric_dtype(column):
        return pd.Series(False, index=column.index)
    return column.astype(str).str.contains(pattern, case=False, na=False)


def without_summaries(table: pd.DataFrame, columns: Columns, notes: list[str]) -> pd.DataFrame:
    """Spreadsheets end in totals and means, which are not runs. A model may well be called 'mean', though."""
    summaries = pd.Series(False, index=table.index)
    for name in filter(None, (columns.size, columns.seed)):
        summaries |= cells_holding(table[name], SUMMARY)
    for name in (*columns.labels, *columns.by, *columns.settings.values(), *columns.unused[:1]):
        summaries |= cells_holding(table[name], TOTAL)
    if summaries.any():
        notes.append(f"Skipped as a summary of other rows: {name_rows(table.index[summaries])}.")
    return table[~summaries]


def measured_runs(table: pd.DataFrame, columns: Columns, notes: list[str]) -> pd.DataFrame:
    """The columns P, error, failed and perhaps seed, for the rows that count."""
    size, measure = table[columns.size], table[columns.measure]
    marks = decimal_marks(measure) or decimal_marks(size)
    if not marks and cells_holding(measure, ",").all():
        marks = {","}
        notes.append(f"The commas in {columns.measure!r} are read as decimal marks.")
    failed = failures(table, columns)
    sizes = parse_column(size, decimal_marks(measure), counts=True)
    values = parse_column(measure, marks).mask(failed)

    def refuse(column: "pd.Series[Any]", bad: "pd.Series[bool]", problem: str) -> None:
        if bad.any():
            where = name_rows(table.index[bad][:1])
            raise InputError(f"{str(column[bad].iloc[0])!r} in column {column.name!r}, {where}, {problem}.")

    for column, numbers in ((size, sizes), (measure, values)):
        refuse(
            column,
            numbers < 0,
            "is negative: sizes and errors are fitted by their logarithms, so give the raw values",
        )
        extreme = (numbers > LARGEST) | ((numbers > 0) & (numbers < 1 / LARGEST))
        refuse(column, extreme, "is not between 1e-50 and 1e50: correct it, or leave the cell empty")
    refuse(measure, sizes.isna() & values.notna(), f"has no {columns.size!r}: fill it in or remove the row")

    signed = cells_holding(measure, "%").any()
    in_percent = signed or PERCENT.search(columns.measure) or (columns.is_accuracy and values.max() > 1)
    if in_percent:
        values = values if signed else values / 100
        notes.append(f"{columns.measure!r} is read as a percentage.")
    if columns.is_accuracy:
        refuse(measure, values > 1, "is an accuracy above 100%: correct it")
        values = (1 - values).round(15)
        notes.append(f"{columns.measure!r} is an accuracy, converted to error = 1 - accuracy.")

    runs = pd.DataFrame({"P": sizes, "error": values, "failed": failed})
    if columns.seed and (seeds := table[columns.seed].astype(str).fillna("")).ne("").any():
        runs["seed"] = seeds
    empty = sizes.isna() | (values.isna() & ~failed)
    for reason, rows in ((f"with no {columns.measure!r}", empty), ("with a size of 0", sizes == 0)):
        if rows.any():
            notes.append(f"Left out, {reason}: {name_rows(table.index[rows])}.")
    runs = runs[~empty & sizes.between(0, math.inf, inclusive="neither")]
    if runs.empty:
        raise InputError(
            f"no row has both {columns.size!r} above 0 and {columns.measure!r}: check those columns."
        )
    return runs


def failures(table: pd.DataFrame, columns: Columns) -> "pd.Series[bool]":
    if columns.stopped_by is None:
        return pd.Series(False, index=table.index)
    ends = table[columns.stopped_by].astype(str).str.lower()
    if len(unknown := ends[~ends.isin(get_args(StoppedBy))]):
        raise InputError(
            f"{unknown.iloc[0]!r} in column {columns.stopped_by!r}, {name_rows(unknown.index[:1])}, is not "
            f"one of {', '.join(get_args(StoppedBy))}: correct it, or remove the column to count every row."
        )
    return ~ends.isin(VALID_ENDS)

"""From the cells of a table to runs: a size, an error and perhaps a seed each."""

from typing import Any, get_args

import numpy as np
import pandas as pd

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.empirics.outcome import VALID_ENDS, StoppedBy, judged
from zipf_rhm.errors import InputError
from zipf_rhm.validation.measured import LARGEST
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import cells_matching, decimal_marks, numbers_in, parse_column, sample
from zipf_rhm.validation.tables.columns import LAST_TOKEN, LOSSES, Columns
from zipf_rhm.validation.tables.refusals import listing, name_rows, refuse_cells


def measured_runs(table: pd.DataFrame, columns: Columns, notes: list[str]) -> pd.DataFrame:
    """The columns row (a position in `table`), P, error, failed, and where they apply seed and column.

    A wide table gives a run for each filled cell, and `column` names the curve that it belongs to.
    """
    size = table[columns.size]
    marks = set[str]().union(*(decimal_marks(table[name]) for name in columns.measures))
    sizes = np.asarray(parse_column(size, marks, counts=True))
    require_in_range(size, sizes, "sizes are fitted by their logarithms, so give the raw values")
    marks = marks or decimal_marks(size)
    failed = failures(table, columns, notes)
    errors = np.array([read_errors(table[name], columns, marks, failed, notes) for name in columns.measures])
    if columns.excess:
        errors[0] = with_excess_loss(table, columns, errors[0], marks)
    for name, values in zip(columns.measures, errors, strict=True):
        problem = f"has no {columns.size!r}: fill it in or remove the row"
        refuse_cells(table[name], np.isnan(sizes) & ~np.isnan(values), problem)

    filled = ~np.isnan(errors) | failed
    measure = repr(columns.measures[0]) if len(errors) == 1 else "value in one of the columns read"
    for reason, rows in ((f"with no {measure}", ~filled.all(0)), ("with a size of 0", sizes == 0)):
        if rows.any():
            notes.append(f"Left out, {reason}: {name_rows(table.index[rows])}.")
    which, row = np.nonzero(filled & (sizes > 0))
    if not len(row):
        raise InputError(
            f"no row has both {columns.size!r} above 0 and {listing(columns.measures)}: check those columns."
        )
    runs = pd.DataFrame({"row": row, "P": sizes[row], "error": errors[which, row], "failed": failed[row]})
    seeds = [seed_codes(table[name])[row] for name in columns.seeds if table[name].notna().any()]
    if len(errors) > 1:
        curves, repeats = curves_and_repeats(columns.measures)
        if len(set(curves)) > 1:
            runs["column"] = pd.Categorical(curves, categories=list(dict.fromkeys(curves)))[which]
        if any(repeats):
            seeds.append(pd.factorize(np.array(repeats))[0][which])
    if seeds:
        runs["seed"] = seeds[0] if len(seeds) == 1 else runs.groupby(seeds, sort=False).ngroup()
    return runs


def seed_codes(column: "pd.Series[Any]") -> Any:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pd.factorize(np.array([str(cell).strip() for cell in distinct], dtype=object))[0][codes]


def curves_and_repeats(measures: list[str]) -> tuple[list[str], list[str]]:
    """What each column of a wide table holds. Columns 0, 1, 2 are a pivot over seeds."""
    if any(measures == [str(first + i) for i in range(len(measures))] for first in (0, 1)):
        return [""] * len(measures), measures
    parts = [names.split_repeat(name) for name in measures]
    if len(set(parts)) < len(parts):
        return measures, [""] * len(measures)
    return [curve or "repeats" for curve, _ in parts], [repeat or "" for _, repeat in parts]


def require_in_range(column: "pd.Series[Any]", numbers: FloatArray, if_negative: str) -> None:
    refuse_cells(column, numbers < 0, f"is negative: {if_negative}")
    extreme = (numbers > LARGEST) | ((numbers > 0) & (numbers < 1 / LARGEST))
    refuse_cells(column, extreme, "is not between 1e-50 and 1e50: correct it, or leave the cell empty")


def read_errors(
    column: "pd.Series[Any]", columns: Columns, marks: set[str], failed: BoolArray, notes: list[str]
) -> FloatArray:
    """The errors that a column of errors or of scores stands for."""
    name, first = str(column.name), sample(column)
    if not marks and len(first) and cells_matching(first, ".*,.*").all():
        marks = {","}
        notes.append(f"The commas in {name!r} are read as decimal marks.")
    values = np.where(failed, np.nan, parse_column(column, marks))
    is_score = name in columns.scores
    if name in columns.negated:
        refuse_cells(column, values > 0, "is positive, while the first cells are negated losses: correct it")
        notes.append(f"{name!r} is a negated loss, so its sign is changed.")
        values = np.abs(values)
    signed = cells_matching(first, ".*%.*").any()
    if signed or names.is_percentage(name) or (is_score and (values > 1).any()):
        values = values if signed else values / 100
        notes.append(f"{name!r} is read as a percentage.")
    if is_score:
        refuse_cells(column, values > 1, "is an accuracy above 100%: correct it, or convert it to an error")
        values = (1 - values).round(15)
        notes.append(
            f"{name!r} is converted to error = 1 - {'accuracy' if 'acc' in names.key(name) else 'score'}."
        )
    advice = "errors are fitted by their logarithms, so give the raw values"
    require_in_range(column, values, f"{advice}, or --accuracy (in Python, accuracy=True) for a negated loss")
    return values


def last_token_rows(table: pd.DataFrame, columns: Columns) -> BoolArray:
    if "task" in columns.settings:
        return cells_matching(table[columns.settings["task"]], LAST_TOKEN)
    return table[LOSSES[1]].notna().to_numpy()


def with_excess_loss(
    table: pd.DataFrame, columns: Columns, errors: FloatArray, marks: set[str]
) -> FloatArray:
    """The test loss less the Bayes loss, where the task is the last token. Noise can make it negative."""
    loss, bayes = (np.asarray(parse_column(table[name], marks)) for name in LOSSES)
    for name, values in zip(LOSSES, (loss, bayes), strict=True):
        require_in_range(table[name], values, "give the plain cross-entropy")
    rows = last_token_rows(table, columns) | (columns.measures[0] == LOSSES[0])
    return np.where(rows, loss - bayes, errors)


def failures(table: pd.DataFrame, columns: Columns, notes: list[str]) -> BoolArray:
    """Our own runs that did not end as planned, or ended without having fitted their training data."""
    if columns.stopped_by is None:
        return np.zeros(len(table), dtype=bool)
    ends, known = table[columns.stopped_by], get_args(StoppedBy)
    problem = f"is not one of {', '.join(known)}: correct it, or remove the column to count every row"
    refuse_cells(ends, ~cells_matching(ends, "|".join(known)), problem)
    # Release 0.1.0 did not judge its runs by their training error.
    wrong = numbers_in(table["train_error"]).fillna(0) if "train_error" in table else [0] * len(table)
    written: Any = ends.astype(str).str.strip().str.lower()
    ends = pd.Series(list(map(judged, written, wrong)))
    underfitted = np.asarray(ends == "underfitted")
    if underfitted.any():
        listed = name_runs(table[underfitted], ["m", columns.size, *columns.seeds, "train_error"])
        notes.append(f"Left out, since they have not fitted their training data: the runs at {listed}.")
    return ~ends.isin(VALID_ENDS).to_numpy()


def name_runs(rows: pd.DataFrame, shown: list[str]) -> str:
    values = {name: numbers_in(rows[name].head(8)).round(4) for name in shown if name in rows}
    runs = zip(
        *([f"{name} = {value:.12g}" for value in column] for name, column in values.items()), strict=True
    )
    return "; ".join(map(", ".join, runs)) + (f"; and {len(rows) - 8} more" if len(rows) > 8 else "")

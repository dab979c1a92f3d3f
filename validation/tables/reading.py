"""From a table to curves. Every conversion and every row left out is written in the notes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.grammar.hierarchy import LawsByLayer, Number
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.columns import EXCESS, LOSSES, Columns, Wanted, identify
from zipf_rhm.validation.tables.curves import build_curves
from zipf_rhm.validation.tables.grouping import group_runs
from zipf_rhm.validation.tables.layouts import with_merged_cells_filled, with_metrics_across, with_sizes_down
from zipf_rhm.validation.tables.loading import Source, from_arrays, load_table
from zipf_rhm.validation.tables.refusals import listing
from zipf_rhm.validation.tables.rows import (
    Where,
    filtered,
    without_summaries,
    without_unfinished,
)
from zipf_rhm.validation.tables.runs import last_token_rows, measured_runs

Names = str | Sequence[str] | None


class ReadOptions(TypedDict, total=False):
    """Names of columns, a filter on rows, and then the grammar for a table that lacks it."""

    size: str | None
    error: Names
    accuracy: Names | bool
    seed: Names
    by: Names
    ignore: Names
    where: Where | None
    size_axis: int | None
    n_c: Number | None
    v: Number | None
    m: Number | None
    s: Number | None
    L: Number | None
    a: Number | None
    layer: Number | None
    laws: LawsByLayer | None


@dataclass(frozen=True)
class Reading:
    """`columns` names those that were read as the size, the error and the seed, and that separate curves."""

    curves: tuple[MeasuredCurve, ...]
    notes: tuple[str, ...]
    size_name: str
    error_name: str
    columns: dict[str, Any]

    @property
    def columns_text(self) -> str:
        error = "the score" if self.error_name.startswith("1 - ") else "the error"
        roles = {"size": "the size", "error": error, "seed": "the seed", "by": "what separates curves"}
        parts = [
            f"{listing([found] if isinstance(found, str) else found)} as {role}"
            for key, role in roles.items()
            if (found := self.columns[key])
        ]
        return f"Read {'; '.join(parts)}."


def read_curves(data: Source, errors: ArrayLike | None = None, **options: Unpack[ReadOptions]) -> Reading:
    """Group the runs of a file, a run folder or a DataFrame into curves, and average them over seeds.

    With `errors`, of shape (n,), (seeds, n) or (n, seeds), `data` holds the n sizes.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name in given:
        require_choice("option", name, ReadOptions.__annotations__)
    grammar = {name: given.pop(name) for name in RHM.COLUMNS if name in given}
    where, size_axis, notes = given.pop("where", ()), given.pop("size_axis", None), list[str]()
    wanted = as_wanted(given)

    if errors is None:
        table = with_merged_cells_filled(load_table(data, wanted.score_header, notes), wanted, notes)
        table = with_sizes_down(table, wanted, notes)
    else:
        table = from_arrays(data, errors, size_axis)
    table = filtered(table, where, notes)
    table = with_metrics_across(table, wanted)
    columns = identify(table, wanted)
    table = without_unfinished(without_summaries(table, columns, notes), columns, where, notes)

    has_grammar = "m" in grammar or "m" in columns.settings
    if grammar.keys() - {"a"} and not has_grammar:
        raise InputError(f"{', '.join(grammar)} is given without m: give m too, as an option or a column.")
    runs = measured_runs(table, columns, notes)
    grouping, confounders = group_runs(table, columns, runs, has_grammar, notes)
    curves, telling = build_curves(table, columns, grouping, confounders, grammar, notes)
    check_direction(curves, columns, notes)

    read, error_name = error_names(table, columns, notes)
    by = [column for name in telling if (column := columns.settings.get(name, name)) in table]
    used = {"size": columns.size, "error": read, "seed": columns.seeds, "by": by}
    return Reading(curves, tuple(dict.fromkeys(notes)), columns.size, error_name, used)


def as_wanted(given: dict[str, Any]) -> Wanted:
    size = given.pop("size", None)
    all_scores = isinstance(given.get("accuracy"), bool) and given.pop("accuracy")
    lists = {option: [str(name) for name in np.ravel(value)] for option, value in given.items()}
    return replace(Wanted(None if size is None else str(size), all_scores=all_scores), **lists)  # type: ignore[arg-type]


def check_direction(curves: Sequence[MeasuredCurve], columns: Columns, notes: list[str]) -> None:
    """A column of unknown meaning that gives rising errors has been read the wrong way up."""
    ends = [curve.mean[curve.usable][[0, -1]] for curve in curves if curve.usable.sum() > 1]
    rising = 2 * sum(last > first for first, last in ends) > len(ends)
    if not rising or all(names.is_error(name) or names.is_score(name) for name in columns.measures):
        return
    listed = ",".join(columns.measures[:30])
    moves = f"The values in {listing(columns.measures)} {'fall' if columns.scores else 'rise'} with the size"
    advice = f"{moves}: give --accuracy '{listed}' if higher is better, or --error '{listed}' if lower is."
    if columns.guessed:
        raise InputError(advice[0].lower() + advice[1:])
    notes.append(advice)


def error_names(table: pd.DataFrame, columns: Columns, notes: list[str]) -> tuple[list[str], str]:
    """The columns that the errors came from, and a name for their axis."""
    if columns.excess and (last_token := last_token_rows(table, columns)).any():
        notes.append(f"For the last token, the error is {EXCESS}.")
        if last_token.all() or columns.measures == [LOSSES[0]]:
            return list(LOSSES), EXCESS
        return [*columns.measures, *LOSSES], f"{columns.measures[0]}, or {EXCESS}"
    unread = [name for name in columns.others if names.measure_rank(name) in (0, 1)]
    if unread and not columns.stopped_by:
        notes.append(f"Not read: {listing(unread)}. Choose other columns with --error or --accuracy.")
    metrics = {names.split_chart_name(name)[1] for name in columns.measures}
    name = metrics.pop() if len(metrics) == 1 else "score" if columns.scores else "error"
    if columns.negated:
        return columns.measures, f"-{name}"
    return columns.measures, f"1 - {name}" if columns.scores else name

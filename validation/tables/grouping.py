"""Which runs form a curve."""

import unicodedata
from collections import defaultdict
from dataclasses import MISSING, fields
from typing import Any

import numpy as np
import pandas as pd

from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.empirics.sweeps.storage import COLUMNS
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.hierarchy import SIZES
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import holds_numbers, is_fractional, is_measured, parse_column
from zipf_rhm.validation.tables.columns import Columns
from zipf_rhm.validation.tables.factors import Factor, Grouping, count_within
from zipf_rhm.validation.tables.influence import find_confounders
from zipf_rhm.validation.tables.models import LISTED_LAWS
from zipf_rhm.validation.tables.refusals import listing, name_rows, require_within

LAW_COLUMNS = tuple(name for name in RHM.COLUMNS if name not in SIZES)
OUTCOMES = COLUMNS[COLUMNS.index("seed") + 1 :]


def group_runs(
    table: pd.DataFrame, columns: Columns, runs: pd.DataFrame, has_grammar: bool, notes: list[str]
) -> tuple[Grouping, list[tuple[str, ...]]]:
    """The curves, and for each the columns that change along it together with the size."""
    rows = runs["row"].to_numpy()
    named = columns.settings | {
        name: name for name in (*columns.labels, *columns.by) if name not in columns.settings.values()
    }
    own = columns.stopped_by is not None
    table = with_defaults(table) if own else table
    if has_grammar:
        require_numeric_grammar(table, columns)
    factors = {
        name: Factor.of(
            table[column], rows, numeric=name in columns.settings and holds_numbers(table[column])
        )
        for name, column in named.items()
    }
    others = {
        name: Factor.of(
            table[name],
            rows,
            numeric=names.is_scale(name) or names.mentions(name, names.TUNING, names.CONDITION),
        )
        for name in columns.others
        if not is_outcome(table[name])
    }
    found = Grouping(runs, pd.factorize(runs["P"])[0], np.zeros(len(runs), dtype=int))
    if "column" in runs:
        wide = runs["column"].cat
        found.split("column", Factor(np.asarray(wide.codes, dtype=np.int64), wide.categories))
    for name, column in named.items():
        if column in columns.by or (columns.size_is_P and (own or (has_grammar and name in RHM.COLUMNS))):
            found.split(name, factors[name])
    split_by_names(found, factors, others, table)
    require_within("curves", int(found.curve.max()) + 1)

    loose = {name: factor for name, factor in (factors | others).items() if found.varying(factor).any()}
    require_distinct_runs(found, loose, table.index[rows], columns, notes)

    # Listed laws leave a and layer empty, and our own runs leave empty what does not apply to them.
    optional = set(named if own else LAW_COLUMNS if named.keys() & set(LISTED_LAWS) else ())
    for name in [name for name in named if name in found.factors and name not in optional]:
        if (empty := pd.isna(factors[name].levels)[factors[name].codes]).any() and not empty.all():
            notes.append(f"Kept apart, with no {named[name]!r}: {name_rows(table.index[rows[empty]])}.")
    for name, factor in found.factors.items():
        for alike in respelt(factor):
            notes.append(f"Kept apart, since they are spelt differently: {listing(alike)} in {name!r}.")
    # Labels keep this order, whichever column split first.
    order = [*named, "column", *others]
    found.factors = {name: found.factors[name] for name in order if name in found.factors}
    return found, find_confounders(found, loose, columns, notes)


def respelt(factor: Factor) -> list[list[str]]:
    """Labels that differ only in case, width or a final stop. They may be slips, or name different things."""
    spellings = defaultdict(list)
    for label in factor.levels:
        if isinstance(label, str):
            spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    return [alike for alike in spellings.values() if len(alike) > 1]


def with_defaults(table: pd.DataFrame) -> pd.DataFrame:
    """Rows pasted from an older runs.csv lack the newer settings."""
    newer: dict[str, Any] = {f.name: f.default for f in fields(Recipe) if f.default not in (None, MISSING)}
    lacking = [name for name in newer if name in table and table[name].hasnans]
    return table.assign(**{name: table[name].astype(object).fillna(newer[name]) for name in lacking})


def require_numeric_grammar(table: pd.DataFrame, columns: Columns) -> None:
    """A slip in one cell would otherwise make a curve of its own."""
    for name, column in columns.settings.items():
        if name in RHM.COLUMNS and name not in LISTED_LAWS and holds_numbers(table[column]):
            parse_column(table[column])


def is_outcome(column: "pd.Series[Any]") -> bool:
    """Whether it records what came of a run, and so cannot be the cause of its error."""
    name = str(column.name)
    if name in OUTCOMES or names.mentions(name, names.BOOKKEEPING):
        return True
    if names.mentions(name, names.MODEL_SIZE) and not names.mentions(name, names.MEASURE, "norm"):
        return False
    metric = names.mentions(name, f"{names.MEASURE}$", "norm", names.AVERAGE) or " - " in name
    if not (metric or (names.is_spread(name) and is_fractional(column))):
        return False
    # A few values under such a name, as 4 and 8 under 'bits', are a setting.
    return is_measured(column) or (names.mentions(name, names.TRAINING) and holds_numbers(column))


def split_by_names(
    found: Grouping, factors: dict[str, Factor], others: dict[str, Factor], table: pd.DataFrame
) -> None:
    """Settings, names of curves and sizes of models separate curves, unless they change along them."""
    # Compute goes last, since a budget of it cuts across the curves of several models.
    scales = sorted(filter(names.is_scale, others), key=lambda name: names.mentions(name, names.COMPUTE))
    for name, factor in (factors | {name: others[name] for name in scales}).items():
        if name not in found.factors and found.in_blocks(factor):
            found.split(name, factor)
    for name, factor in factors.items():
        if name not in found.factors and (not found.varying(factor).any() or found.shares_sizes(factor)):
            found.split(name, factor)
    # A tracker's run is a curve if it logged several sizes, unless a seed says that it is a repeat.
    runs = [name for name in others if names.is_called(name, names.RUN) and not holds_numbers(table[name])]
    for name in sorted(runs, key=lambda name: names.key(name).endswith("id")):
        if found.in_blocks(others[name]) and ("seed" not in found.runs or found.repeats()):
            found.split(name, others[name])


def require_distinct_runs(
    found: Grouping, loose: dict[str, Factor], origins: "pd.Index[Any]", columns: Columns, notes: list[str]
) -> None:
    """Refuse runs that would be averaged although another column tells them apart."""
    point = found.points()
    if not (repeated := np.bincount(point)[point] > 1).any():
        return
    differing = {name: count_within(point, factor.codes) > 1 for name, factor in loose.items()}
    suspects = [
        name
        for name, factor in loose.items()
        if differing[name].any()
        and (
            names.is_scale(name)
            or names.mentions(name, names.TUNING, names.CONDITION)
            or found.in_blocks(factor)
        )
    ]
    first = point[differing[suspects[0]][point] if suspects else repeated][0]
    rows = name_rows(origins[point == first])
    if suspects:
        raise InputError(
            f"{rows} have the same size but differ in {listing(suspects)}: name the columns that separate "
            "curves with --by, the one that counts repeats with --seed, or those to pass over with --ignore; "
            "or select rows with --where."
        )
    if "seed" in found.runs and not columns.ignored:
        raise InputError(
            f"{rows} have the same size and seed: remove the repeats, or name the curves in a column."
        )
    found.runs = found.runs.drop(columns="seed", errors="ignore")
    notes.append("Rows of the same size are averaged as repeats.")

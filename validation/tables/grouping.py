"""Which rows form a curve, what the curve is called, and which grammar it comes from."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from zipf_rhm.empirics.sweeps.storage import COLUMNS
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.laws import Zipf
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import UNNAMED, Family, GroupValue
from zipf_rhm.validation.measured import families as families
from zipf_rhm.validation.tables.cells import parse_column
from zipf_rhm.validation.tables.columns import Columns, listing
from zipf_rhm.validation.tables.loading import name_rows

Group = Mapping[str, GroupValue]

GRAMMAR = ("n_c", "v", "m", "s", "L", "a", "layer")
SIZES = ("m", "n_c", "v")
# Their defaults follow the grammar, so they differ between curves without being what the curves are about.
DERIVED = ("rate", "max_steps", "width", "batch_size", "test_size", "precision", "loss_target")
MAY_BE_EMPTY = ("a", "layer", "probabilities", "laws", "batch_size")


def group_table(
    table: pd.DataFrame,
    columns: Columns,
    sizes: "pd.Series[float]",
    grammar: dict[str, Any],
    notes: list[str],
) -> pd.DataFrame:
    """The columns that define a curve, under our names, with the `grammar` options as further columns."""
    has_grammar = "m" in grammar or "m" in columns.settings
    if grammar.keys() - {"a"} and not has_grammar:
        raise InputError(f"{', '.join(grammar)} is given without m: give m too, as an option or a column.")
    groups = pd.DataFrame(index=table.index)
    others = {name: name for name in (*columns.labels, *columns.by) if name not in columns.settings.values()}
    for name, column in (columns.settings | others).items():
        values = group_values(table[column], numeric=name in (*GRAMMAR, *DERIVED))
        certain = column in columns.by or columns.stopped_by or (has_grammar and name in GRAMMAR)
        if not certain and changes_with_size(values, sizes) and values.groupby(sizes).nunique().max() == 1:
            notes.append(
                f"{column!r} changes with the size, so it does not separate curves: --by would make it."
            )
            continue
        if name not in MAY_BE_EMPTY and values.isna().any() and values.notna().any():
            notes.append(f"Kept apart, with no {column!r}: {name_rows(table.index[values.isna()])}.")
        groups[name] = values
    for name, option in grammar.items():
        value = float(Zipf(option).a) if name == "a" else as_integer(name, option, 1)
        if name in groups and (groups[name] != value).any():
            raise InputError(
                f"{name} = {option} contradicts the column {columns.settings[name]!r}: give only one."
            )
        groups[name] = value
    return groups


def group_values(column: "pd.Series[Any]", *, numeric: bool) -> "pd.Series[Any]":
    """Numbers where they are meant, so that 1/2 and 0.5 are one curve; other text stays as written."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    if numeric:
        with contextlib.suppress(InputError):
            return parse_column(column)
    text = column.astype(str).str.replace(r"\s+", " ", regex=True).where(column.notna() & (column != ""))
    return text.astype(float) if text.dropna().str.fullmatch(r"0|-?[1-9]\d{0,14}").all() else text


def changes_with_size(values: "pd.Series[Any]", sizes: "pd.Series[float]") -> bool:
    """Whether splitting by `values` would cut a curve into pieces, as a model that grows with P does."""
    pairs = pd.DataFrame({"value": values, "P": sizes}).drop_duplicates()
    pieces = pairs.groupby("value", dropna=False).size()
    return (
        len(pieces) > 1
        and sizes.nunique() > 1
        and bool(pieces.median() < (2 if pairs["P"].duplicated().any() else 3))
    )


def require_distinct_runs(
    table: pd.DataFrame, columns: Columns, runs: pd.DataFrame, notes: list[str]
) -> None:
    """Refuse rows that would be averaged although another column tells them apart."""
    keys = [name for name in ("curve", "P", "seed") if name in runs]
    point = runs.groupby(keys).ngroup()
    mixed = [
        name
        for name in columns.unused
        if name not in COLUMNS
        and table[name].groupby(runs["curve"]).nunique().max() > 1
        and not changes_with_size(table[name], runs["P"])
    ]
    if (repeated := point.duplicated(keep=False)).any():
        rows = name_rows(runs.index[point == point[repeated].iloc[0]])
        if suspects := [name for name in mixed if table[name].groupby(point).nunique().max() > 1]:
            raise InputError(
                f"{rows} have the same size but differ in {listing(suspects)}: name the columns that "
                "separate curves with --by, or the one that counts repeats with --seed."
            )
        if "seed" in runs:
            raise InputError(
                f"{rows} have the same size and seed: remove the repeats, or name the curves in a column."
            )
        notes.append("Rows of the same size are averaged as repeats.")
    if mixed:
        notes.append(f"Rows that differ in {listing(mixed)} share a curve: --by would separate them.")


def plain_value(value: Any) -> GroupValue:
    if pd.isna(value):
        return None
    if isinstance(value, str) or math.isinf(value):
        return str(value)
    return int(value) if value == int(value) else float(value)


def distinct(groups: Sequence[Group], names: Sequence[str]) -> int:
    return len({tuple(group.get(name) for name in names) for group in groups})


def telling_names(groups: Sequence[Group]) -> list[str]:
    """The columns that vary, less those that only follow from the others."""
    names = [
        name for name in dict.fromkeys(n for group in groups for n in group) if distinct(groups, [name]) > 1
    ]
    for name in (*DERIVED, "v", "n_c"):
        rest = [other for other in names if other != name]
        if distinct(groups, rest) == distinct(groups, names):
            names = rest
    return names


def label(group: Group, names: Sequence[str]) -> str:
    """As 'm = 10, a = 0.5, paper'. Words speak for themselves, and numbers get their column's name."""
    parts = [
        value
        if isinstance(value, str) and name not in (*GRAMMAR, "probabilities")
        else f"{name} = {value:{'g' if isinstance(value, float) else ''}}"
        for name in names
        if (value := group.get(name)) is not None
    ]
    return ", ".join(parts)


def describe_groups(table: pd.DataFrame, notes: list[str], *, strict: bool) -> list[dict[str, Any]]:
    """For each row of `table`, the fields of its `Curve` that are not measurements.

    An impossible grammar is refused if `strict`. Otherwise a column `m` may simply mean something else.
    """
    groups = [{name: plain_value(table[name].iloc[i]) for name in table.columns} for i in range(len(table))]
    names = telling_names(groups) or [name for name in ("m", "L", "a") if name in table]
    if "m" in table and (
        assumed := [
            text
            for name, text in (("n_c", "n_c = m"), ("s", "s = 2"), ("L", "L = 2"), ("layer", "layer = 1"))
            if name not in table
        ]
    ):
        notes.append(f"The grammar is taken to have {', '.join(assumed)}.")
    described, shared = [], [column for column in telling_names(groups) if column not in SIZES]
    for group in groups:
        name = label(group, names) or UNNAMED
        try:
            rhm, known = grammar_of(group)
        except InputError as error:
            if strict:
                raise
            rhm, known = None, False
            notes.append(f"{name} is fitted without a grammar: {error}")
        family = Family(tuple(group[column] for column in shared), label(group, shared))
        described.append({"group": group, "label": name, "rhm": rhm, "law_known": known, "family": family})
    return described


def grammar_of(group: Group) -> tuple[RHM | None, bool]:
    """The model, and whether its law is given."""
    given: dict[str, Any] = {name: group[name] for name in GRAMMAR if group.get(name) is not None}
    if "m" not in given:
        return None, False
    if group.get("probabilities") or group.get("laws"):
        return RHM.from_row(group), True
    # No fit depends on v, so where it is not given, any vocabulary that holds the rules will do.
    given.setdefault("v", max(as_integer(name, given.get(name, 2), 1) for name in ("m", "n_c")))
    checked = RHM(**given | {"a": 0})
    if "a" in given:
        with contextlib.suppress(InputError):  # a column `a` may hold mere names
            return checked.replace(a=given["a"]), True
    return checked, False

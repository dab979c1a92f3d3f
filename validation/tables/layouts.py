"""Tables that are laid out otherwise than with one full row for each run, turned so that they are."""

import re

import numpy as np
import pandas as pd

from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import holds_numbers, numbers_in
from zipf_rhm.validation.tables.columns import Wanted
from zipf_rhm.validation.tables.refusals import require_shape

LEAST_SIZES = 3


def with_sizes_down(table: pd.DataFrame, wanted: Wanted, notes: list[str]) -> pd.DataFrame:
    """A table with its sizes across the top, as in model,100,300,1000 or model,n=100,n=300,n=1000."""
    heads = pd.Series([re.sub(r"^[^\d=]*= ?", "", name) for name in table.columns], dtype=object)
    across = numbers_in(heads).notna().to_numpy()
    rest = list(table.columns[~across])
    sized = any(wanted.could_be_size(name) and holds_numbers(table[name]) for name in rest)
    # Without a column that names the rows, the first line is more likely data than a header.
    if across.sum() < LEAST_SIZES or sized or not rest or across[0]:
        return table
    require_shape(len(table) * int(across.sum()), len(rest) + 2)
    long = table.set_axis(np.where(across, heads, table.columns), axis=1).melt(
        rest, var_name="\0size", value_name="\0value", ignore_index=False
    )
    # In P,100,300,1000 the corner names the sizes, and the cells below it name what each row holds.
    corner = rest[0] if wanted.could_be_size(rest[0]) else None
    notes.append("The sizes are read from the header.")
    return long.rename(columns={corner: "variable", "\0size": corner or "size", "\0value": "value"})


def with_metrics_across(table: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    """A log with a row for each value, as MLflow's key,value,step, gets a column for each key."""
    keys = [name for name in table.columns if names.is_called(name, names.METRIC_KEY + "|curve")]
    values = [name for name in table.columns if names.key(name) == "value"]
    if {*keys, *values} & {*wanted.error, *wanted.accuracy, *wanted.by}:
        return table
    if not keys or len(values) != 1 or holds_numbers(table[keys[0]]):
        return table
    codes, distinct = pd.factorize(table[keys[0]])
    metrics = [str(metric).strip() for metric in distinct]
    asked = {*wanted.error, *wanted.accuracy}
    if not any(metric in asked or names.measure_rank(metric) is not None for metric in metrics):
        return table.rename(columns={keys[0]: "series"}) if "series" not in table else table
    require_shape(len(table), len(table.columns) + len(metrics))
    spread = {metric: table[values[0]].where(codes == i) for i, metric in enumerate(metrics)}
    rest = table.drop(columns=[keys[0], values[0]])
    return pd.concat([rest, pd.DataFrame(spread).drop(columns=rest.columns, errors="ignore")], axis=1)


def with_merged_cells_filled(table: pd.DataFrame, wanted: Wanted, notes: list[str]) -> pd.DataFrame:
    """A sheet that merges the cells of a name or a setting holds it only in the first row of each block."""
    for name in [] if "stopped_by" in table else table.columns:
        if names.is_called(name, names.LABEL) or names.is_scale(name) or name in (*wanted.by, *RHM.COLUMNS):
            # A row of units may come first, and one of totals last.
            at = np.flatnonzero(table[name].iloc[:-1].notna())
            spaced = len(at) and at[0] <= 1 and np.diff([*at, len(table)]).min() > 1
            if (
                spaced
                and table[name].isna().any()
                and not (np.diff(pd.factorize(table[name].iloc[at])[0]) == 0).any()
            ):
                notes.append(f"Empty cells of {name!r} are read as the one above, as merged cells are.")
                table = table.assign(**{name: table[name].ffill()})
    return table

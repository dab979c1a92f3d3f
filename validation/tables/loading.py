"""From a file, a run folder, a DataFrame or arrays to one table, indexed by where each row came from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zipf_rhm.empirics.sweeps.storage import TABLE, RunFolder, table_row
from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath
from zipf_rhm.validation.tables.formats import numbered, read_file
from zipf_rhm.validation.tables.refusals import require_shape
from zipf_rhm.validation.tables.text import HeaderScore, distinct_names

Source = StrPath | pd.DataFrame | Mapping[str, Any] | ArrayLike

HISTORY = "history"


def load_table(source: Source, score: HeaderScore, notes: list[str]) -> pd.DataFrame:
    """Whatever is skipped is added to `notes`."""
    if isinstance(source, str | os.PathLike):
        if records := RunFolder(path := Path(source).expanduser()).read():
            rows = [table_row(record) | {HISTORY: record.history} for record in records.values()]
            return pd.DataFrame(rows, index=pd.Index(list(records), name="run")).sort_values(["P", "seed"])
        table = read_file(path / TABLE if path.is_dir() else path, score, notes)
    elif isinstance(source, pd.DataFrame | pd.Series | Mapping) or holds_records(source):
        try:
            table = numbered(pd.DataFrame(source), 0)  # type: ignore[arg-type]
        except ValueError as error:
            raise InputError(
                f"the columns do not form a table ({error}): give lists of one length."
            ) from None
    else:
        raise InputError("the errors are missing: give a table, a file, a run folder, or sizes and errors.")
    require_shape(*table.shape)
    table = flattened(table)
    if not table.empty and table.iloc[:, 0].hasnans:
        table = table.dropna(how="all")
    if table.empty:
        raise InputError("the table has no rows of data: give one row per run, with its size and its error.")
    return table


def holds_records(source: object) -> bool:
    return isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """Plain names, and plain cells: a column of objects, as in {"config": {"n": 100}}, becomes several."""
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in table.columns]
    parts = []
    for name, column in table.set_axis(distinct_names(names), axis=1).items():
        sample = column.iloc[:: len(column) // 1000 + 1] if column.dtype == object else ()
        if any(isinstance(cell, dict) for cell in sample):
            inner = pd.json_normalize([cell if isinstance(cell, dict) else {} for cell in column])
            inner = inner.set_axis(column.index)
            parts += [part for _, part in flattened(inner.add_prefix(f"{name}.")).items()]
        elif isinstance(column.dtype, pd.CategoricalDtype):
            parts.append(column.astype(object).infer_objects())
        else:
            lists = any(isinstance(cell, list | np.ndarray) for cell in sample)
            parts.append(column.map(str, na_action="ignore") if lists else column)
    flat = pd.DataFrame({i: part.array for i, part in enumerate(parts)}, index=table.index, copy=False)
    return flat.set_axis(distinct_names(part.name for part in parts), axis=1)


def from_arrays(sizes: Any, errors: ArrayLike, size_axis: int | None) -> pd.DataFrame:
    """The axis of `errors` that runs over the sizes is found by its length, unless both have that length."""
    try:
        P: Any = np.ma.asarray(sizes)
        error: Any = np.ma.asarray(errors)
    except ValueError:
        raise InputError("the rows of errors differ in length: fill missing runs with NaN.") from None
    if size_axis not in (None, 0, 1, -1):
        raise InputError(f"size_axis = {size_axis!r} is not an axis of the errors: give 0 or 1.")
    P = P.ravel() if P.ndim == 2 and 1 in P.shape else P
    axes = [axis for axis, length in enumerate(error.shape) if length == P.size]
    axes = [axis for axis in axes if size_axis in (None, axis, axis - error.ndim)]
    if P.ndim != 1 or error.ndim > 2 or not axes or not error.size:
        raise InputError(
            f"sizes of shape {P.shape} do not match errors of shape {error.shape}: "
            "give n sizes, and errors of shape (n,), (seeds, n) or (n, seeds)."
        )
    if len(axes) > 1 and P.size > 1:
        raise InputError(
            f"errors of shape {error.shape} can be read either way: give size_axis=0 if each row is one "
            "size, as scikit-learn returns them, or size_axis=1 if each row is one seed."
        )
    require_shape(error.size, 3)
    position = np.indices(error.shape).reshape(error.ndim, -1)
    P = P[position[axes[0]]]
    values = np.ma.masked_where(np.ma.getmaskarray(P), error.ravel())
    table = pd.DataFrame({"P": pd.Series(P), "error": pd.Series(values)})
    if len(position) == 1:
        return table.rename_axis("entry")
    places = pd.MultiIndex.from_arrays(list(position)).to_flat_index().rename("entry")
    return table.assign(seed=position[1 - axes[0]]).set_axis(places)

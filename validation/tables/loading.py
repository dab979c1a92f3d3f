"""From a file, a run folder, a DataFrame or arrays to one table, indexed by where each row came from."""

import csv
import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath

Source = StrPath | pd.DataFrame | Mapping[str, Any] | ArrayLike

MAX_BYTES = 100_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 1000
HEADER_LINES = 100
SEPARATORS = ("\t", ";", ",", "|", " ")
BLANK = ' \t,;|"'
COMMENT = r"#(?:[ #]|$)|```|[|: ]*---[-|: ]*$"  # with the fences and rules of Markdown


def name_rows(rows: "pd.Index[Any]") -> str:
    """'line 7' or 'lines 7, 8, 9 and 40 more', for messages."""
    listed = ", ".join(str(row) for row in rows[:8])
    more = f" and {len(rows) - 8} more" if len(rows) > 8 else ""
    return f"{rows.name}{'s' if len(rows) > 1 else ''} {listed}{more}"


def load_table(
    source: Source, errors: ArrayLike | None, score_header: Callable[[list[str]], int], notes: list[str]
) -> pd.DataFrame:
    """`score_header` counts the wanted columns among some names. Whatever is skipped is added to `notes`."""
    if errors is not None:
        table = from_arrays(source, errors)
    elif isinstance(source, str | os.PathLike):
        table = from_path(Path(source), score_header, notes)
    elif isinstance(source, pd.DataFrame | Mapping):
        try:
            table = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(
                f"the columns do not form a table ({error}): give lists of one length."
            ) from None
        named_levels = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(named_levels) if named_levels else table
        table = table.reset_index(drop=True).rename_axis("row").rename(columns=str).dropna(how="all")
    else:
        raise InputError("the errors are missing: give a table, a file, a run folder, or sizes and errors.")
    require_rows(len(table))
    if table.empty:
        raise InputError("the table has no rows of data: give one row per run, with its size and its error.")
    return table


def require_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"the table has more than the limit of {MAX_ROWS:,} rows: split or thin it.")


def from_arrays(sizes: Any, errors: ArrayLike) -> pd.DataFrame:
    try:
        P, error = np.asarray(sizes), np.asarray(errors)
    except ValueError:
        raise InputError("the rows of errors differ in length: fill missing runs with NaN.") from None
    if P.ndim != 1 or error.ndim not in (1, 2) or error.shape[-1] != len(P):
        raise InputError(
            f"sizes of shape {P.shape} do not match errors of shape {error.shape}: "
            "give n sizes, and errors of shape (n,) or (seeds, n)."
        )
    table = pd.DataFrame({"P": np.broadcast_to(P, error.shape).ravel(), "error": error.ravel()})
    return table.rename_axis("entry")


def from_path(path: Path, score_header: Callable[[list[str]], int], notes: list[str]) -> pd.DataFrame:
    if (path / "records").is_dir():
        from zipf_rhm.empirics.sweeps.storage import load_runs

        return load_runs(path).rename_axis("run")
    if path.is_dir():
        path /= "runs.csv"
    if not path.exists():
        raise InputError(f"{path} does not exist: give a CSV or TSV file, or a folder that a sweep wrote.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path} has {size / 1e6:.0f} MB, above the limit of {MAX_BYTES / 1e6:.0f} MB: thin it."
        )
    try:
        return from_text(path.read_text(encoding="utf-8-sig"), score_header, notes)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'.") from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a table ({str(error).strip()}): check its quotes.") from None


def header_cells(line: str, separator: str) -> list[str]:
    # NumPy's savetxt writes its header as a comment.
    return next(csv.reader([line.removeprefix("# ").strip(" ")], delimiter=separator, skipinitialspace=True))


def find_header(lines: list[str], score_header: Callable[[list[str]], int]) -> tuple[int, str]:
    """The line and the separator of the header, which names the most wanted columns.

    A title may name them too, so among equals the line wins whose next row holds numbers and is as wide.
    """
    filled = [i for i, line in enumerate(lines[:HEADER_LINES]) if line.strip(BLANK)]
    if not filled:
        raise InputError(f"the file is empty in its first {HEADER_LINES} lines: start it with a header.")
    candidates = []
    for rank, separator in enumerate(SEPARATORS):
        rows = [header_cells(lines[i], separator)[: MAX_COLUMNS + 1] for i in filled]
        for number, cells, below in zip(filled, rows, [*rows[1:], []], strict=True):
            names = sum(bool(cell.strip()) for cell in cells)
            numbers = sum(cell.strip()[:1].isdigit() for cell in below)
            shape = (min(names, numbers, 2), names > 1, separator != " ", len(cells) == len(below))
            candidates.append((score_header(cells), shape, -rank, -number))
    *_, rank, number = max(candidates)
    return -number, SEPARATORS[-rank]


def from_text(text: str, score_header: Callable[[list[str]], int], notes: list[str]) -> pd.DataFrame:
    """Every cell as text, indexed by line number."""
    lines = pd.Series(text.replace("\0", "").rstrip("\x1a").split("\n"), dtype=object).str.strip(" ")
    lines.index = pd.RangeIndex(1, len(lines) + 1, name="line")
    require_rows(int((lines != "").sum()) - HEADER_LINES)
    first, separator = find_header(lines.iloc[:HEADER_LINES].tolist(), score_header)
    above, body = lines.iloc[:first], lines.iloc[first + 1 :]
    names = [" ".join(cell.split()) for cell in header_cells(lines.iloc[first], separator)]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"the table has {len(names)} columns, above the limit of {MAX_COLUMNS}: drop some.")

    # Comments become empty rows, so that line numbers survive. Spare columns catch cells beyond the header.
    comments = body.str.match(COMMENT)
    spare = max(0, min(max((line.count(separator) for line in body), default=0) + 1 - len(names), 20))
    cells = pd.read_csv(
        io.StringIO("\n".join([separator.join(["x"] * (len(names) + spare)), *body.mask(comments, "")])),
        sep=separator,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).iloc[1:]
    cells = cells.apply(lambda column: column.str.strip()).set_axis(body.index[: len(cells)])
    if len(spilt := cells.index[(cells.iloc[:, len(names) :] != "").any(axis=1)]):
        raise InputError(
            f"{name_rows(spilt[:1])} has more cells than the {len(names)} of the header: "
            "quote any value that holds the separator, or separate cells with semicolons."
        )
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    repeats = cells.index[(cells == names).all(axis=1)]
    for what, skipped in (
        ("above the header", above.index[above.str.strip(BLANK) != ""]),
        ("as a comment", body.index[comments]),
        ("as a repeat of the header", repeats),
    ):
        if len(skipped):
            notes.append(f"Skipped {what}: {name_rows(skipped)}.")
    named: pd.DataFrame = cells[(cells != "").any(axis=1)].drop(repeats).loc[:, cells.columns != ""]
    return named

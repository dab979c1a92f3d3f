"""Tables that people lay out, in text or on a sheet: finding the header, and skipping what is not data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import pandas as pd

from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables.refusals import LIMITS, name_rows, require_shape

# How many of the size and the error are among some names.
HeaderScore = Callable[[Sequence[str]], int]

HEADER_LINES = 100
SPARE_COLUMNS = 20
SEPARATORS = ("\t", ";", ",", "|", " ")
BLANK = ' \t,;|"'
LONG_DECIMAL = re.compile(r"-?\d+\.\d{6,}(?:e[-+]\d+)?")
COMMENT = re.compile(r" *(?:#(?:[ #]|$)|```|[|:][|: ]*---[-|: ]*$|---[-|: ]*$)")  # with Markdown's rules


def distinct_names(cells: Iterable[object]) -> list[str]:
    """Tidy, and distinct unless empty: a second 'error' becomes 'error (2)'."""
    names, seen = [], Counter[str]()
    for cell in cells:
        name = " ".join(str(cell).split())
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    return names


def header_merit(cells: Sequence[str], below: Sequence[str], score: HeaderScore) -> tuple[int, int, bool]:
    """A title may name the wanted columns too, so among equals the line wins that has numbers below it."""
    names = sum(bool(cell.strip()) for cell in cells)
    numbers = sum(cell.strip().lstrip("-.")[:1].isdigit() for cell in below)
    return min(score(cells), names), min(names, numbers, 2), names > 1


def split_line(line: str, separator: str) -> list[str]:
    # NumPy's savetxt writes its header as a comment.
    bare = re.sub(r"^#(?: |(?=[^\W\d]))", "", line.strip(" ")).strip(" ")
    return next(csv.reader([bare], delimiter=separator, skipinitialspace=True))[: LIMITS["columns"] + 1]


def find_header(lines: list[str], score: HeaderScore) -> tuple[int, list[str], str]:
    """The position and the cells of the header, and the separator of the rows."""
    filled = [i for i, line in enumerate(lines[:HEADER_LINES]) if line.strip(BLANK)]
    if not filled:
        raise InputError(f"the file is empty in its first {HEADER_LINES} lines: start it with a header.")
    split = {separator: [split_line(lines[i], separator) for i in filled] for separator in SEPARATORS}
    candidates = []
    for position, number in enumerate(filled):
        following = next((j for j in range(position + 1, len(filled)) if is_row(lines[filled[j]])), None)
        below = {name: [] if following is None else rows[following] for name, rows in split.items()}
        for rank, separator in enumerate(SEPARATORS):
            cells, used = split[separator][position], separator
            if len(below[separator]) == 1 < len(cells):
                # savetxt does not apply its delimiter to its header.
                used = next((other for other in SEPARATORS if is_numbers(below[other], len(cells))), used)
            same_shape = (separator != " ", len(cells) == len(below[used]))
            merit = (*header_merit(cells, below[used], score), *same_shape, -rank, -number)
            candidates.append((merit, number, cells, used))
    return max(candidates)[1:]


def is_row(line: str) -> bool:
    return not COMMENT.match(line)


def is_numbers(cells: list[str], count: int) -> bool:
    return len(cells) == count and all(re.fullmatch(r"[-+.\deE]+|nan", cell) for cell in cells)


def from_text(text: str, score: HeaderScore, notes: list[str]) -> pd.DataFrame:
    """Every cell as text, a float or NaN, indexed by line number."""
    try:
        return parse_text(text, score, notes)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"the file is not a table ({str(error).strip()}): check its quotes.") from None


def joined_levels(rows: Sequence[list[str]]) -> list[str] | None:
    """After groupby().agg(), pandas writes a row for each level of the columns, and one for the index."""
    if len({len(row) for row in rows}) > 1 or not any(rows[2]) or any(name[:1].isdigit() for name in rows[2]):
        return None
    columns = list(zip(*rows, strict=True))
    # Above the index stand only the names of the levels, in the first column.
    if any(index and (upper or lower) for upper, lower, index in columns[1:]):
        return None
    levels = [(upper, lower) for upper, lower, index in columns if not index and (upper or lower)]
    if not levels or not all(map(all, levels)):
        return None
    return [index or f"{upper} {lower}".strip() for upper, lower, index in columns]


def with_one_header_line(lines: list[str], score: HeaderScore) -> list[str]:
    filled = [i for i, line in enumerate(lines[:HEADER_LINES]) if line.strip(BLANK)]
    for numbers in zip(filled, filled[1:], filled[2:], strict=False):
        separator = max(SEPARATORS[:3], key=lines[numbers[0]].count)
        rows = [[cell.strip() for cell in next(csv.reader([lines[i]], delimiter=separator))] for i in numbers]
        if score(rows[0]) == 2 and all(rows[0]):
            break  # an ordinary header
        if names := joined_levels(rows):
            csv.writer(header := io.StringIO(), delimiter=separator).writerow(names)
            first, last = numbers[0], numbers[-1]
            return [
                *lines[:first],
                *[""] * (last - first),
                header.getvalue().rstrip("\r\n"),
                *lines[last + 1 :],
            ]
        if any(cell.lstrip("-.")[:1].isdigit() for cell in rows[1]):
            break  # the data have begun, and a row with gaps is no header
    return lines


def parse_text(text: str, score: HeaderScore, notes: list[str]) -> pd.DataFrame:
    text = text.replace("\0", "").rstrip("\x1a")
    require_shape(text.count("\n") // 2, 1)  # before it is split; every other line may be empty
    lines = with_one_header_line(text.split("\n"), score)
    first, header, separator = find_header(lines, score)
    body = lines[first + 1 :]
    require_shape(len(body) - body.count(""), len(header))
    marked = any(mark in text for mark in ("#", "```", "---"))
    comments = [i for i, line in enumerate(body) if COMMENT.match(line)] if marked else []
    for i in comments:
        body[i] = ""  # an empty row, so that line numbers survive
    # Spare columns catch the cells beyond the header.
    widest = max(map(str.count, body, repeat(separator)), default=0) + 1
    width = min(max(len(header), widest), len(header) + SPARE_COLUMNS)
    # Cells stay text until their meaning is known. Long decimals have only one, and are costly as text.
    leading = split_line(next(filter(None, body), ""), separator)
    floats = {i for i, cell in enumerate(leading) if LONG_DECIMAL.fullmatch(cell)}
    cells = pd.read_csv(
        io.BytesIO("\n".join([separator.join("0" * width), *body]).encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        dtype={i: object for i in range(width) if i not in floats},
        low_memory=False,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
    ).iloc[1:]
    cells.index = pd.RangeIndex(first + 2, first + 2 + len(cells), name="line")
    if len(spilt := cells.index[cells.iloc[:, len(header) :].notna().any(axis=1)]):
        raise InputError(
            f"{name_rows(spilt[:1])} has more cells than the {len(header)} of the header: "
            "quote any value that holds the separator, or separate cells with semicolons."
        )
    above = [i + 1 for i in range(first) if lines[i].strip(BLANK)]
    note_skipped("above the header", pd.Index(above, name="line"), notes)
    note_skipped("as a comment", pd.Index(comments, name="line") + first + 2, notes)
    return under_header(cells.iloc[:, : len(header)], header, notes)


def from_sheets(sheets: dict[Any, pd.DataFrame], score: HeaderScore, notes: list[str]) -> pd.DataFrame:
    """The sheet with the best header, and all that share it. Several are told apart by a column 'sheet'."""
    found = {}
    for name, grid in sheets.items():
        if len(grid := grid.set_axis(pd.RangeIndex(1, len(grid) + 1, name="row")).dropna(how="all")):
            rows = [[str(cell) for cell in row] for row in grid.head(HEADER_LINES).fillna("").to_numpy()]
            merits = list(map(header_merit, rows, [*rows[1:], []], repeat(score)))
            first = merits.index(max(merits))
            found[str(name)] = (max(merits), rows[first], grid, first)
    if not found:
        raise InputError("the workbook is empty: give one row per run, with its size and its error.")
    header = max(found.values(), key=lambda sheet: sheet[0])[1]
    chosen = {name: sheet[2:] for name, sheet in found.items() if sheet[1] == header}
    tables = []
    for name, (grid, first) in chosen.items():
        if len(chosen) > 1:
            grid = grid.set_axis(f"{name}!" + grid.index.astype(str))
        note_skipped("above the header", grid.index[:first], notes)
        table = under_header(grid.iloc[first + 1 :], header, notes)
        tables.append(table.assign(sheet=name) if len(chosen) > 1 else table)
    if others := [name for name in found if name not in chosen]:
        notes.append(f"Read {', '.join(chosen)}, and not the sheets with other columns: {', '.join(others)}.")
    return pd.concat(tables)


def under_header(cells: pd.DataFrame, header: list[str], notes: list[str]) -> pd.DataFrame:
    """The named columns, less any rows that repeat the header."""
    table = cells.set_axis(distinct_names(header), axis=1)
    written = [cell for cell in header if cell.strip()]
    if len(header) > 2 and not header[0].strip() and all(name[:1].isdigit() for name in table.columns[1:]):
        return table.rename(columns={"": "curve"})  # the empty corner of a table with sizes across the top
    table = table.loc[:, table.columns != ""]
    if written and (repeats := table.iloc[:, 0].isin([written[0], f"# {written[0]}"])).any():
        repeats &= table.iloc[:, -1].isin([written[-1]])
        note_skipped("as a repeat of the header", table.index[repeats], notes)
        table = table[~repeats]
    return table


def note_skipped(why: str, rows: "pd.Index[Any]", notes: list[str]) -> None:
    if len(rows):
        notes.append(f"Skipped {why}: {name_rows(rows)}.")

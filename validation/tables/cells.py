"""Numbers as people write them in tables: 1e5, 10k, 12%, 0,5, 1 000 and 1/2."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from zipf_rhm.arrays import BoolArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables.refusals import refuse_cells

MISSING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
SUFFIXES = {"": 0, "%": -2, "k": 3, "K": 3, "M": 6, "m": 6, "B": 9, "b": 9, "G": 9, "T": 12}
NUMBER = re.compile(r"([+-]?)([\d.,]*\d[.,]?)(?:(?:[eE]|[x*\u00d7]10\^)([+-]?\d{1,3}))?([%kKMmBbGT]?)")
DIGITS = re.compile(r"[0-9]+")
PLAIN_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
POWER = re.compile(r"(\d{1,9})(\^|\*\*|/)(-?\d{1,9})")
GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}")
DIGIT_GAP = re.compile(r"(?<=\d)[\s_'\u2019](?=\d{3}(?!\d))|\s+(?=[%a-zA-Z\u00d7])|(?<=[x\u00d7])\s+|^'")
# An error bar in the same cell, and what a tensor or a NumPy scalar leaves behind when it is printed.
ERROR_BAR = re.compile(r"(?:\u00b1|\+/?-|\$?\\pm)[^%]*")
WRAPPED = re.compile(r"(?:tensor|np\.\w+)\(([^,()]+)(?:,.*)?\)")
SUPERSCRIPT = re.compile("[\u207b\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+")
SAMPLE = 1000


def tidy(cell: object) -> str:
    # Superscripts go first, since normalising would turn 10^5 written with one into 105.
    text = unicodedata.normalize("NFKC", SUPERSCRIPT.sub(r"^\g<0>", str(cell).strip()[:200]))
    text = found[1] if (found := WRAPPED.fullmatch(text)) else ERROR_BAR.sub("", text).strip()
    return DIGIT_GAP.sub("", text).replace("\N{MINUS SIGN}", "-")


def sample(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The first filled cells: enough to tell what kind of column it is."""
    head = column.head(SAMPLE).dropna()
    return head if len(head) > SAMPLE // 10 else column.dropna().head(SAMPLE)


def cells_matching(column: "pd.Series[Any]", pattern: str) -> BoolArray:
    """Where a whole cell matches, whatever its case and padding."""
    if pd.api.types.is_numeric_dtype(column):
        return np.zeros(len(column), dtype=bool)
    codes, distinct = pd.factorize(column)
    match = re.compile(rf"\s*(?:{pattern})\s*", re.IGNORECASE).fullmatch
    return np.array([*map(bool, map(match, map(str, distinct.tolist()))), False])[codes]


def decimal_mark(text: str) -> str | None:
    """The decimal mark that `text` proves: '' if it has none, and None if it is open, as in 1,234."""
    if not (match := NUMBER.fullmatch(text)) or not (marks := re.findall("[.,]", match[2])):
        return ""
    if match[3] or not (grouped := GROUPED.fullmatch(match[2])):
        return str(marks[-1])
    return None if len(marks) == 1 else ".,"[grouped[1] == "."]


def decimal_marks(column: "pd.Series[Any]") -> set[str]:
    """The decimal marks that the first cells of `column` prove."""
    if pd.api.types.is_numeric_dtype(column):
        return set()
    texts = [cell for cell in sample(column).unique() if isinstance(cell, str)]
    return {mark for cell in texts if (mark := decimal_mark(tidy(cell)))}


def parse_number(text: str, mark: str) -> float:
    """`mark` settles the cells that could be read either way. Raises ValueError."""
    if text.lower() in MISSING:
        return math.nan
    if match := POWER.fullmatch(text):
        return (
            float(match[1]) / float(match[3]) if match[2] == "/" else math.pow(int(match[1]), int(match[3]))
        )
    if text.lower().lstrip("+") in ("inf", "infinity", "\N{INFINITY}"):
        return math.inf
    if not (match := NUMBER.fullmatch(text)):
        raise ValueError(text)
    whole, _, fraction = match[2].partition(decimal_mark(text) or mark)
    if not re.fullmatch(r"\d*", whole) and not GROUPED.fullmatch(whole):
        raise ValueError(text)
    power = int(match[3] or 0) + SUFFIXES[match[4]]
    return float(f"{match[1]}{re.sub('[.,]', '', whole)}.{fraction}e{power}")


def parse_column(
    column: "pd.Series[Any]", marks: Collection[str] = (), *, counts: bool = False
) -> "pd.Series[float]":
    """Floats, NaN where missing. `marks` are the decimal marks seen elsewhere in the table.

    A column of `counts` should hold whole numbers, so there 1,000 is a thousand unless shown otherwise.
    """
    if column.dtype.kind in "biuf":
        # By way of text, so that a float32 0.1 becomes the float64 0.1.
        return (column.astype(str) if column.dtype == np.float32 else column).astype(float)
    own = decimal_marks(column)
    known = own or set(marks)
    mark = "," if known == {","} else "."
    points_are_decimal = mark == "." and bool(own or not counts)
    if points_are_decimal and column.dtype.kind == "O":
        with contextlib.suppress(ValueError, TypeError):
            return column.astype(float)
    if pd.api.types.infer_dtype(column) == "string":
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            return column.astype(np.int64).astype(float)
        if own == {","} and not counts and "." not in "".join(written := column.fillna("nan").tolist()):
            with contextlib.suppress(ValueError):
                floats = [float(cell.replace(",", ".")) for cell in written]
                return pd.Series(floats, index=column.index, name=column.name)
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    # Most cells are plain, and reading those one by one with all the rules would be slow.
    plain = PLAIN_DECIMAL if points_are_decimal else DIGITS
    values = {
        cell: float(cell)
        for cell in cells
        if (plain.fullmatch(cell) if isinstance(cell, str) else isinstance(cell, int | float))
    }
    texts = {cell: tidy(cell) for cell in cells if cell not in values}
    for cell, text in texts.items():
        if decimal_mark(text) is None:
            # 1,234 is open unless other cells show the mark. Among counts, it is a thousand until they do.
            doubtful = (
                mark in text and not own and text[-1].isdigit()
                if counts
                else mark not in text and len(known) != 1
            )
            if doubtful or len(own) > 1:
                problem = "may hold a decimal mark or a thousands mark: write it as 1234 or 1.234e0"
                refuse_cells(column, column.isin([cell]), problem)
        try:
            values[cell] = parse_number(text, mark)
        except (ValueError, ArithmeticError):
            problem = "is not a number: write it like 0.25, 12%, 1e5 or 10k, or remove the row"
            refuse_cells(column, column.isin([cell]), problem)
    if with_percent := {cell for cell, text in texts.items() if text.endswith("%") and values[cell] > 0}:
        bare = [cell for cell in cells if values[cell] > 0 and cell not in with_percent]
        problem = "has no % sign, while other cells have one: use it in every cell or in none"
        refuse_cells(column, column.isin(bare), problem)
    numbers = np.array([*map(values.get, cells), math.nan])
    return pd.Series(numbers[codes], index=column.index, name=column.name)


def numbers_in(column: "pd.Series[Any]") -> "pd.Series[float]":
    """Floats, NaN where a cell is no number: for looking at a column, which refuses nothing."""
    with contextlib.suppress(InputError):
        return parse_column(column)
    codes, distinct = pd.factorize(column)
    mark, numbers = "," if decimal_marks(column) == {","} else ".", np.full(len(distinct) + 1, math.nan)
    for i, cell in enumerate(distinct.tolist()):
        with contextlib.suppress(ValueError, ArithmeticError):
            numbers[i] = parse_number(tidy(cell), mark)
    return pd.Series(numbers[codes], index=column.index, name=column.name)


def is_fractional(column: "pd.Series[Any]") -> bool:
    return bool((numbers_in(sample(column)) % 1).any())


def holds_numbers(column: "pd.Series[Any]") -> bool:
    cells = sample(column)
    cells = cells[[str(cell).strip().lower() not in MISSING for cell in cells]]
    return column.dtype.kind in "Ofiu" and 2 * numbers_in(cells).count() > len(cells)


def is_measured(column: "pd.Series[Any]") -> bool:
    """Whether it holds results, which seldom repeat, and not settings (a heuristic)."""
    cells = sample(column)
    return cells.nunique() > min(len(cells) / 2, 12) and holds_numbers(column)


def parse_sizes(name: str, sizes: Any) -> "pd.Series[float]":
    """Sizes given as an argument: one, a list, or text such as '1e6,10M'."""
    listed = (
        [size for size in sizes.split(",") if size.strip()] if isinstance(sizes, str) else np.ravel(sizes)
    )
    cells = pd.Series(listed, name=name, dtype=object)
    values = parse_column(cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="entry")))
    if len(bad := values[~values.between(0, math.inf, inclusive="neither")]):
        raise InputError(f"{name} has the size {bad.iloc[0]:g}: give finite sizes above 0.")
    return values

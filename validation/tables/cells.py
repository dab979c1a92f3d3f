"""Numbers as people write them in tables: 1e5, 10k, 12%, 0,5, 1 000 and 1/2."""

import contextlib
import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables.loading import name_rows

MISSING = {
    "",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    "?",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
}
SUFFIXES = {"": 0, "%": -2, "k": 3, "K": 3, "M": 6, "m": 6, "B": 9, "b": 9, "G": 9, "T": 12}
NUMBER = re.compile(r"([+-]?)([\d.,]*\d[.,]?)(?:(?:[eE]|[x*\u00d7]10\^)([+-]?\d{1,3}))?([%kKMmBbGT]?)")
POWER = re.compile(r"(\d{1,9})(\^|\*\*|/)(\d{1,9})")
GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}")
DIGIT_GAP = re.compile(r"(?<=\d)[\s_'\u2019](?=\d{3}(?!\d))|\s+(?=[%a-zA-Z\u00d7])|(?<=[x\u00d7])\s+|^'")


def tidy(cell: object) -> str:
    return DIGIT_GAP.sub("", str(cell).strip()).replace("\N{MINUS SIGN}", "-")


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
    return {mark for cell in column.unique()[:1000] if (mark := decimal_mark(tidy(cell)))}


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
    if pd.api.types.is_numeric_dtype(column):
        # By way of text, so that a float32 0.1 becomes the float64 0.1.
        return (column.astype(str) if column.dtype == np.float32 else column).astype(float)
    own = decimal_marks(column)
    known = own or set(marks)
    mark = "," if known == {","} else "."
    if mark == "." and (own or not counts):
        with contextlib.suppress(ValueError, TypeError):
            return column.astype(float)
    texts = {cell: tidy(cell) for cell in column.dropna().unique()}

    def refuse(cell: object, problem: str) -> InputError:
        where = name_rows(column.index[column == cell][:1])
        return InputError(f"{str(cell)[:40]!r} in column {column.name!r}, {where}, {problem}.")

    values = {}
    for cell, text in texts.items():
        if decimal_mark(text) is None:
            as_decimal = mark in text
            doubtful = (
                as_decimal and not own and text[-1].isdigit()
                if counts
                else not as_decimal and len(known) != 1
            )
            if doubtful or len(own) > 1:
                raise refuse(cell, "may hold a decimal mark or a thousands mark: write it as 1234 or 1.234e0")
        try:
            values[cell] = parse_number(text, mark)
        except (ValueError, ArithmeticError):
            raise refuse(
                cell, "is not a number: write it like 0.25, 12%, 1e5 or 10k, or remove the row"
            ) from None
    with_percent = {text.endswith("%") for cell, text in texts.items() if values[cell] > 0}
    if len(with_percent) > 1:
        bare = next(cell for cell, text in texts.items() if values[cell] > 0 and not text.endswith("%"))
        raise refuse(bare, "has no % sign, while other cells have one: use it in every cell or in none")
    return column.map(values).astype(float)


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

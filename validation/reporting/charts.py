"""A figure as plain data. It can be compared with an earlier one, and drawn, without knowing matplotlib."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray

COLUMN_WIDTH = 3.4  # inches: that of a journal, and of a saved panel
DPI = 200

Value = TypeVar("Value")


class Math(str):
    """A label of ours with $mathematics$ in it. Any other text is shown letter for letter."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Marks of one `series` share a colour. A mark of no series is a guide, in the colour of the text.

    The first mark of a series has no `name`, and stands for the series in the legend. Every other mark has
    one, and the legend explains each name once.
    """

    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    series: int | None = None
    name: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Mark):
    """`marker` replaces the series' own. With `on_edge`, y runs from 0 at the bottom to 1 at the top."""

    x_range: tuple[ArrayLike, ArrayLike] | None = None
    y_range: tuple[ArrayLike, ArrayLike] | None = None
    marker: str | None = None
    hollow: bool = False
    joined: bool = False
    on_edge: bool = False
    texts: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Mark):
    """The axes grow to hold it only if it is `measured`: a theory that falls to 0 must not stretch them."""

    dashes: int = 0  # 0 is solid, and other numbers are different patterns
    measured: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Band(Mark):
    """A shade that reaches `reach` to either side of the line through x and y."""

    reach: float


@dataclass(frozen=True, eq=False)
class Chart:
    """One panel. `series` holds the names, and `rows` replaces the numbers of the y axis, from the top."""

    marks: Sequence[Mark]
    series: Sequence[str]
    x_label: str
    y_label: str
    title: str = ""
    log: Literal["xy", "x", ""] = "xy"
    rows: Sequence[str] = ()
    x_ticks: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels side by side, or in rows of `columns`, saved as figures/`name`.png and .pdf."""

    name: str
    charts: Sequence[Chart]
    caption: str
    same_y: bool = False
    columns: int | None = None


def span(sizes: ArrayLike, count: int = 200) -> FloatArray:
    """Sizes for a line that reaches a little beyond the points."""
    return np.geomspace(np.min(sizes) / 1.3, np.max(sizes) * 1.3, count)


def error_bars(y: FloatArray, standard_error: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Ranges that stay positive, for a logarithmic axis."""
    return np.maximum(y - standard_error, y / 100), y + standard_error


def spread(values: Sequence[Value], count: int) -> list[Value]:
    """At most `count` of the `values`, evenly spaced from the first to the last."""
    places = np.linspace(0, len(values) - 1, min(count, len(values)))
    return [values[round(place)] for place in places]

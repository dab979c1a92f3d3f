"""What the figures of measured curves share: their points, their axes' names, and how many go in one."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.reporting.charts import Mark, Math, Points, Value, error_bars
from zipf_rhm.validation.reporting.wording import by_family
from zipf_rhm.validation.tables.reading import Reading

CURVES_IN_A_FIGURE = 5

SIZE_LABEL = Math("training set size $P$")


def packed(groups: Iterable[Sequence[Value]]) -> list[list[Value]]:
    """The members of each figure. A group is split only if it is too large for one, and then evenly."""

    def even_share(count: int) -> int:
        return math.ceil(count / math.ceil(count / CURVES_IN_A_FIGURE))

    figures, groups = list[list[Value]](), list(groups)
    for group in groups:
        share = even_share(len(group))
        for start in range(0, len(group), share):
            if not figures or len(figures[-1]) + share > even_share(sum(map(len, groups))):
                figures.append([])
            figures[-1] += group[start : start + share]
    return figures


def batches(results: Sequence[Analysis]) -> list[list[Analysis]]:
    """The curves of each figure, with each family together."""
    return packed(by_family(results))


def is_online(curve: MeasuredCurve) -> bool:
    return curve.group.get("protocol") == "online"


def axis_labels(curves: Sequence[MeasuredCurve], reading: Reading | None = None) -> tuple[str, str]:
    """The names of the columns that were read, unless they are our own."""
    size, error = (reading.size_name, reading.error_name) if reading else ("P", "error")
    if all(curve.task == "last_token" for curve in curves):
        error = "test loss above the Bayes loss"
    elif error == "error" and all(curve.rhm for curve in curves):
        error = "test error"
    if size == "P":
        size = Math("sentences seen $P$") if all(map(is_online, curves)) else SIZE_LABEL
    return size, error


def measured(curve: MeasuredCurve, series: int, scale: float = 1, error_scale: float = 1) -> list[Mark]:
    """Means with their standard errors, and the points that no fit uses, each kind with its own look."""
    x, y = curve.sizes / scale, curve.mean / error_scale
    low, high = error_bars(y, curve.standard_error / error_scale)
    used, failed = curve.usable, curve.failures > 0
    counts = np.char.add(
        np.char.add(curve.counts.astype(str), " of "), (curve.counts + curve.failures).astype(str)
    )
    marks: list[Mark] = [Points(x[used], y[used], series=series, y_range=(low[used], high[used]))]
    if (some := failed & (y > 0)).any():
        name, texts = "some runs failed", counts[some].tolist()
        marks.append(Points(x[some], y[some], series=series, name=name, hollow=True, texts=texts))
    for where, height, marker, name in (
        (curve.censored, 0.015, "v", "a mean of 0"),
        (curve.counts == 0, 0.985, "x", "all runs failed"),
    ):
        if where.any():
            heights = np.full(where.sum(), height)
            marks.append(
                Points(x[where], heights, series=series, name=name, marker=marker, hollow=True, on_edge=True)
            )
    return marks


def points_caption(curves: Sequence[MeasuredCurve]) -> str:
    several = any(curve.seeds > 1 for curve in curves)
    points = "Points are means over seeds, with standard errors." if several else "Points are single runs."
    failures = " A hollow point marked 'k of n' has k valid runs of n, and is left out of the fits."
    return points + failures * any(curve.failures.any() for curve in curves)


def unit_caption(curves: Sequence[MeasuredCurve]) -> str:
    if any(curve.rhm and len(curve.rhm.rare_layers) > 1 for curve in curves):
        return "x = P / P₀, where P₀ is the unit of size of the layer with the rarest rules."
    return "x = P / P₀, where P₀ = n_c m^(L-1)."

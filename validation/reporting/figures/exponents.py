"""The exponent of each curve, beside the theory's."""

from collections.abc import Iterator, Sequence

import numpy as np

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Points
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import MOST_CURVES
from zipf_rhm.validation.reporting.wording import expected_name

PLACE = 60


def exponents_chart(results: Sequence[Analysis]) -> Chart:
    quoted = [
        (row, it.value, it.low, it.high)
        for row, found in enumerate(results)
        if (it := found.verdict.exponent)
    ]
    rows, values, low, high = np.array(quoted, dtype=float).reshape(-1, 4).T
    marks: list[Mark] = [Points(values, rows, series=0, x_range=(low, high))]
    if expected := [(row, f.verdict.expected) for row, f in enumerate(results) if f.verdict.expected]:
        x = [value for _, value in expected for _ in range(3)]
        y = [row + offset for row, _ in expected for offset in (-0.5, 0.5, np.nan)]
        marks.append(Line(x, y, name=expected_name(results), dashes=1, measured=True))
    labels = [found.curve.label for found in results]
    return Chart(marks, ["measured"], "exponent", "", log="", rows=labels)


def figures(contents: Contents) -> Iterator[Figure]:
    shown = contents.curves[:MOST_CURVES]
    if any(found.shown for found in shown):
        gaps = " An empty row has no exponent to quote." * (not all(f.verdict.exponent for f in shown))
        yield Figure("exponents", [exponents_chart(shown)], "Exponents with 95% intervals." + gaps)

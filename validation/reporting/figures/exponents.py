"""The exponent of each curve, beside the theory's."""

from collections.abc import Iterator, Sequence

import numpy as np

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.verdict import TOLERANCE
from zipf_rhm.validation.reporting.charts import Band, Chart, Figure, Line, Mark, Points
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.wording import by_verdict, expected_name, subject

PLACE = 60


def exponents_chart(results: Sequence[Analysis]) -> Chart:
    groups = by_verdict(results)
    verdicts = list(enumerate(group[0].verdict for group in groups))
    quoted = [(row, it.value, it.low, it.high) for row, verdict in verdicts if (it := verdict.exponent)]
    rows, values, low, high = np.array(quoted, dtype=float).reshape(-1, 4).T
    marks: list[Mark] = [Points(values, rows, series=0, x_range=(low, high))]
    if expected := [(row, verdict.expected) for row, verdict in verdicts if verdict.expected]:
        x, y = list[float](), list[float]()
        for row, value in expected:
            # Neighbours with one value share a stroke, or its dots would start anew in each row.
            if x and (x[-1], y[-2]) == (value, row - 0.5):
                y[-2] += 1
            else:
                x, y = x + [value] * 3, [*y, row - 0.5, row + 0.5, np.nan]
        marks.append(Line(x, y, name=expected_name(results), dashes=1, measured=True))
        marks.append(Band(x, y, name=f"± {TOLERANCE}", reach=TOLERANCE))
    return Chart(marks, ["measured"], "exponent", "", log="", rows=[subject(group) for group in groups])


def figures(contents: Contents) -> Iterator[Figure]:
    shown = contents.curves
    if any(found.shown for found in shown):
        gaps = " An empty row has no exponent to quote." * (not all(f.verdict.exponent for f in shown))
        band = " One agrees with the theory if its whole interval lies in the band."
        caption = "Exponents with 95% intervals." + band * any(f.verdict.expected for f in shown) + gaps
        yield Figure("exponents", [exponents_chart(shown)], caption)

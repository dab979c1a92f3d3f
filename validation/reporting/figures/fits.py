"""Each curve with its fit and its predictions, then the residuals and the local slopes."""

from collections.abc import Iterator, Sequence

import numpy as np

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.slope import local_slopes
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Points, span
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import axis_labels, batches, measured, points_caption
from zipf_rhm.validation.reporting.wording import expected_name
from zipf_rhm.validation.tables.reading import Reading

PLACE = 40
MOST_SLOPES = 25  # between closer points, a slope is mostly noise


def fits_chart(results: Sequence[Analysis], reading: Reading | None = None) -> Chart:
    curves = [found.curve for found in results]
    marks = [mark for index, curve in enumerate(curves) for mark in measured(curve, index)]
    kinds = list(dict.fromkeys(found.shown.label for found in results if found.shown))
    for index, found in enumerate(results):
        if fit := found.shown:
            sizes = span(found.curve.sizes[found.fitted])
            marks.append(
                Line(sizes, fit.error(sizes), series=index, name=fit.label, dashes=kinds.index(fit.label))
            )
        if found.predictions:
            P, error, low, high = np.array(
                [(at.P, at.error, at.low, at.high) for at in found.predictions], float
            ).T
            interval = np.maximum(low, error / 100), np.minimum(high, error * 100)
            marks.append(Points(P, error, series=index, name="prediction", marker="*", y_range=interval))
    return Chart(marks, [curve.label for curve in curves], *axis_labels(curves, reading))


def residuals_chart(results: Sequence[Analysis], reading: Reading | None = None) -> Chart:
    curves, marks = [found.curve for found in results], list[Mark]()
    for index, (found, curve) in enumerate(zip(results, curves, strict=True)):
        used = found.fitted
        # An exact fit leaves only rounding, which must not fill the axis.
        y, bars = found.residuals[used].round(6), curve.standard_error[used] / curve.mean[used]
        marks.append(Points(curve.sizes[used], y, series=index, y_range=(y - bars, y + bars), joined=True))
    marks.append(Line(span(np.concatenate([curve.sizes for curve in curves]), 2), [0, 0], name="the fit"))
    size_label = axis_labels(curves, reading)[0]
    return Chart(marks, [curve.label for curve in curves], size_label, "ln(measured / fitted)", log="x")


def slopes_chart(results: Sequence[Analysis], reading: Reading | None = None) -> Chart:
    curves, marks = [found.curve for found in results], list[Mark]()
    for index, curve in enumerate(curves):
        sizes, slopes, bars = local_slopes(curve.coarsened(MOST_SLOPES))
        marks.append(Points(sizes, slopes, series=index, y_range=(slopes - bars, slopes + bars), joined=True))
    ends = span(np.concatenate([curve.sizes for curve in curves]), 2)
    expected = [found.verdict.expected for found in results]
    for value in dict.fromkeys(filter(None, expected)):
        series = expected.index(value) if expected.count(value) == 1 else None
        marks.append(
            Line(ends, [value] * 2, series=series, name=expected_name(results), dashes=1, measured=True)
        )
    size_label = axis_labels(curves, reading)[0]
    return Chart(marks, [curve.label for curve in curves], size_label, "local slope", log="x")


def figures(contents: Contents) -> Iterator[Figure]:
    for results in batches(contents.curves):
        curves, fitted = [found.curve for found in results], any(found.shown for found in results)
        if fitted or not any(curve.rhm for curve in curves):
            lines = " A line spans the points that its fit uses." * fitted
            stars = " Predictions have 95% intervals." * any(found.predictions for found in results)
            yield Figure(
                "fits", [fits_chart(results, contents.reading)], points_caption(curves) + lines + stars
            )
        if fitted:
            charts = [residuals_chart(results, contents.reading)]
            caption = "How far the points lie from their fit."
            # With a grammar, the cut-off at finite m bends every slope, and the collapse shows more.
            if not all(curve.rhm for curve in curves):
                charts.append(slopes_chart(results, contents.reading))
                caption += " The slope between neighbouring points is constant only for a pure power law."
            yield Figure("residuals", charts, caption)

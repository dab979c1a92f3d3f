"""The measured curves, beside theory curves in which nothing is fitted."""

import contextlib
from collections.abc import Iterator, Sequence

from zipf_rhm import theory
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.validation.fitting.comparison import predicted
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Math, span
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import axis_labels, batches, measured, points_caption
from zipf_rhm.validation.tables.reading import Reading

PLACE = 30


def usual_overlay(curves: Sequence[MeasuredCurve]) -> list[str]:
    """The exact staircase, and the heuristic that is closest to a network of those that all curves have."""
    if any(curve.task == "last_token" for curve in curves):
        return ["staircase", "softened"]
    try:
        for curve in curves:
            if curve.known_rhm:
                predicted(curve, curve.known_rhm, curve.sizes[:1], "refined")
    except InputError:
        return ["staircase", "smooth"]
    return ["staircase", "refined"]


def curves_chart(
    curves: Sequence[MeasuredCurve],
    overlay: Sequence[str],
    *,
    rescale: bool = False,
    reading: Reading | None = None,
) -> Chart:
    if rescale and not all(curve.scale for curve in curves):
        raise InputError("rescaling needs the grammar of every curve: give m and L as columns or options.")
    scales = [(curve.scale or 1) if rescale else 1 for curve in curves]
    marks = [mark for index, curve in enumerate(curves) for mark in measured(curve, index, scales[index])]
    for dashes, name in enumerate(overlay, start=1):
        for index, curve in enumerate(curves):
            if rhm := curve.known_rhm:
                require_choice("overlay", name, theory.CURVES)
                sizes, label = span(curve.sizes), theory.CURVES[name].label
                with contextlib.suppress(InputError):  # where the curve is undefined for this model or task
                    x, y = sizes / scales[index], predicted(curve, rhm, sizes, name).clip(min=1e-300)
                    marks.append(Line(x, y, series=index, name=label, dashes=dashes))
    size_label, error_label = axis_labels(curves, reading)
    x_label = Math(r"$P\,/\,(n_c\,m^{L-1})$") if rescale else size_label
    return Chart(marks, [curve.label for curve in curves], x_label, error_label)


def figures(contents: Contents) -> Iterator[Figure]:
    # A last-token curve has its theory in a figure of its own.
    for results in batches([found for found in contents.curves if found.curve.task != "last_token"]):
        curves = [found.curve for found in results]
        if any(curve.rhm for curve in curves):
            chart = curves_chart(curves, usual_overlay(curves), reading=contents.reading)
            lines = " Lines are theory, with nothing fitted." * any(isinstance(m, Line) for m in chart.marks)
            yield Figure("curves", [chart], points_caption(curves) + lines)

"""Curves of several m on common axes: as the paper has them, and corrected for finite m."""

from collections.abc import Iterator

import numpy as np

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.reporting.charts import (
    Chart,
    Figure,
    Line,
    Mark,
    Math,
    Points,
    error_bars,
    span,
    spread,
)
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import axis_labels, measured, points_caption, unit_caption
from zipf_rhm.validation.reporting.wording import UNNAMED_EXPONENT, exponent_name
from zipf_rhm.validation.tables.reading import Reading

PLACE = 10
MOST_TICKS = 7

# The title and the axes of each view.
VIEWS = {
    "paper": ("The paper's collapse", Math(r"$x = P\,/\,P_0$"), "test error"),
    "corrected": (
        "Corrected for finite m",
        Math(r"$x$ at $m = \infty$"),
        Math(r"test error at $m = \infty$"),
    ),
}


def titled(title: str, overlap: float | None) -> str:
    return title if overlap is None else f"{title}: gap {overlap:.2f}"


def view_chart(collapse: Collapse, name: str) -> Chart:
    view, (title, x_label, y_label), marks = collapse.views[name], VIEWS[name], list[Mark]()
    for index, line in enumerate(view.lines):
        bars = None if line.standard_error is None else error_bars(line.error, line.standard_error)
        marks.append(Points(line.x, line.error, series=index, y_range=bars, joined=True))
    if view.asymptote:
        rhm = (first := collapse.curves[0]).known_rhm
        called = exponent_name(first).replace(UNNAMED_EXPONENT, "slope")
        name = f"asymptote, {called} = {rhm.alpha:.3f}" if rhm and rhm.alpha else "asymptote"
        marks.append(Line(view.asymptote.x, view.asymptote.error, name=name, dashes=2))
        if collapse.joint and collapse.joint.exponent:
            marks.append(Points([], [], name=f"measured: {collapse.joint.exponent}", marker="none"))
    names = [curve.label for curve in collapse.curves]
    return Chart(marks, names, x_label, y_label, titled(title, view.overlap))


def fitted_chart(collapse: Collapse, reading: Reading | None = None) -> Chart:
    if collapse.scales is None:
        raise InputError(collapse.statement)
    curves, scales, marks = collapse.curves, collapse.scales, list[Mark]()
    for index, curve in enumerate(curves):
        marks += measured(curve, index, scales[index], collapse.error_scales[index])
    size_label, error_label = axis_labels(curves, reading)
    return Chart(
        marks,
        [curve.label for curve in curves],
        type(size_label)(f"{size_label} / fitted scale"),
        error_label + " / fitted scale" * (collapse.method == "both"),
        titled("Fitted scales", collapse.overlap["fitted"]),
    )


def collapse_chart(collapse: Collapse, view: str | None = None) -> Chart:
    views = [*collapse.views, "fitted"]
    require_choice("view", view := view or ("corrected" if "corrected" in views else "fitted"), views)
    return fitted_chart(collapse) if view == "fitted" else view_chart(collapse, view)


def scales_chart(collapse: Collapse) -> Chart:
    if collapse.scales is None or collapse.z is None or collapse.expected_z is None:
        raise InputError(collapse.statement)
    m, n_c = np.array([(c.rhm.m, c.rhm.n_c) for c in collapse.curves if c.rhm], dtype=float).T
    heights, ends = collapse.scales / n_c, span(m, 2)
    marks: list[Mark] = [Points(m, heights, series=0)]
    slopes = {
        f"z = {collapse.z:.2f}": collapse.z.value,
        f"L - 1 = {collapse.expected_z}": collapse.expected_z,
    }
    for dashes, (name, slope) in enumerate(slopes.items()):
        line = np.exp(np.log(heights).mean() + slope * (np.log(ends) - np.log(m).mean()))
        marks.append(Line(ends, line, name=name, dashes=dashes))
    labels = Math("rules per symbol $m$"), Math("fitted scale / $n_c$")
    return Chart(marks, ["fitted scale"], *labels, x_ticks=spread(sorted(set(m.tolist())), MOST_TICKS))


def figures(contents: Contents) -> Iterator[Figure]:
    for name, collapse in contents.collapses.items():
        views = list(collapse.views) if collapse.method == "model" else []
        charts = [view_chart(collapse, view) for view in views]
        if len(charts) < 2 and collapse.scales is not None:
            charts.append(fitted_chart(collapse, contents.reading))
        caption = [
            f"The collapse{f' at {name}' if name else ''}. {points_caption(collapse.curves)}",
            "The gap is the RMS distance in ln(error) between the curves.",
        ]
        if "paper" in views:
            caption.append(f"On the left, {unit_caption(collapse.curves)}")
        if "corrected" in views:
            law = "the given law" if collapse.curves[0].law_known else "the measured exponent"
            caption.append(f"On the right, the ranks beyond m are put back, as {law} has them.")
            if collapse.views["corrected"].asymptote:
                caption.append("The asymptote is derived from that, and its height is not fitted.")
        if charts:
            yield Figure("collapse", charts, " ".join(caption), same_y=True)

"""The figures of a report, with their captions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.reporting import plots
from zipf_rhm.validation.reporting.drawing import is_bulky, short
from zipf_rhm.validation.reporting.style import ASPECT, COLUMN_WIDTH, figure_files, new_figure

if TYPE_CHECKING:
    from zipf_rhm.validation.report import Report

PER_FIGURE = 5
MOST_CURVES = 30
MOST_COLLAPSES = 6

POINTS = "Points are means over seeds, with standard errors."
FAILURES = " A hollow point marked 'k of n' has only k valid runs of n, and is left out of the fits."
ZEROS = " A triangle on the lower edge is a mean of 0."


@dataclass(frozen=True)
class SavedFigure:
    section: str
    stem: str
    files: dict[str, bytes]
    columns: int
    caption: str


def panels(curves: Sequence[Curve], columns: int) -> tuple[Figure, list[Axes]]:
    """Taller where the legend goes above the axes."""
    legend_rows = (len(curves) + 2) * is_bulky([curve.label for curve in curves])
    return new_figure(1, columns, aspect=ASPECT + 0.035 * legend_rows)


def draw(report: "Report") -> Iterator[tuple[str, Figure, str]]:
    """The name, figure and caption of each."""
    results, reading = report.curves[:MOST_CURVES], report.reading
    if any(found.slope for found in results):
        figure, (ax,) = new_figure(aspect=0.3 + 0.11 * len(results))
        if max(len(found.curve.label) for found in results) > 22:
            figure.set_figwidth(2 * COLUMN_WIDTH)
        plots.plot_exponents(results, ax)
        yield "exponents", figure, "Estimates with 95% intervals. The one to quote is filled."

    size_label = plots.SIZE_LABEL if reading.size_name == "P" else short(reading.size_name)
    error_label = plots.ERROR_LABEL if reading.error_name == "error" else short(reading.error_name)
    per_figure = math.ceil(len(results) / math.ceil(len(results) / PER_FIGURE))
    for start in range(0, len(results), per_figure):
        shown = results[start : start + per_figure]
        curves = [found.curve for found in shown]
        points = (
            POINTS
            + FAILURES * any(c.failures.any() for c in curves)
            + ZEROS * any(c.censored.any() for c in curves)
        )
        if has_grammar := all(curve.scale for curve in curves):
            figure, (raw, rescaled) = panels(curves, 2)
            plots.plot_curves(curves, raw)
            plots.plot_curves(curves, rescaled, overlay=("eq7",), rescale=True)
            yield (
                "curves",
                figure,
                f"{points} Lines are theory, with nothing fitted. Right: sizes in the paper's unit.",
            )
        if has_grammar and not any(found.slope for found in shown):
            continue
        figure, (fits,) = panels(curves, 1)
        plots.plot_fits(shown, fits).set(xlabel=size_label, ylabel=error_label)
        stars = " Stars are predictions, with 95% intervals." * any(found.predictions for found in shown)
        yield (
            "fits",
            figure,
            f"{points} Lines are the finite-m model where it applies, else the power law.{stars}",
        )
        if any(found.slope for found in shown):
            figure, (residuals, slopes) = panels(curves, 2)
            plots.plot_residuals(shown, residuals).set(xlabel=size_label)
            plots.plot_local_slopes(shown, slopes).set(xlabel=size_label)
            yield (
                "residuals",
                figure,
                "Residuals of the fitted lines, and the local slope, which is flat only for a power law.",
            )

    for name, collapse in list(report.collapses.items())[:MOST_COLLAPSES]:
        if collapse.scales is not None:
            figure, axes = panels(collapse.curves, 2 if collapse.z else 1)
            plots.plot_collapse(collapse, axes[0])
            if collapse.z:
                plots.plot_scales(collapse, axes[1])
            lines = " Lines are the joint fit: each m has its own cut-off." * bool(collapse.joint)
            yield (
                "collapse",
                figure,
                f"The curves{f' at {name}' if name else ''}, each divided by its scale.{lines}",
            )


def draw_figures(report: "Report") -> list[SavedFigure]:
    saved: list[SavedFigure] = []
    for section, figure, caption in draw(report):
        number = 1 + sum(earlier.section == section for earlier in saved)
        stem = f"figures/{section}" + f"-{number}" * (number > 1)
        if section == "exponents" and len(report.curves) > MOST_CURVES:
            caption += f" Figures show the first {MOST_CURVES} curves; the tables hold all."
        saved.append(
            SavedFigure(
                section,
                stem,
                figure_files(figure, stem),
                round(figure.get_figwidth() / COLUMN_WIDTH),
                caption,
            )
        )
    return saved

"""Plots on your own axes, in your own matplotlib style.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. Further keywords, such as
`color`, `marker` or `label`, are those of `Axes.plot`, and apply to the measured points.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.findings import Findings, analyse, examine
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.rules import RuleByRule
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.reporting.charts import Chart
from zipf_rhm.validation.reporting.drawing import draw
from zipf_rhm.validation.reporting.figures.collapse import collapse_chart, scales_chart
from zipf_rhm.validation.reporting.figures.curves import curves_chart, usual_overlay
from zipf_rhm.validation.reporting.figures.exponents import exponents_chart
from zipf_rhm.validation.reporting.figures.fits import fits_chart, residuals_chart, slopes_chart
from zipf_rhm.validation.reporting.figures.history import history_chart
from zipf_rhm.validation.reporting.figures.last_token import entropies_chart
from zipf_rhm.validation.reporting.figures.rules import Member, members_of, ranks_chart, thresholds_chart

Curves = Findings | Analysis | MeasuredCurve | Iterable[Analysis | MeasuredCurve]


def plot(chart: Chart, ax: Axes | None, **style: Any) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    draw(chart, ax, **style)
    ax.legend()
    return ax


def _listed(curves: Curves) -> list[Analysis | MeasuredCurve]:
    given = curves.curves if isinstance(curves, Findings) else curves
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(isinstance(one, Analysis | MeasuredCurve) for one in listed):
        raise InputError(
            "there are no curves to plot: give report.curves, from report = validation.fit(...)."
        )
    return listed


def _measured(curves: Curves) -> list[MeasuredCurve]:
    return [one.curve if isinstance(one, Analysis) else one for one in _listed(curves)]


def _analysed(curves: Curves) -> list[Analysis]:
    return [one if isinstance(one, Analysis) else analyse(one) for one in _listed(curves)]


def _findings(curves: Curves) -> Findings:
    return curves if isinstance(curves, Findings) else examine(_measured(curves))


def _collapse(given: Curves | Collapse | None) -> Collapse:
    if isinstance(given, Collapse):
        return given
    if given is None or (found := next(iter(_findings(given).collapses.values()), None)) is None:
        raise InputError("there is no collapse to plot: it needs curves that differ in m alone.")
    return found


def _rules(given: Curves | RuleByRule) -> list[Member]:
    families = [given] if isinstance(given, RuleByRule) else _findings(given).rules.values()
    if not (members := [one for family in families for one in members_of(family)]):
        raise InputError("there are no errors by rank to plot: they need runs with the column error_by_rank.")
    return members


def plot_curves(
    curves: Curves,
    ax: Axes | None = None,
    *,
    overlay: str | Sequence[str] | None = "auto",
    rescale: bool = False,
    **style: Any,
) -> Axes:
    """Measured curves, such as `report.curves`, with the theory curves that `overlay` names.

    "auto" is the staircase and the refined curve, or the smooth one outside the refined curve's range.
    A theory curve is left out where it does not apply.
    With `rescale`, sizes are divided by the paper's n_c m^(L-1). `style` is as for `Axes.plot`.
    """
    shown, names = _measured(curves), [overlay] if isinstance(overlay, str) else list(overlay or ())
    return plot(
        curves_chart(shown, usual_overlay(shown) if names == ["auto"] else names, rescale=rescale),
        ax,
        **style,
    )


def plot_fits(results: Curves, ax: Axes | None = None, **style: Any) -> Axes:
    """Each of `report.curves` with its fit and its predictions. `style` is as for `Axes.plot`."""
    return plot(fits_chart(_analysed(results)), ax, **style)


def plot_residuals(results: Curves, ax: Axes | None = None, **style: Any) -> Axes:
    """ln(measured / fitted) for each of `report.curves`. `style` is as for `Axes.plot`."""
    return plot(residuals_chart(_analysed(results)), ax, **style)


def plot_local_slopes(results: Curves, ax: Axes | None = None, **style: Any) -> Axes:
    """The slope between neighbouring points, beside the theory's exponent. `style` is as for `Axes.plot`."""
    return plot(slopes_chart(_analysed(results)), ax, **style)


def plot_exponents(results: Curves, ax: Axes | None = None, **style: Any) -> Axes:
    """The exponent of each of `report.curves`, with its interval. `style` is as for `Axes.plot`."""
    return plot(exponents_chart(_analysed(results)), ax, **style)


def plot_collapse(
    collapse: Curves | Collapse | None, ax: Axes | None = None, *, view: str | None = None, **style: Any
) -> Axes:
    """`report.collapse`, or that of some of `report.curves`. `style` is as for `Axes.plot`.

    `view` is "paper" for sizes in units of n_c m^(L-1), "corrected" for that with the finite-m correction,
    or "fitted" for a fitted scale for each curve. The default is "corrected" where there is one.
    """
    return plot(collapse_chart(_collapse(collapse), view), ax, **style)


def plot_scales(collapse: Curves | Collapse | None, ax: Axes | None = None, **style: Any) -> Axes:
    """The fitted scales of `report.collapse` against m. `style` is as for `Axes.plot`."""
    return plot(scales_chart(_collapse(collapse)), ax, **style)


def plot_ranks(rules: Curves | RuleByRule, ax: Axes | None = None, **style: Any) -> Axes:
    """The error by rank of each of `report.curves`, against n x f_k. `style` is as for `Axes.plot`."""
    return plot(ranks_chart(_rules(rules)), ax, **style)


def plot_thresholds(rules: Curves | RuleByRule, ax: Axes | None = None, **style: Any) -> Axes:
    """The measured P_k of each of `report.curves`, against f_k. `style` is as for `Axes.plot`."""
    return plot(thresholds_chart(_rules(rules)), ax, **style)


def plot_history(
    history: pd.DataFrame | None, ax: Axes | None = None, *, against: str = "step", **style: Any
) -> Axes:
    """The test and training loss in `run.history` or `curve.history`, against "step" or "sentences_seen"."""
    if not isinstance(history, pd.DataFrame) or history.empty:
        raise InputError("there is no history to plot: train with history=True, and give run.history.")
    return plot(history_chart(history, against), ax, **style)


def plot_entropies(curve: Analysis | MeasuredCurve, ax: Axes | None = None, **style: Any) -> Axes:
    """One last-token curve's test loss, with the entropies H_0 to H_L. `style` is as for `Axes.plot`."""
    if len(curves := _measured(curve)) > 1:
        raise InputError(f"entropies belong to one curve, not {len(curves)}: give report.curves[0].")
    return plot(entropies_chart(curves[0]), ax, **style)

"""The kinds of panel in a reproduction, each as a chart of some measured series."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from zipf_rhm import theory
from zipf_rhm.theory.curves.tail import size_unit
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.findings import Findings, examine
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.scales import CNN, Series
from zipf_rhm.validation.reporting.charts import Chart, Line, Mark, Math, span
from zipf_rhm.validation.reporting.curve_marks import axis_labels, measured
from zipf_rhm.validation.reporting.figures.collapse import view_chart
from zipf_rhm.validation.reporting.figures.curves import curves_chart
from zipf_rhm.validation.reporting.figures.exponents import exponents_chart
from zipf_rhm.validation.reporting.figures.last_token import own_entropies
from zipf_rhm.validation.reporting.figures.rules import Member, ranks_chart, thresholds_chart
from zipf_rhm.validation.reporting.rank_plots import sensitivity_chart


def _order(series: Series) -> tuple[int, int, float, int]:
    rhm = series.rhm
    return rhm.L, rhm.layer or 0, float(rhm.a or 0), rhm.m


@dataclass(frozen=True)
class Measurements:
    curves: Mapping[Series, MeasuredCurve]
    probes: Mapping[Series, pd.DataFrame]

    @cached_property
    def classification(self) -> Findings:
        """What `fit` finds in the curves of the default CNN."""
        wanted = [series for series in self.curves if series.learner == CNN]
        return examine([self.curves[series] for series in sorted(wanted, key=_order)])

    @cached_property
    def last_token(self) -> Findings:
        return examine([curve for curve in self.curves.values() if curve.task == "last_token"])

    def analysis(self, series: Series) -> Analysis:
        findings = self.classification if series.learner == CNN else self.last_token
        return next(found for found in findings.curves if found.curve is self.curves[series])


Draw = Callable[[Sequence[Series], Measurements], Chart]


@dataclass(frozen=True)
class Panel:
    """`series` holds the curves by their labels. A `probed` panel also needs their trained networks."""

    title: str
    series: Mapping[str, Series]
    draw: Draw
    probed: bool = False

    def chart(self, data: Measurements) -> Chart:
        chart = self.draw(list(self.series.values()), data)
        curves = {label: data.curves[series] for label, series in self.series.items()}
        seeds = min(curve.seeds for curve in curves.values())
        draws_the_curves = list(chart.series) == [curve.label for curve in curves.values()]
        names = list(curves if draws_the_curves else chart.series)
        return replace(chart, title=chart.title or f"{self.title}; {seeds} seeds", series=names)


def against_theory(
    series: Sequence[Series],
    data: Measurements,
    *,
    overlay: Sequence[str] = ("eq6",),
    rescale: bool = False,
    power_law: bool = False,
) -> Chart:
    """`power_law` adds Eq. 7, which is one line for all the curves."""
    chart = curves_chart([data.curves[one] for one in series], overlay, rescale=rescale)
    if not power_law:
        return chart
    rhm, sizes = series[-1].rhm, span(data.curves[series[-1]].sizes, 2)
    errors = theory.predict(rhm, sizes, curve="eq7")
    line = Line(sizes / rhm.scale if rescale else sizes, errors, name="Eq. 7", dashes=2)
    return replace(chart, marks=[*chart.marks, line])


def corrected_collapse(series: Sequence[Series], data: Measurements) -> Chart:
    collapse = data.classification.collapses.get(data.curves[series[0]].family.name)
    if collapse is None or "corrected" not in collapse.views:
        return against_theory(series, data, overlay=(), rescale=True)
    return view_chart(collapse, "corrected")


def _members(series: Sequence[Series], data: Measurements) -> list[Member]:
    rules = data.classification.rules[data.curves[series[0]].family.name]
    return [(ranks, rules) for one in series for ranks in rules.curves if ranks.rhm == one.rhm]


def error_by_rank(series: Sequence[Series], data: Measurements) -> Chart:
    return replace(ranks_chart(_members(series, data)), title="")


def thresholds(series: Sequence[Series], data: Measurements) -> Chart:
    return replace(thresholds_chart(_members(series, data)), title="")


def sensitivity(series: Sequence[Series], data: Measurements) -> Chart:
    chart = sensitivity_chart(probes := data.probes[series[0]])
    names = {f"P = {P}": f"x = {P / series[0].rhm.scale:g}" for P in probes["P"]}
    return replace(chart, marks=[replace(mark, name=names.get(mark.name, "")) for mark in chart.marks])


def slope_line(found: Analysis, name: str, unit: float = 1, series: int | None = None) -> list[Mark]:
    """The theory's exponent is a slope and no height, so its line is put through the fitted points."""
    fitted = found.curve.within(found.fitted)
    if not (slope := found.verdict.expected) or not len(fitted.sizes):
        return []
    height, sizes = np.mean(fitted.log_errors + slope * fitted.log_sizes), span(fitted.sizes, 2)
    return [Line(sizes / unit, np.exp(height) * sizes**-slope, series=series, name=name, dashes=2)]


def against_exponent(series: Sequence[Series], data: Measurements) -> Chart:
    analyses, marks = list(map(data.analysis, series)), list[Mark]()
    for index, (one, found) in enumerate(zip(series, analyses, strict=True)):
        marks += measured(found.curve, index, unit := size_unit(one.rhm))
    if fit := found.model:
        sizes = span(found.curve.sizes[found.fitted])
        marks.append(Line(sizes / unit, fit.error(sizes), series=index, name=fit.label))
    marks += slope_line(found, f"derived slope, {one.rhm.alpha:.3g}", unit)
    return Chart(marks, [found.curve.label for found in analyses], Math(r"$x = P\,/\,P_0$"), "test error")


def exponents(series: Sequence[Series], data: Measurements, *, rows: Sequence[str]) -> Chart:
    return replace(exponents_chart(list(map(data.analysis, series))), rows=rows)


def excess_loss(series: Sequence[Series], data: Measurements) -> Chart:
    curves = [data.curves[one] for one in series]
    marks = [mark for index, curve in enumerate(curves) for mark in measured(curve, index)]
    for index, (one, curve) in enumerate(zip(series, curves, strict=True)):
        entropies, ends = own_entropies(curve), span(curve.sizes, 2)
        steps = entropies[1:-1] - entropies[-1]
        x, y = np.tile([*ends, np.nan], len(steps)), np.repeat(steps, 3)
        name = "each level's entropy, less the Bayes loss"
        marks.append(Line(x, y, series=index, name=name, dashes=1, measured=True))
        found = data.analysis(one)
        marks += slope_line(found, Math(rf"slope $\beta$ = {found.verdict.expected or 0:.3f}"), series=index)
    return Chart(marks, [curve.label for curve in curves], *axis_labels(curves))

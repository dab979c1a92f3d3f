"""The figures of a reproduction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zipf_rhm import theory
from zipf_rhm.empirics.outcome import VALID_ENDS
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.paper.criteria import FACTOR_TOLERANCE
from zipf_rhm.validation.paper.panels import Panel, Series
from zipf_rhm.validation.reporting.charts import span
from zipf_rhm.validation.reporting.plots import plot_curves
from zipf_rhm.validation.reporting.rank_plots import plot_error_by_rank, plot_learning_sizes, plot_sensitivity
from zipf_rhm.validation.reporting.style import GUIDE, new_figure, series_style, styled

MAX_COLUMNS = 4


def _grid(count: int, columns: int, remark: str) -> tuple[Figure, list[Axes]]:
    figure, axes = new_figure(count // columns, columns, aspect=0.88)
    figure.supxlabel(remark, fontsize=6, color=GUIDE, wrap=True)
    return figure, axes


def _draw_panel(ax: Axes, panel: Panel, curves: Mapping[Series, Curve]) -> None:
    drawn = [replace(curves[series], label=series.label) for series in panel.series]
    plot_curves(drawn, ax, overlay=panel.overlay, rescale=panel.collapsed)
    ax.set_title(panel.title)
    if panel.power_law:
        rhm, sizes = panel.series[-1].rhm, span(drawn[-1].sizes)
        x = sizes / rhm.scale if panel.collapsed else sizes
        ax.plot(x, theory.predict(rhm, sizes, curve="eq7"), ":", color="black", label="Eq. 7", scaley=False)
        ax.legend()


@styled()
def draw_panels(panels: Sequence[Panel], curves: Mapping[Series, Curve], remark: str) -> Figure:
    figure, axes = _grid(len(panels), min(len(panels), MAX_COLUMNS), remark)
    for ax, panel in zip(axes, panels, strict=True):
        _draw_panel(ax, panel, curves)
    return figure


@styled()
def draw_mechanism(probes: Mapping[RHM, pd.DataFrame], remark: str) -> Figure:
    figure, axes = _grid(3 * len(probes), 3, remark)
    for row, (rhm, table) in enumerate(probes.items()):
        failed = sorted(set(table["P"][~table["stopped_by"].isin(VALID_ENDS)]))
        table = table[~table["P"].isin(failed)]
        title = f"L = {rhm.L}, m = {rhm.m}, a = {rhm.a}" + (
            f"; failed runs at P = {failed}" if failed else ""
        )
        plot_error_by_rank(table, rhm, axes[3 * row]).set_title(title)
        plot_learning_sizes(table, rhm, axes[3 * row + 1])
        plot_sensitivity(table[np.isin(table["P"] / rhm.scale, (1, 10, 100))], axes[3 * row + 2])
    return figure


@styled()
def draw_scores(points: pd.DataFrame, remark: str) -> Figure:
    """Predicted against measured, in the band of the tolerance. Predictions near 0 sit on the edge."""
    names, ends = ("eq6", "smooth", "refined"), np.array([3e-3, 1.1])
    figure, axes = _grid(len(names), len(names), remark)
    for ax, name in zip(axes, names, strict=True):
        ax.fill_between(
            ends, ends / FACTOR_TOLERANCE, ends * FACTOR_TOLERANCE, color=GUIDE, alpha=0.15, linewidth=0
        )
        for index, (L, rows) in enumerate(points.groupby("L")):
            ax.plot(
                rows["error"],
                rows[name].clip(lower=ends[0]),
                linestyle="none",
                label=f"L = {L}",
                clip_on=False,
                **series_style(index),
            )
        ax.set(xscale="log", yscale="log", xlim=(8e-3, 1.1), ylim=ends, title=theory.CURVES[name].label)
        ax.set(xlabel="measured error", ylabel="predicted error")
        ax.legend()
    return figure

"""Plots of curves and fits. Each takes the axes to draw on, or makes them, and returns them."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from zipf_rhm import theory
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.slope import local_slopes
from zipf_rhm.validation.fitting.verdict import NAMES
from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.reporting.drawing import (
    axes_or_new,
    draw_curve,
    draw_points,
    finish_curves,
    legend,
    log_axes,
    short,
    span,
)
from zipf_rhm.validation.reporting.style import COLOURS, GUIDE, series_style, styled

SIZE_LABEL, ERROR_LABEL = "training set size $P$", "test error"
THEORY_STYLES: tuple[Any, ...] = (":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
JOINED: dict[str, Any] = {"linestyle": "-", "linewidth": 0.5}


@styled()
def plot_curves(
    curves: Sequence[Curve],
    ax: Axes | None = None,
    *,
    overlay: Sequence[str] = ("staircase", "refined"),
    rescale: bool = False,
) -> Axes:
    """Measured curves, with the theory curves named in `overlay` wherever they are defined.

    With `rescale`, sizes are divided by the paper's n_c m^(L-1).
    """
    ax = axes_or_new(ax)
    if rescale and not all(curve.scale for curve in curves):
        raise InputError("rescaling needs the grammar of every curve: give m and L as columns or options.")
    scales = [(curve.scale or 1) if rescale else 1 for curve in curves]
    for index, (curve, scale) in enumerate(zip(curves, scales, strict=True)):
        draw_curve(ax, curve, index, scale)
    finish_curves(ax, curves, r"$P\,/\,(n_c\,m^{L-1})$" if rescale else SIZE_LABEL, ERROR_LABEL)

    keys = {}
    for position, name in enumerate(overlay if any(curve.known_rhm for curve in curves) else ()):
        require_choice("curve", name, theory.CURVES)
        line: dict[str, Any] = {"linestyle": THEORY_STYLES[position % len(THEORY_STYLES)], "linewidth": 0.9}
        for index, (curve, scale) in enumerate(zip(curves, scales, strict=True)):
            with contextlib.suppress(InputError):
                if curve.known_rhm:
                    errors = theory.predict(curve.known_rhm, sizes := span(curve.sizes), curve=name)
                    ax.plot(
                        sizes / scale, errors.clip(min=1e-300), color=series_style(index)["color"], **line
                    )
                    keys[name] = Line2D([], [], color=GUIDE, label=theory.CURVES[name].label, **line)
    legend(ax, list(keys.values()))
    return ax


@styled()
def plot_fits(results: Sequence[Analysis], ax: Axes | None = None) -> Axes:
    """Each curve with its fit (the finite-m model, else the power law, else the line) and its predictions."""
    ax = axes_or_new(ax)
    for index, found in enumerate(results):
        draw_curve(ax, found.curve, index)
        for at in found.predictions:
            colour = series_style(index)["color"]
            ax.plot(at.P, at.error, marker="*", markersize=6, color=colour)
            if at.low is not None and at.high is not None:
                ax.vlines(
                    at.P,
                    max(at.low, at.error / 100),
                    min(at.high, at.error * 100),
                    color=colour,
                    alpha=0.35,
                    linewidth=3,
                )
    finish_curves(ax, [found.curve for found in results], SIZE_LABEL, ERROR_LABEL)
    for index, found in enumerate(results):
        if found.shown:
            sizes = span(found.curve.sizes[found.curve.usable])
            ax.plot(sizes, found.shown.error(sizes), color=series_style(index)["color"], linewidth=0.8)
    legend(ax)
    return ax


@styled()
def plot_residuals(results: Sequence[Analysis], ax: Axes | None = None) -> Axes:
    """ln(measured / fitted), with the standard errors over seeds."""
    ax = axes_or_new(ax)
    ax.axhline(0, color=GUIDE, linewidth=0.6)
    for index, found in enumerate(results):
        curve, used = found.curve, found.curve.usable
        bars = curve.standard_error[used] / curve.mean[used]
        draw_points(
            ax, curve.sizes[used], found.residuals[used], bars, index, label=short(curve.label), **JOINED
        )
    log_axes(ax, SIZE_LABEL, "ln(measured / fitted)", log_y=False)
    if len(results) > 1:
        legend(ax)
    return ax


@styled()
def plot_local_slopes(results: Sequence[Analysis], ax: Axes | None = None) -> Axes:
    """The slope between neighbouring points, which is flat only for a pure power law, and a/(1+a) dotted."""
    ax = axes_or_new(ax)
    for index, found in enumerate(results):
        sizes, slopes, bars = local_slopes(found.curve.coarsened(25))
        draw_points(ax, sizes, slopes, bars, index, **JOINED)
        if found.alpha:
            shared = sum(other.alpha == found.alpha for other in results) > 1
            ax.axhline(
                found.alpha,
                color=GUIDE if shared else series_style(index)["color"],
                linestyle=":",
                linewidth=0.9,
            )
    log_axes(ax, SIZE_LABEL, r"local slope, $-\,d\ln\varepsilon\,/\,d\ln P$", log_y=False)
    if any(found.alpha for found in results):
        legend(ax, [Line2D([], [], color=GUIDE, linestyle=":", label="$a/(1+a)$")])
    return ax


@styled()
def plot_exponents(results: Sequence[Analysis], ax: Axes | None = None) -> Axes:
    """The estimates of each curve with their intervals. The one to quote is filled."""
    ax, keys, values = axes_or_new(ax), {}, [0.0]
    for row, found in enumerate(results):
        for index, (name, fit) in enumerate(found.fits.items()):
            if fit:
                y, style = row + 0.2 * (index - 1.5), series_style((2 - index) % 4)
                style["linestyle"] = "none"
                if fit.exponent.low is not None and fit.exponent.high is not None:
                    ax.hlines(y, fit.exponent.low, fit.exponent.high, color=style["color"], linewidth=0.9)
                face = style["color"] if name == found.verdict.quote else "white"
                ax.plot(fit.exponent.value, y, markerfacecolor=face, **style)
                keys[name] = Line2D([], [], label=NAMES[name], markerfacecolor="white", **style)
                values.append(fit.exponent.value)
        if found.alpha:
            ax.vlines(found.alpha, row - 0.45, row + 0.45, color=COLOURS[-1], linestyle=":", linewidth=1)
            keys["theory"] = Line2D([], [], color=COLOURS[-1], linestyle=":", label="$a/(1+a)$")
    left, right = ax.get_xlim()
    ax.set(xlim=(max(left, min(values) - 0.2), min(right, max(*values, 0.8) * 1.4)), xlabel="exponent")
    ax.set_yticks(range(len(results)), [short(found.curve.label) for found in results])
    ax.set_ylim(len(results) - 0.5, -0.5)
    if keys:
        ax.legend(
            handles=list(keys.values()),
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=2,
            borderaxespad=0.2,
            columnspacing=0.8,
        )
    return ax


@styled()
def plot_collapse(collapse: Collapse, ax: Axes | None = None) -> Axes:
    """The curves, each divided by its fitted scale."""
    ax = axes_or_new(ax)
    if collapse.scales is None:
        raise InputError(collapse.statement)
    for index, curve in enumerate(collapse.curves):
        draw_curve(ax, curve, index, collapse.scales[index], collapse.error_scales[index])
    finish_curves(
        ax,
        collapse.curves,
        "$P$ / fitted scale",
        ERROR_LABEL + " / fitted scale" * (collapse.method == "both"),
    )
    for index, curve in enumerate(collapse.curves):
        if collapse.joint:
            sizes = span(curve.sizes[curve.usable])
            errors = collapse.joint.error(sizes, index)
            ax.plot(sizes / collapse.scales[index], errors, color=series_style(index)["color"], linewidth=0.8)
    legend(ax)
    return ax


@styled()
def plot_scales(collapse: Collapse, ax: Axes | None = None) -> Axes:
    """The fitted scales against m, with the slopes z and L - 1."""
    ax = axes_or_new(ax)
    if collapse.scales is None or collapse.z is None or collapse.expected_z is None:
        raise InputError(collapse.statement)
    m, n_c = np.array(
        [(c.structure.m, c.structure.n_c) for c in collapse.curves if c.structure], dtype=float
    ).T
    heights, ends = collapse.scales / n_c, span(m, 2)
    for index in range(len(m)):
        ax.plot(m[index], heights[index], **series_style(index), zorder=3)
    for slope, style, label in (
        (collapse.z.value, "-", f"$z$ = {collapse.z:.2f}"),
        (collapse.expected_z, ":", f"$L-1$ = {collapse.expected_z}"),
    ):
        ax.plot(
            ends,
            np.exp(np.log(heights).mean() + slope * (np.log(ends) - np.log(m).mean())),
            style,
            color=GUIDE,
            label=label,
        )
    log_axes(ax, "rules per symbol $m$", "fitted scale / $n_c$")
    ax.set_xticks(np.unique(m), [f"{value:g}" for value in np.unique(m)])
    legend(ax)
    return ax

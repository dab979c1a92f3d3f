"""What the plots share: points, failed runs, log axes and legends."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.measured import UNNAMED, Curve
from zipf_rhm.validation.reporting.style import new_figure, plain, series_style
from zipf_rhm.validation.reporting.summary import printable

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
CROWDED = 2000  # points, beyond which a line replaces the markers
DENSE = 40  # points, beyond which markers shrink and lose their error bars


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure()[1][0] if ax is None else ax


def short(text: str) -> str:
    """A user's text, safe and brief enough for a label."""
    return plain(printable(text if len(text) <= 56 else f"{text[:27]}...{text[-26:]}"))


def power_label(value: float, _: float) -> str:
    """In plain text: typesetting ticks as mathematics would be a third of a figure's cost."""
    return "10" + str(round(np.log10(value))).translate(SUPERSCRIPTS)


def log_axes(ax: Axes, x_label: str, y_label: str, *, log_y: bool = True) -> None:
    """Call it after drawing: a narrow range gets ticks between the powers of ten."""
    for axis, set_scale in ((ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale))[: 1 + log_y]:
        set_scale("log")
        low, high = axis.get_view_interval()
        axis.set_minor_locator(NullLocator())
        if high > 40 * low:
            axis.set_major_formatter(power_label)
        else:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(5))
            axis.set_major_formatter(lambda value, _: f"{value:.4g}".replace("e+0", "e").replace("e+", "e"))
    ax.set(xlabel=x_label, ylabel=y_label)


def draw_points(ax: Axes, x: FloatArray, y: FloatArray, bars: FloatArray, index: int, **style: Any) -> None:
    style = series_style(index) | {"linestyle": "none"} | style
    if len(x) > DENSE:
        style["markersize"] = 1.2
    if len(x) > CROWDED:
        style |= {"marker": "none", "linestyle": "-", "linewidth": 0.5, "alpha": 0.5}
    ax.plot(x, y, **style)
    if len(x) <= DENSE and (bars > 0).any():
        ax.vlines(x, y - bars, y + bars, color=style["color"], linewidth=0.7)


def draw_curve(ax: Axes, curve: Curve, index: int, scale: float = 1, error_scale: float = 1) -> None:
    """Means with their standard errors. A point with failed runs is hollow, and marked 'k of n'.

    Points without a logarithm sit on an edge: a mean of 0 at the bottom, and no valid run at the top.
    """
    x, y, colour = curve.sizes / scale, curve.mean / error_scale, series_style(index)["color"]
    bars = np.minimum(curve.standard_error / error_scale, 0.99 * y)
    draw_points(ax, x[curve.usable], y[curve.usable], bars[curve.usable], index, label=short(curve.label))
    edge = {"transform": ax.get_xaxis_transform(), "linestyle": "none", "color": colour, "clip_on": False}
    failed = curve.failures > 0
    if (hollow := failed & (y > 0)).any():
        draw_points(ax, x[hollow], y[hollow], bars[hollow], index, markerfacecolor="white")
    for points, height, marker in ((curve.censored, 0.015, "v"), (curve.counts == 0, 0.985, "x")):
        if points.any():
            ax.plot(x[points], np.full(points.sum(), height), marker=marker, markerfacecolor="white", **edge)
    for j in np.flatnonzero(failed)[:DENSE]:
        ax.annotate(
            f"{curve.counts[j]} of {curve.counts[j] + curve.failures[j]}",
            (x[j], y[j] if hollow[j] else 0.015 if curve.censored[j] else 0.985),
            xycoords="data" if hollow[j] else ax.get_xaxis_transform(),
            xytext=(0, 4 + 7 * (index % 3)) if curve.counts[j] else (0, -9 - 7 * (index % 7)),
            textcoords="offset points",
            ha="center",
            fontsize=6,
            color=colour,
        )


def finish_curves(ax: Axes, curves: Sequence[Curve], x_label: str, y_label: str) -> None:
    """Scale the axes to what is drawn so far, and hold them there, so that theory cannot stretch them."""
    if not any((curve.mean > 0).any() for curve in curves):
        ax.set_ylim(1e-3, 1)
    log_axes(ax, x_label, y_label)
    ax.margins(0.06, 0.12)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())


def split_labels(labels: Sequence[str]) -> tuple[str, list[str]]:
    """What all `labels` share, as a title, and what is left of each."""
    parts = [label.split(", ") for label in labels]
    shared = (
        [part for part in parts[0] if all(part in own and len(own) > 1 for own in parts)] if parts else []
    )
    rests = [", ".join(part for part in own if part not in shared) for own in parts]
    return (", ".join(shared), rests) if all(rests) else ("", list(labels))


def is_bulky(labels: Sequence[str]) -> bool:
    """Whether a legend of `labels` would cover the data, and so goes above the axes."""
    return any(len(label) > 22 for label in split_labels(labels)[1])


def legend(ax: Axes, extra: Sequence[Line2D] = ()) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if labels == [UNNAMED]:
        handles, labels = [], []
    title, rests = split_labels(labels)
    place: dict[str, Any] = (
        {"loc": "lower left", "bbox_to_anchor": (0, 1)} if is_bulky(labels) else {"loc": "best"}
    )
    if title and is_bulky(labels):
        place |= {"title": title, "alignment": "left"}
    elif title:
        ax.set_title(title)
    if handles or extra:
        texts = [
            *(f" {rest}" if rest.startswith("_") else rest for rest in rests),
            *(str(line.get_label()) for line in extra),
        ]
        ax.legend([*handles, *extra], texts, **place)


def span(sizes: FloatArray, count: int = 200) -> FloatArray:
    return np.geomspace(sizes.min() / 1.3, sizes.max() * 1.3, count)

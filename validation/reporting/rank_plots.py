"""The mechanism by rank: figures of the tables of `error_by_rank` and `synonym_sensitivity`."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.reporting.drawing import axes_or_new, legend, log_axes
from zipf_rhm.validation.reporting.style import COLOURS, GUIDE, series_style, styled

MAX_RANKS_DRAWN = 6
LINE_STYLES: tuple[Any, ...] = ("-", "--", ":", "-.")


def crossing(sizes: FloatArray, errors: FloatArray, level: float) -> float:
    """The size at which the error last falls through `level`, interpolated in ln P; NaN if it never does."""
    above = np.flatnonzero(errors > level)
    if not len(above) or (last := above[-1]) == len(errors) - 1:
        return math.nan
    part = (errors[last] - level) / (errors[last] - errors[last + 1])
    return float(sizes[last] ** (1 - part) * sizes[last + 1] ** part)


def _threshold(rhm: RHM, rank: int, layer: int | None) -> float:
    return float(rhm.scale / rhm.probabilities[(layer or rhm.layer or 1) - 1][rank - 1])


def _by_rank(table: pd.DataFrame) -> pd.DataFrame:
    """Mean errors, with a row for each P and a column for each rank."""
    return table.pivot_table(index="P", columns="rank", values="error")


def learning_sizes(errors: pd.DataFrame, rhm: RHM, layer: int | None = None) -> pd.DataFrame:
    """For each rank, the P at which its error falls to half of chance, beside the paper's P_k.

    `errors` joins the tables of `empirics.error_by_rank` over sizes and seeds. `learnt_at` is NaN where the
    sizes do not bracket it.
    """
    means, level = _by_rank(errors), (1 - 1 / rhm.n_c) / 2
    rows = [
        (
            rank,
            crossing(means.index.to_numpy(float), means[rank].to_numpy(), level),
            _threshold(rhm, rank, layer),
        )
        for rank in map(int, means.columns)
    ]
    return pd.DataFrame(rows, columns=["rank", "learnt_at", "P_k"])


@styled()
def plot_error_by_rank(
    errors: pd.DataFrame, rhm: RHM, ax: Axes | None = None, *, layer: int | None = None
) -> Axes:
    """The error given the rarest rank, against P / P_k. Eq. 6 assumes a step at 1."""
    ax, means = axes_or_new(ax), _by_rank(errors)
    places = np.unique(np.geomspace(1, len(means.columns), MAX_RANKS_DRAWN).round().astype(int)) - 1
    for index, rank in enumerate(map(int, means.columns[places])):
        ax.plot(
            means.index / _threshold(rhm, rank, layer),
            means[rank],
            label=f"k = {rank}",
            **series_style(index),
        )
    log_axes(ax, "$P\\,/\\,P_k$", "error if the rarest rule has rank k", log_y=False)
    low, high = ax.get_xlim()
    ax.plot([low, 1, 1, high], [1, 1, 0, 0], ":", color=GUIDE, label="Eq. 6", scalex=False)
    legend(ax)
    return ax


@styled()
def plot_learning_sizes(
    errors: pd.DataFrame, rhm: RHM, ax: Axes | None = None, *, layer: int | None = None
) -> Axes:
    """The size at which each rule is learnt, beside P_k, and beside P_k shared over the rule's positions."""
    ax, sizes = axes_or_new(ax), learning_sizes(errors, rhm, layer)
    ax.plot(sizes["rank"], sizes.learnt_at, linestyle="none", label="measured", **series_style(0))
    ax.plot(sizes["rank"], sizes.P_k, ":", color=GUIDE, label="$P_k$")
    if (n := rhm.choices(layer or rhm.layer or 1)) > 1:
        ax.plot(sizes["rank"], sizes.P_k / n, "--", color=GUIDE, label=f"$P_k$ / {n} positions")
    log_axes(ax, "rank k", "P at half of chance")
    legend(ax)
    return ax


@styled()
def plot_sensitivity(sensitivity: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each hidden layer's sensitivity to a synonym, by rank, at up to four sizes: the largest is solid."""
    ax, keys = axes_or_new(ax), []
    sizes = np.unique(sensitivity["P"])[::-1]
    shown = sizes[np.unique(np.linspace(0, len(sizes) - 1, len(LINE_STYLES)).round().astype(int))]
    for P, line in zip(shown, LINE_STYLES, strict=False):
        means = sensitivity[sensitivity["P"] == P].pivot_table(
            index="rank", columns="hidden_layer", values="sensitivity"
        )
        for layer in map(int, means.columns):
            label = f"hidden layer {layer}" if line == "-" else None
            ax.plot(means.index, means[layer], line, color=COLOURS[(layer - 1) % len(COLOURS)], label=label)
        keys.append(Line2D([], [], linestyle=line, color=GUIDE, label=f"P = {P}"))
    log_axes(ax, "rank k of the synonym", "sensitivity", log_y=False)
    ax.set_ylim(0, None)
    ax.legend(handles=[*ax.get_legend_handles_labels()[0], *keys], loc="upper left", bbox_to_anchor=(1, 1))
    return ax

"""Plots of the tables of `empirics.error_by_rank` and `synonym_sensitivity`, joined over sizes and seeds."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.learning_sizes import learning_sizes, means_by_rank, paper_threshold
from zipf_rhm.validation.reporting.charts import Chart, Line, Mark, Math, Points, span, spread
from zipf_rhm.validation.reporting.plots import plot

MOST_RANKS, MOST_SIZES = 6, 4


def plot_error_by_rank(
    errors: pd.DataFrame, rhm: RHM, ax: Axes | None = None, *, layer: int | None = None, **style: Any
) -> Axes:
    """The error given the rarest rank, against P / P_k. Eq. 6 assumes a step at 1."""
    means = means_by_rank(errors)
    places = np.unique(np.geomspace(1, len(means.columns), MOST_RANKS).round().astype(int)) - 1
    ranks = [int(rank) for rank in means.columns[places]]
    sizes = [means.index.to_numpy() / paper_threshold(rhm, rank, layer) for rank in ranks]
    marks: list[Mark] = [Points(sizes[i], means[rank], series=i, joined=True) for i, rank in enumerate(ranks)]
    low, high = span(np.append(sizes, 1), 2)
    marks.append(Line([low, 1, 1, high], [1, 1, 0, 0], name="Eq. 6", dashes=1))
    labels = Math(r"$P\,/\,P_k$"), Math("error if the rarest rule has rank $k$")
    return plot(Chart(marks, [f"k = {rank}" for rank in ranks], *labels, log="x"), ax, **style)


def plot_learning_sizes(
    errors: pd.DataFrame, rhm: RHM, ax: Axes | None = None, *, layer: int | None = None, **style: Any
) -> Axes:
    """The size at which each rule is learnt, beside P_k, and beside P_k shared over the rule's positions."""
    sizes = learning_sizes(errors, rhm, layer)
    marks = [
        Points(sizes["rank"], sizes.learnt_at, series=0),
        Line(sizes["rank"], sizes.P_k, name=Math("$P_k$"), dashes=1, measured=True),
    ]
    if (n := rhm.choices(layer or rhm.rare_layer)) > 1:
        name = Math(f"$P_k$ / {n} positions")
        marks.append(Line(sizes["rank"], sizes.P_k / n, name=name, dashes=2, measured=True))
    return plot(Chart(marks, ["measured"], Math("rank $k$"), Math("$P$ at half of chance")), ax, **style)


def sensitivity_chart(sensitivity: pd.DataFrame) -> Chart:
    layers, marks = sorted(set(sensitivity["hidden_layer"])), list[Mark]()
    marks += [Line([], [], series=index, measured=True) for index in range(len(layers))]
    for dashes, P in enumerate(spread(sorted(set(sensitivity["P"]), reverse=True), MOST_SIZES)):
        rows = sensitivity[sensitivity["P"] == P]
        means = rows.pivot_table(index="rank", columns="hidden_layer", values="sensitivity")
        marks += [
            Line(means.index, means[layer], series=index, name=f"P = {P}", dashes=dashes, measured=True)
            for index, layer in enumerate(layers)
        ]
    names = [f"hidden layer {layer}" for layer in layers]
    return Chart(marks, names, Math("rank $k$ of the synonym"), "sensitivity", log="x")


def plot_sensitivity(sensitivity: pd.DataFrame, ax: Axes | None = None, **style: Any) -> Axes:
    """Each hidden layer's sensitivity to a synonym, by rank, at up to four sizes: the largest is solid."""
    return plot(sensitivity_chart(sensitivity), ax, **style)

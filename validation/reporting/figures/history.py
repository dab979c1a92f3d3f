"""The loss during training, for runs that recorded it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from zipf_rhm.errors import require_choice
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, spread
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import CURVES_IN_A_FIGURE, is_online

PLACE = 70
LOSSES = {"test_loss": "test loss", "train_loss": "training loss"}
AXES = {"step": "training step", "sentences_seen": "sentences seen"}


def history_chart(history: pd.DataFrame, against: str = "step", title: str = "") -> Chart:
    """`history` is that of one run, or of several with the columns P and seed, of which one seed is drawn."""
    require_choice("against", against, AXES)
    if "seed" in history:
        history = history[history["seed"] == history["seed"].min()]
    history = history[history[against] > 0]

    def loss(rows: pd.DataFrame, column: str, **looks: Any) -> Line:
        known = rows[rows[column] > 0]
        dashes = list(LOSSES).index(column)
        return Line(*known[[against, column]].to_numpy(float).T, dashes=dashes, measured=True, **looks)

    sizes = spread(sorted(set(history.get("P", ()))), CURVES_IN_A_FIGURE)
    if len(sizes) < 2:
        marks = [loss(history, column, series=index) for index, column in enumerate(LOSSES)]
        return Chart(marks, list(LOSSES.values()), AXES[against], "loss", title)
    marks = [Line([], [], series=index, measured=True) for index in range(len(sizes))] + [
        loss(history[history["P"] == P], column, series=index, name=name)
        for index, P in enumerate(sizes)
        for column, name in LOSSES.items()
    ]
    return Chart(marks, [f"P = {P:.12g}" for P in sizes], AXES[against], "loss", title)


def figures(contents: Contents) -> Iterator[Figure]:
    for curve in (found.curve for found in contents.curves):
        if (history := curve.history) is None:
            continue
        online = is_online(curve)
        # Online, each size is a moment of one training, which the largest holds whole.
        shown = history[history["P"] == history["P"].max()] if online else history
        chart = history_chart(shown, "sentences_seen" if online else "step", curve.label)
        yield Figure("history", [chart], f"The loss during training, for seed {shown['seed'].min()}.")

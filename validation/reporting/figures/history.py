"""The loss during training, for runs that recorded it."""

from collections.abc import Iterator

import pandas as pd

from zipf_rhm.errors import require_choice
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, spread
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import CURVES_IN_A_FIGURE, MOST_FIGURES

PLACE = 70
AXES = {"step": "training step", "sentences_seen": "sentences seen"}


def history_chart(history: pd.DataFrame, against: str = "step", title: str = "") -> Chart:
    """`history` is that of one run, or of several with the columns P and seed, of which one seed is drawn."""
    require_choice("against", against, AXES)
    if "seed" in history:
        history = history[history["seed"] == history["seed"].min()]
    runs = {f"P = {P:.12g}": rows for P, rows in history.groupby("P")} if "P" in history else {"run": history}
    names, marks = spread(list(runs), CURVES_IN_A_FIGURE), list[Mark]()
    for index, name in enumerate(names):
        rows = runs[name][runs[name][against] > 0]
        marks.append(Line([], [], series=index, measured=True))
        for dashes, (column, loss) in enumerate({"test_loss": "test", "train_loss": "training"}.items()):
            known = rows[rows[column] > 0]
            x, y = known[against].to_numpy(float), known[column].to_numpy(float)
            marks.append(Line(x, y, series=index, name=f"{loss} loss", dashes=dashes, measured=True))
    return Chart(marks, names, AXES[against], "loss", title)


def figures(contents: Contents) -> Iterator[Figure]:
    recorded = [(curve, curve.history) for curve in contents.reading.curves if curve.history is not None]
    for curve, history in recorded[:MOST_FIGURES]:
        online = curve.group.get("protocol") == "online"
        # Online, each size is a moment of one training, which the largest holds whole.
        shown = history[history["P"] == history["P"].max()] if online else history
        title = curve.label if len(contents.curves) > 1 else ""
        chart = history_chart(shown, "sentences_seen" if online else "step", title)
        yield Figure("history", [chart], f"The loss during training, for seed {shown['seed'].min()}.")

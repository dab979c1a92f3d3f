"""The figure of signal and noise against P."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from zipf_rhm.files import StrPath
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Math, Points, error_bars, span
from zipf_rhm.validation.reporting.layout import laid_out
from zipf_rhm.validation.reporting.plots import plot
from zipf_rhm.validation.reporting.style import figure_files


def signal_noise_chart(measured: pd.DataFrame) -> Chart:
    def points(rows: pd.DataFrame, x: str, y: str, **looks: Any) -> Points:
        sizes, values, errors = rows[[x, y, f"{y}_se"]].to_numpy(float).T
        return Points(sizes, values, y_range=error_bars(values, errors), **looks)

    # In these units the signal is the same for every rank (Eq. 5).
    signal, reach = (
        measured["signal_predicted"].iloc[0],
        span(measured[["P", "threshold"]].to_numpy(float), 2),
    )
    marks: list[Mark] = [Line(reach, [signal] * 2, name="exact signal", dashes=2)]
    names = []
    for index, (rank, rows) in enumerate(measured.groupby("rank")):
        first, ends = rows.iloc[0], span(np.append(rows["P"], rows["threshold"]).astype(float), 2)
        names.append(f"noise, k = {rank}")
        marks += [
            points(rows, "P", "noise", series=index),
            Line(ends, first["noise_predicted"] * first["P"] / ends, series=index, name="exact noise"),
            points(rows[:1], "threshold", "signal", series=index, name=Math("signal, at $P_k$"), hollow=True),
        ]
    labels = Math("training sentences $P$"), Math(r"variance, in units of $p(y|\mu)$")
    return Chart(marks, names, *labels, "Sampling noise by rank, and the signal")


def plot_signal_noise(measured: pd.DataFrame, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw the table of `measure_signal_noise`: measurements as points, and predictions as lines."""
    return plot(signal_noise_chart(measured), ax, **style)


def save_signal_noise(measured: pd.DataFrame, folder: StrPath) -> tuple[Path, ...]:
    """Write signal_noise.csv, .png and .pdf in `folder`, and return their paths."""
    figure = Figure("signal_noise", [signal_noise_chart(measured)], "")
    files = {"signal_noise.csv": measured.to_csv(index=False).encode()}
    files |= figure_files(laid_out(figure), figure.name)
    OutputFolder(folder, "signal_noise").write(files)
    return tuple(Path(folder) / name for name in files)

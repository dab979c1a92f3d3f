"""The figure of signal and noise against P."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from zipf_rhm.files import StrPath
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.validation.reporting.style import figure_files, new_figure, series_style, styled


@styled()
def plot_signal_noise(measured: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the table of `measure_signal_noise`: measurements as points, and predictions as lines."""
    ax = new_figure()[1][0] if ax is None else ax
    # In these units the signal is the same for every rank (Eq. 5).
    ax.axhline(measured["signal_predicted"].iloc[0], color="black", linestyle="--", label="signal")
    for index, (rank, rows) in enumerate(measured.groupby("rank")):
        style, first = series_style(index), rows.iloc[0]
        ends = np.array([min(first["P"], first["threshold"]), max(rows["P"].max(), first["threshold"])])
        ax.plot(ends, first["noise_predicted"] * first["P"] / ends, color=style["color"])
        label = f"noise, $k={rank}$"
        ax.errorbar(rows["P"], rows["noise"], rows["noise_se"], linestyle="", label=label, **style)
        hollow: dict[str, Any] = style | {"markerfacecolor": "white", "markersize": 5, "zorder": 4}
        ax.errorbar(first["threshold"], first["signal"], first["signal_se"], **hollow)
    ax.set(xscale="log", yscale="log", xlabel="training sentences $P$")
    ax.set(ylabel=r"variance, in units of $p(y|\mu)$")
    ax.set_title("Lines: exact. Points: measured (hollow: signal, at $P_k$)", fontsize=7)
    ax.legend(loc="upper right")
    return ax


def save_signal_noise(measured: pd.DataFrame, folder: StrPath) -> tuple[Path, ...]:
    """Write signal_noise.csv, .png and .pdf in `folder`, and return their paths."""
    figure, (ax,) = new_figure()
    plot_signal_noise(measured, ax)
    files = {"signal_noise.csv": measured.to_csv(index=False).encode()} | figure_files(figure, "signal_noise")
    OutputFolder(folder, "signal_noise").write(files)
    return tuple(Path(folder) / name for name in files)

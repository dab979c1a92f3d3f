"""The look of every figure: a journal column wide, safe for colour-blind readers, free of global state."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLUMN_WIDTH = 3.4  # inches
ASPECT = 0.8
DPI = 300

# The palette of Okabe and Ito (2008), less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<")
GUIDE = "#666666"

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.labelspacing": 0.3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.8,
    "text.usetex": False,
    "text.parse_math": True,
    "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style inside a `with` block, or a function decorated with `@styled()`, and nowhere else."""
    with matplotlib.rc_context(RC):
        yield


@styled()
def new_figure(rows: int = 1, columns: int = 1, *, aspect: float = ASPECT) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each one column wide, and its axes row by row. pyplot never hears of it."""
    figure = Figure(figsize=(columns * COLUMN_WIDTH, rows * COLUMN_WIDTH * aspect), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def series_style(index: int) -> dict[str, Any]:
    """Colour and marker of the index-th series. Both change, so that series differ in greyscale too."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def plain(text: str) -> str:
    """`text` as a label that matplotlib draws as it is: no mathtext, and no hiding of `_name` in legends."""
    escaped = text.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


@styled()
def figure_files(figure: Figure, stem: str) -> dict[str, bytes]:
    """The contents of `stem`.png and `stem`.pdf, by name, for `OutputFolder.write`."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI)
    # The layout is settled by now, and solving it again would double the cost of the PDF.
    figure.set_layout_engine("none")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}

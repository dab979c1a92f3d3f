"""The look of the figures that we save: a journal column wide, and safe for colour-blind readers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib import rcsetup
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, Locator, LogLocator, MaxNLocator, NullLocator

from zipf_rhm.validation.reporting.charts import DPI
from zipf_rhm.validation.reporting.recording import Recording

FEWEST_TICKS = 3

# The palette of Okabe and Ito (2008), less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

RC: dict[Any, Any] = {
    "figure.dpi": DPI,
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "text.hinting": "no_hinting",  # text is saved as outlines, and hinted text would measure otherwise
    "axes.titlesize": 8,
    "axes.titley": 1,
    "axes.labelsize": 8,
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.xmargin": 0.06,
    "axes.ymargin": 0.08,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.edgecolor": "0.85",  # without a frame, the samples in a legend pass for data
    "legend.fancybox": False,
    "patch.linewidth": 0.5,
    "legend.handlelength": 1.8,
    "legend.labelspacing": 0.3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.8,
}

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SYMBOLS = {
    "_k": "ₖ",
    r"\infty": "∞",
    r"\beta": "β",
    r"\mu": "μ",
    r"\gamma": "\N{GREEK SMALL LETTER GAMMA}",
    r"\cdot": "·",
    r"\,": " ",
} | {f"_{n}": chr(0x2080 + n) for n in range(10)}


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, in a `with` block or a function decorated with `@styled()`."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    changed = {name: value for name, value in defaults.items() if matplotlib.rcParams[name] != value}
    with matplotlib.rc_context(changed | RC):
        yield


def without_mathtext(text: str) -> str:
    """Formulas in Unicode where it has their symbols: loading the typesetter costs as much as two panels."""

    def formula(found: re.Match[str]) -> str:
        written = found[1]
        for command, symbol in SYMBOLS.items():
            written = written.replace(command, symbol)
        return found[0] if re.search(r"[\\_^{]", written) else written

    return re.sub(r"(?<!\\)\$(.+?)\$", formula, text)


def tick_label(tick: float) -> str:
    written = f"{tick:.10g}"
    if not 1e-4 <= abs(tick) < 1e6 and tick:
        written = np.format_float_scientific(float(written), trim="-", exp_digits=1).replace("+", "")
    return written.replace("-", "\N{MINUS SIGN}")


def settle_ticks(axis: Axis) -> None:
    """A few fixed ticks with plain labels. Minor ticks and typeset labels would be half of the cost."""
    if isinstance(axis.get_major_locator(), FixedLocator):
        return
    low, high = sorted(axis.get_view_interval())

    def inside(locator: Locator) -> list[float]:
        return [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]

    logarithmic = axis.get_scale() == "log"
    if logarithmic and len(ticks := inside(LogLocator(numticks=8))) >= FEWEST_TICKS:
        labels = ["10" + str(round(np.log10(tick))).translate(SUPERSCRIPTS) for tick in ticks]
    else:
        finer = [LogLocator(subs=(1, 3)), LogLocator(subs=(1, 2, 5))] if logarithmic else []
        for locator in (*finer, MaxNLocator(5, steps=(1, 2, 5, 10), min_n_ticks=FEWEST_TICKS)):
            if len(ticks := inside(locator)) >= FEWEST_TICKS:
                break
        labels = [tick_label(tick if abs(tick) > 1e-9 * (high - low) else 0) for tick in ticks]
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(ticks, labels)


def settle(figure: Figure) -> None:
    """Fix the ticks and the texts of a finished figure in their quickest form."""
    for ax in figure.axes:
        settle_ticks(ax.xaxis)
        settle_ticks(ax.yaxis)
    for text in figure.findobj(Text):
        text.set_text(without_mathtext(text.get_text()))


@styled()
def figure_files(figure: Figure, stem: str) -> dict[str, bytes]:
    """The contents of `stem`.png and `stem`.pdf, by name, for `OutputFolder.write`."""
    settle(figure)
    recording = Recording(figure)
    return {
        f"{stem}.png": recording.saved(format="png", dpi=DPI, pil_kwargs={"compress_level": 2}),
        f"{stem}.pdf": recording.saved(format="pdf", metadata={"CreationDate": None}),
    }

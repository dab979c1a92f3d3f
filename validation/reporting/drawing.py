"""Drawing a chart on matplotlib axes, in whatever style is in force."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import cbook, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from zipf_rhm import latex
from zipf_rhm.validation.measured import UNNAMED
from zipf_rhm.validation.reporting.charts import Band, Chart, Line, Mark, Math, Points
from zipf_rhm.validation.reporting.wording import label_parts, printable

MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<")
DASHES: tuple[Any, ...] = ("-", ":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)), (0, (8, 2)))
MEASURED = "measured"  # the name of a series that has none
DENSE = 40  # points, beyond which markers shrink and lose their error bars
CROWDED = 2000  # points, beyond which a line replaces the markers
LONGEST_LABEL = 64  # characters


def shortened(text: str) -> str:
    half = LONGEST_LABEL // 2 - 1
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def literal(text: str) -> str:
    """`text` as matplotlib needs it to show it unchanged. A legend would skip a name that starts with _."""
    if isinstance(text, Math):
        return text
    shown = latex.escape(printable(text)) if rcParams["text.usetex"] else printable(text).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def label(text: str) -> str:
    return text if isinstance(text, Math) else literal(shortened(text))


def split_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """What all `names` share, for a title, and what is left of each."""
    parts = list(map(label_parts, names))
    shared = [part for part in parts[0] if all(part in own for own in parts)] if len(parts) > 1 else []
    rests = [", ".join(part for part in own if part not in shared) for own in parts]
    return (", ".join(shared), rests) if shared and all(rests) else ("", list(names))


def looks(mark: Mark) -> dict[str, Any]:
    """What tells this kind of mark from the others of its series."""
    width, size, count = rcParams["lines.linewidth"], rcParams["lines.markersize"], np.size(mark.x)
    if isinstance(mark, Line):
        return {"marker": "none", "linestyle": DASHES[mark.dashes % len(DASHES)], "linewidth": 0.8 * width}
    assert isinstance(mark, Points)
    if count > CROWDED:
        return {"marker": "none", "linestyle": "-", "linewidth": 0.5 * width, "alpha": 0.5}
    return (
        {"linestyle": "-" if mark.joined else "none", "linewidth": 0.5 * width}
        | ({"marker": mark.marker} if mark.marker else {})
        | ({"markerfacecolor": "none"} if mark.hollow else {})
        | ({"markersize": 0.45 * size} if count > DENSE else {})
    )


def add_line(ax: Axes, mark: Mark, style: dict[str, Any]) -> Line2D:
    x, y = np.atleast_1d(mark.x), np.atleast_1d(mark.y)
    if isinstance(mark, Points) and mark.on_edge:
        ax.update_datalim(np.column_stack([x, y]), updatey=False)
        style = style | {"transform": ax.get_xaxis_transform(), "clip_on": False}
    elif not isinstance(mark, Line) or mark.measured:
        return ax.plot(x, y, **style)[0]
    ax.add_artist(line := Line2D(x, y, **style))
    return line


def add_details(ax: Axes, points: Points, line: Line2D) -> None:
    """The error bars and texts of `points`, which `line` shows."""
    x, y = np.atleast_1d(points.x), np.atleast_1d(points.y)
    if len(x) > DENSE:
        return
    if points.x_range or points.y_range:
        (left, right), (low, high) = points.x_range or (x, x), points.y_range or (y, y)
        ends = np.column_stack([left, low, right, high]).astype(float)
        bars = ends[np.isfinite(ends).all(axis=1)].reshape(-1, 2, 2)
        ax.update_datalim(bars.reshape(-1, 2))
        style = {"color": line.get_color(), "linewidth": 0.7 * rcParams["lines.linewidth"]}
        ax.add_collection(LineCollection(list(bars), alpha=line.get_alpha(), **style), autolim=False)
    for text, *place in zip(points.texts, x, y, strict=False):
        # Each series has its own distance, since their failures tend to be at the same sizes.
        distance = 1 + (points.series or 0) % 4
        ax.annotate(
            text,
            (place[0], place[1]),
            xycoords=line.get_transform(),
            xytext=(0, -distance - 0.4 if points.on_edge and place[1] > 0.5 else distance - 0.3),
            textcoords="offset fontsize",
            horizontalalignment="center",
            fontsize="x-small",
            color=line.get_color(),
        )


def draw(chart: Chart, ax: Axes, **style: Any) -> None:
    """`style` holds properties of a `Line2D`, for the first mark of each series.

    Every entry of the legend is an artist of the axes, so a plain `ax.legend()` shows them all.
    """
    style = cbook.normalize_kwargs(style, Line2D)
    shared, names = split_names(chart.series)
    if given := style.pop("label", None):
        names = [Math(f"{given}, {label(name)}" if len(names) > 1 else given) for name in names]
    for scale in chart.log:
        ax.set(**{f"{scale}scale": "log"})

    ink = {"color": rcParams["text.color"], "marker": MARKERS[0]}
    own: dict[int | None, dict[str, Any]] = {None: ink}
    uses, keys = Counter(mark.name for mark in chart.marks), dict[str, dict[str, Any]]()
    for mark in sorted(chart.marks, key=lambda mark: bool(mark.name)):  # the series lead the legend
        if isinstance(mark, Band):
            left, right = np.subtract(mark.x, mark.reach), np.add(mark.x, mark.reach)
            ax.fill_betweenx(mark.y, left, right, facecolor=ink["color"], alpha=0.1, label=label(mark.name))
            continue
        if mark.series is not None and mark.series not in own:
            # Left without a colour, it takes the next one of the axes' cycle.
            marker = {"marker": MARKERS[mark.series % len(MARKERS)]}
            cycled = "marker" in rcParams["axes.prop_cycle"].keys
            name = MEASURED if names[mark.series] == UNNAMED else label(names[mark.series])
            line = add_line(ax, mark, ({} if cycled else marker) | looks(mark) | {"label": name} | style)
            own[mark.series] = {"color": line.get_color(), "marker": line.get_marker()}
        elif uses[mark.name] == 1:
            line = add_line(ax, mark, own[mark.series] | looks(mark) | {"label": label(mark.name)})
        else:
            name = f"_{mark.name}" + ("" if mark.series is None else f", {names[mark.series]}")
            line = add_line(ax, mark, own[mark.series] | looks(mark) | {"label": name})
            keys.setdefault(mark.name, ink | looks(mark))
        if isinstance(mark, Points):
            add_details(ax, mark, line)
    explained = {line.get_label() for line in ax.lines}  # by an earlier plot on these axes
    for name, key in keys.items():
        if label(name) not in explained:
            ax.add_artist(Line2D([], [], label=label(name), **key))

    ax.set(xlabel=label(chart.x_label), ylabel=label(chart.y_label))
    if (title := chart.title or shared) and not ax.get_title(rcParams["axes.titlelocation"]):
        ax.set_title(literal(title))
    if chart.x_ticks:
        ax.set_xticks(chart.x_ticks, [f"{tick:g}" for tick in chart.x_ticks])
        ax.set_xticks([], minor=True)
    if chart.rows:
        ax.set_yticks(range(len(chart.rows)), [label(row) for row in chart.rows])
        ax.set_ylim(len(chart.rows) - 0.5, -0.5)

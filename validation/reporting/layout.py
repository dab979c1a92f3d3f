"""A report's figure laid out by arithmetic: matplotlib's own layout would draw it twice more."""

import math
import textwrap

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from zipf_rhm.validation.reporting.charts import COLUMN_WIDTH, Figure
from zipf_rhm.validation.reporting.drawing import MEASURED, draw
from zipf_rhm.validation.reporting.style import settle, styled

# In inches.
AXES_HEIGHT, NARROWEST_AXES, ROW_HEIGHT, TEXT_HEIGHT = 2.1, 1.8, 0.24, 0.14
GAP, BELOW_AXES = 0.08, 0.42
USUAL_AXES = 2.7  # their width, before the labels are measured

# A legend beyond either goes below the axes, and so does one that finds no empty place in them.
MOST_ENTRIES, WIDEST_ENTRY = 6, 32
BELOW = "below the axes"

# In characters: what one line of a column holds, and the width of the sample before a label.
IN_A_TITLE, IN_A_LEGEND, HANDLE = 44, 48, 5

Entry = tuple[object, object]


def entry(handle: Artist) -> Entry:
    """One label may have another colour in another panel."""
    return handle.get_label(), handle.get_color() if isinstance(handle, Line2D) else None


def covers_data(legend: Legend, ax: Axes) -> bool:
    box = legend.get_window_extent()
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        joined = line.get_linestyle() != "None"
        if box.count_contains(path.vertices) or (joined and path.intersects_bbox(box, filled=False)):
            return True
    bars = [bar for group in ax.collections if isinstance(group, LineCollection) for bar in group.get_paths()]
    return any(ax.transData.transform_path(bar).intersects_bbox(box, filled=False) for bar in bars)


def add_legend(ax: Axes, explained: set[Entry], *, below: bool) -> None:
    """It leaves out the entries that an earlier panel has `explained`, and adds its own to those."""
    handles = [handle for handle in ax.get_legend_handles_labels()[0] if entry(handle) not in explained]
    labels = [str(handle.get_label()) for handle in handles]
    explained.update(map(entry, handles))
    if labels in ([], [MEASURED]):
        return
    large = len(labels) > MOST_ENTRIES or max(map(len, labels)) > WIDEST_ENTRY
    if below or large or covers_data(ax.legend(handles=handles), ax):
        widths = [len(label) + HANDLE for label in labels]
        columns = len(labels) if sum(widths) <= IN_A_LEGEND else max(1, IN_A_LEGEND // max(widths))
        legend = ax.legend(handles=handles, loc="upper left", ncols=columns, columnspacing=1, frameon=False)
        legend.set_gid(BELOW)


@styled()
def laid_out(figure: Figure) -> matplotlib.figure.Figure:
    page = matplotlib.figure.Figure((USUAL_AXES, AXES_HEIGHT))
    FigureCanvasAgg(page)
    inches = page.dpi_scale_trans
    axes = [page.add_axes((0, 0, 1, 1)) for _ in figure.charts]
    for ax, chart in zip(axes, figure.charts, strict=True):
        draw(chart, ax)
        ax.set_title(textwrap.fill(ax.get_title(), IN_A_TITLE, max_lines=4))
    if figure.same_y:
        limits = [limit for ax in axes for limit in ax.get_ylim()]
        for ax in axes:
            ax.set_ylim(min(limits), max(limits))
    explained = set[Entry]()
    for ax, chart in zip(axes, figure.charts, strict=True):
        ax.autoscale_view()
        add_legend(ax, explained, below=bool(chart.rows))
    settle(page)

    def extent(artist: Artist) -> Bbox:
        return artist.get_window_extent().transformed(inches.inverted())

    # The axes grow where a user's names would not fit.
    under = [extent(legend) for ax in axes if (legend := ax.get_legend()) and legend.get_gid() == BELOW]
    bottom = BELOW_AXES + max((box.height + GAP for box in under), default=0)
    top = 1.5 * GAP + TEXT_HEIGHT * max(len(ax.get_title().splitlines()) for ax in axes)
    inner = max(
        max(ROW_HEIGHT * len(chart.rows) or AXES_HEIGHT, extent(ax.yaxis.label).height)
        for ax, chart in zip(axes, figure.charts, strict=True)
    )
    lefts = [
        2 * GAP
        + (TEXT_HEIGHT + GAP / 2) * bool(ax.get_ylabel())
        + max((extent(tick).width for tick in ax.get_yticklabels()), default=0)
        for ax in axes
    ]
    last_ticks = [tick for ax in axes for tick in ax.get_xticklabels()[-1:]]
    right = max([2 * GAP, *(extent(tick).width / 2 for tick in last_ticks)])
    widest = max(NARROWEST_AXES, *(extent(text).width for ax in axes for text in (ax.title, ax.xaxis.label)))
    column = max(COLUMN_WIDTH, max(lefts) + widest + right, *(box.width + 3 * GAP for box in under))
    columns, row = figure.columns or len(axes), bottom + inner + top
    width, height = column * columns, row * math.ceil(len(axes) / columns)
    page.set_size_inches(width, height)

    for index, (ax, left) in enumerate(zip(axes, lefts, strict=True)):
        start, across = index % columns * column, column - left - right
        base = height - (1 + index // columns) * row + bottom
        ax.set_position(((start + left) / width, base / height, across / width, inner / height))
        ax.xaxis.set_label_coords(start + left + across / 2, base - 3 * GAP, inches)
        ax.yaxis.set_label_coords(start + TEXT_HEIGHT + GAP / 2, base + inner / 2, inches)
        if (legend := ax.get_legend()) and legend.get_gid() == BELOW:
            legend.set_bbox_to_anchor((start + GAP, base - BELOW_AXES), inches)
        elif legend:
            # The search for the emptiest corner would be repeated at every look at the legend.
            legend.set_loc(tuple(ax.transAxes.inverted().transform(legend.get_window_extent().p0)))
    return page

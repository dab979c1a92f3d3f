import io

import numpy as np
import pytest
from matplotlib.image import imread

from zipf_rhm.validation.reporting.charts import Chart, Figure, Points
from zipf_rhm.validation.reporting.curve_marks import packed
from zipf_rhm.validation.reporting.layout import laid_out
from zipf_rhm.validation.reporting.style import figure_files


def chart(*names):
    return Chart([Points([1, 10], [1, 0.1], series=i) for i in range(len(names))], names, "P", "error")


def test_panels_fill_rows_from_the_top():
    first, second, third = (
        ax.get_position() for ax in laid_out(Figure("", [chart("a")] * 3, "", columns=2)).axes
    )
    assert (first.y0, first.x0) == (second.y0, third.x0)
    assert 0 < third.y0 < third.y1 < first.y0 < first.y1 < 1


def test_a_label_is_repeated_only_where_its_colour_changes():
    axes = laid_out(Figure("", [chart("a", "b"), chart("a", "b"), chart("b", "c")], "")).axes
    assert axes[1].get_legend() is None
    assert [text.get_text() for text in axes[2].get_legend().get_texts()] == ["b", "c"]


def test_a_legend_with_no_empty_place_goes_below_the_axes():
    x, y = np.meshgrid(*[np.geomspace(1, 10, 12)] * 2)
    full = Chart([Points(x.ravel(), y.ravel(), series=0)], ["everywhere"], "P", "error")
    crowded, roomy = (laid_out(Figure("", [panel], "")).axes[0] for panel in (full, chart("a")))
    assert crowded.get_legend().get_window_extent().y1 < crowded.bbox.y0
    assert roomy.bbox.contains(*roomy.get_legend().get_window_extent().p0)


def test_curves_are_shared_evenly_between_figures_and_families_stay_together():
    assert list(map(len, packed("abcdef"))) == [3, 3]
    assert packed(["abcd", "ef"]) == [list("abcd"), list("ef")]
    assert packed([]) == []


@pytest.mark.parametrize(
    "name", ["m = 16 and 24, Zipf(a=3/2) in layer 1, Zipf(a=3) in layer 2", "il, " * 16, "W" * 64]
)
def test_no_long_name_touches_the_edge_of_the_saved_picture(name):
    rows = Chart([Points([1, 2], [0, 1], series=0)], ["a"], "exponent", "", log="", rows=[name] * 2)
    for panel in (rows, chart(*(f"{n}{name}" for n in range(5)))):
        png = figure_files(laid_out(Figure("", [panel], "")), "f")["f.png"]
        pixels = imread(io.BytesIO(png))[..., :3].copy()
        assert pixels.min() < 0.5
        pixels[4:-4, 4:-4] = 1
        assert pixels.min() == 1

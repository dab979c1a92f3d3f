from zipf_rhm.validation.reporting.charts import Chart, Figure, Points
from zipf_rhm.validation.reporting.layout import laid_out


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

from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.validation.reporting import figures
from zipf_rhm.validation.reporting.curve_marks import packed

PLOTS = ("curves", "fits", "residuals", "local_slopes", "exponents", "collapse", "scales")


def entries(legend):
    return [text.get_text() for text in legend.texts]


def named(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return line


@pytest.mark.parametrize("name", PLOTS)
def test_plots_follow_the_users_style_and_name_every_line(report, name):
    subject = report.collapse if name in ("collapse", "scales") else report.curves
    cycle = matplotlib.cycler(color=["red", "green", "blue"])
    with matplotlib.rc_context({"axes.prop_cycle": cycle, "font.size": 17, "lines.markersize": 11}):
        ax = Figure().subplots()
        assert getattr(validation, f"plot_{name}")(subject, ax) is ax
    assert {line.get_color() for line in ax.lines} <= {"red", "green", "blue", "black"}
    assert (ax.lines[0].get_color(), ax.lines[0].get_markersize()) == ("red", 11)
    assert ax.xaxis.label.get_fontsize() == ax.get_legend().texts[0].get_fontsize() == 17
    shown = entries(ax.get_legend())
    assert entries(ax.legend()) == shown
    for line in ax.lines:
        assert line.get_label() in shown or any(line.get_label().startswith(f"_{key}") for key in shown)


def test_one_overlay_and_style_arguments_are_accepted(report):
    ax = validation.plot_curves(report.curves[0], overlay="eq6", c="purple", ms=9, label="ours")
    assert entries(ax.legend()) == ["ours", "Eq. 6"]
    points, line = ax.lines
    assert (points.get_color(), points.get_markersize(), line.get_color()) == ("purple", 9, "purple")
    assert line.get_ydata() == pytest.approx(theory.predict(RHM(m=12, a=2), line.get_xdata(), "eq6"))
    with pytest.raises(InputError, match="eq6"):
        validation.plot_curves(report, overlay="eq 6")


def test_a_second_plot_on_the_same_axes_gets_new_colours_and_room(report):
    ax = validation.plot_curves(report.curves[:1])
    validation.plot_curves(report.curves[2:], ax, overlay=None)
    assert named(ax, "m = 12").get_color() != named(ax, "m = 27").get_color()
    assert ax.get_xlim()[1] > report.curves[2].curve.sizes.max()
    # The staircase falls to 0, which must not stretch the axes.
    assert ax.get_ylim()[0] > min(found.curve.mean.min() for found in report.curves) / 3


def test_the_papers_collapse_is_in_the_papers_unit(report, sweep):
    ax, means = (
        validation.plot_collapse(report, view="paper"),
        sweep.query("m == 18").groupby("P").error.mean(),
    )
    assert named(ax, "m = 18").get_xydata() == pytest.approx(np.column_stack([means.index / 18**2, means]))
    assert f"{report.collapse.views['paper'].overlap:.2f}" in ax.get_title()


def test_some_of_the_curves_can_be_collapsed(report):
    assert entries(validation.plot_collapse(report.curves[1:], view="paper").legend()) == ["m = 18", "m = 27"]
    with pytest.raises(InputError, match="differ in m"):
        validation.plot_collapse(report.curves[0])


def test_a_point_with_a_failed_run_is_hollow(planted):
    runs = planted(points=8).assign(stopped_by="schedule_end")
    runs.loc[runs.index[-1], ["stopped_by", "error"]] = "step_limit", 0.9
    ax = validation.plot_curves(validation.fit(runs).curves)
    assert [text.get_text() for text in ax.texts] == ["3 of 4"]
    hollow = named(ax, "some runs failed")
    assert hollow.get_markerfacecolor() == "none"
    assert hollow.get_xydata()[0] == pytest.approx([runs["P"].max(), runs["error"][-4:-1].mean()])


def test_a_history_is_drawn_against_steps_or_sentences():
    history = pd.DataFrame(
        {
            "step": [0, 1, 10],
            "sentences_seen": [0, 32, 320],
            "train_loss": [3, 2, 0.1],
            "test_loss": [3, 2, 1],
        }
    )
    by_step, by_sentence = (validation.plot_history(history, against=x) for x in ("step", "sentences_seen"))
    assert named(by_step, "test loss").get_xydata().tolist() == [[1, 2], [10, 1]]
    assert named(by_sentence, "training loss").get_xydata().tolist() == [[32, 2], [320, 0.1]]


def test_a_last_token_curve_stands_above_its_own_grammars_entropies(report):
    rhm = RHM(v=6, m=2, L=2, a=1)
    curve = replace(report.curves[0].curve, rhm=rhm, task="last_token", grammar_seeds=(3, 5))
    ax = validation.plot_entropies(curve)
    levels = [np.mean([theory.last_token_entropy(rhm.grammar(seed), l) for seed in (3, 5)]) for l in range(3)]
    assert [named(ax, f"$H_{l}$").get_ydata()[0] for l in range(3)] == pytest.approx(levels)
    assert ax.lines[0].get_ydata() == pytest.approx(curve.mean + levels[-1])
    drawn = figures.report_figures(replace(report, curves=[validation.analyse(curve)]))
    assert [len(figure.charts) for figure in drawn if figure.name == "last_token"] == [2]


@pytest.mark.parametrize("name", ["curves", "collapse", "ranks", "thresholds", "history", "entropies"])
def test_a_plot_of_nothing_says_what_it_needs(name):
    with pytest.raises(InputError, match="to plot"):
        getattr(validation, f"plot_{name}")(None)


def test_ranks_fall_on_one_curve_and_thresholds_on_one_line(sweep):
    def by_rank(run):
        f = RHM(m=run.m, a=2).probabilities[0]
        errors = (1 - 1 / run.m) * np.exp(-2 * run.P / run.m**2 * f)
        return " ".join(f"{k}:{error:.6g}" for k, error in enumerate(errors, start=1))

    runs = sweep.assign(error_by_rank=[by_rank(run) for run in sweep.itertuples()])
    # A rule that the stated law never uses has no place on a logarithmic axis.
    assert (
        min(
            named(validation.plot_thresholds(validation.fit(runs.assign(a="inf"))), "m = 12").get_xdata(),
            default=1,
        )
        > 0
    )
    report = validation.fit(runs)
    for m in (12, 18, 27):
        sightings, errors = named(validation.plot_ranks(report.curves), f"m = {m}").get_data()
        assert errors == pytest.approx(np.exp(-sightings), abs=1e-5)
        f, thresholds = named(validation.plot_thresholds(report), f"m = {m}").get_data()
        # exp(-2 x f) falls through 0.4 at x f = 0.458.
        assert f * thresholds == pytest.approx(0.458, rel=0.05)
    assert report.to_dict()["rules"][0]["gamma"]["value"] == pytest.approx(1, abs=0.02)


def test_families_share_a_figure_but_are_not_split_without_need():
    groups = ["abc", "de", "fg", "hijk", "lmnopqr"]
    assert ["".join(figure) for figure in packed(groups)] == ["abcde", "fg", "hijk", "lmno", "pqr"]


@pytest.mark.parametrize(("a", "heuristic"), [(2, "refined"), (4, "smooth")])
def test_the_usual_overlay_has_a_heuristic_that_applies(report, a, heuristic):
    curve = replace(report.curves[0].curve, rhm=RHM(m=12, a=a))
    assert entries(validation.plot_curves(curve).get_legend()) == ["m = 12", "staircase", heuristic]

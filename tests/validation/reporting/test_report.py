import json
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.validation.reporting import figures, style

HOSTILE = r"_<script>$\bad{x}$ & 5%"


@pytest.fixture
def quick_figures(monkeypatch):
    monkeypatch.setattr(style, "DPI", 30)


@pytest.fixture
def sweep(planted):
    return pd.concat([planted(m, points=6) for m in (10, 30)], ignore_index=True).assign(
        stopped_by="loss_target"
    )


def test_a_point_with_a_failed_run_is_shown_hollow_and_left_out(planted):
    runs = planted(points=8).assign(stopped_by="schedule_end")
    runs.loc[runs.index[-1], ["stopped_by", "error"]] = "step_limit", 0.9
    (found,), (shorter,) = validation.fit(runs).curves, validation.fit(runs[:-4]).curves
    assert found.model.exponent == shorter.model.exponent
    assert found.curve.mean[-1] == pytest.approx(runs["error"][-4:-1].mean())
    assert "3 of 4" in found.notes[0]
    ax = validation.plot_curves([found.curve])
    assert [text.get_text() for text in ax.texts] == ["3 of 4"]
    (hollow,) = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    assert list(hollow.get_xdata()) == [runs["P"].max()]


DEGENERATE = {
    "one run": lambda runs: runs[:1],
    "one size": lambda runs: runs.groupby("m").head(4),
    "one seed": lambda runs: runs.query("seed == 0").assign(a=np.inf),
    "only failures": lambda runs: runs.assign(stopped_by="divergence", error=np.nan),
    "only zeros": lambda runs: runs.assign(error=0.0),
    "uniform rules": lambda runs: runs.assign(a=-1),
    "probabilities": lambda runs: runs.query("m == 10").assign(
        m=2, a=np.nan, probabilities="4/5,1/5;1/2,1/2"
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", DEGENERATE)
def test_a_degenerate_sweep_gets_a_report_that_claims_nothing(sweep, case):
    report = validation.fit(DEGENERATE[case](sweep), predict=1e6)
    document = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for curve in document["curves"]:
        assert curve["verdict"]["agrees"] is None
        assert " ".join(curve["verdict"]["statement"].split()[:4]) in " ".join(str(report).split())
    name, figure, _ = next(drawn for drawn in figures.draw(report) if drawn[0] == "curves")
    figure.draw_without_rendering()
    assert all(np.isfinite(ax.get_ylim()).all() for ax in figure.axes), name


def test_theory_curves_are_scored_against_the_data():
    rhm, sizes = RHM(m=30), np.logspace(3, 5, 6)
    scores = validation.fit(sizes, theory.predict(rhm, sizes, "smooth") / 2, m=30, a=1).curves[0].theory
    assert list(scores) == list(theory.CURVES)
    assert (scores["smooth"].rms, scores["smooth"].bias) == pytest.approx((np.log(2), np.log(2)))


def test_the_command_writes_a_self_contained_report(cli, sweep, tmp_path, quick_figures):
    sweep.to_csv(source := tmp_path / "runs.csv", index=False)
    before, settings = source.read_bytes(), dict(matplotlib.rcParams)
    outcome = cli("fit", tmp_path, "--predict", "1e6,10M", "--out", tmp_path, "--json")
    document = json.loads(outcome.out)
    assert document == json.loads((tmp_path / "report.json").read_text())
    assert set(document["collapse"]["z"]) == {"value", "low", "high"}
    for curve, m in zip(document["curves"], (10, 30), strict=True):
        assert curve["group"] == {"m": m, "L": 2, "a": 1}
        assert all(curve[name]["low"] < curve[name]["high"] for name in ("slope", "power_law", "model"))
        assert [at["P"] for at in curve["predictions"]] == [1e6, 1e7]

    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    names = {"exponents", "curves", "fits", "residuals", "collapse"}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        f"{n}.{k}" for n in names for k in ("png", "pdf")
    }
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * len(names)
    assert f"{document['curves'][1]['model']['value']:.3f}" in html
    assert source.read_bytes() == before
    assert dict(matplotlib.rcParams) == settings


def test_names_from_the_table_stay_text(tmp_path, quick_figures):
    frame = pd.DataFrame({"model": HOSTILE, "$n^": [1, 10, 100, 1000], "<b>": [0.5, 0.2, 0.1, 0.07]})
    report = validation.fit(pd.concat([frame, frame.assign(model="\x1b[2J[x]")]), size="$n^", error="<b>")
    html = report.save(tmp_path).read_text(encoding="utf-8")
    assert "<script>" not in html
    assert "<b>" not in html
    assert "_&lt;script&gt;" in html
    assert r"{\_\textless{}script\textgreater{}\$\textbackslash{}bad\{x\}\$ \& 5\%}" in report.to_latex()
    assert "\x1b" not in str(report) + report.to_latex()
    assert len(validation.plot_fits(report.curves).get_legend().texts) == 2


def test_the_input_is_never_overwritten(table):
    source = table("P,error\n1,0.5\n", name="report.json")
    with pytest.raises(InputError, match="overwrite"):
        validation.fit(source).save(source.parent)
    assert source.read_text() == "P,error\n1,0.5\n"


def test_plots_draw_on_the_axes_they_are_given(sweep):
    report = validation.fit(sweep)
    subjects = {
        "curves": [found.curve for found in report.curves],
        "collapse": report.collapse,
        "scales": report.collapse,
    }
    for name in ("curves", "fits", "residuals", "local_slopes", "exponents", "collapse", "scales"):
        ax = Figure().subplots()
        assert getattr(validation, f"plot_{name}")(subjects.get(name, report.curves), ax) is ax
        assert ax.lines


def test_the_command_reports_bad_input_in_one_line(cli, table):
    outcome = cli("fit", table("P,error\n1,0.5\n"), "--by", "colour")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert "'colour'" in outcome.err


def test_fitting_a_table_imports_nothing_heavy():
    script = (
        "import sys; from zipf_rhm import validation; print(validation.fit([1, 2, 4, 8], [9, 7, 6, 5], m=9));"
        "sys.exit(', '.join({'torch', 'matplotlib', 'sympy'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""

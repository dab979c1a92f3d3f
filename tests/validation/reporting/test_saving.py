import json
import re
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from zipf_rhm import InputError, validation
from zipf_rhm.validation.reporting import figures, layout, style


def test_the_command_writes_a_self_contained_report(cli, sweep, tmp_path):
    sweep.to_csv(source := tmp_path / "runs.csv", index=False)
    before = source.read_bytes()
    with matplotlib.rc_context({"text.usetex": True}):
        settings = dict(matplotlib.rcParams)
        outcome = cli("fit", tmp_path, "--predict", "1e6,10M", "--out", tmp_path, "--json")
        assert dict(matplotlib.rcParams) == settings
    document = json.loads(outcome.out)
    assert document == json.loads((tmp_path / "report.json").read_text())
    assert [at["P"] for at in document["curves"][0]["predictions"]] == [1e6, 1e7]

    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    names = {"exponents", "curves", "fits", "residuals", "collapse"}
    files = {f"{name}.{ending}" for name in names for ending in ("png", "pdf")}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == files
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * len(names)
    assert f"{document['curves'][1]['verdict']['exponent']['value']:.3f}" in html
    assert b"Type3" not in (tmp_path / "figures/collapse.pdf").read_bytes()
    assert source.read_bytes() == before


def test_only_figures_that_changed_are_drawn_again(tmp_path, monkeypatch):
    drawn, lay_out = [], layout.laid_out
    monkeypatch.setattr(layout, "laid_out", lambda figure: (drawn.append(figure.name), lay_out(figure))[1])

    def saved(*data, **options):
        drawn.clear()
        validation.fit(*data, **options).save(tmp_path)
        return set(drawn)

    sizes = np.geomspace(10, 1e4, 6)
    errors = 0.05 + sizes**-0.5
    assert saved(sizes, errors) == {"exponents", "fits", "residuals"}
    times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*/*")}
    assert saved(sizes, errors) == set()
    assert times == {path: path.stat().st_mtime_ns for path in times}
    assert saved(sizes, errors, predict=1e6) == {"fits"}
    (tmp_path / "figures/exponents.pdf").unlink()
    assert saved(sizes, errors, predict=1e6) == {"exponents"}
    assert saved(sizes[:1], errors[:1]) == {"fits"}
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"fits"}


def test_the_input_is_never_overwritten(report, table):
    source = table("mine", name="report.json")
    with pytest.raises(InputError, match="overwrite"):
        replace(report, source=source).save(source.parent)
    assert source.read_text() == "mine"


def test_a_new_figure_is_one_new_file(report, tmp_path, monkeypatch):
    (tmp_path / "extra.py").write_text(
        "from zipf_rhm.validation.reporting.charts import Figure\n"
        "PLACE = 0\n"
        "def figures(contents): yield Figure('extra', [], f'{len(contents.curves)} curves')"
    )
    monkeypatch.setattr(figures, "__path__", [*figures.__path__, str(tmp_path)])
    first = figures.report_figures(report)[0]
    del sys.modules[f"{figures.__name__}.extra"]
    assert (first.name, first.caption) == ("extra", "3 curves")


@style.styled()
def assert_nothing_is_cut_off(figure):
    page = layout.laid_out(figure)
    page.draw_without_rendering()
    for text in page.findobj(Text):
        if text.get_visible() and text.get_text():
            box = text.get_window_extent()
            assert page.bbox.contains(*box.p0), (figure.name, text)
            assert page.bbox.contains(*box.p1), (figure.name, text)
    assert all(np.isfinite(ax.get_ylim()).all() for ax in page.axes)


def test_long_names_are_not_cut_off():
    sizes = np.geomspace(1e6, 1e9, 5)
    x, y = "TOKENS_SEEN_" * 8, "WIKITEXT_WORD_LOSS_" * 5
    models = [
        pd.DataFrame({"model": f"{n}_MEGA_MODEL_" * 6, x: sizes, y: 3.47 + n * sizes**-0.3})
        for n in range(1, 6)
    ]
    for figure in figures.report_figures(validation.fit(pd.concat(models), size=x, error=y)):
        assert_nothing_is_cut_off(figure)


def test_names_from_the_table_are_drawn_letter_for_letter(hostile):
    (fits,) = [figure for figure in figures.report_figures(hostile) if figure.name == "fits"]
    page = layout.laid_out(fits)
    style.figure_files(page, "fits")
    texts = [text.get_text().replace(r"\$", "$").strip() for text in page.findobj(Text)]
    assert {r"_<script>$\bad{x}$ & 5%", "[2J[x] $a_0$", "$n^", "<b>"} <= set(texts)


DEGENERATE = {
    "one run": lambda runs: runs[:1],
    "one size": lambda runs: runs.groupby("m").head(4),
    "one seed": lambda runs: runs.query("seed == 0 and m == 12").assign(a=np.inf),
    "only failures": lambda runs: runs.assign(stopped_by="divergence", error=np.nan),
    "only zeros": lambda runs: runs.assign(error=0.0),
    "uniform rules": lambda runs: runs.query("m < 20").assign(a=-1),
    "probabilities": lambda runs: runs.query("m == 12").assign(
        m=2, a=np.nan, probabilities="4/5,1/5;1/2,1/2"
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", DEGENERATE)
def test_a_degenerate_sweep_gets_a_report_that_claims_nothing(sweep, case):
    report = validation.fit(DEGENERATE[case](sweep), predict=1e6)
    for curve in json.loads(json.dumps(report.to_dict(), allow_nan=False))["curves"]:
        assert curve["verdict"]["agrees"] is None
        assert curve["verdict"]["statement"][1:] in str(report)
    for figure in figures.report_figures(report):
        assert_nothing_is_cut_off(figure)

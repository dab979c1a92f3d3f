import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, InputError, theory, validation
from zipf_rhm.validation.reporting import page, wording
from zipf_rhm.validation.reporting.figures import report_figures


def judged(report, agrees, collapses):
    curves = [
        replace(
            found, verdict=replace(found.verdict, agrees=verdict, status="agrees" if verdict else "disagrees")
        )
        for found, verdict in zip(report.curves, agrees, strict=True)
    ]
    return replace(report, curves=curves, collapses={"": replace(report.collapse, collapses=collapses)})


@pytest.mark.parametrize(
    ("agrees", "collapses", "answer"),
    [
        ([True] * 3, True, "The 3 curves collapse, and agree with a/(1+a) = 0.667."),
        ([True] * 3, False, "The 3 curves do not collapse, but agree with a/(1+a) = 0.667."),
        ([False] * 3, True, "The 3 curves collapse, but disagree with a/(1+a) = 0.667."),
        ([True] * 3, None, "The 3 curves agree with a/(1+a) = 0.667."),
        ([True, False, True], None, "Of the 3 curves, 2 agree with a/(1+a) = 0.667 and 1 disagrees."),
    ],
)
def test_the_first_line_is_the_answer(report, agrees, collapses, answer):
    changed = judged(report, agrees, collapses)
    assert str(changed).splitlines()[0] == changed.to_dict()["answer"] == answer


def test_a_joint_fit_takes_one_sentence_and_other_estimates_wait_for_details(report):
    lines = str(report).splitlines()
    assert len(lines) < 10
    assert lines[1] == f"m = 12, 18 and 27: {report.curves[0].verdict.statement}"
    for found in report.curves:
        assert str(found.slope.exponent) not in str(report)
        assert str(found.slope.exponent) in report.to_text(details=True)


def test_long_sentences_break_between_clauses_and_lose_no_word(report):
    clauses = ["It is " + "very " * 18 + "long;", "z = 1.14 [0.94, 1.35] agrees with L - 1 = 1."]
    lines = str(replace(report, notes=(" ".join(clauses), "word " * 70))).splitlines()
    assert max(map(len, lines)) <= 120
    assert lines[lines.index(clauses[0]) + 1] == "  " + clauses[1]
    assert " ".join(lines).split().count("word") == 70


def test_many_families_take_a_row_each_and_one_without_an_estimate_keeps_its_sentence(report):
    found = report.collapse
    families = {f"a = {a}": replace(found, collapses=a < 3) for a in range(4)}
    many = replace(report, collapses=families | {"a = 9": replace(found, z=None, statement="Too few.")})
    assert "a = 9: Too few." in str(many).splitlines()
    table = [re.split("  +", line) for line in str(many).splitlines()[-4:]]
    gaps = [f"{found.overlap[view]:.2f}" for view in ("paper", "corrected")]
    assert table == [[f"a = {a}", "yes" if a < 3 else "no", *gaps, f"{found.z:.2f}", "1"] for a in range(4)]
    assert "<td>a = 3</td><td>no</td>" in page.as_html(many, [])


def test_a_reason_for_no_exponent_is_given_once(sweep):
    lines = str(validation.fit(sweep.assign(error=0.0))).splitlines()
    assert [line.partition(":")[0] for line in lines if "No exponent" in line] == ["m = 12, 18 and 27"]


def test_curves_of_several_families_are_named_family_by_family(sweep):
    report = validation.fit(pd.concat([sweep.assign(model=name) for name in ("x", "y")]), by="model")
    assert wording.subject(report.curves) == "m = 12, 18 and 27, x; m = 12, 18 and 27, y"


def test_advice_that_curves_share_is_given_once(report):
    advice = ["Add seeds.", "Add seeds.", "Raise m."]
    curves = [
        replace(found, verdict=replace(found.verdict, advice=text), remarks=("Mind this.",))
        for found, text in zip(report.curves, advice, strict=True)
    ]
    remarks = wording.remarks(replace(report, curves=curves, notes=()))
    assert remarks == ["m = 12 and 18: Add seeds.", "Mind this.", "m = 27: Raise m."]


def test_every_format_names_the_columns_read():
    sizes = np.geomspace(10, 1e4, 6)
    table = pd.DataFrame({"shots": sizes, "misses": sizes**-0.5})
    report = validation.fit(table, size="shots", error="misses")
    for text in (str(report), page.as_html(report, []), json.dumps(report.to_dict()["columns"])):
        assert "shots" in text
        assert "misses" in text


def test_json_holds_the_one_estimate_and_the_points(report, sweep):
    document = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for curve, (m, runs) in zip(document["curves"], sweep.groupby("m"), strict=True):
        assert curve["group"]["m"] == m
        assert curve["verdict"]["exponent"] == curve[curve["verdict"]["quote"]]
        assert curve["verdict"]["exponent"]["value"] == pytest.approx(2 / 3, abs=0.05)
        means = runs.groupby("P").error.mean()
        assert [point["error"] for point in curve["points"]] == pytest.approx(list(means))
    assert document["collapse"]["z"]["value"] == pytest.approx(1, abs=0.2)


def test_theory_curves_are_scored_against_the_data():
    rhm, sizes = RHM(m=30), np.logspace(3, 5, 6)
    report = validation.fit(sizes, theory.predict(rhm, sizes, "smooth") / 2, m=30, a=1)
    scores = report.to_dict()["curves"][0]["theory"]
    assert list(scores) == list(theory.CURVES)
    assert (scores["smooth"]["rms"], scores["smooth"]["bias"]) == pytest.approx((np.log(2), np.log(2)))


@pytest.mark.parametrize(
    ("columns", "calibrated"),
    [
        ({}, True),
        ({"network": "cnn", "protocol": "converged", "trainer_version": 2, "test_size": 1000}, True),
        ({"network": "cnn", "protocol": "converged", "trainer_version": 1, "rate": 0.5}, True),
        ({"trainer_version": 7}, False),
        ({"network": "transformer"}, False),
        ({"network": "resnet"}, False),
        ({"protocol": "online"}, False),
        ({"width": 4}, False),
        ({"L": 7, "s": 5}, False),
    ],
    ids=str,
)
def test_refined_is_scored_and_drawn_only_within_its_calibration(sweep, columns, calibrated):
    report = validation.fit(sweep[sweep.m == 12].assign(**columns))
    scores = report.to_dict()["curves"][0]["theory"]
    assert (scores["refined"]["rms"] is not None) == calibrated
    assert scores["smooth"]["rms"] is not None
    drawn = {mark.name for f in report_figures(report) for chart in f.charts for mark in chart.marks}
    assert drawn & {"refined", "smooth"} == {"refined" if calibrated else "smooth"}
    assert ("refined" in report.to_text(details=True)) == calibrated


def test_the_latex_table_has_the_quoted_estimate_and_more_on_request(report):
    def columns(**options):
        lines = report.to_latex(**options).splitlines()
        return [[cell.strip() for cell in line.split(r"\\")[0].split("&")] for line in lines[3:5]]

    quoted = report.curves[0].verdict.exponent
    header, first = columns()
    assert header == ["curve", "exponent", "$a/(1+a)$", "verdict"]
    reach = f"^{{+{quoted.high - quoted.value:.3f}}}_{{-{quoted.value - quoted.low:.3f}}}"
    assert first[:3] == ["{m = 12}", f"${quoted.value:.3f}{reach}$" + r"\textsuperscript{\dag}", "$0.667$"]
    header, first = columns(estimates="slope", digits=2, verdicts=False)
    assert (header[2:], first[3]) == (["plain slope", "$a/(1+a)$"], "$0.67$")
    assert first[2].startswith(f"${report.curves[0].slope.exponent.value:.2f}^")
    assert len(columns(estimates="all")[0]) == 4 + sum(map(bool, report.curves[0].fits.values()))
    with pytest.raises(InputError, match="slope"):
        report.to_latex(estimates=["slop"])


def test_names_from_the_table_stay_text(hostile):
    html = page.as_html(hostile, [])
    assert "<script>" not in html
    assert "<b>" not in html
    assert "_&lt;script&gt;" in html
    assert r"{\_\textless{}script\textgreater{}\$\textbackslash{}bad\{x\}\$ \& 5\%}" in hostile.to_latex()
    assert "\x1b" not in hostile.to_text(details=True) + hostile.to_latex()


def test_the_command_reports_bad_input_in_one_line(cli, table):
    outcome = cli("fit", table("P,error\n1,0.5\n"), "--by", "colour")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert "'colour'" in outcome.err


def test_fitting_a_table_imports_nothing_heavy():
    script = (
        "import sys; from zipf_rhm import validation; print(validation.fit([1, 2, 4, 8], [9, 7, 6, 5], m=9));"
        "sys.exit(', '.join({'torch', 'matplotlib', 'sympy', 'jinja2'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""

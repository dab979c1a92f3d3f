import dataclasses
import doctest
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import sympy as sp

from zipf_rhm import InputError
from zipf_rhm.theory import Check, Derivation, LearningCurve, Step

DOCS = Path(__file__).parents[3] / "docs"
BASE = {"n_c": 10, "v": 10, "m": 10, "s": 2, "L": 2, "a": 1, "layer": 1}


@pytest.fixture(scope="module")
def general():
    return LearningCurve().derive(order=6)


def test_chain_runs_from_the_grammar_to_the_exponent(general):
    names = [step.name for step in general]
    assert len(set(names)) == len(names)
    assert names.index("signal") < names.index("scale") < names.index("staircase") < names.index("exponent")
    assert general.passed
    assert general["staircase"].status == "heuristic"
    assert general["exponent"].expression == LearningCurve().a / (1 + LearningCurve().a)


@pytest.mark.parametrize("factor", [sp.Rational(1, 3), 3])
def test_every_check_fails_on_a_wrong_expression(general, factor):
    survivors = [s.name for s in general if dataclasses.replace(s, expression=factor * s.expression).passed]
    assert survivors == []


def test_series_check_notices_any_missing_term():
    step = LearningCurve().derive(order=2)["error series"]
    for term in step.expression.args:
        assert not dataclasses.replace(step, expression=step.expression - term).passed


def test_the_papers_forms_fail_the_same_checks(general):
    for name in ("choices", "normalisation", "rank", "Euler-Maclaurin", "error series", "amplitude"):
        assert not general[name].checks[0].accepts(general[name].checks[0].value(general[name].paper))


def test_expanded_step_is_the_series_of_the_curve():
    curve = LearningCurve(**BASE | {"m": 100, "v": 100, "a": 2})
    expanded = curve.derive(order=3).expanded("error series")
    assert abs((expanded - curve.asymptotic(3)).subs(curve.P, 10**6).evalf(30)) < 1e-25


@pytest.mark.parametrize(
    "model",
    [
        BASE,
        BASE | {"m": 2, "a": 30},
        BASE | {"L": 12, "layer": 2, "a": 0.0123456789},
        BASE | {"a": 0},
        BASE | {"v": None, "m": 10**12, "a": -0.5},
        {"m": sp.oo, "s": 2},
        {"a": -1},
        {"probabilities": [0.2, 0.5, 0.3, 0]},
    ],
    ids=str,
)
def test_special_cases_pass_their_checks(model):
    assert [step.name for step in LearningCurve(**model).derive(order=3) if not step.passed] == []


def test_unknown_step_names_the_others(general):
    with pytest.raises(InputError, match="did you mean sawtooth"):
        general["sawtoth"]


def odd_step(reference):
    x = sp.Symbol("x")
    check = Check("50% of #1", reference, {x: 2})
    return Step(
        name="a_b & c", text=r"\input{x} ~ <y>", symbol=x, expression=x**2, method="exact", checks=(check,)
    )


@pytest.mark.parametrize("format", ["text", "latex", "markdown"])
def test_a_failed_check_is_shown(format):
    assert "FAILED" in Derivation("t", (odd_step(5),)).render(format)
    assert "FAILED" not in Derivation("t", (odd_step(4),)).render(format)


def test_jupyter_shows_markdown(general):
    assert general["amplitude"].text in general._repr_markdown_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(general, tmp_path):
    others = [
        dataclasses.replace(step, name=step.name + "2", rests_on=())
        for step in LearningCurve(**BASE).derive()
    ]
    document = dataclasses.replace(general, steps=(*general, *others, odd_step(4)))
    (tmp_path / "d.tex").write_text(document.render("latex"))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "d.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-1000:]
    assert "Overfull" not in result.stdout


def test_derivation_page_is_current():
    """Regenerate it with: zipf-rhm derive --order 3 --format markdown > docs/derivation.md"""

    def normal(page):
        # The order in which SymPy prints factors and terms is not fixed across its releases.
        return [sorted(re.findall(r"\w+|[-+]", block)) for block in page.split("\n\n")]

    assert normal((DOCS / "derivation.md").read_text()) == normal(
        LearningCurve().derive(3).render("markdown")
    )


def test_worked_example_runs():
    outcome = doctest.testfile(str(DOCS / "theory.md"), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert outcome.attempted > 20
    assert outcome.failed == 0

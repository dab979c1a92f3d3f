import dataclasses
import doctest
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
import sympy as sp

from zipf_rhm import InputError
from zipf_rhm.theory import Check, CutOffZipf, Derivation, Geometric, LearningCurve, RuleLaw, Step, Zipf
from zipf_rhm.theory.curves import predictors, series
from zipf_rhm.theory.derivation import printing
from zipf_rhm.theory.symbolic.nodes import AnyFails

DOCS = Path(__file__).parents[3] / "docs"
BASE = {"n_c": 10, "v": 10, "m": 10, "s": 2, "L": 2, "a": 1, "layer": 1}
UNENDING = {"m": sp.oo, "s": 2, "L": 2}
k, a, K, x = sp.symbols("k a K x", positive=True)
MODELS = {
    "Zipf": {},
    "cut-off": UNENDING | {"laws": {1: CutOffZipf(a, K)}},
    "factorial": UNENDING | {"laws": {1: RuleLaw(1 / sp.factorial(k), k)}},
    "two layers": UNENDING | {"laws": {1: Zipf(2), 2: Geometric("1/2")}},
    "harmonic": BASE | {"m": 100, "v": 100, "a": 0},
}


@cache
def derived(name):
    return LearningCurve(**MODELS[name]).derive(order=3 if name == "Zipf" else 2)


@pytest.mark.parametrize("name", MODELS)
def test_a_fault_of_five_percent_in_any_formula_or_bound_is_caught(name):
    derivation = derived(name)
    assert [step.name for step in derivation if not step.passed] == []
    for factor in (sp.Rational(95, 100), sp.Rational(105, 100)):
        survivors = [
            step.name
            for step in derivation
            if all(check.accepts(factor * y) for check, y in zip(step.checks, step.values, strict=True))
        ]
        assert survivors == []


def test_a_step_with_a_wrong_or_a_missing_term_fails():
    for step in (derived("Zipf")["error series"], derived("Zipf")["sawtooth"]):
        for term in sp.Add.make_args(sp.expand_mul(step.expression)):
            assert not dataclasses.replace(step, expression=step.expression - term / 20).passed


def test_faults_in_the_shipped_curves_fail_the_derivation(monkeypatch):
    def seven_times(model, P):
        return AnyFails(model.rare().lost_mass(P), 7 * model.choices())

    staircase, error_series = predictors.CURVES["staircase"], series.error_series
    monkeypatch.setitem(predictors.CURVES, "staircase", dataclasses.replace(staircase, formula=seven_times))
    monkeypatch.setattr(series, "error_series", lambda *arguments: error_series(*arguments) * 21 / 20)
    derivation = LearningCurve(**BASE).derive()
    assert [step.name for step in derivation if not step.passed] == ["error", "asymptotic error"]
    assert "FAILED" in derivation.render().split("\n\n")[1]


@pytest.mark.parametrize("name", ["Zipf", "two layers"])
def test_it_ends_in_the_expressions_of_the_curve(name):
    curve, derivation = LearningCurve(**MODELS[name]), derived(name)
    assert derivation["error"].expression == curve.error()
    assert derivation["asymptotic error"].expression == curve.asymptotic(3 if name == "Zipf" else 2)
    assert derivation["trend of the error"].expression == curve.error(curve="asymptotic")
    assert derivation["exponent"].expression == curve.exponent


def test_expanded_step_is_the_series_of_the_curve():
    curve = LearningCurve(**BASE | {"m": 100, "v": 100, "a": 2})
    expanded = curve.derive(order=3).expanded("error series")
    assert abs((expanded - curve.asymptotic(3)).subs(curve.P, 10**6).evalf(30)) < 1e-25


def test_no_step_is_more_exact_than_those_that_it_rests_on():
    derivation, order = derived("Zipf"), ["exact", "asymptotic", "heuristic"]
    for step in derivation:
        assert all(order.index(step.status) >= order.index(derivation[name].status) for name in step.rests_on)
    assert (derivation["exponent"].method, derivation["exponent"].status) == ("exact", "heuristic")
    assert derivation["signal"].status == derivation["normalisation"].status == "exact"
    assert {"a tie", "the first step", "the last step"} < {
        check.where for check in derivation["error"].checks
    }


def test_the_papers_forms_fail_the_same_checks():
    for name in ("choices", "normalisation", "rank", "Euler-Maclaurin", "asymptotic error", "amplitude"):
        step = derived("Zipf")[name]
        assert not dataclasses.replace(step, expression=step.paper).passed


def test_a_users_letter_is_kept_apart_from_the_derivations_own():
    derivation = derived("cut-off")
    assert derivation["resolved rules"].symbol.name == "K'"
    assert derivation["crossover"].expression == K


@pytest.mark.parametrize(
    "model",
    [
        BASE | {"m": 2, "a": 30},
        BASE | {"L": 12, "layer": 2, "a": 0.0123456789},
        BASE | {"v": None, "m": 10**12, "a": -0.5},
        {"a": -1},
        UNENDING | {"laws": {1: Geometric("0.999999")}},
        {"probabilities": [0.2, 0.5, 0.3, 0]},
        {"m": 10, "laws": {1: RuleLaw(11 - k, k)}},
        {"m": 20, "laws": {1: CutOffZipf(1, 50)}},
        {"m": 100, "a": 1, "threshold": lambda f: f**-2},
        UNENDING | {"a": 1, "threshold": lambda f: sp.exp(1 / f)},
        UNENDING | {"laws": {1: RuleLaw(k**-3 + 100 * 2**-k, k)}},
    ],
    ids=lambda model: str(model).partition(" at 0x")[0],
)
def test_special_cases_pass_their_checks(model):
    assert [step.name for step in LearningCurve(**model).derive() if not step.passed] == []


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"laws": {1: RuleLaw(1 / (k * sp.log(k + 1)), k)}}, "no finite sum"),
        ({"laws": {1: Zipf(LearningCurve.P)}}, "size of the training set"),
        ({"a": 1, "threshold": lambda f: 5}, "no formula in f"),
    ],
)
def test_a_model_without_a_curve_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        LearningCurve(**UNENDING | model).derive()


def test_a_long_sum_in_a_formula_is_printed_without_being_evaluated(monkeypatch):
    curve = LearningCurve(m=400, s=2, L=2, laws={1: RuleLaw(1 / (k**2 + k + 7), k)})
    monkeypatch.setattr(sp.Sum, "__complex__", lambda _: pytest.fail("a sum was evaluated"))
    assert r"\sum" in printing.latex(curve.asymptotic(2))
    assert "Sum(" in printing.text(curve.asymptotic(2))


def test_unknown_step_names_the_others():
    with pytest.raises(InputError, match="did you mean sawtooth"):
        derived("Zipf")["sawtoth"]


def odd_step(reference):
    checks = (Check("50% of #1", 1, {x: 1}), Check("50% of #1", reference, {x: 2}))
    return Step(
        name="a_b & c", text=r"\input{x} ~ <y>", symbol=x, expression=x**2, method="exact", checks=checks
    )


@pytest.mark.parametrize("format", ["text", "latex", "markdown"])
def test_a_failed_check_is_shown(format):
    assert "FAILED" in Derivation("t", (odd_step(5),)).render(format)
    assert "FAILED" not in Derivation("t", (odd_step(4),)).render(format)


def test_jupyter_shows_markdown():
    step = derived("Zipf")["amplitude"]
    assert step.text in step._repr_markdown_()
    assert step.text in derived("Zipf")._repr_markdown_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    documents = [*map(derived, MODELS), Derivation("t", (odd_step(4),))]
    preamble, _ = documents[0].render("latex").split(r"\begin{document}")
    bodies = [each.render("latex").split("{document}")[1].removesuffix(r"\end") for each in documents]
    (tmp_path / "d.tex").write_text(preamble + r"\begin{document}" + "".join(bodies) + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "d.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-1000:]
    assert "Overfull" not in result.stdout


@pytest.mark.parametrize("page", ["theory.md", "derivation.md"])
def test_worked_example_runs(page):
    outcome = doctest.testfile(str(DOCS / page), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert outcome.attempted > 20
    assert outcome.failed == 0

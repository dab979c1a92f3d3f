import json
import subprocess
import sys

import pytest

from zipf_rhm import RHM, theory


def points(cli, *arguments):
    outcome = cli("predict", *arguments, "--json")
    assert (outcome.code, outcome.err) == (0, "")
    return json.loads(outcome.out)["points"]


def test_predict_gives_floats_and_fractions(cli):
    assert points(cli, "--m", 2, "--P", "5, 6,2e1,21") == [
        {"P": P, "error": error, "exact": exact}
        for P, error, exact in [(5, 1, "1"), (6, 0.36, "9/25"), (20, 0.36, "9/25"), (21, 0, "0")]
    ]
    assert points(cli, "--m", 100, "--a", "1/2", "--P", "1e6")[0]["exact"] is None
    assert points(cli, "--probabilities", "0.2,0.8;1/2,1/2", "--P", 6)[0]["exact"] == "9/25"


@pytest.mark.parametrize("name", theory.CURVES)
def test_default_sizes_cover_the_fall_of_each_curve(cli, name):
    found = points(cli, "--m", 6, "--L", 3, "--curve", name)
    errors = [point["error"] for point in found]
    assert errors == pytest.approx(theory.predict(RHM(m=6, L=3), [point["P"] for point in found], name))
    assert errors[0] > 0.8
    assert errors[-1] < 1e-3
    assert f"{name} ({theory.CURVES[name].status})" in cli("predict", "--curve", "list").out


def test_huge_and_infinite_m(cli):
    (huge,), (infinite,) = points(cli, "--m", "1e12", "--P", "1e26"), points(cli, "--m", "inf", "--P", 100)
    assert huge["error"] == pytest.approx(infinite["error"])
    assert "P / P0" in cli("predict", "--m", "inf").out


def test_fractions_beyond_pythons_printing_limit(cli):
    assert len(points(cli, "--m", 1000, "--a", 2, "--L", 3, "--P", "1e12")[0]["exact"]) > 2 * 4300
    assert len(points(cli, "--m", 8000, "--a", 2, "--P", "1e12", "--exact")[0]["exact"]) > 40_000


def test_target_finds_the_size(cli):
    assert points(cli, "--m", 2, "--target", 0.3) == [{"P": 21, "error": 0, "exact": "0"}]
    assert points(cli, "--m", 9, "--target", 0.3, "--curve", "smooth")[0]["error"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("options", "fields", "curve"),
    [
        ("--m 10 --L 4 --a 2", {"m": 10, "L": 4, "a": 2}, "refined"),
        ("--m 10 --L 5 --a 2", {"m": 10, "L": 5, "a": 2}, "smooth"),
        ("--m 1000", {"m": 1000}, "smooth"),
        (
            "--m 9 --law 1:geometric:r=1/2 --law 2:zipf:a=1",
            {"m": 9, "laws": "1:geometric:r=1/2;2:zipf:a=1"},
            "smooth",
        ),
    ],
)
def test_target_says_first_what_a_cnn_needs(cli, options, fields, curve):
    line = ["predict", *options.split(), "--target", "0.02"]
    cnn = json.loads(cli(*line, "--json").out)["cnn"]
    assert cnn["curve"] == curve
    assert theory.predict(RHM(**fields), cnn["P"], curve) == pytest.approx(0.02)
    assert cli(*line).out.startswith("For an error of 0.02, a CNN needs about P = ")


@pytest.mark.parametrize("a", ["1e-6", "1e-13"])
def test_a_tiny_exponent_has_no_window(cli, a):
    text = cli("predict", "--m", 100, "--a", a, "--P", "1e5").out
    assert "0.9628" in text
    assert "No window" in text
    assert "e-10" not in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict", "m, the number of rules"),
        ("predict --m 10 --curve smoth", "did you mean smooth"),
        ("predict --m 10 --P 0", "positive"),
        ("predict --m 10 --P 1,000", "commas"),
        ("predict --m 10 --v 3", "v^s = 9"),
        ("predict --m 10 --a 0 --curve eq7", "no power law"),
        ("predict --m 1e12 --P 1e30 --exact", "no --exact"),
        ("predict --m inf --curve memorisation", "finite"),
        ("predict --m 10 --L 900", "lower m or L"),
        ("predict --m 10 --L 900 --target 0.1", "1e308"),
        ("predict --m 10 --P 5 --target 0.1", "either"),
        ("derive --order 0", "at least 1"),
        ("derive --order 1000", "limit of 20"),
        ("derive --format pdf", "text, latex, markdown"),
        ("derive --gamma 0", "give a power"),
        ("derive --law 1:zipf --law 1:geometric", "layer 1"),
    ],
)
def test_bad_requests_get_one_line(cli, line, message):
    outcome = cli(*line.split())
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_derive_takes_laws_with_symbols_and_a_threshold_power(cli):
    document = json.loads(
        cli("derive", "--m", "inf", "--law", "1:mandelbrot:q=3", "--gamma", "2", "--json").out
    )
    assert document["passed"]
    assert {step["name"]: step["expression"] for step in document["steps"]}["exponent"] == "a/(2*(a + 1))"


def test_derive_prints_astronomical_numbers(cli):
    outcome = cli(*["derive", "--m", "1e12", "--a", "1000", "--order", "8"])
    assert (outcome.code, outcome.err) == (0, "")
    assert "alpha = 1000/1001" in outcome.out


def test_derive_leaves_missing_parameters_symbolic(cli):
    document = json.loads(cli("derive", "--m", "inf", "--order", 1, "--json").out)
    steps = {step["name"]: step for step in document["steps"]}
    assert document["passed"]
    assert steps["normalisation"]["expression"] == "zeta(a + 1)"
    assert cli("derive", "--a", -1, "--format", "latex").out.startswith(r"\documentclass")


def test_predict_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "zipf_rhm", "predict", "--m", "10"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "sympy" in modules
    assert not modules & {"torch", "matplotlib", "pandas", "scipy"}

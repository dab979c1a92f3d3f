import importlib.util
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, Grammar
from zipf_rhm.cli.run import REPORT_MODULES


def test_run_writes_runs_and_report_and_prints_json(cli, tmp_path):
    result = cli(
        "run", "--m", "3,4", "--a", "1/2", "--P", "10,3e1,100", "--seeds", 2, "--out", tmp_path, "--json"
    )
    assert result.code == 0
    runs, table = json.loads(result.out)["runs"], pd.read_csv(tmp_path / "runs.csv")
    assert len(runs) == len(table) == 12
    assert [run["error"] for run in runs] == pytest.approx(table.error.tolist())
    assert set(table.P) == {10, 30, 100}
    assert "<html" in (tmp_path / "report.html").read_text()


def test_failed_runs_are_shown_as_such(cli, tmp_path):
    result = cli("run", "--m", 3, "--P", 50, "--seeds", 1, "--max-steps", 2, "--out", tmp_path)
    assert result.code == 0
    assert "step_limit" in result.err
    assert "0 of 1" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--m 11 --v 10", "100 tuples"),
        ("--m 4 --layer 0", "layer = 0"),
        ("--probabilities 0.5,0.4;0.5,0.5", "sum to 0.9"),
        ("--m 4 --device cuda:99", "GPUs"),
        ("--m 4 --device tpu", "auto, cpu"),
        ("--m 4 --protocol papr", "did you mean paper"),
        ("--m 4 --P 10,ten", "'ten'"),
        ("--m 4 --P 10,000", "commas"),
        ("--m 4 --P 0", "at least 1"),
        ("--m 4 --P 10,1e13", "limit"),
        ("--m 100 --L 4 --P 10,1e10", "GB"),
        ("--m 4 --width 1e6", "GB"),
        ("--m 4 --seeds 1e9", "fewer seeds"),
        ("--m 4 --P 10 --x 1", "one or the other"),
        ("--a 1", "m, the number"),
    ],
)
def test_bad_requests_get_one_line_before_any_work(cli, tmp_path, arguments, message):
    result = cli("run", *arguments.split(), "--out", tmp_path / "runs")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert not (tmp_path / "runs").exists()


def test_without_torch_stored_runs_still_report_and_new_ones_name_the_extra(cli, tmp_path):
    arguments = ["run", "--m", "3", "--seeds", "1", "--out", str(tmp_path), "--P"]
    cli(*arguments, "10")
    script = "import sys; sys.modules['torch'] = None; from zipf_rhm.cli import main; main()"
    stored, new = (
        subprocess.run([sys.executable, "-c", script, *arguments, P], capture_output=True, text=True)
        for P in ("10", "20")
    )
    assert stored.returncode == 0, stored.stderr
    assert (new.returncode, new.stderr.count("\n")) == (2, 1)
    assert "extra `train`" in new.stderr


def test_every_sample_format_holds_the_same_trees_and_grammar(cli, tmp_path):
    grammar = RHM(m=3, a=2).grammar(7)
    trees = grammar.sample(20, 7)
    for ending in ("npz", "json", "csv"):
        assert (
            cli(
                "sample", "--m", 3, "--a", 2, "--P", "2e1", "--seed", 7, "--out", tmp_path / f"x.{ending}"
            ).code
            == 0
        )
    table = pd.read_csv(tmp_path / "x.csv")
    expected = {
        "tokens": trees.tokens,
        "labels": trees.labels,
        "symbols_1": trees.symbols[1],
        "ranks_1": trees.ranks[0],
    }
    with np.load(tmp_path / "x.npz") as arrays:
        assert np.array_equal(arrays["rules_2"], grammar.rules[1])
        for name, array in expected.items():
            assert np.array_equal(arrays[name], array)
            assert json.loads((tmp_path / "x.json").read_text())[name] == array.tolist()
            assert np.array_equal(table.filter(like=name).squeeze(), array)
    assert Grammar.load(tmp_path / "x.json") == Grammar.load(tmp_path / "x.grammar.json") == grammar


def test_sample_draws_from_a_saved_grammar_and_keeps_other_files(cli, tmp_path):
    grammar, out = RHM(m=3).grammar(1), tmp_path / "test.json"
    grammar.save(tmp_path / "grammar.json")
    arguments = ("sample", "--grammar", tmp_path / "grammar.json", "--P", 5, "--out", out, "--seed")
    assert [cli(*arguments, seed).code for seed in (2, 2, 3)] == [0, 0, 2]
    assert json.loads(out.read_text())["tokens"] == grammar.sample(5, 2).tokens.tolist()
    assert cli(*arguments, 3, "--overwrite").code == 0
    assert json.loads(out.read_text())["tokens"] == grammar.sample(5, 3).tokens.tolist()


@pytest.mark.parametrize("ending", ["npz", "csv"])
def test_sample_draws_more_from_the_grammar_of_an_earlier_sample(cli, tmp_path, ending):
    cli("sample", "--m", 3, "--P", 5, "--seed", 4, "--out", first := tmp_path / f"train.{ending}")
    cli("sample", "--grammar", first, "--P", 5, "--out", tmp_path / "test.json")
    assert Grammar.load(tmp_path / "test.json") == RHM(m=3).grammar(4)


def test_a_refused_sample_writes_nothing(cli, tmp_path):
    RHM(m=3).grammar(1).save(tmp_path / "x.grammar.json")
    assert cli("sample", "--m", 3, "--P", 5, "--out", tmp_path / "x.csv").code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["x.grammar.json"]


def test_with_nothing_to_do_the_summary_is_repeated_without_heavy_imports(cli, tmp_path):
    arguments = ["run", "--m", "3", "--P", "10", "--seeds", "1", "--out", str(tmp_path)]
    first = cli(*arguments)
    script = (
        "import sys; sys.modules.update(torch=None, pandas=None, matplotlib=None, scipy=None);"
        "from zipf_rhm.cli import main; main()"
    )
    again = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (again.stdout, again.stderr) == (first.out, "0 runs to compute, 1 already stored.\n")
    (tmp_path / "report.html").unlink()
    cli(*arguments)
    assert (tmp_path / "report.html").exists()


def test_the_modules_that_run_loads_early_exist():
    assert all(map(importlib.util.find_spec, REPORT_MODULES))

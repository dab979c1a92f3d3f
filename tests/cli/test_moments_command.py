import json

import pandas as pd
import pytest

MODEL = ("--n-c", 2, "--v", 2, "--probabilities", "0.8,0.2;1/2,1/2")


@pytest.mark.parametrize("method", ["closed", "enumerate", "literal"])
def test_json_has_exact_values_as_strings(cli, method):
    document = json.loads(cli("moments", *MODEL, "--method", method, "--rank", 2, "--json").out)
    assert (document["connected_variance"], document["posterior_variance"]) == ("1/1200", "1/12")
    assert (document["grammar_count"], document["exact"]) == ("576", True)
    assert (document["threshold"], document["paper"]["threshold"]) == ("30", "20")


def test_sampled_values_are_numbers_with_errors(cli):
    document = json.loads(cli("moments", *MODEL, "--method", "sample", "--samples", "1e3", "--json").out)
    assert (document["exact"], document["samples"]) == (False, 1000)
    assert (
        abs(document["posterior_variance"] - 1 / 12) < 4 * document["standard_errors"]["posterior_variance"]
    )


def test_a_missing_closed_form_is_null_and_the_table_names_the_remedy(cli):
    assert json.loads(cli("moments", "--m", 3, "--layer", 2, "--json").out)["posterior_variance"] is None
    assert "--method enumerate" in cli("moments", "--m", 3, "--layer", 2).out


def test_the_table_sets_the_exact_value_beside_the_papers(cli):
    rows = [line.split() for line in cli("moments", "--m", 10).out.splitlines()]
    assert ["posterior_variance", "0.00818182", "9/1100", "0.001", "8.18"] in rows


@pytest.mark.parametrize("a", ["1", "1/2", "inf"])
def test_values_outside_the_range_of_floats_are_printed(cli, a):
    outcome = cli("moments", "--m", 10, "--L", 400, "--a", a)
    assert outcome.code == 0
    assert "nan" not in outcome.out
    assert json.loads(cli("moments", "--m", 10, "--L", 400, "--a", a, "--json").out)["marginal_mean"]


def test_out_writes_the_figure_and_its_table(cli, tmp_path):
    outcome = cli("moments", "--m", 3, "--rank", 2, "--out", tmp_path, "--json")
    assert json.loads(outcome.out)["rank"] == 2
    assert (tmp_path / "signal_noise.png").read_bytes().startswith(b"\x89PNG")
    assert set(pd.read_csv(tmp_path / "signal_noise.csv")["rank"]) == {2}


def test_a_refusal_is_one_line(cli):
    outcome = cli("moments", "--m", 100, "--L", 3, "--method", "enumerate")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_the_last_token_with_a_law_in_each_layer(cli):
    model = (
        "--task",
        "last_token",
        "--m",
        2,
        "--v",
        3,
        "--L",
        3,
        "--law",
        "1:geometric:r=1/2",
        "--law",
        "3:zipf:a=1",
    )
    closed, listed = (
        json.loads(cli("moments", *model, "--ancestor", 3, "--method", method, "--json").out)
        for method in ("closed", "enumerate")
    )
    assert (closed["task"], closed["position"], closed["posterior_mean"]) == ("last_token", 0, None)
    assert closed["connected_variance"] == listed["connected_variance"] == closed["signal"] != "0"
    text = cli("moments", *model, "--position", 1).out
    assert "with the last token rises above the noise" in text
    assert "common ancestor at level 3" in text

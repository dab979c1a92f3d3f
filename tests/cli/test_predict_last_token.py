import json

import pytest

from zipf_rhm import RHM, theory

COMMAND = ("predict", "--task", "last_token")


def test_the_command_gives_the_curve_of_the_library(cli):
    options = ("--v", 16, "--m", 4, "--L", 3, "--law", "1:geometric:r=1/2", "--curve", "softened")
    document = json.loads(cli(*COMMAND, *options, "--P", "100,1e4", "--json").out)
    expected = theory.last_token_curve(RHM(v=16, m=4, L=3, laws="1:geometric:r=1/2"), [100, 1e4], "softened")
    assert [x["test_loss"] - document["bayes_loss"] for x in document["points"]] == pytest.approx(expected)
    assert (document["beta"], document["status"]) == (0.5, "heuristic")


def test_by_default_the_sizes_span_the_whole_curve(cli):
    document = json.loads(cli(*COMMAND, "--v", 16, "--m", 4, "--L", 3, "--json").out)
    losses = [point["test_loss"] for point in document["points"]]
    assert (losses[0], losses[-1]) == pytest.approx((document["entropies"][0], document["bayes_loss"]))


def test_the_default_grammar_is_told_which_v_works(cli):
    assert "beta is 0: v = 40" in cli(*COMMAND, "--m", 10).out.splitlines()[0]


@pytest.mark.parametrize(
    "option", [("--target", 0.1), ("--exact",), ("--curve", "eq6"), ("--P", 0), ("--L", 99)]
)
def test_refusals_are_one_line(cli, option):
    outcome = cli(*COMMAND, "--m", 4, *option)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)

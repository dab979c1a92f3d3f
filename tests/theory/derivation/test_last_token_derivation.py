import dataclasses
import json

import pytest
import sympy as sp

from zipf_rhm import RHM
from zipf_rhm.theory.derivation.last_token import derive_last_token


@pytest.fixture(scope="module")
def derivation():
    return derive_last_token(RHM(v=16, m=4))


def test_every_step_passes_and_would_fail_if_it_were_five_percent_off(derivation):
    assert derivation.passed
    for step in derivation:
        assert not dataclasses.replace(step, expression=step.expression * sp.Rational(21, 20)).passed, (
            step.name
        )


def test_the_exponent_is_beta_and_is_labelled_heuristic(derivation):
    beta = derivation.expanded("exponent")
    assert (
        sp.simplify(beta.subs({x: {"v": 16, "m": 4, "s": 2}[x.name] for x in beta.free_symbols})) == sp.S.Half
    )
    assert "0.500" in derivation.conclusion
    statuses = [derivation[name].status for name in ("variance", "signal", "threshold", "exponent")]
    assert statuses == ["exact", "asymptotic", "heuristic", "heuristic"]


def test_the_command_derives_it_and_says_where_beta_vanishes(cli):
    document = json.loads(cli("derive", "--task", "last_token", "--json").out)
    assert (document["passed"], document["steps"][-1]["symbol"]) == (True, "beta")
    assert "v = 40" in " ".join(
        cli("derive", "--task", "last-token", "--m", 10, "--v", 10, "--s", 2).out.split()
    )

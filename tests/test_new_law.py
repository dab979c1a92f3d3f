"""Adding a rule law is one new class and nothing else."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import sympy

from zipf_rhm import RHM, Grammar, empirics, theory, validation


@dataclass(frozen=True)
class Lorentzian(theory.RuleLaw):
    width: float

    def weight(self, k, lib):
        return 1 / (self.width**2 + k**2)


LORENTZIAN = RHM(m=5, laws={1: Lorentzian(width=2)})
F = np.array([1 / 5, 1 / 8, 1 / 13, 1 / 20, 1 / 29]) / (1 / 5 + 1 / 8 + 1 / 13 + 1 / 20 + 1 / 29)


def test_it_is_sampled_and_has_moments_and_curves(cli):
    ranks = LORENTZIAN.grammar(0).sample(20_000).ranks[0]
    assert np.bincount(ranks.ravel()) / ranks.size == pytest.approx(F, abs=0.01)
    listed = RHM(probabilities=LORENTZIAN.exact_probabilities)
    assert theory.moments(LORENTZIAN).joint_variance == theory.moments(listed).joint_variance
    answer = cli("predict", "--m", 5, "--law", "1:lorentzian:width=2", "--P", 200, "--json")
    assert json.loads(answer.out)["points"][0]["error"] == pytest.approx(1 - F[8 * F > 1].sum() ** 2)
    assert LORENTZIAN.alpha == 0.5


def test_its_exponent_is_derived():
    law = Lorentzian(width=sympy.Symbol("w", positive=True))
    assert theory.LearningCurve(m=sympy.oo, s=2, L=2, laws={1: law}).exponent == sympy.S.Half


def test_it_is_trained_stored_and_reported(tmp_path):
    runs = empirics.sweep(LORENTZIAN, [25, 75, 250], 1, tmp_path, width=32, device="cpu", progress=False)
    assert set(runs["laws"]) == {"1:lorentzian:width=2"}
    assert runs["error"].iloc[-1] < runs["error"].iloc[0] / 2
    report = validation.fit(tmp_path)
    assert report.curves[0].curve.rhm == LORENTZIAN
    assert report.curves[0].verdict.expected == 0.5
    assert "Lorentzian(width=2)" in report.save(tmp_path).read_text()
    # A program that lacks the class still opens the runs.
    code = f"from zipf_rhm import empirics; print(empirics.load_runs({str(tmp_path)!r}).laws[0])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith("1:listed:")


def test_an_edit_of_the_class_is_noticed(tmp_path, monkeypatch):
    LORENTZIAN.grammar(0).save(tmp_path / "grammar.json")
    assert Grammar.load(tmp_path / "grammar.json").rhm == LORENTZIAN
    before = LORENTZIAN.to_dict()
    monkeypatch.setattr(Lorentzian, "weight", lambda self, k, lib: 1 / (self.width + k**2))
    assert LORENTZIAN.to_dict() != before  # and with it the name of every run
    assert Grammar.load(tmp_path / "grammar.json").rhm.probabilities[0] == pytest.approx(F, rel=1e-9)

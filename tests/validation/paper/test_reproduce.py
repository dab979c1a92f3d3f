import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from zipf_rhm import RHM, validation
from zipf_rhm.empirics.sweeps import pools, scheduling
from zipf_rhm.empirics.training import run as experiment
from zipf_rhm.validation.paper import panels
from zipf_rhm.validation.paper.held_out import HELD_OUT
from zipf_rhm.validation.paper.sources import SHIPPED_SCALE, Shipped


def test_the_paper_scale_has_the_captions_parameters():
    scale = panels.SCALES["paper"]
    figures = panels.figures(scale)
    assert [one.rhm for one in figures["1A"][0].series] == [RHM(m=100, a=a) for a in (0.5, 1, 2)]
    assert [one.rhm for one in figures["1B"][0].series] == [RHM(m=10, L=3, a=2, layer=l) for l in (1, 2, 3)]
    assert {(panel.series[0].rhm.L, panel.series[0].rhm.layer) for panel in figures["4"]} == {
        (2, 1),
        (2, 2),
        (3, 1),
        (3, 3),
    }
    assert [len(one.runs(scale)) for one in figures["1C"][0].series] == [7 * 10, 7 * 3, 7 * 3, 6 * 3]


def test_panels_share_runs_and_the_command_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(panels.SCALES, "quick", panels.Scale("quick", 4, 2, (3, 4), (3,), (2, 2), (3,)))
    monkeypatch.setattr(panels, "HALF_DECADES", (1, 10, 30))
    monkeypatch.setattr(scheduling, "MIN_SECONDS_FOR_WORKERS", 1e9)
    first = cli("reproduce", "1c", "1D", "mechanism", "--out", tmp_path, "--json")
    assert list(json.loads(first.out)["figures"]) == ["1C", "1D", "mechanism"]
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 2 * 3 * 3
    monkeypatch.setattr(pools, "measure_batch", None)
    monkeypatch.setattr(experiment, "finished_runs", None)
    again = cli("reproduce", "1C,1D", "mechanism", "--out", tmp_path, "--json")
    assert again.out == first.out


def test_the_shipped_runs_are_those_of_their_scale():
    scale = panels.SCALES[SHIPPED_SCALE]
    for series in {
        one for figure in panels.figures(scale).values() for panel in figure for one in panel.series
    }:
        rows = Shipped().runs([series])
        assert sorted(zip(rows.P, rows.seed, strict=True)) == sorted(
            (run.P, run.seed) for run in series.runs(scale)
        )
    assert len(Shipped().held_out()) == len(HELD_OUT) * 5 * 3


def test_a_shipped_run_can_be_repeated():
    row = next(Shipped().runs([panels.Series(RHM(m=10))]).query("P == 1000").itertuples())
    assert experiment.train(RHM(m=10), row.P, row.seed).outcome.error == pytest.approx(row.error, rel=0.03)


def test_shipped_figures_redraw_without_torch_and_give_the_documented_results(tmp_path):
    script = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
        "from zipf_rhm.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "reproduce", "all", "scores", "--shipped", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("False\n")
    assert len(list(tmp_path.glob("figures/*.pdf"))) == 12
    rows = [line for line in result.stdout.splitlines() if line.startswith("|")]
    documented = (Path(__file__).parents[3] / "docs" / "results.md").read_text().splitlines()
    assert len(rows) > 15
    assert [row for row in rows if row not in documented] == []


@pytest.mark.parametrize("arguments", ["5", "1A --scale huge", "1A --shipped --scale paper"])
def test_bad_requests_get_one_line(cli, tmp_path, arguments):
    result = cli("reproduce", *arguments.split(), "--out", tmp_path / "out")
    assert (result.code, result.err.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)


def test_claims_without_curves_are_not_judged(tmp_path):
    claims = validation.reproduce("uniform", out=tmp_path, shipped=True).to_dict()["claims"]
    assert [claim["verdict"] is not None for claim in claims] == [
        "Uniform" in claim["claim"] for claim in claims
    ]


def test_failed_runs_are_named_beside_the_verdicts(tmp_path, monkeypatch):
    runs = Shipped.runs

    def with_a_failure(self, series):
        table = runs(self, series).reset_index(drop=True)
        table.loc[0, "stopped_by"] = "step_limit"
        return table

    monkeypatch.setattr(Shipped, "runs", with_a_failure)
    assert "1 of its runs failed" in str(validation.reproduce("uniform", out=tmp_path, shipped=True))


def test_quick_figures_do_not_replace_larger_ones_by_default(cli, tmp_path):
    validation.reproduce("uniform", out=tmp_path, shipped=True)
    assert "name a scale" in cli("reproduce", "uniform", "--out", tmp_path).err

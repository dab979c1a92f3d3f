import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from zipf_rhm import RHM, empirics, validation
from zipf_rhm.empirics.training import run as experiment
from zipf_rhm.validation.paper import reproduction, scales, sources
from zipf_rhm.validation.paper.plates import plates
from zipf_rhm.validation.paper.scales import FULL, QUICK, SCALES, Series
from zipf_rhm.validation.paper.sources import SHIPPED_SCALE, Shipped


def models(plate):
    return [series.rhm for panel in plate.panels for series in panel.series.values()]


def test_the_paper_scale_has_the_captions_parameters():
    figures = plates(FULL)
    assert models(figures["1A"]) == [RHM(m=100, a=a) for a in (0.5, 1, 2)]
    assert models(figures["1B"]) == [RHM(m=10, L=3, a=2, layer=l) for l in (1, 2, 3)]
    assert {(rhm.L, rhm.layer) for rhm in models(figures["4"])} == {(2, 1), (2, 2), (3, 1), (3, 3)}
    assert [len(FULL.runs(Series(rhm))) for rhm in models(figures["1C"])] == [7 * 10, 7 * 3, 7 * 3, 6 * 3]


def test_all_training_goes_to_the_scheduler_once_and_the_command_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(SCALES, "quick", replace(QUICK, collapse=(3, 4), last_layer_deep=(2, 3)))
    monkeypatch.setattr(scales, "HALF_DECADES", (1, 10, 30))
    complete, train, sent, trained = sources.complete, experiment.finished_runs, [], []

    def on_a_cluster(runs, out, *, scheduler, **options):
        """Stands in for one: training works only inside this call."""
        sent.append(scheduler)
        with monkeypatch.context() as inside:
            inside.setattr(
                experiment, "finished_runs", lambda batch, *rest: trained.extend(batch) or train(batch, *rest)
            )
            return complete(runs, out, **options)

    monkeypatch.setattr(sources, "complete", on_a_cluster)
    monkeypatch.setattr(experiment, "finished_runs", None)
    arguments = ("1c,1D", "mechanism", "--out", tmp_path, "--json", "--scheduler", "cluster")
    first = cli("reproduce", *arguments)
    assert list(json.loads(first.out)["figures"]) == ["1C", "1D", "mechanism"]
    assert set(sent) == {"cluster"}
    assert len(pd.read_csv(tmp_path / "runs.csv")) == len(trained) == 6 * 3 * 3
    assert cli("reproduce", *arguments).out == first.out
    assert len(trained) == 6 * 3 * 3


def test_the_shipped_runs_are_exactly_those_of_their_scale():
    panels = [panel for plate in plates(SHIPPED_SCALE).values() for panel in plate.panels]
    for name, plans in {
        sources.RUNS_FILE: [reproduction.planned(panels, SHIPPED_SCALE), reproduction.planned_scores()],
        sources.PROBES_FILE: [reproduction.planned_probes(panels, SHIPPED_SCALE)],
    }.items():
        table = Shipped().table(name)
        planned = {(run.key, run.P, run.seed) for plan in plans for runs in plan.values() for run in runs}
        assert set(zip(table.record, table.P, table.seed, strict=True)) == planned


def test_a_shipped_run_can_be_repeated():
    (row,) = Shipped().runs(Series(RHM(m=10)).runs({1000: 1})).itertuples()
    assert empirics.train(RHM(m=10), row.P, row.seed).outcome.error == pytest.approx(row.error, rel=0.05)


def test_shipped_figures_redraw_without_torch_and_give_the_documented_results(tmp_path):
    script = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
        "from zipf_rhm.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "reproduce", "all", "scores", "--shipped", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("False\n")
    docs = Path(__file__).parents[3] / "docs"
    page = (docs / "results.md").read_text()
    drawn = [path.name for path in tmp_path.glob("figures/*.png")]
    assert len(drawn) == len(list(tmp_path.glob("figures/*.pdf"))) == 14
    assert [
        name for name in drawn if f"figures/{name}" not in page or not (docs / "figures" / name).exists()
    ] == []
    rows = [line for line in result.stdout.splitlines() if line.startswith("|")]
    assert len(rows) > 20
    assert [row for row in rows if row not in page.splitlines()] == []


@pytest.mark.parametrize("arguments", ["5", "1A --scale huge", "1A --shipped --scale paper"])
def test_bad_requests_get_one_line(cli, tmp_path, arguments):
    result = cli("reproduce", *arguments.split(), "--out", tmp_path / "out")
    assert (result.code, result.err.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)


def test_claims_without_curves_are_not_judged(tmp_path):
    claims = validation.reproduce("uniform", "medium", tmp_path, shipped=True).to_dict()["claims"]
    assert [claim["verdict"] is not None for claim in claims] == [
        "Uniform" in claim["claim"] for claim in claims
    ]


def test_failed_runs_are_named_beside_the_verdicts(tmp_path, monkeypatch):
    runs = Shipped.runs

    def with_a_failure(self, planned):
        table = runs(self, planned)
        table.loc[0, "stopped_by"] = "step_limit"
        return table

    monkeypatch.setattr(Shipped, "runs", with_a_failure)
    assert "1 of its runs failed" in str(validation.reproduce("uniform", out=tmp_path, shipped=True))


def test_quick_figures_do_not_replace_larger_ones_by_default(cli, tmp_path):
    validation.reproduce("uniform", out=tmp_path, shipped=True)
    assert "name a scale" in cli("reproduce", "uniform", "--out", tmp_path).err

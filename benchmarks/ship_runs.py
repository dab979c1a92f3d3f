"""Write the shipped tables from folders of runs, and redraw the figures and tables of docs/results.md.

    zipf-rhm reproduce all scores --scale medium --out runs
    python benchmarks/ship_runs.py runs

A run is known by its name, which covers all its settings. One that no folder holds keeps its shipped row, so
only what has changed needs to be trained again. Nothing is written if a run is in neither place.
The numbers in the page's sentences are not updated: compare them with the tests that this prints.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from zipf_rhm import empirics
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.validation.paper import reproduction, sources
from zipf_rhm.validation.paper.plates import plates

DOCS = Path(__file__).parents[1] / "docs"
SCALE = sources.SHIPPED_SCALE
PANELS = [panel for plate in plates(SCALE).values() for panel in plate.panels]


def merged(name, tables, *plans):
    """The rows of each planned run, from the first of the `tables` that has it, or else as shipped."""
    rows = {}
    for table in reversed([*tables, sources.Shipped().table(name)]):
        rows |= dict(list(table.groupby("record")))
    runs = {run.key: series for plan in plans for series, runs in plan.items() for run in runs}
    if lacking := dict.fromkeys(series for key, series in runs.items() if key not in rows):
        sys.exit(
            "\n".join(f"{name} lacks runs of {series.rhm}, {series.learner.name}." for series in lacking)
        )
    table = pd.concat([rows[key] for key in runs]).dropna(axis="columns", how="all")
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def write_tables(folders):
    probed = reproduction.planned_probes(PANELS, SCALE)
    probes = [
        sources.Computed(Path(folder), progress=False).probes(runs)
        for folder in folders
        for runs in probed.values()
        if all(RunFolder(folder).holds(run, Keep(weights=True)) for run in runs)
    ]
    runs = [sources.keyed(empirics.load_runs(folder)) for folder in folders]
    plans = reproduction.planned(PANELS, SCALE), reproduction.planned_scores()
    texts = {
        sources.RUNS_FILE: merged(sources.RUNS_FILE, runs, *plans),
        sources.PROBES_FILE: merged(sources.PROBES_FILE, probes, probed),
    }
    for name, text in texts.items():
        Path(sources.__file__).with_name(name).write_text(text)
        print(f"{name}: {len(text.splitlines()) - 1} rows")


def redraw_page():
    page = (DOCS / "results.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        result = reproduction.reproduce("all scores", out=folder, shipped=True)
        for path in result.figures.values():
            shutil.copy(path, DOCS / "figures")
    for table in (result.verdict_table(), result.score_table()):
        first_cells = re.escape("|".join(table.split("|")[:3]))
        page = re.sub(rf"^{first_cells}.*\n(\|.*\n)+", table + "\n", page, flags=re.MULTILINE)
    (DOCS / "results.md").write_text(page)
    print(result.to_markdown())


if __name__ == "__main__":
    write_tables(sys.argv[1:])
    redraw_page()

"""The runs behind the figures: a folder that is completed on demand, or the shipped tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Protocol

import pandas as pd

from zipf_rhm import empirics
from zipf_rhm.empirics.outcome import VALID_ENDS
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.grid import complete
from zipf_rhm.empirics.sweeps.scheduling import require_torch
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.scales import MEDIUM, Series
from zipf_rhm.validation.tables.reading import read_curves

SHIPPED_SCALE = MEDIUM
SHIPPED_HARDWARE = "an AMD EPYC processor"
RUNS_FILE, PROBES_FILE = "measured_runs.csv", "measured_probes.csv"


class Source(Protocol):
    """Both tables have a column `record`, which holds the name of the run."""

    def runs(self, runs: Sequence[Settings]) -> pd.DataFrame:
        """Their rows of runs.csv."""

    def probes(self, runs: Sequence[Settings]) -> pd.DataFrame:
        """`synonym_sensitivity` of those that ended as planned."""


def keyed(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(record=[Path(record).stem for record in table["record"]])


def rows_of(table: pd.DataFrame, runs: Sequence[Settings]) -> pd.DataFrame:
    return table[table["record"].isin([run.key for run in runs])]


class Shipped:
    def table(self, name: str) -> pd.DataFrame:
        with (files("zipf_rhm.validation.paper") / name).open("rb") as file:
            return pd.read_csv(file, dtype={"record": str})

    def runs(self, runs: Sequence[Settings]) -> pd.DataFrame:
        # A run's name covers all its settings, so a stale table raises here and is never drawn.
        return self.table(RUNS_FILE).set_index("record").loc[[run.key for run in runs]].reset_index()

    def probes(self, runs: Sequence[Settings]) -> pd.DataFrame:
        return rows_of(self.table(PROBES_FILE), runs)


@dataclass(frozen=True)
class Computed:
    out: Path
    device: str | None = None
    scheduler: str | None = None
    progress: bool = True

    def runs(self, runs: Sequence[Settings], *, keep_weights: bool = False) -> pd.DataFrame:
        tables = [
            complete(
                [run for run in runs if run.recipe.network == network],
                self.out,
                network=network,
                device=self.device,
                scheduler=self.scheduler,
                keep_weights=keep_weights,
                progress=self.progress,
            )
            for network in dict.fromkeys(run.recipe.network for run in runs)
        ]
        return keyed(pd.concat(tables, ignore_index=True))

    def probes(self, runs: Sequence[Settings]) -> pd.DataFrame:
        """The networks train wherever the others do. Only their kept weights are read here."""
        require_torch()
        ends = self.runs(runs, keep_weights=True).set_index("record")["stopped_by"]
        folder = RunFolder(self.out)
        tables = [
            empirics.synonym_sensitivity(empirics.load_run(folder.file(run))).assign(record=run.key)
            for run in runs
            if ends[run.key] in VALID_ENDS
        ]
        return (
            pd.concat(tables)
            if tables
            else pd.DataFrame(columns=["P", "rank", "hidden_layer", "sensitivity", "record"])
        )


def measure(source: Source, plans: Mapping[Series, Sequence[Settings]]) -> dict[Series, MeasuredCurve]:
    """The curve of each series, read as `fit` would read it."""
    if not plans:
        return {}
    table, curves = (
        source.runs([run for runs in plans.values() for run in runs]),
        dict[Series, MeasuredCurve](),
    )
    for learner in dict.fromkeys(series.learner for series in plans):
        own = [run for series, runs in plans.items() if series.learner == learner for run in runs]
        found = {curve.rhm: curve for curve in read_curves(rows_of(table, own)).curves}
        curves |= {series: found[series.rhm] for series in plans if series.learner == learner}
    return curves

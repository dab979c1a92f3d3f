"""The runs behind the figures: a folder that is completed on demand, or the shipped tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Protocol

import pandas as pd

from zipf_rhm import empirics
from zipf_rhm.empirics.settings import NETWORKS, Settings
from zipf_rhm.empirics.sweeps.grid import complete, plan_sweep
from zipf_rhm.empirics.sweeps.scheduling import require_torch
from zipf_rhm.files import write_text
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.paper.held_out import HELD_OUT, HELD_OUT_SEEDS, HELD_OUT_X
from zipf_rhm.validation.paper.panels import Scale, Series

SHIPPED_SCALE = "medium"
SHIPPED_HARDWARE = "2 cores of an AMD EPYC"


def _numbers(rhm: RHM) -> dict[str, float]:
    return {name: float(value) for name, value in rhm.to_row().items() if value is not None}


def rows_of(table: pd.DataFrame, rhm: RHM, **settings: object) -> pd.DataFrame:
    wanted = _numbers(rhm) | settings
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def runs_of(table: pd.DataFrame, series: Series) -> pd.DataFrame:
    recipe = series.recipe
    return rows_of(
        table, series.rhm, protocol=recipe.protocol, network=recipe.network, loss_target=recipe.loss_target
    )


class Source(Protocol):
    def runs(self, series: Sequence[Series]) -> pd.DataFrame: ...

    def held_out(self) -> pd.DataFrame: ...

    def probes(self, rhm: RHM) -> pd.DataFrame:
        """`error_by_rank` joined with `synonym_sensitivity`, over sizes and seeds."""


class Shipped:
    def _read(self, name: str) -> pd.DataFrame:
        with (files("zipf_rhm.validation.paper") / name).open("rb") as file:
            return pd.read_csv(file)

    def runs(self, series: Sequence[Series]) -> pd.DataFrame:
        table = self._read("measured_runs.csv")
        return pd.concat(runs_of(table, one) for one in series)

    def held_out(self) -> pd.DataFrame:
        return self._read("held_out_runs.csv")

    def probes(self, rhm: RHM) -> pd.DataFrame:
        return rows_of(self._read("measured_probes.csv"), rhm)


@dataclass(frozen=True)
class Computed:
    scale: Scale
    out: Path
    device: str | None
    scheduler: str | None
    progress: bool

    def _complete(self, runs: list[Settings], network: str = "cnn") -> pd.DataFrame:
        return complete(
            runs,
            self.out,
            network=network,
            device=self.device,
            scheduler=self.scheduler,
            progress=self.progress,
        )

    def runs(self, series: Sequence[Series]) -> pd.DataFrame:
        planned = {
            name: [run for one in series if one.network == name for run in one.runs(self.scale)]
            for name in NETWORKS
        }
        return pd.concat(self._complete(runs, name) for name, runs in planned.items() if runs)

    def held_out(self) -> pd.DataFrame:
        return self._complete(plan_sweep(HELD_OUT, x=HELD_OUT_X, seeds=HELD_OUT_SEEDS))

    def probes(self, rhm: RHM) -> pd.DataFrame:
        """Records hold no weights, so these runs are trained here, and only their probes are kept."""
        paths = {run: self.out / "probes" / f"{run.key}.csv" for run in Series(rhm).runs(self.scale)}
        for settings, path in paths.items():
            if not path.exists():
                require_torch()
                run = empirics.train(
                    rhm,
                    settings.P,
                    settings.seed,
                    device=None if self.scheduler else self.device,
                    test_size=1,
                )
                table = empirics.error_by_rank(run).merge(empirics.synonym_sensitivity(run))
                model = _numbers(rhm)
                write_text(path, table.assign(**model, stopped_by=run.outcome.stopped_by).to_csv(index=False))
        return pd.concat(map(pd.read_csv, paths.values()))

"""The folder that stores runs, and the table derived from their records."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Keep, Result, Weights
from zipf_rhm.empirics.settings import Recipe, Settings, fingerprint
from zipf_rhm.empirics.sweeps.records import Record, field_types, read_record, record_text
from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath, atomic_writer, write_text
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.theory.grammar.rhm import RHM

if TYPE_CHECKING:
    import pandas as pd
    from filelock import BaseFileLock

SETTING_COLUMNS = (
    *RHM.COLUMNS,
    *(field.name for field in fields(Recipe)),
    "sampler_version",
    "trainer_version",
)
COLUMNS = (*SETTING_COLUMNS, "P", "seed", *(field.name for field in fields(Outcome)), "record")
TABLE = "runs.csv"
# Release 0.1.0 kept no checksum of its table, but the same records and columns give the same bytes.
FORMAT_1_HEADER = (
    "n_c,v,m,s,L,a,layer,probabilities,network,protocol,width,rate,max_steps,loss_target,whitening,precision,"
    "batch_size,test_size,sampler_version,trainer_version,P,seed,steps,stopped_by,train_loss,train_error,"
    "error,error_se,error_unseen,unseen_share,train_seconds,device"
)


def table_row(record: Record) -> dict[str, Any]:
    run = record.settings
    row = run.rhm.to_row() | asdict(run.recipe) | record.versions | {"P": run.P, "seed": run.seed}
    row |= asdict(record.outcome) | {"record": f"records/{record.path.name}"}
    return {name: row.get(name) for name in COLUMNS}


def as_table(records: Iterable[Record]) -> pd.DataFrame:
    import pandas as pd

    # A column of numbers stays one where every run leaves it empty.
    dtypes = {float | None: "float64", int | None: "Int64"}
    hints = {"a": float | None, "layer": int | None} | field_types(Recipe) | field_types(Outcome)
    table = pd.DataFrame(list(map(table_row, records)), columns=list(COLUMNS))
    table = table.astype({name: dtypes[hint] for name, hint in hints.items() if hint in dtypes})
    return table.sort_values([*SETTING_COLUMNS, "P", "seed"], ignore_index=True)


def as_text(table: pd.DataFrame) -> str:
    return table.to_csv(index=False, lineterminator="\n")


def weights_file(record: StrPath) -> Path:
    return Path(record).with_suffix(".npz")


class RunFolder:
    """One JSON file per run in `records/`, named by its settings. `runs.csv` is derived from them."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.records = self.path / "records"
        self.locks = self.records / ".locks"
        self._opened: dict[Path, tuple[tuple[int, ...], Record]] = {}

    def require_no_file(self) -> None:
        for path in (self.path, self.records):
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file: give another folder for the runs.")

    def create(self) -> None:
        self.locks.mkdir(parents=True, exist_ok=True)

    def file(self, settings: Settings) -> Path:
        return self.records / f"{settings.key}.json"

    def holds(self, settings: Settings, keep: Keep) -> bool:
        """Whether the run is stored, with everything that is to be kept of it."""
        path = self.file(settings)
        return (
            path.exists()
            and (not keep.weights or weights_file(path).exists())
            and (not keep.history or self._open(path).history is not None)
        )

    def lock(self, name: str) -> BaseFileLock:
        """A lock shared by all sweeps in this folder. The system frees it if its holder is killed."""
        from filelock import FileLock

        return FileLock(self.locks / name)

    def store(self, settings: Settings, result: Result) -> None:
        path = self.file(settings)
        # The weights go first: the record is what makes the run count as finished.
        if result.weights is not None:
            with atomic_writer(weights_file(path)) as file, zipfile.ZipFile(file, "w") as archive:
                # Not np.savez, which would take a parameter called "file" for its own argument.
                for name, array in result.weights.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
        write_text(path, record_text(settings, result))

    def keep_for(self, runs: Iterable[Settings], keep: Keep) -> Keep:
        """`keep`, and whatever is stored of these runs already: training them again must lose nothing."""
        paths = [path for path in map(self.file, runs) if path.exists()]
        return Keep(
            history=keep.history or any(self._open(path).history is not None for path in paths),
            weights=keep.weights or any(weights_file(path).exists() for path in paths),
        )

    def _open(self, path: Path) -> Record:
        status = path.stat()
        state = (status.st_mtime_ns, status.st_size, status.st_ino)
        if path not in self._opened or self._opened[path][0] != state:
            self._opened[path] = state, read_record(path)
        return self._opened[path][1]

    def read(self) -> dict[str, Record]:
        """Every stored run, by key."""
        return {path.stem: self._open(path) for path in sorted(self.records.glob("[!.]*.json"))}

    def table(self, runs: Iterable[Settings]) -> pd.DataFrame:
        return as_table(self._open(self.file(run)) for run in runs)

    def write_table(self) -> None:
        """Bring `runs.csv` up to date."""
        self.create()
        # Locked, so that an older listing cannot overwrite a newer one.
        with self.lock("table"):
            records, output = self.read().values(), OutputFolder(self.path, "runs")
            rows = fingerprint([COLUMNS, *map(table_row, records)])
            if output.unchanged(TABLE, rows) is None:
                if old := [record for record in records if record.format_version == 1]:
                    output.adopt(TABLE, as_text(as_table(old)[FORMAT_1_HEADER.split(",")]))
                output.write({TABLE: as_text(as_table(records))}, made_from={TABLE: rows})


def load_runs(folder: StrPath) -> pd.DataFrame:
    """Every run stored in `folder`, one per row."""
    if not (records := RunFolder(folder).read()):
        raise InputError(f"{folder} holds no runs in records/: give the folder that a sweep wrote.")
    return as_table(records.values())


def load_run_history(record: StrPath) -> pd.DataFrame:
    """The history in one file of `records/`: a row for each step at which the run was measured."""
    import pandas as pd

    if (history := read_record(record).history) is None:
        raise InputError(f"no history was kept for {record}: repeat its sweep with --history.")
    return pd.DataFrame({name: pd.to_numeric(pd.Series(column)) for name, column in history.items()})


def load_run_weights(record: StrPath) -> Weights:
    """The weights kept beside one file of `records/`, as arrays under the names of `state_dict`."""
    if not (path := weights_file(record)).exists():
        raise InputError(f"no weights were kept for {record}: repeat its sweep with --keep-weights.")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged: restore it, or remove it to train its run again.") from None

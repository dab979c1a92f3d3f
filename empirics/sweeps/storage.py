"""The record of a finished run, the folder that stores such records, and the table derived from them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import BaseFileLock, FileLock

from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.settings import Recipe, Settings
from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath, read_document, stamp, write_text
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1

MODEL_COLUMNS = ("n_c", "v", "m", "s", "L", "a", "layer", "probabilities")
SETTING_COLUMNS = (
    *MODEL_COLUMNS,
    *(field.name for field in fields(Recipe)),
    "sampler_version",
    "trainer_version",
)
COLUMNS = (*SETTING_COLUMNS, "P", "seed", *(field.name for field in fields(Outcome)))


def table_row(settings: dict[str, Any], outcome: Outcome) -> dict[str, Any]:
    rhm = RHM(**settings["rhm"])
    law = {
        "a": None if rhm.a is None else float(rhm.a),
        "probabilities": ";".join(",".join(map(str, f)) for f in rhm.given_probabilities or ()) or None,
    }
    row = settings | settings["rhm"] | law | settings["recipe"] | asdict(outcome)
    return {name: row.get(name) for name in COLUMNS}


def as_table(rows: Iterable[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    measured = ("a", "train_loss", "train_error", "error", "error_se", "error_unseen", "unseen_share")
    types = dict.fromkeys(measured, "float64") | dict.fromkeys(("layer", "batch_size"), "Int64")
    table = pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(types)
    return table.sort_values([*SETTING_COLUMNS, "P", "seed"], ignore_index=True)


class RunFolder:
    """One JSON file per run in `records/`, named by its settings. `runs.csv` is derived from them."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.records = self.path / "records"

    def create(self) -> None:
        if (self.path / "runs.csv").exists() and not self.records.is_dir():
            raise InputError(
                f"{self.path / 'runs.csv'} has no records/ beside it and would be overwritten: "
                "move it, or choose another folder."
            )
        (self.records / ".locks").mkdir(parents=True, exist_ok=True)

    def file(self, settings: Settings) -> Path:
        return self.records / f"{settings.key}.json"

    def __contains__(self, settings: Settings) -> bool:
        return self.file(settings).exists()

    def lock(self, name: str) -> BaseFileLock:
        """A lock shared by all sweeps in this folder. The system frees it if its holder is killed."""
        return FileLock(self.records / ".locks" / name)

    def store(self, settings: Settings, outcome: Outcome) -> None:
        document = stamp("run", FORMAT_VERSION) | {
            "settings": settings.to_dict(),
            "outcome": asdict(outcome),
            "grammar": settings.rhm.grammar(settings.seed).to_dict(),
        }
        write_text(self.file(settings), json.dumps(document, allow_nan=False))

    def rows(self) -> dict[str, dict[str, Any]]:
        """The table row of every stored run, by key."""
        return {path.stem: _read_row(path) for path in sorted(self.records.glob("[!.]*.json"))}

    def write_table(self) -> dict[str, dict[str, Any]]:
        """Bring `runs.csv` up to date, and return `rows()`."""
        # Locked, so that an older listing cannot overwrite a newer one.
        with self.lock("table"):
            rows = self.rows()
            write_text(
                self.path / "runs.csv", as_table(rows.values()).to_csv(index=False, lineterminator="\n")
            )
        return rows


def _read_row(path: Path) -> dict[str, Any]:
    document = read_document(path, "run", FORMAT_VERSION)
    try:
        return table_row(document["settings"], Outcome(**document["outcome"]))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}): restore it, or remove it to run it again.") from None


def load_runs(folder: StrPath) -> "pd.DataFrame":
    """Every run stored in `folder`, one per row."""
    if not (rows := RunFolder(folder).rows()):
        raise InputError(f"{folder} holds no runs in records/: give the folder that a sweep wrote.")
    return as_table(rows.values())


def load_run_grammar(record: StrPath) -> Grammar:
    """The grammar stored in one file of `records/`."""
    return Grammar.from_dict(read_document(record, "run", FORMAT_VERSION).get("grammar", {}))

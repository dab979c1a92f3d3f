"""The file that stores one run. `read_record` opens every released format, and refuses an edited file."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from zipf_rhm.empirics.outcome import Outcome, ranks_from_text
from zipf_rhm.empirics.results import History, Result
from zipf_rhm.empirics.settings import Recipe, Settings, fingerprint
from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath, read_document, stamp
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM

Document = dict[str, Any]

SHARES = ("train_error", "error", "error_se", "error_unseen", "unseen_share")


def _from_format_1(document: Document) -> Document:
    """Release 0.1.0 kept no history and no checksums, so only the ranges of its values can be checked."""
    return _with_checksums(document | {"history": None})


# UPGRADES[n] turns a document of format n into one of format n + 1. A new layout adds one entry. A new
# setting or outcome with a default needs none.
UPGRADES: dict[int, Callable[[Document], Document]] = {1: _from_format_1}
FORMAT_VERSION = len(UPGRADES) + 1


@dataclass(frozen=True, eq=False)
class Record:
    """A stored run. `versions` are those of the sampler and the trainer that made it, not today's."""

    path: Path
    format_version: int
    settings: Settings
    versions: dict[str, int]
    outcome: Outcome
    history: History | None


def record_text(settings: Settings, result: Result) -> str:
    history = result.history and {
        # Strict JSON has no NaN, which is the last loss of a run that diverged.
        name: [value if value is not None and math.isfinite(value) else None for value in column]
        for name, column in result.history.items()
    }
    document = stamp("run", FORMAT_VERSION) | {
        "settings": settings.to_dict(),
        "outcome": asdict(result.outcome),
        "history": history,
        "grammar": settings.grammar().to_dict(),
    }
    return json.dumps(_with_checksums(document), allow_nan=False)


def read_record(path: StrPath) -> Record:
    def parse(document: Document) -> Record:
        stored = _checked(document, "settings")
        if fingerprint(stored) != Path(path).stem:
            raise ValueError("its settings are not those that it is named after")
        versions = {name: stored[name] for name in ("sampler_version", "trainer_version")}
        settings = Settings(RHM(**stored["rhm"]), Recipe(**stored["recipe"]), stored["P"], stored["seed"])
        outcome = _possible(Outcome(**_checked(document, "outcome")))
        history = _checked(document, "history")
        return Record(Path(path), document["format_version"], settings, versions, outcome, history)

    record: Record = _read(path, parse)
    return record


def load_run_grammar(record: StrPath) -> Grammar:
    """The grammar stored in one file of `records/`."""
    grammar: Grammar = _read(record, lambda document: Grammar.from_dict(_checked(document, "grammar")))
    return grammar


def _read(path: StrPath, parse: Callable[[Document], Any]) -> Any:
    document = read_document(path, "run", FORMAT_VERSION)
    try:
        for version in range(document["format_version"], FORMAT_VERSION):
            document = UPGRADES[version](document)
        return parse(document)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition(": ")[0]
        raise InputError(
            f"{path} was edited or is damaged ({cause}): restore it, or remove it to run it again."
        ) from None


def _with_checksums(document: Document) -> Document:
    # One for each part, so that listing a folder need not hash the rule tables, which are most of a file.
    parts = ("settings", "outcome", "history", "grammar")
    return document | {"checksums": {part: fingerprint(document[part]) for part in parts}}


def _checked(document: Document, part: str) -> Any:
    if fingerprint(document[part]) != document["checksums"][part]:
        raise ValueError(f"the checksum of its {part} does not match")
    return document[part]


@cache
def field_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _possible(outcome: Outcome) -> Outcome:
    for name, hint in field_types(Outcome).items():
        value, allowed = getattr(outcome, name), get_args(hint) or (hint,)
        if get_origin(hint) is Literal:
            valid = value in allowed
        elif type(value) is int or type(value) is float:
            valid = (float in allowed or type(value) in allowed) and 0 <= value < math.inf
            # A sum of probabilities may pass 1 by its rounding in single precision.
            valid &= name not in SHARES or round(value, 5) <= 1
        else:
            valid = type(value) in allowed
        if not valid:
            raise ValueError(f"{name} cannot be {value!r}")
    if outcome.error is None and outcome.stopped_by != "divergence":
        raise ValueError("its error is missing")
    ranks_from_text(outcome.error_by_rank or "")
    return outcome

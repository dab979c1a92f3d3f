"""Which column of a table is which, from the user's options, the names and a sample of the cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from zipf_rhm.empirics.sweeps.storage import COLUMNS, SETTING_COLUMNS
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import holds_numbers, is_fractional, is_measured
from zipf_rhm.validation.tables.measures import is_negated, recognise_measures
from zipf_rhm.validation.tables.refusals import listing

LOSSES = ("test_loss", "bayes_loss")
EXCESS = " - ".join(LOSSES)
LAST_TOKEN = "last_token"


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named. The others are recognised."""

    size: str | None = None
    error: Sequence[str] = ()
    accuracy: Sequence[str] = ()
    seed: Sequence[str] = ()
    by: Sequence[str] = ()
    ignore: Sequence[str] = ()
    all_scores: bool = False

    def could_be_size(self, name: str) -> bool:
        return names.size_rank(name) is not None or names.key(name) == names.key(self.size or "\0") != ""

    def score_header(self, cells: Sequence[str]) -> int:
        """How many of the size and the error are among `cells`."""
        given = {names.key(name) for text in (*self.error, *self.accuracy) for name in text.split(",")}
        cells = [cell for cell in cells if not cell.strip()[:1].isdigit() or names.key(cell) in given]
        measured = any(names.measure_rank(cell) is not None or names.key(cell) in given for cell in cells)
        return any(map(self.could_be_size, cells)) + measured


@dataclass(frozen=True)
class Columns:
    size: str
    measures: list[str]  # several in a wide table
    scores: list[str]  # the measures for which higher is better
    negated: list[str]  # those that are a loss with a minus sign, as scikit-learn gives it
    guessed: bool  # neither an option nor their names say whether the measures are errors or scores
    excess: bool  # for last-token rows, test_loss - bayes_loss stands in for the measure
    seeds: list[str]
    status: str | None
    stopped_by: str | None
    by: list[str]
    settings: dict[str, str]  # our name -> the table's
    labels: list[str]  # such as "model"
    ignored: list[str]
    others: list[str]

    @property
    def size_is_P(self) -> bool:
        """Whether the sizes count training examples, as the theory needs."""
        if names.mentions(self.size, "frac|fraction") or names.is_percentage(self.size):
            return False
        if names.is_data_size(self.size):
            return self.size == "P" or "P" not in (*self.by, *self.others)
        rivals = any(map(names.is_data_size, (*self.by, *self.others)))
        return not (rivals or self.size in COLUMNS or names.mentions(self.size, names.OTHER_SETTING))


def matching(name: str, free: Sequence[str]) -> list[str]:
    # Exact case first: L is the depth, while l may be the layer.
    return [c for c in free if c == name] or [c for c in free if names.key(c) == names.key(name) != ""]


def find_column(option: str, name: str, free: Sequence[str]) -> str:
    if len(found := matching(name.strip(), free)) > 1:
        raise InputError(f"the columns {listing(found)} could each be {name!r}: give its exact name.")
    if not found:
        raise InputError(
            f"--{option} {name!r} is not one of the remaining columns: choose from {listing(free)}."
        )
    return found[0]


def find_columns(option: str, given: Sequence[str], free: Sequence[str]) -> list[str]:
    """Each entry is a name, names separated by commas, or the metric of a chart's 'run - metric' columns."""
    found = []
    for text in given:
        for name in [text] if matching(text, free) else filter(str.strip, text.split(",")):
            chart = [c for c in free if c != name and names.split_chart_name(c)[1] == name.strip()]
            found += chart or [find_column(option, name, free)]
    return list(dict.fromkeys(found))


def recognise_size(table: pd.DataFrame, free: list[str]) -> str:
    found = names.best_ranked(free, names.size_rank)
    if len(found) > 1:
        # A size that is the same in every row, or is 'small' or 'large', is not the one along the curves.
        found = [name for name in found if holds_numbers(table[name]) and table[name].nunique() > 1] or found
    if len(found) > 1:
        raise InputError(f"the columns {listing(found)} could each be the size: choose one with --size.")
    if not found:
        raise InputError(
            f"none of the columns {listing(list(table.columns))} is recognised as the size: "
            "name it with --size, or add a header line such as P,error."
        )
    return found[0]


def identify(table: pd.DataFrame, wanted: Wanted) -> Columns:
    free = list(table.columns)

    def take(found: list[str]) -> list[str]:
        free[:] = [name for name in free if name not in found]
        return found

    def called(pattern: str) -> list[str]:
        return [name for name in free if names.is_called(name, pattern)]

    size = wanted.size and take([find_column("size", wanted.size, free)])[0]
    errors, scores, seeds, by, ignored = (
        take(find_columns(option, getattr(wanted, option), free))
        for option in ("error", "accuracy", "seed", "by", "ignore")
    )
    size = size or take([recognise_size(table, free)])[0]
    stopped_by = next(iter(take(matching("stopped_by", free))), None)
    status = next(iter(take([c for c in called(names.STATUS) if not holds_numbers(table[c])][:1])), None)

    settings = find_settings(table, [*by, *free], own=stopped_by is not None)
    take(list(settings.values()))
    labels = take(called(f"{names.LABEL}|sheet"))
    seeds = seeds or take(called(names.SEED))
    measures = errors + scores
    excess = not measures and set(LOSSES) <= set(free) and table[LOSSES[1]].notna().any()
    if not measures and (stopped_by or LOSSES[1] in free):
        measures = take(matching("error", free)[:1])
    measures = measures or take([LOSSES[0]] if excess else recognise_measures(table, free))

    for name in {size, *measures} - {*errors, *scores, *([size] if wanted.size else ())}:
        if names.mentions(name, names.LOGARITHM):
            raise InputError(
                f"{name!r} seems to hold logarithms: give the raw values or, if these are raw, name the "
                f"column with --{'size' if name == size else 'error'}."
            )

    vague = [name for name in measures if not names.is_error(name) and not names.is_score(name)]
    scores = [
        name
        for name in measures
        if name in scores
        or wanted.all_scores
        or names.is_score(name)
        or (name in vague and name not in errors and names.mentions(name, names.VAGUE_SCORE))
    ]
    negated = [name for name in measures if is_negated(table[name], name in scores)]
    scores = [name for name in scores if name not in negated]
    guessed = bool(vague) and not (errors or wanted.accuracy or wanted.all_scores)
    return Columns(
        size=size,
        measures=measures,
        scores=scores,
        negated=negated,
        guessed=guessed,
        excess=bool(excess),
        seeds=seeds,
        status=status,
        stopped_by=stopped_by,
        by=by,
        settings=settings,
        labels=labels,
        ignored=ignored,
        others=free,
    )


def find_settings(table: pd.DataFrame, free: list[str], *, own: bool) -> dict[str, str]:
    """The columns of runs.csv that say how a run was made. In other tables 'precision' may be a result."""
    found: dict[str, str] = {}
    for name in SETTING_COLUMNS:
        remaining = [column for column in free if column not in found.values()]
        # M may stand for m, but l is the layer and not L.
        if columns := [c for c in matching(name, remaining) if c != "l"] or (
            ["l"] if name == "layer" and "l" in free else []
        ):
            found[name] = columns[0]
    if own:
        return found

    def is_result(name: str, column: str) -> bool:
        if name in RHM.COLUMNS and "m" in found:
            return False
        return is_measured(table[column]) and is_fractional(table[column])

    return {name: column for name, column in found.items() if not is_result(name, column)}

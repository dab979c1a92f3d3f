"""Which column of a table is which, from the user's options, the names and a sample of the cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from zipf_rhm.empirics.sweeps.storage import COLUMNS, SETTING_COLUMNS
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import MISSING, is_fractional, numbers_in, sample
from zipf_rhm.validation.tables.messages import listing

LOSSES = ("test_loss", "bayes_loss")
EXCESS = " - ".join(LOSSES)
LAST_TOKEN = "last_token"
# Heuristic: an error bar is at most this share of its value.
LARGEST_BAR = 0.3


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
        known = (names.STEP, names.EPOCH, names.COMPUTE, names.MODEL_SIZE, names.TUNING, names.BOOKKEEPING)
        rivals = any(map(names.is_data_size, (*self.by, *self.others)))
        return not (rivals or self.size in COLUMNS or names.mentions(self.size, *known))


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


def holds_numbers(column: "pd.Series[Any]") -> bool:
    cells = sample(column)
    cells = cells[[str(cell).strip().lower() not in MISSING for cell in cells]]
    return column.dtype.kind in "Ofiu" and 2 * numbers_in(cells).count() > len(cells)


def is_measured(column: "pd.Series[Any]") -> bool:
    """Whether it holds results, which seldom repeat, and not settings (a heuristic)."""
    cells = sample(column)
    return cells.nunique() > min(len(cells) / 2, 12) and holds_numbers(column)


def best_ranked(free: Sequence[str], rank: Callable[[str], int | None]) -> list[str]:
    ranks = {name: found for name in free if (found := rank(name)) is not None}
    least = min(ranks.values(), default=None)
    return [name for name, found in ranks.items() if found == least]


def recognise_size(table: pd.DataFrame, free: list[str]) -> str:
    found = best_ranked(free, names.size_rank)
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


def may_be_result(name: str) -> bool:
    known = (names.BOOKKEEPING, names.STEP, names.EPOCH, names.COMPUTE, names.MODEL_SIZE, names.TUNING)
    metric = names.split_chart_name(name)[1]
    # 'width 64' and 'lr=0.1' head the curves of a wide table.
    other = names.mentions(metric, *known) and not any(map(str.isdigit, names.words(metric).split()))
    other |= names.is_data_size(metric) or names.is_called(metric, f"{names.SEED}|{names.RUN}")
    return not other and not names.is_spread(name) and not name.startswith("Unnamed")


def recognise_measures(table: pd.DataFrame, free: list[str]) -> list[str]:
    """The one column of errors or scores, or the several of a wide table."""
    free = [name for name in free if not is_bar_of_another(table, name)]
    named = [
        name
        for name in free
        if (rank := names.measure_rank(name)) == 0 or (rank and holds_numbers(table[name]))
    ]
    if len(named) > 1:
        named = [name for name in named if table[name].head(10_000).nunique() > 1] or named
    found = best_ranked(named, names.measure_rank)
    if not found or names.measure_rank(found[0]) == 2:
        unnamed = [name for name in free if name not in named and may_be_result(name)]
        unnamed = [name for name in unnamed if is_measured(table[name])]
        if found and unnamed:
            found = [*found, *unnamed]
        elif repeats := [name for name in unnamed if names.split_repeat(name)[1] is not None]:
            return [name for name in unnamed if name in repeats or not names.mentions(name, names.AVERAGE)]
        elif unnamed:
            return unnamed
    if not found:
        raise InputError(
            f"none of the columns {listing(list(table.columns))} is recognised as the error: "
            "name it with --error, or with --accuracy if higher is better."
        )
    if len(found) == 1 and names.is_called(found[0], names.BARE_ERROR):
        require_no_error_bar(table, found[0], free)
    alike = len(set(map(names.what_is_measured, found))) == 1
    if len(found) > 1 and not (alike and all(map(names_a_curve, found))):
        raise InputError(
            f"the columns {listing(found)} could each be the error: choose with --error or --accuracy, "
            "and repeat the option to read several."
        )
    return found


def is_bar_of_another(table: pd.DataFrame, name: str) -> bool:
    """Beside a column 'cnn', a much smaller 'cnn_err' is its error bar."""
    stem, _, last = names.words(name).rpartition(" ")
    if not stem or not re.fullmatch(names.BARE_ERROR, last):
        return False
    bar = numbers_in(sample(table[name])).median()
    values = (numbers_in(sample(table[other])).abs() for other in table if names.words(str(other)) == stem)
    return any(bar < LARGEST_BAR * value.median() for value in values)


def names_a_curve(name: str) -> bool:
    """Whether `name` says more than what is measured, as 'cnn_loss' and 'loss2' do."""
    return names.words(name).split() != [
        w for w in names.words(name).split() if w in names.what_is_measured(name)
    ]


def require_no_error_bar(table: pd.DataFrame, error: str, free: list[str]) -> None:
    """A column called just 'err' or 'error' may be the error bar of another."""
    size = numbers_in(sample(table[error])).median()
    for name in free:
        rank, position = names.measure_rank(name), table.columns.get_loc(name)
        before = table.columns[position + 1 :][:1].tolist() == [error]  # type: ignore[operator]
        if name == error or rank == 2 or not (rank or (before and may_be_result(name))):
            continue
        values = numbers_in(sample(table[name])).abs()
        if not is_measured(table[name]) or not (values % 1).any():
            continue
        values = 1 - values if names.is_score(name) and values.max() <= 1 else values
        if size < LARGEST_BAR * values.median() or (rank and names.key(error) == "err"):
            raise InputError(
                f"the columns {listing([name, error])} could each be the error, since {error!r} may be "
                f"the error bar of {name!r}: choose one with --error or --accuracy."
            )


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
    if not measures and ((stopped_by or LOSSES[1] in free) and "error" in free):
        measures = take(["error"])
    measures = measures or take([LOSSES[0]] if excess else recognise_measures(table, free))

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


def is_negated(column: "pd.Series[Any]", is_score: bool) -> bool:
    name = str(column.name)
    # R^2 is the one usual score that is negative without being a negated loss.
    if not (is_score or names.mentions(name, names.VAGUE_SCORE)) or names.mentions(name, "r2"):
        return False
    values = numbers_in(sample(column))
    return bool((values < 0).any() and not (values > 0).any())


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

"""Which columns hold the errors or the scores, when the user has not said."""

import re
from itertools import pairwise
from typing import Any

import pandas as pd

from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.cells import holds_numbers, is_measured, numbers_in, sample
from zipf_rhm.validation.tables.refusals import listing

# Heuristic: an error bar is at most this share of its value.
LARGEST_BAR = 0.3


def may_be_result(name: str) -> bool:
    metric = names.split_chart_name(name)[1]
    # 'width 64' and 'lr=0.1' head the curves of a wide table.
    other = names.mentions(metric, names.OTHER_SETTING) and not any(
        map(str.isdigit, names.words(metric).split())
    )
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
    found = names.best_ranked(named, names.measure_rank)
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
    return not set(names.words(name).split()) <= set(names.what_is_measured(name))


def require_no_error_bar(table: pd.DataFrame, error: str, free: list[str]) -> None:
    """A column called just 'err' or 'error' may be the error bar of another."""
    bar = numbers_in(sample(table[error])).median()
    neighbours = set(pairwise(table.columns))
    for name in free:
        rank, before = names.measure_rank(name), (name, error) in neighbours
        if name == error or rank == 2 or not (rank or (before and may_be_result(name))):
            continue
        values = numbers_in(sample(table[name])).abs()
        if not is_measured(table[name]) or not (values % 1).any():
            continue
        values = 1 - values if names.is_score(name) and values.max() <= 1 else values
        if bar < LARGEST_BAR * values.median() or (rank and names.key(error) == "err"):
            raise InputError(
                f"the columns {listing([name, error])} could each be the error, since {error!r} may be "
                f"the error bar of {name!r}: choose one with --error or --accuracy."
            )


def is_negated(column: "pd.Series[Any]", is_score: bool) -> bool:
    name = str(column.name)
    # R^2 is the one usual score that is negative without being a negated loss.
    if not (is_score or names.mentions(name, names.VAGUE_SCORE)) or names.mentions(name, "r2"):
        return False
    values = numbers_in(sample(column))
    return bool((values < 0).any() and not (values > 0).any())

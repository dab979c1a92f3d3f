"""From grouped runs to measured curves, each with its model, label and family."""

from dataclasses import replace
from typing import Any

import pandas as pd

from zipf_rhm.empirics.outcome import ranks_from_text
from zipf_rhm.empirics.sweeps.storage import COLUMNS
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import Group, MeasuredCurve
from zipf_rhm.validation.tables.cells import numbers_in
from zipf_rhm.validation.tables.columns import EXCESS, LAST_TOKEN, Columns
from zipf_rhm.validation.tables.factors import Grouping
from zipf_rhm.validation.tables.labels import labels_and_families
from zipf_rhm.validation.tables.loading import HISTORY
from zipf_rhm.validation.tables.models import (
    assumed_sizes,
    default_recipe,
    is_default_training,
    model_of,
    plain_value,
)
from zipf_rhm.validation.tables.refusals import listing, name_rows, require_within


def build_curves(
    table: pd.DataFrame,
    columns: Columns,
    found: Grouping,
    confounders: list[tuple[str, ...]],
    grammar: dict[str, Any],
    notes: list[str],
) -> tuple[tuple[MeasuredCurve, ...], list[str]]:
    """The curves, and the columns that their labels show."""
    factors = found.factors
    members = sorted(found.members(), key=lambda i: [factor.codes[i[0]] for factor in factors.values()])
    groups = [{name: plain_value(f.levels[f.codes[i[0]]]) for name, f in factors.items()} for i in members]
    models, known = zip(*(find_model(group, grammar, columns, notes) for group in groups), strict=True)
    given = {*grammar, *(("a", "layer") if "laws" in grammar else ())}
    for group, rhm in zip(groups, models, strict=True):
        group |= {name: plain_value(rhm.to_row()[name]) for name in RHM.COLUMNS if rhm and name in given}
    if any(models) and (assumed := assumed_sizes({*factors, *grammar})):
        notes.append(f"The grammar is taken to have {', '.join(assumed)}.")
    defaults = list(map(default_recipe, models, groups))

    curves, (shown, named) = [], labels_and_families(groups, models, defaults)
    for n, (label, family) in enumerate(named):
        runs, group = found.runs.iloc[members[n]], groups[n]
        is_last_token = group.get("task") == LAST_TOKEN or (columns.excess and "task" not in group)
        curve = replace(
            arrange(runs),
            label=label,
            group=group,
            rhm=models[n],
            law_known=known[n],
            task=LAST_TOKEN if is_last_token else "class",
            default_training=is_default_training(group, defaults[n]),
            family=family,
            confounders=confounders[found.curve[members[n][0]]],
        )
        curves.append(with_records(curve, table, runs, columns) if columns.size_is_P else curve)
    return tuple(curves), shown


def find_model(
    group: Group, grammar: dict[str, Any], columns: Columns, notes: list[str]
) -> tuple[RHM | None, bool]:
    """An impossible grammar is refused if an option gives it. A column `m` may simply mean something else."""
    if group.get("m") is None and "m" not in grammar:
        return None, False
    try:
        model = model_of(group, grammar)
    except InputError as error:
        if grammar:
            raise
        notes.append(f"Fitted without a grammar where m = {group['m']}: {error}")
        return None, False
    if not columns.size_is_P:
        notes.append(
            f"No theory is applied: it is about the number of examples, and the size is {columns.size!r}."
        )
    elif columns.stopped_by and (other := other_outcome(group, columns)):
        notes.append(f"No theory is applied: it is about {other}, and not {listing(columns.measures)}.")
    else:
        return model
    return None, False


def other_outcome(group: Group, columns: Columns) -> str | None:
    """What the theory predicts of our own runs, if the user chose another of their columns."""
    if group.get("task") == LAST_TOKEN:
        return None if columns.excess else EXCESS
    chosen = [name for name in columns.measures if name in COLUMNS]
    return "the test error" if set(chosen) - {"error", "error_unseen"} else None


def arrange(runs: pd.DataFrame) -> MeasuredCurve:
    seeds: Any = pd.factorize(runs["seed"])[0] if "seed" in runs else None
    sizes = runs["P"].nunique()
    # Seeds that hardly recur from size to size pair nothing, and would only make the table sparse.
    if seeds is None or (seeds.max() + 1) * sizes > 10 * len(runs):
        seeds = runs.groupby("P").cumcount().to_numpy()
    require_within("pairs of seed and size", (seeds.max() + 1) * sizes)
    return MeasuredCurve.from_runs(runs["P"], runs["error"], seeds, runs["failed"])


def with_records(
    curve: MeasuredCurve, table: pd.DataFrame, runs: pd.DataFrame, columns: Columns
) -> MeasuredCurve:
    """What our own runs hold beside their error."""
    if not columns.stopped_by or "seed" not in table:
        return curve
    rows = table.iloc[runs["row"].to_numpy()]
    seeds = numbers_in(rows["seed"]).fillna(0).astype(int).tolist()
    places = list(zip(runs["P"], seeds, strict=True))
    by_rank, histories = [], []
    if "error_by_rank" in rows:
        for i, (place, text, failed) in enumerate(
            zip(places, rows["error_by_rank"], runs["failed"], strict=True)
        ):
            if isinstance(text, str) and not failed:
                try:
                    by_rank += [(*place, *pair) for pair in ranks_from_text(text).items()]
                except ValueError:
                    where = name_rows(rows.index[[i]])
                    raise InputError(f"error_by_rank is damaged in {where}: restore or empty it.") from None
    if HISTORY in rows:
        histories = [
            pd.DataFrame({"P": P, "seed": seed} | history, dtype=float).astype({"seed": int})
            for (P, seed), history in zip(places, rows[HISTORY], strict=True)
            if isinstance(history, dict) and history
        ]
    fixed = curve.group.get("grammar_seed")
    drawn = (fixed,) if isinstance(fixed, int) else tuple(sorted(set(seeds)))
    return replace(
        curve,
        by_rank=pd.DataFrame(by_rank, columns=["P", "seed", "rank", "error"]) if by_rank else None,
        history=pd.concat(histories, ignore_index=True) if histories else None,
        grammar_seeds=drawn if "sampler_version" in curve.group else (),
    )

"""The grammar and the recipe that the columns of a curve describe."""

import contextlib
import math
from dataclasses import asdict, fields
from typing import Any, cast

import pandas as pd

from zipf_rhm.empirics.settings import Recipe, TrainingOptions
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import LARGEST, Group, GroupValue

RECIPE = tuple(field.name for field in fields(Recipe))
LISTED_LAWS = ("probabilities", "laws")
MAX_LAYERS = 30
# Settings that do not change what a finished run has learnt.
INCIDENTAL = ("max_steps", "test_size", "precision", "grammar_seed")


def plain_value(value: Any) -> GroupValue:
    if pd.isna(value):
        return None
    if isinstance(value, str) or math.isinf(value):
        return str(value)
    return int(value) if value == int(value) else float(value)


def model_of(group: Group, options: dict[str, Any]) -> tuple[RHM, bool]:
    """The model that a curve's columns and the user's `options` give, and whether its law is among them."""
    given = {name: group[name] for name in RHM.COLUMNS if group.get(name) is not None} | options
    known = bool(given.keys() & set(LISTED_LAWS))
    # No fit depends on v, so where it is not given, any vocabulary that holds the rules will do.
    given.setdefault("v", max(as_integer(name, given.get(name, 2), 1) for name in ("m", "n_c")))
    rhm = RHM.from_row(given if known else given | {"a": 0})
    if "a" in given and not known:
        # A column `a` may hold mere names.
        with contextlib.nullcontext() if "a" in options else contextlib.suppress(InputError):
            rhm, known = RHM.from_row(given), True
    if rhm.L > MAX_LAYERS or max(rhm.scale, rhm.length) > LARGEST:
        raise InputError(
            f"m = {rhm.m:.6g}, L = {rhm.L} is beyond any measured curve: the limits are L = {MAX_LAYERS} and "
            f"{LARGEST:.0e} for n_c m^(L-1) and s^L. Check m and L."
        )
    row = rhm.to_row()
    for name in options:
        if group.get(name) not in (None, plain_value(row[name])):
            raise InputError(f"{name} = {options[name]} contradicts the column {name!r}: give only one.")
    return rhm, known


def assumed_sizes(given: set[str]) -> list[str]:
    """What is taken for the parts of the grammar that neither a column nor an option gives."""
    assumed = {"n_c": "n_c = m"} | {
        name: f"{name} = {getattr(RHM(m=2), name)}" for name in ("s", "L", "layer")
    }
    given = given | ({"layer"} if given & set(LISTED_LAWS) else set())
    return [text for name, text in assumed.items() if name not in given]


def default_recipe(rhm: RHM | None, group: Group) -> dict[str, Any]:
    """The default of each setting: for a choice the plain one, and for a number the one that follows from
    the grammar, the choices, the width and the batch. Empty if the table is about some other trainer.
    """
    if rhm is None or not any(group.get(name) is not None for name in RECIPE):
        return {}
    options = {name: group.get(name) for name in TrainingOptions.__annotations__}
    choices = {name: value for name, value in options.items() if isinstance(value, str)}
    budget = {"steps": group["step_budget"]} if group.get("step_budget") else {}

    def resolve(given: dict[str, Any], network: GroupValue = None) -> dict[str, Any]:
        return asdict(Recipe.resolve(rhm, cast(TrainingOptions, given), str(network or "cnn")))

    try:
        plain, chosen = resolve({}), resolve(choices | budget, group.get("network"))
        sizes = {name: group.get(name) for name in ("width", "batch_size")}
        scaled = resolve(choices | budget | sizes, group.get("network"))
    except InputError:
        return {}
    fixed = {name: value for name, value in plain.items() if name in ("network", "step_budget", *choices)}
    defaults = scaled | {name: chosen[name] for name in sizes} | fixed
    defaults["precision"] = resolve({"protocol": group.get("protocol")})["precision"]
    if (group.get("trainer_version"), group.get("protocol")) == (1, "converged"):
        rate = (0.5 if rhm.L <= 2 else 0.15) if group.get("network") in ("cnn", "fcn") else 3e-3
        return defaults | {"rate": rate, "precision": "float32", "test_size": 2_000_000}
    return defaults


def is_default_training(group: Group, defaults: dict[str, Any]) -> bool:
    return all(group.get(name) in (None, defaults.get(name)) for name in RECIPE if name not in INCIDENTAL)

"""A stored run as a `Run` again, with its trained network."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from zipf_rhm.empirics.dataset import training_set
from zipf_rhm.empirics.networks.factories import BUILT_IN, Factory, as_factory, build, resolve_recipe, seeded
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.records import Record, load_run_grammar, read_record
from zipf_rhm.empirics.sweeps.storage import COLUMNS, RunFolder, load_run_weights, table_row
from zipf_rhm.empirics.training.run import Run
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import StrPath
from zipf_rhm.theory.grammar.rhm import RHM


def _select(folder: StrPath, factory: Factory | None, wanted: dict[str, Any]) -> Record:
    @cache
    def network_name(rhm: RHM, width: int, task: str) -> str | None:
        with suppress(InputError):
            return factory and resolve_recipe(rhm, factory, {"width": width, "task": task}).network
        return None

    def trained_by_factory(run: Settings) -> bool:
        return run.recipe.network == network_name(run.rhm, run.recipe.width, run.recipe.task)

    for name in wanted:
        require_choice("column", name, COLUMNS)
    rows = {record: table_row(record) for record in RunFolder(folder).read().values()}
    found = [record for record, row in rows.items() if wanted.items() <= row.items()]
    if not found:
        raise InputError(f"{folder} holds no run with {wanted}: see its runs.csv for those that it holds.")
    if factory and not (found := [record for record in found if trained_by_factory(record.settings)]):
        raise InputError(
            f"no such run in {folder} is of this network as it is now: to load weights into an edited "
            "network, give their file in records/."
        )
    if len(found) > 1:
        settings = COLUMNS[: COLUMNS.index("seed") + 1]
        differing = [name for name in settings if len({rows[record][name] for record in found}) > 1]
        raise InputError(f"{len(found)} runs in {folder} match: choose one by {', '.join(differing)}.")
    return found[0]


def load_run(source: StrPath, network: Factory | str | None = None, **columns: Any) -> Run:
    """A run whose weights were kept: from its file in `records/`, or from a folder and values of runs.csv.

    `load_run("runs", P=100, seed=0)` must match one run. Only numbers are read, so a `network` of your own
    must be given again.
    """
    factory = None if network is None else as_factory(network)
    record = _select(source, factory, columns) if Path(source).is_dir() else read_record(source)
    run, recipe = record.settings, record.settings.recipe
    weights = {name: torch.from_numpy(array) for name, array in load_run_weights(record.path).items()}
    if factory is None and recipe.network not in BUILT_IN:
        raise InputError(
            f"the network {recipe.network} is your own: give it again, as load_run(..., network)."
        )
    with seeded(run.seed):
        module = build(factory or BUILT_IN[recipe.network], run.rhm, recipe.width, recipe.task)
    try:
        (module.double() if recipe.precision == "float64" else module).load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"the weights of {record.path} do not fit this network: give {recipe.network}."
        ) from None
    grammar = load_run_grammar(record.path)
    training = None if recipe.protocol == "online" else training_set(grammar, run.P, run.seed, recipe.task)
    return Run(run, record.outcome, grammar, training, module.eval(), record.history)

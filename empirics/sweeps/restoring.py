"""A stored run as a `Run` again, with its trained network."""

from pathlib import Path
from typing import Any

import torch

from zipf_rhm.empirics.dataset import training_set
from zipf_rhm.empirics.networks.factories import BUILT_IN, Factory, as_factory, build, seeded
from zipf_rhm.empirics.sweeps.records import Record, load_run_grammar, read_record
from zipf_rhm.empirics.sweeps.storage import COLUMNS, RunFolder, load_run_weights, table_row
from zipf_rhm.empirics.training.run import Run
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import StrPath


def _select(folder: StrPath, wanted: dict[str, Any]) -> Record:
    for name in wanted:
        require_choice("column", name, COLUMNS)
    rows = {record: table_row(record) for record in RunFolder(folder).read().values()}
    found = [record for record, row in rows.items() if wanted.items() <= row.items()]
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{folder} holds no run with {wanted}: see its runs.csv for those that it holds.")
    settings = COLUMNS[: COLUMNS.index("seed") + 1]
    differing = [name for name in settings if len({rows[record][name] for record in found}) > 1]
    raise InputError(f"{len(found)} runs in {folder} match: choose one by {', '.join(differing)}.")


def load_run(source: StrPath, factory: Factory | str | None = None, **columns: Any) -> Run:
    """A run whose weights were kept: from its file in `records/`, or from a folder and values of runs.csv.

    `load_run("runs", P=100, seed=0)` must match one run. Only numbers are read, so a network of your own
    needs its `factory` again.
    """
    record = _select(source, columns) if Path(source).is_dir() else read_record(source)
    run, recipe = record.settings, record.settings.recipe
    weights = {name: torch.from_numpy(array) for name, array in load_run_weights(record.path).items()}
    if factory is None and recipe.network not in BUILT_IN:
        raise InputError(
            f"the network {recipe.network} is your own: give it again, as load_run(..., factory)."
        )
    with seeded(run.seed):
        network = build(as_factory(factory or recipe.network), run.rhm, recipe.width, recipe.task)
    try:
        (network.double() if recipe.precision == "float64" else network).load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"the weights of {record.path} do not fit this network: give {recipe.network}."
        ) from None
    grammar = load_run_grammar(record.path)
    training = None if recipe.protocol == "online" else training_set(grammar, run.P, run.seed, recipe.task)
    return Run(run, record.outcome, grammar, training, network.eval(), record.history)

"""Sweeps over models, sizes and seeds, stored as they finish."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import (
    NETWORKS,
    Recipe,
    Settings,
    TrainingOptions,
    advise,
    default_sizes,
    listing_options,
)
from zipf_rhm.empirics.sweeps.scheduling import Request, fulfil, require_torch
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_fraction, as_integer
from zipf_rhm.files import StrPath
from zipf_rhm.theory.grammar.rhm import RHM, Number

if TYPE_CHECKING:
    import pandas as pd

    from zipf_rhm.empirics.networks.factories import Factory

MAX_RUNS = 1_000_000


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise InputError(f"{name} is empty: give at least one value.")
    return listed


def _sizes(
    rhm: RHM, sizes: list[Number] | None, x: list[Number] | None, options: TrainingOptions
) -> list[int]:
    if x:
        if min(multiples := [as_fraction("x", value) for value in x]) <= 0:
            raise InputError(f"x = {min(multiples)} is not positive: give numbers above 0.")
        return [max(1, round(multiple * rhm.scale)) for multiple in multiples]
    # np.geomspace and its like give sizes that are not whole.
    return [
        as_integer("P", round(P) if isinstance(P, float) and abs(P) < 1e18 else P, 1)
        for P in sizes or default_sizes(rhm, options.get("task"), options.get("protocol"))
    ]


def _recipe(rhm: RHM, network: str | Factory, options: TrainingOptions) -> Recipe:
    if isinstance(network, str) and network in NETWORKS:
        return Recipe.resolve(rhm, options, network)
    require_torch()
    from zipf_rhm.empirics.networks.factories import as_factory, resolve_recipe

    return resolve_recipe(rhm, as_factory(network), options)


def plan_sweep(
    models: RHM | Iterable[RHM],
    sizes: Iterable[Number] | Number | None = None,
    seeds: Iterable[Number] | Number = 3,
    *,
    x: Iterable[Number] | Number | None = None,
    network: str | Factory = "cnn",
    **options: Unpack[TrainingOptions],
) -> list[Settings]:
    """The runs that `sweep` makes for these arguments, each once."""
    if sizes is not None and x is not None:
        raise InputError("both P and x = P / (n_c m^(L-1)) are given: give one or the other.")
    size_list = None if sizes is None else _listed("P", sizes)
    x_list = None if x is None else _listed("x", x)
    if isinstance(seeds, Iterable) and not isinstance(seeds, str):
        seed_list: Sequence[int] = [as_integer("seed", seed, 0) for seed in _listed("seeds", seeds)]
    else:
        seed_list = range(min(as_integer("seeds", seeds, 1), MAX_RUNS + 1))
    widths = _listed("width", options.get("width"))
    runs: list[Settings] = []
    for rhm in _listed("models", models):
        if not isinstance(rhm, RHM):
            raise InputError(f"{rhm!r} is not a model: give RHM objects, such as RHM(m=10).")
        grid = _sizes(rhm, size_list, x_list, options)
        recipes = [_recipe(rhm, network, options | {"width": width}) for width in widths]
        advise(rhm, recipes[0])
        if len(runs) + len(recipes) * len(grid) * len(seed_list) > MAX_RUNS:
            raise InputError(f"the sweep has over {MAX_RUNS} runs: give fewer seeds, sizes or models.")
        runs += [Settings(rhm, recipe, P, seed) for recipe in recipes for P in grid for seed in seed_list]
    return list(dict.fromkeys(runs))


def complete(
    runs: Sequence[Settings],
    out: StrPath,
    *,
    network: str | Factory = "cnn",
    device: str | None = None,
    scheduler: str | None = None,
    history: bool = False,
    keep_weights: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Compute the `runs` that `out` lacks, and return the table of them all. They share one `network`."""
    request = Request(runs, RunFolder(out), network, device, scheduler, Keep(history, keep_weights))
    fulfil(request, progress=progress)
    return request.folder.table(runs)


@listing_options
def sweep(
    models: RHM | Iterable[RHM],
    sizes: Iterable[Number] | Number | None = None,
    seeds: Iterable[Number] | Number = 3,
    out: StrPath = "runs",
    *,
    x: Iterable[Number] | Number | None = None,
    network: str | Factory = "cnn",
    device: str | None = None,
    scheduler: str | None = None,
    history: bool = False,
    keep_weights: bool = False,
    progress: bool = True,
    **options: Unpack[TrainingOptions],
) -> pd.DataFrame:
    """Measure learning curves, and return one row for each run.

    Give the `sizes` P, or `x` = P / (n_c m^(L-1)), or neither for sizes that can decide. `seeds` is a count
    or a list; each seed is a new grammar, sample and initialisation. Runs already in `out` are not
    repeated. `network` is "cnn", "fcn", "lcn", "transformer", or a callable `(rhm, width) -> Module`.
    `scheduler` is a Dask address, and `device` is "auto", "cpu", "cuda" or "cuda:N". `history` also stores
    the losses over each run's steps, and `keep_weights` its trained network. `width` may be a list.
    """
    runs = plan_sweep(models, sizes, seeds, x=x, network=network, **options)
    return complete(
        runs,
        out,
        network=network,
        device=device,
        scheduler=scheduler,
        history=history,
        keep_weights=keep_weights,
        progress=progress,
    )

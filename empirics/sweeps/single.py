"""One run in the calling process."""

from typing import Unpack

from zipf_rhm.empirics.devices import device_with_room, torch_threads
from zipf_rhm.empirics.memory import require_within_limits
from zipf_rhm.empirics.networks.factories import Factory, as_factory, resolve_recipe
from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Settings, TrainingOptions, advise, listing_options
from zipf_rhm.empirics.sweeps.layout import jobs_of
from zipf_rhm.empirics.sweeps.scheduling import available_cores
from zipf_rhm.empirics.training.run import Run, finished_runs
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.rhm import RHM, Number


@listing_options
def train(
    rhm: RHM,
    P: Number,
    seed: int = 0,
    *,
    network: str | Factory = "cnn",
    device: str | None = None,
    history: bool = False,
    **options: Unpack[TrainingOptions],
) -> Run:
    """One run, exactly as `sweep` makes it, but kept in memory with its network."""
    factory = as_factory(network)
    recipe = resolve_recipe(rhm, factory, options)
    settings = Settings(rhm, recipe, as_integer("P", P, 1), as_integer("seed", seed, 0))
    require_within_limits(settings)
    advise(rhm, recipe)
    chosen = device_with_room([settings], device)
    (job,) = jobs_of([settings], Keep(history), gpu=False)
    with torch_threads(job.useful_threads(available_cores())):
        (run,) = finished_runs([settings], factory, chosen, history)
    return run

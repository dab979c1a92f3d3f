"""From a run's settings to its trained network and its measured errors."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from typing import Any, Unpack

import torch
from torch import nn

from zipf_rhm.empirics.dataset import Dataset, stream, training_set
from zipf_rhm.empirics.devices import device_name, device_with_room
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.engine.selection import choose_operations, choose_precision
from zipf_rhm.empirics.memory import require_within_limits
from zipf_rhm.empirics.networks.factories import Factory, as_factory, network_name, seeded
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Recipe, Settings, TrainingOptions
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.loop import Ending, optimise
from zipf_rhm.empirics.training.scoring import Evaluation, evaluate
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM, Number


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run, with the network and the data that a stored record leaves out."""

    settings: Settings
    outcome: Outcome
    grammar: Grammar
    training: Dataset
    network: nn.Module


def resolve_recipe(rhm: RHM, factory: Factory, options: TrainingOptions) -> Recipe:
    return Recipe.resolve(rhm, options, network_name(factory, rhm, Recipe.resolve(rhm, options).width))


def _fit(
    batch: Sequence[Settings], datasets: Sequence[Dataset], factory: Factory, device: torch.device
) -> tuple[Sequence[nn.Module], list[Ending], float]:
    rhm, recipe = batch[0].rhm, batch[0].recipe
    precision = choose_precision(recipe, device)
    dtype = torch.promote_types(precision, torch.float32)
    if recipe.on_subtrees:
        networks = []
        for settings in batch:
            with seeded(settings.seed):
                networks.append(CNN(settings.rhm, recipe.width).to(device, dtype))
        operations = choose_operations(device, precision, rhm.s, recipe.width, networks[0].readout.shape[1])
        return networks, *optimise(
            Engine(networks, datasets, recipe.whitening, precision, operations), recipe
        )
    (settings,), (data,) = batch, datasets
    # Seeded throughout, for modules with dropout.
    with seeded(settings.seed, device):
        network = factory(rhm, recipe.width).to(device, dtype)
        draws, bfloat16 = stream(settings.seed, "batches"), precision == torch.bfloat16
        learner = DenseLearner(network, data, rhm.v, recipe.whitening, recipe.batch_size, draws, bfloat16)
        return [network], *optimise(learner, recipe)


def train_batch(batch: Sequence[Settings], factory: Factory, device: torch.device) -> list[Run]:
    """Train together, and test, runs that share their recipe and the shape of their network."""
    grammars = [settings.grammar() for settings in batch]
    datasets = [training_set(grammar, run.P, run.seed) for grammar, run in zip(grammars, batch, strict=True)]
    runs, recipe = [], batch[0].recipe
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext(), torch.enable_grad():
        networks, endings, seconds = _fit(batch, datasets, factory, device)
        for settings, grammar, data, network, ending in zip(
            batch, grammars, datasets, networks, endings, strict=True
        ):
            errors: dict[str, Any] = dict.fromkeys(field.name for field in fields(Evaluation))
            if ending.stopped_by != "divergence":
                errors = asdict(
                    evaluate(
                        network,
                        grammar,
                        data,
                        seed=settings.seed,
                        test_size=recipe.test_size,
                        whitening=recipe.whitening,
                    )
                )
            outcome = Outcome(
                **asdict(ending), **errors, train_seconds=seconds / len(batch), device=device_name(device)
            )
            runs.append(Run(settings, outcome, grammar, data, network))
    return runs


def measure_batch(
    batch: Sequence[Settings], factory: Factory, device: str | None, keep: Keep
) -> list[Result]:
    """What a worker does. The device is chosen here, on the worker's machine."""
    return [Result(run.outcome) for run in train_batch(batch, factory, device_with_room(batch, device))]


def train(
    rhm: RHM,
    P: Number,
    seed: int = 0,
    *,
    network: str | Factory = "cnn",
    device: str | None = None,
    **options: Unpack[TrainingOptions],
) -> Run:
    """One run, exactly as `sweep` makes it, but kept in memory with its network."""
    factory = as_factory(network)
    recipe = resolve_recipe(rhm, factory, options)
    settings = Settings(rhm, recipe, as_integer("P", P, 1), as_integer("seed", seed, 0))
    require_within_limits(settings)
    return train_batch([settings], factory, device_with_room([settings], device))[0]

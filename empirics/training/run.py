"""From a run's settings to its trained network and its measured errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.devices import device_name, device_with_room
from zipf_rhm.empirics.networks.factories import Factory, seeded
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import History, Keep, Result, Weights
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.training.experiment import Experiment
from zipf_rhm.empirics.training.history import Point, Recorder
from zipf_rhm.empirics.training.loop import optimise
from zipf_rhm.empirics.training.scoring import Evaluation
from zipf_rhm.empirics.training.stopping import Ending
from zipf_rhm.theory.grammar.grammar import Grammar

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run, with its network and its data. An online run has no `training` set."""

    settings: Settings
    outcome: Outcome
    grammar: Grammar
    training: Dataset | None
    network: nn.Module
    recorded: History | None = None

    @property
    def history(self) -> pd.DataFrame | None:
        """With `history=True`: step, sentences_seen, train_loss, test_loss, error and bayes_loss."""
        import pandas as pd

        return None if self.recorded is None else pd.DataFrame(self.recorded)


def _outcome(ending: Ending, tested: Evaluation | None, **rest: Any) -> Outcome:
    if tested is None:
        ending = Ending(ending.run, ending.steps, "divergence")
    measured = asdict(tested) if tested else dict.fromkeys(field.name for field in fields(Evaluation))
    return Outcome(*ending[1:], **measured | rest)


def finished_runs(
    batch: Sequence[Settings], factory: Factory, device: torch.device, history: bool = False
) -> Iterator[Run]:
    """Train together, and test, runs that make one `Experiment`. They come in the order in which they end.

    The runs of an online training share one network, which trains on when the next is asked for.
    """
    on_device = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    with on_device, torch.enable_grad(), seeded(batch[0].seed, device):
        experiment = Experiment(batch, factory, device)
        recorder = Recorder(experiment.networks, experiment.test) if history else None
        where = f"{device_name(device)}, {str(experiment.precision).removeprefix('torch.')}"
        endings = optimise(experiment.start(), recorder)
        # Where it can, training ends first, and so frees its memory for the tests.
        for ending, seconds in endings if experiment.online else list(endings):
            i = experiment.network_of(ending.run)
            tested = None if ending.stopped_by == "divergence" else experiment.test(i)
            unknown = dict.fromkeys(("error_unseen", "unseen_share") if experiment.online else ())
            share = seconds / len(experiment.networks)
            outcome = _outcome(ending, tested, train_seconds=share, device=where, **unknown)
            seen = partial(experiment.sentences_seen, ending.run)
            final = Point(outcome.train_loss, tested)
            recorded = recorder.history(i, ending.steps, final, seen) if recorder else None
            judge = experiment.judges[i]
            yield Run(
                batch[ending.run],
                outcome,
                judge.grammar,
                experiment.training(i),
                judge.network.eval(),
                recorded,
            )


def _arrays(network: nn.Module) -> Weights:
    tensors = {name: value for name, value in network.state_dict().items() if isinstance(value, torch.Tensor)}
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def measure_batch(
    batch: Sequence[Settings], factory: Factory, device: str | None, keep: Keep
) -> list[Result]:
    """What a worker does. The device is chosen here, on the worker's machine."""
    results = {
        run.settings: Result(run.outcome, run.recorded, _arrays(run.network) if keep.weights else None)
        for run in finished_runs(batch, factory, device_with_room(batch, device), keep.history)
    }
    # Another worker may share the GPU, and cannot use memory that this one only keeps in reserve.
    torch.cuda.empty_cache()
    return [results[settings] for settings in batch]

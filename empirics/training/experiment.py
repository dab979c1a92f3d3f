"""Runs that train together: their networks, their data, and the rule that ends them."""

import math
from collections.abc import Sequence
from itertools import chain

import torch

from zipf_rhm.empirics.dataset import Dataset, sampled_parts, stream, training_set
from zipf_rhm.empirics.engine.passes import Engine
from zipf_rhm.empirics.engine.selection import choose_operations, choose_precision
from zipf_rhm.empirics.networks.factories import Factory, build, seeded
from zipf_rhm.empirics.networks.modules import CNN
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.training.batches import Minibatches, drawn_batches, fresh_batches
from zipf_rhm.empirics.training.dense import DenseLearner
from zipf_rhm.empirics.training.scoring import Evaluation, Judge
from zipf_rhm.empirics.training.stepper import Stepper
from zipf_rhm.empirics.training.stopping import BestHeldOut, Budget, Fitted, SentencesSeen, StoppingRule
from zipf_rhm.theory.grammar.tasks import as_task

# Half as many sentences are held out as are trained on, within these bounds.
HELD_OUT_SIZES = (1024, 16_384)


class Experiment:
    """Runs of one recipe. Each has its own network, unless they are the sizes of one online training.

    Only full-batch runs of the CNN can be several networks. Make it, and train, under `seeded(seed)`: the
    first network and any dropout draw from that generator.
    """

    def __init__(self, runs: Sequence[Settings], factory: Factory, device: torch.device) -> None:
        self.runs, self.recipe, self.device = runs, runs[0].recipe, device
        self.online, self.task = self.recipe.protocol == "online", as_task(self.recipe.task)
        self.precision = choose_precision(self.recipe, device)
        self.trained = runs[:1] if self.online else runs
        self.judges = [self._judge(runs[0], factory)]
        for run in self.trained[1:]:
            with seeded(run.seed):
                self.judges.append(self._judge(run, factory))
        self.networks = [judge.network for judge in self.judges]
        self.datasets = [
            training_set(judge.grammar, run.P, run.seed, self.task.name)
            for judge, run in zip(self.judges, runs, strict=False)
            if not self.online
        ]

    def _judge(self, run: Settings, factory: Factory) -> Judge:
        network = build(factory, run.rhm, self.recipe.width, self.task.name)
        network.to(self.device, torch.promote_types(self.precision, torch.float32))
        return Judge(network, run.grammar(), self.task, self.recipe.whitening)

    def network_of(self, run: int) -> int:
        return 0 if self.online else run

    def training(self, i: int) -> Dataset | None:
        return None if self.online else self.datasets[i]

    def sentences_seen(self, run: int, steps: int) -> int:
        """Counting a sentence again each time that it is used."""
        P, size = self.runs[run].P, self.recipe.batch_size or math.inf
        return int(min(P, steps * size) if self.online else steps * min(P, size))

    def test(self, i: int) -> Evaluation | None:
        """Of network i as it is now; None if it has diverged."""
        tested = self.judges[i].test(self.training(i), self.recipe.test_size, self.runs[i].seed)
        return tested if math.isfinite(tested.test_loss) else None

    def _learner(self, datasets: Sequence[Dataset]) -> Engine | DenseLearner:
        rhm, recipe = self.runs[0].rhm, self.recipe
        if recipe.on_subtrees:
            operations = choose_operations(
                self.device, self.precision, rhm.s, recipe.width, self.task.outputs(rhm)
            )
            networks = [network for network in self.networks if isinstance(network, CNN)]
            return Engine(networks, datasets, recipe.whitening, self.precision, operations)
        (network,), (data,) = self.networks, datasets
        return DenseLearner(network, data, rhm.v, recipe.whitening, self.precision == torch.bfloat16)

    def _minibatches(self, size: int) -> Minibatches:
        (judge,), whole, seed = self.judges, self.training(0), self.runs[0].seed
        if whole is None:
            batches = fresh_batches(judge.grammar, self.task.name, size, seed)
        else:
            batches = drawn_batches(whole, size, seed)
        first = next(batches)
        return Minibatches(self._learner([first]), chain([first], batches), whole, judge)

    def _held_out(self, run: Settings, judge: Judge) -> Dataset:
        size = sorted([*HELD_OUT_SIZES, run.P // 2])[1]
        return Dataset.merge(sampled_parts(judge.grammar, size, stream(run.seed, "held_out"), self.task.name))

    def start(self) -> StoppingRule:
        """Take the first gradient, and return the rule that holds the training."""
        rhm, recipe, P = self.runs[0].rhm, self.recipe, self.runs[0].P
        size = recipe.batch_size or P
        if self.online:
            batches = self._minibatches(size)
            return SentencesSeen(Stepper(batches, rhm, recipe), batches, [run.P for run in self.runs])
        stepper = Stepper(self._minibatches(size) if size < P else self._learner(self.datasets), rhm, recipe)
        if recipe.step_budget:
            return Budget(stepper, recipe.step_budget)
        epoch = math.ceil(P / size)
        if self.task.determined:
            return Fitted(stepper, recipe, epoch)
        held_out = list(map(self._held_out, self.runs, self.judges))
        return BestHeldOut(stepper, recipe, epoch, self.judges, self.datasets, held_out)

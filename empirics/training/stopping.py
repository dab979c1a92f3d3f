"""When a training ends, and with which weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.networks.inspection import undisturbed
from zipf_rhm.empirics.outcome import StoppedBy, judged
from zipf_rhm.empirics.settings import PAPER_STEPS, Recipe
from zipf_rhm.empirics.training.batches import Minibatches
from zipf_rhm.empirics.training.scoring import Judge
from zipf_rhm.empirics.training.stepper import STRIDE, Stepper

# A loss this far above chance has exploded even if it is still finite.
DIVERGED_LOSS = 1e6
# Steps between looks at the loss. A `converged` run ends so soon that it looks after every `STRIDE`.
CHECK_EVERY = 2 * STRIDE
# Held-out sentences are tested whenever the steps have grown by this share.
CHECK_GROWTH = 1 / 6
# Training goes on for this share of the steps to the last gain in held-out loss, and then for some more
# steps or passes over the data, whichever is longer (a heuristic).
PATIENCE_SHARE, PATIENCE_STEPS, PATIENCE_EPOCHS = 0.5, 30, 3
SMALLEST_GAIN = 1e-4


class Ending(NamedTuple):
    """How run number `run` ended. Its network holds the weights that it had after `steps` steps."""

    run: int
    steps: int
    stopped_by: StoppedBy
    train_loss: float | None = None
    train_error: float | None = None


def diverged(loss: float) -> bool:
    return not loss <= DIVERGED_LOSS


class StoppingRule(ABC):
    """`waiting` lists the runs that have not ended, and `next_check` is the step at which to call `check`."""

    def __init__(self, stepper: Stepper, runs: int) -> None:
        self.stepper, self.learner = stepper, stepper.learner
        self.waiting, self.next_check = list(range(runs)), 0

    @abstractmethod
    def check(self) -> Iterator[Ending]:
        """End the runs that are due, and move `next_check` on."""

    def _end(
        self, run: int, stopped_by: StoppedBy, loss: float, error: float, steps: int | None = None
    ) -> Ending:
        self.waiting.remove(run)
        steps = self.stepper.steps if steps is None else steps
        return (
            Ending(run, steps, "divergence")
            if diverged(loss)
            else Ending(run, steps, stopped_by, loss, error)
        )


def _last_step(recipe: Recipe) -> int:
    return min(recipe.max_steps, PAPER_STEPS) if recipe.protocol == "paper" else recipe.max_steps


class Fitted(StoppingRule):
    """The training set is fitted. `epoch` is the number of steps that pass over it once."""

    def __init__(self, stepper: Stepper, recipe: Recipe, epoch: int = 1) -> None:
        super().__init__(stepper, len(stepper.latest))
        self.target, self.paper = recipe.loss_target, recipe.protocol == "paper"
        self.last_step = _last_step(recipe)
        # A check passes over the whole set, so it is made no more than once an epoch.
        self.interval = CHECK_EVERY if self.paper else STRIDE * math.ceil(epoch / STRIDE)
        self.next_check = min(self.interval, self.last_step)

    def check(self) -> Iterator[Ending]:
        steps, losses = self.stepper.steps, self.learner.losses(self.stepper.latest).tolist()
        last = steps == self.last_step
        due = [run for run in self.waiting if last or losses[run] < self.target or diverged(losses[run])]
        errors = self.learner.errors() if due else []
        out_of_steps: StoppedBy = "schedule_end" if self.paper and steps == PAPER_STEPS else "step_limit"
        for run in due:
            loss, error = losses[run], errors[run]
            fitted = loss < self.target and (self.paper or error == 0)
            if fitted or last or diverged(loss):
                self.learner.export(run)
                yield self._end(run, "loss_target" if fitted else judged(out_of_steps, error), loss, error)
        self.next_check = min(steps + self.interval, self.last_step)


class Budget(StoppingRule):
    """A fixed number of steps is taken."""

    def __init__(self, stepper: Stepper, steps: int) -> None:
        super().__init__(stepper, len(stepper.latest))
        self.last_step = steps

    def check(self) -> Iterator[Ending]:
        latest = self.stepper.latest
        if self.stepper.steps == self.last_step or all(map(diverged, latest.tolist())):
            measured = zip(self.learner.losses(latest).tolist(), self.learner.errors(), strict=True)
            for run, (loss, error) in enumerate(measured):
                self.learner.export(run)
                yield self._end(run, "step_budget", loss, error)
        self.next_check = min(self.next_check + CHECK_EVERY, self.last_step)


@dataclass(eq=False)
class Best:
    """A run's lowest held-out loss so far, and the last time that it fell by more than `SMALLEST_GAIN`."""

    loss: float = math.inf
    steps: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)
    gain_loss: float = math.inf
    gain_steps: int = 0

    def consider(self, loss: float, steps: int, network: nn.Module) -> None:
        if loss < self.loss:
            self.loss, self.steps, self.weights = loss, steps, deepcopy(network.state_dict())
        if loss < self.gain_loss - SMALLEST_GAIN:
            self.gain_loss, self.gain_steps = loss, steps


def last_patient_step(gain_steps: int, epoch: int) -> float:
    """When training stops, if the held-out loss last fell after `gain_steps` steps."""
    return (1 + PATIENCE_SHARE) * gain_steps + max(PATIENCE_STEPS, PATIENCE_EPOCHS * epoch)


class BestHeldOut(StoppingRule):
    """The loss on held-out sentences has stopped falling, and the weights go back to where it was lowest."""

    def __init__(
        self,
        stepper: Stepper,
        recipe: Recipe,
        epoch: int,
        judges: Sequence[Judge],
        training: Sequence[Dataset],
        held_out: Sequence[Dataset],
    ) -> None:
        super().__init__(stepper, len(judges))
        self.judges, self.training, self.held_out, self.epoch = judges, training, held_out, epoch
        self.last_step, self.best = _last_step(recipe), [Best() for _ in judges]

    def check(self) -> Iterator[Ending]:
        steps = self.stepper.steps
        for run in list(self.waiting):
            judge, best = self.judges[run], self.best[run]
            self.learner.export(run)
            loss, error = judge.loss_and_error(self.held_out[run])
            best.consider(loss, steps, judge.network)
            stalled = steps >= last_patient_step(best.gain_steps, self.epoch)
            if diverged(loss):
                yield self._end(run, "divergence", loss, error)
            elif stalled or steps == self.last_step:
                judge.network.load_state_dict(best.weights)
                fit = judge.loss_and_error(self.training[run])
                yield self._end(run, "best_held_out" if stalled else "step_limit", *fit, best.steps)
        self.next_check = min(steps + max(2, int(CHECK_GROWTH * steps), self.epoch // 2), self.last_step)


class SentencesSeen(StoppingRule):
    """One online training passes each of `sizes` in turn, and each is a run.

    Where a size falls inside a batch, the step on that part of the batch is taken aside and then undone, so
    that no run depends on the other sizes.
    """

    def __init__(self, stepper: Stepper, batches: Minibatches, sizes: Sequence[int]) -> None:
        super().__init__(stepper, len(sizes))
        self.batches, self.sizes, self.batch_size = batches, sizes, len(batches.batch)
        self.waiting.sort(key=sizes.__getitem__)

    def check(self) -> Iterator[Ending]:
        steps = self.stepper.steps
        for run in [run for run in self.waiting if self.sizes[run] // self.batch_size == steps]:
            fit, rest = self.batches.loss_and_error(), self.sizes[run] % self.batch_size
            with ExitStack() as undo:
                if rest and len(self.waiting) > 1:
                    undo.enter_context(self.stepper.aside())
                    undo.enter_context(undisturbed(self.batches.judge.network, training=True))
                if rest:
                    self.batches.backward_on_first(rest)
                    self.stepper.take_part_of_a_step(rest / self.batch_size)
                    self.learner.export(0)
                yield self._end(run, "sentences_seen", *fit, steps + bool(rest))
        if steps % CHECK_EVERY == 0 and diverged(loss := float(self.stepper.latest)):
            yield from [self._end(run, "divergence", loss, 1) for run in list(self.waiting)]
        due = [self.sizes[run] // self.batch_size for run in self.waiting[:1]]
        self.next_check = min([steps - steps % CHECK_EVERY + CHECK_EVERY, *due])

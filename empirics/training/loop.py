"""The training loop, for every device and network."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from zipf_rhm.empirics.outcome import StoppedBy
from zipf_rhm.empirics.settings import PAPER_STEPS, Recipe
from zipf_rhm.empirics.training.optimiser import Optimiser

# Reading the loss makes the host wait for the device, so it is read only this often.
CHECK_EVERY = 10
# A loss this far above chance, ln(n_c), has exploded even if it is still finite.
DIVERGED_LOSS = 1e6


class Learner(Protocol):
    """One or several networks with their training sets, and their weights as one vector."""

    parameters: Tensor
    gradient: Tensor
    capturable: bool
    readout_size: int

    def backward(self) -> Tensor:
        """Fill `gradient`, and return each run's loss on the batch."""

    def losses(self, latest: Tensor) -> Tensor:
        """Each run's loss on its whole training set, given what `backward` returned last."""

    def errors(self) -> list[float]:
        """Each run's error on its training set."""

    def export(self, run: int) -> None:
        """Write one run's current weights into its network."""


@dataclass(frozen=True)
class Ending:
    steps: int
    stopped_by: StoppedBy
    train_loss: float | None
    train_error: float | None


class Stepper:
    """Takes `CHECK_EVERY` steps at a time; on a GPU, as one CUDA graph."""

    def __init__(self, learner: Learner, recipe: Recipe) -> None:
        self.learner = learner
        self.optimiser = Optimiser(learner.parameters, learner.gradient, recipe, learner.readout_size)
        self.coefficients = learner.parameters.new_zeros(CHECK_EVERY, 2)
        self.latest, self.steps = learner.backward().clone(), 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def _take(self, count: int = CHECK_EVERY) -> None:
        for coefficients in self.coefficients[:count]:
            self.optimiser.update(coefficients)
            self.latest.copy_(self.learner.backward())

    def advance(self, count: int) -> None:
        schedule = [self.optimiser.coefficients(self.steps + ahead) for ahead in range(CHECK_EVERY)]
        self.coefficients.copy_(torch.tensor(schedule, dtype=self.coefficients.dtype))
        if count == CHECK_EVERY and self.graph is not None:
            self.graph.replay()
        elif count == CHECK_EVERY and self.steps == 0 and self.learner.capturable and self.latest.is_cuda:
            self._take_and_capture()
        else:
            self._take(count)
        self.steps += count

    def _take_and_capture(self) -> None:
        """Take the steps eagerly, and keep their graph only if replaying it gives the same result."""
        state = [self.learner.parameters, self.learner.gradient, self.latest, *self.optimiser.moments]
        before = [tensor.clone() for tensor in state]
        self._take()
        after = [tensor.clone() for tensor in state]
        try:
            graph = torch.cuda.CUDAGraph()
            # The default stream of torch.cuda.graph stays on the first GPU that captured anything.
            stream = torch.cuda.Stream(self.latest.device)  # type: ignore[no-untyped-call]
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._take()
            _assign(state, before)
            graph.replay()
            if (state[0] - after[0]).norm() > 0.05 * (after[0] - before[0]).norm():
                raise RuntimeError("its replay differs from the eager steps")
            self.graph = graph
        except RuntimeError as error:
            warnings.warn(f"Training without a CUDA graph: {error}", stacklevel=1)
        _assign(state, after)


def _assign(targets: list[Tensor], values: list[Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        target.copy_(value)


def optimise(
    learner: Learner, recipe: Recipe, on_check: Callable[[int, list[float]], None] | None = None
) -> tuple[list[Ending], float]:
    """Train until every run has ended. Return the endings and the seconds taken.

    Each network is left with the weights that it had when its own run ended.
    """
    started = time.perf_counter()
    stepper, paper = Stepper(learner, recipe), recipe.protocol == "paper"
    last_step = min(recipe.max_steps, PAPER_STEPS) if paper else recipe.max_steps
    endings: dict[int, Ending] = {}
    while len(endings) < len(stepper.latest):
        stepper.advance(min(CHECK_EVERY, last_step - stepper.steps))
        steps, losses = stepper.steps, learner.losses(stepper.latest).tolist()
        if on_check:
            on_check(steps, losses)
        errors: list[float] = []
        for run, loss in enumerate(losses):
            if run in endings:
                continue
            if not math.isfinite(loss) or loss > DIVERGED_LOSS:
                endings[run] = Ending(steps, "divergence", None, None)
            elif loss < recipe.loss_target or steps == last_step:
                errors = errors or learner.errors()
                if loss < recipe.loss_target and (paper or errors[run] == 0):
                    endings[run] = Ending(steps, "loss_target", loss, errors[run])
                elif steps == last_step:
                    end: StoppedBy = "schedule_end" if paper and steps == PAPER_STEPS else "step_limit"
                    endings[run] = Ending(steps, end, loss, errors[run])
            if run in endings:
                learner.export(run)
    return [endings[run] for run in sorted(endings)], time.perf_counter() - started

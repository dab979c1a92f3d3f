"""Taking optimisation steps, for every device and network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor

from zipf_rhm.empirics.engine.graphs import run_and_capture
from zipf_rhm.empirics.engine.switches import enabled
from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.empirics.training.optimiser import Optimiser
from zipf_rhm.theory.grammar.rhm import RHM

# Reading the loss makes the host wait for the device, so this many steps are taken in one go.
STRIDE = 5


class Learner(Protocol):
    """One or several networks with their training sets, and their weights as one vector."""

    parameters: Tensor
    gradient: Tensor
    capturable: bool
    layer_sizes: Sequence[int]

    def backward(self) -> Tensor:
        """Fill `gradient`, and return each run's loss on the batch."""

    def losses(self, latest: Tensor) -> Tensor:
        """Each run's loss on its whole training set, given what `backward` returned last."""

    def errors(self) -> list[float]:
        """Each run's error on its training set."""

    def export(self, run: int) -> None:
        """Write one run's current weights into its network."""


class Stepper:
    """Takes `STRIDE` steps at a time; on a GPU, as one CUDA graph."""

    def __init__(self, learner: Learner, rhm: RHM, recipe: Recipe) -> None:
        self.learner = learner
        self.optimiser = Optimiser(learner.parameters, learner.gradient, rhm, recipe, learner.layer_sizes)
        self.coefficients = learner.parameters.new_zeros(STRIDE, 3)
        self.latest, self.steps = learner.backward().clone(), 0
        self.graph: torch.cuda.CUDAGraph | None = None
        self._may_capture = learner.capturable and self.latest.is_cuda and enabled("graphs")

    @property
    def _state(self) -> list[Tensor]:
        return [self.learner.parameters, self.learner.gradient, self.latest, *self.optimiser.moments]

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Whatever is done to the weights and the optimiser inside is undone afterwards."""
        before = [tensor.clone() for tensor in self._state]
        yield
        torch._foreach_copy_(self._state, before)

    def take_part_of_a_step(self, share: float) -> None:
        """Follow the learner's present gradient for `share` of the next step."""
        self.optimiser.update(self.coefficients.new_tensor(self.optimiser.coefficients(self.steps, share)))

    def _take(self, count: int = STRIDE) -> None:
        for coefficients in self.coefficients[:count]:
            self.optimiser.update(coefficients)
            self.latest.copy_(self.learner.backward())

    def advance_to(self, step: int) -> None:
        while self.steps < step:
            self._advance(min(STRIDE, step - self.steps))

    def _advance(self, count: int) -> None:
        schedule = [self.optimiser.coefficients(self.steps + ahead) for ahead in range(STRIDE)]
        self.coefficients.copy_(torch.tensor(schedule, dtype=self.coefficients.dtype))
        if count == STRIDE and self.graph is not None:
            self.graph.replay()
        elif count == STRIDE and self._may_capture:
            self.graph, self._may_capture = run_and_capture(self._take, self._state), False
        else:
            self._take(count)
        self.steps += count

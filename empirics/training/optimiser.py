"""The updates of both protocols, on one flat vector of weights, for every device and network."""

import math

import torch
from torch import Tensor

from zipf_rhm.empirics.settings import PAPER_STEPS, Recipe

WARM_UP_STEPS = 20
# The readout sets the scale of the logits, so a faster one reaches the loss target sooner. It has far less
# effect on the test error than faster filters have.
READOUT_RATE_FACTOR = 3
# At a constant rate, the loss of a large grammar can oscillate for ever. So a long run lowers it as 1/step.
COOLING_FROM, LOWEST_SHARE = 200, 0.1
# Gradients shrink exponentially as the loss falls. With Adam's usual 0.999 and 1e-8, the steps would shrink
# with them, and a run would take two to four times as many.
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.9
EPSILON = 1e-12


class Optimiser:
    """Gradient descent with a cosine schedule (`paper`), or Adam with warm-up and cooling (`converged`).

    The step size is a tensor argument, so that an update can be replayed from a CUDA graph. torch.optim
    is avoided because it costs a second to import and, on small grammars, as much as the gradient per step.
    """

    def __init__(self, parameters: Tensor, gradient: Tensor, recipe: Recipe, readout_size: int = 0) -> None:
        """The last `readout_size` parameters are the CNN's readout."""
        self.parameters, self.gradient, self.recipe = parameters, gradient, recipe
        self.readout_direction = gradient[len(gradient) - readout_size :]
        self.moments = [torch.zeros_like(parameters) for _ in range(0 if recipe.protocol == "paper" else 2)]

    def coefficients(self, step: int) -> tuple[float, float]:
        """The step size and Adam's epsilon for update `step`, from 0, with its bias corrections folded in."""
        if not self.moments:
            return self.recipe.rate * (1 + math.cos(math.pi * step / PAPER_STEPS)) / 2, 0.0
        rate = self.recipe.rate * min(
            1, (step + 1) / WARM_UP_STEPS, max(LOWEST_SHARE, COOLING_FROM / (step + 1))
        )
        correction = math.sqrt(1 - SQUARE_MOMENTUM ** (step + 1))
        return rate * correction / (1 - MOMENTUM ** (step + 1)), EPSILON * correction

    def update(self, coefficients: Tensor) -> None:
        """Take one step. This uses up `gradient`."""
        size, epsilon = coefficients.unbind()
        direction = self.gradient
        if self.moments:
            mean, square = self.moments
            mean.lerp_(direction, 1 - MOMENTUM)
            square.lerp_(direction.square_(), 1 - SQUARE_MOMENTUM)
            torch.div(mean, torch.sqrt(square, out=direction).add_(epsilon), out=direction)
            self.readout_direction.mul_(READOUT_RATE_FACTOR)
        self.parameters.addcmul_(direction, size, value=-1)

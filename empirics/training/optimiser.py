"""The updates of every protocol, on one flat vector of weights, for every device and network."""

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
# Noisy gradients need a longer average, and a rate that falls for ever: as 1/sqrt(step) from here on.
NOISY_SQUARE_MOMENTUM, NOISY_COOLING_FROM = 0.99, 100


class Optimiser:
    """Adam with warm-up and cooling, or gradient descent: at a constant rate, or the paper's cosine.

    No schedule depends on the length of the run. Weight decay is decoupled, as in AdamW.
    The step size is a tensor argument, so that an update can be replayed from a CUDA graph. torch.optim
    is avoided because it costs a second to import and, on small grammars, as much as the gradient per step.
    """

    def __init__(self, parameters: Tensor, gradient: Tensor, recipe: Recipe, readout_size: int = 0) -> None:
        """The last `readout_size` parameters are the CNN's readout."""
        self.parameters, self.gradient, self.recipe = parameters, gradient, recipe
        self.readout_direction = gradient[len(gradient) - readout_size :]
        adam = recipe.protocol != "paper" and recipe.optimiser != "sgd"
        self.moments = [torch.zeros_like(parameters) for _ in range(2 if adam else 0)]
        self.square_momentum = NOISY_SQUARE_MOMENTUM if recipe.noisy else SQUARE_MOMENTUM

    def rate(self, step: int) -> float:
        """For update `step`, counted from 0."""
        if self.recipe.protocol == "paper":
            return self.recipe.rate * (1 + math.cos(math.pi * step / PAPER_STEPS)) / 2
        if not self.moments:
            return self.recipe.rate
        if self.recipe.noisy:
            cooling = math.sqrt(NOISY_COOLING_FROM / (step + 1))
        else:
            cooling = max(LOWEST_SHARE, COOLING_FROM / (step + 1))
        return self.recipe.rate * min(1, (step + 1) / WARM_UP_STEPS, cooling)

    def coefficients(self, step: int, share: float = 1) -> tuple[float, float, float]:
        """For `share` of an update: its size and Adam's epsilon, with the bias corrections, and the decay."""
        rate = share * self.rate(step)
        kept = 1 - rate * self.recipe.weight_decay
        if not self.moments:
            return rate, 0.0, kept
        correction = math.sqrt(1 - self.square_momentum ** (step + 1))
        return rate * correction / (1 - MOMENTUM ** (step + 1)), EPSILON * correction, kept

    def update(self, coefficients: Tensor) -> None:
        """Take one step. This uses up `gradient`."""
        size, epsilon, kept = coefficients.unbind()
        if self.recipe.weight_decay:
            self.parameters.mul_(kept)
        direction = self.gradient
        if self.moments:
            mean, square = self.moments
            mean.lerp_(direction, 1 - MOMENTUM)
            square.lerp_(direction.square_(), 1 - self.square_momentum)
            torch.div(mean, torch.sqrt(square, out=direction).add_(epsilon), out=direction)
            self.readout_direction.mul_(READOUT_RATE_FACTOR)
        self.parameters.addcmul_(direction, size, value=-1)

"""The updates of every protocol, on one flat vector of weights, for every device and network."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from zipf_rhm.empirics.settings import PAPER_STEPS, Recipe
from zipf_rhm.theory.grammar.rhm import RHM

# Cooling stops at this share of the rate, unless the gradient is noisy.
LOWEST_SHARE = 0.1
# Gradients end far below Adam's usual 1e-8, which would then shrink the steps.
EPSILON = 1e-12


class Optimiser:
    """Adam with warm-up and cooling, or gradient descent: at a constant rate, or the paper's cosine.

    No schedule depends on the length of the run. Weight decay is decoupled, as in AdamW.
    The step size is a tensor argument, so that an update can be replayed from a CUDA graph. torch.optim
    is avoided because it costs a second to import and, on small grammars, as much as the gradient per step.
    """

    def __init__(
        self, parameters: Tensor, gradient: Tensor, rhm: RHM, recipe: Recipe, layer_sizes: Sequence[int] = ()
    ) -> None:
        """`layer_sizes` divide the CNN's parameters into its first layer, the other ones, and its readout."""
        self.parameters, self.gradient, self.recipe = parameters, gradient, recipe
        self.adam = recipe.adam(rhm)
        descends = recipe.protocol == "paper" or recipe.optimiser == "sgd"
        self.moments = [torch.zeros_like(parameters) for _ in range(0 if descends else 2)]
        layers = zip(
            gradient.split_with_sizes(layer_sizes) if layer_sizes else (), self.adam.speeds, strict=False
        )
        self.sped_up = [(direction, speed) for direction, speed in layers if speed != 1]

    def rate(self, step: int) -> float:
        """For update `step`, counted from 0."""
        if self.recipe.protocol == "paper":
            return self.recipe.rate * (1 + math.cos(math.pi * step / PAPER_STEPS)) / 2
        if not self.moments:
            return self.recipe.rate
        ratio = self.adam.cooling_from / (step + 1)
        cooling = math.sqrt(ratio) if self.recipe.noisy else max(LOWEST_SHARE, ratio)
        return self.recipe.rate * min(1, (step + 1) / self.adam.warm_up_steps, cooling)

    def coefficients(self, step: int, share: float = 1) -> tuple[float, float, float]:
        """For `share` of an update: its size and Adam's epsilon, with the bias corrections, and the decay."""
        rate = share * self.rate(step)
        kept = 1 - rate * self.recipe.weight_decay
        if not self.moments:
            return rate, 0.0, kept
        momentum, square_momentum = self.adam.betas
        correction = math.sqrt(1 - square_momentum ** (step + 1))
        return rate * correction / (1 - momentum ** (step + 1)), EPSILON * correction, kept

    def update(self, coefficients: Tensor) -> None:
        """Take one step. This uses up `gradient`."""
        size, epsilon, kept = coefficients.unbind()
        if self.recipe.weight_decay:
            self.parameters.mul_(kept)
        direction = self.gradient
        if self.moments:
            (mean, square), (momentum, square_momentum) = self.moments, self.adam.betas
            mean.lerp_(direction, 1 - momentum)
            square.lerp_(direction.square_(), 1 - square_momentum)
            torch.div(mean, torch.sqrt(square, out=direction).add_(epsilon), out=direction)
            for layer, speed in self.sped_up:
                layer.mul_(speed)
        self.parameters.addcmul_(direction, size, value=-1)

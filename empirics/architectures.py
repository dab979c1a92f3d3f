"""Each built-in network's name and defaults. They stand apart from the modules, so as to need no torch."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from zipf_rhm.theory.grammar.rhm import RHM

ARCHITECTURES: dict[str, "Architecture"] = {}


@dataclass(frozen=True)
class Adam:
    """Adam's default `rate`, and the constants that no option changes.

    The CNN's first layer, its other hidden layers and its readout move at `speeds` times the rate.
    """

    rate: float
    warm_up_steps: int = 100
    # At a constant rate, the loss of a large grammar can oscillate for ever.
    cooling_from: int = 400
    # Gradients shrink exponentially as the loss falls. With the usual second beta of 0.999, the steps would
    # shrink with them, and a run would take two to four times as many.
    betas: tuple[float, float] = (0.9, 0.95)
    speeds: tuple[float, float, float] = (1, 1, 1)


# For the CNN on a whole set, at L = 2, 3 and 4. Each was searched for the fewest steps that keep the errors
# of the plain schedule. A faster readout raises the error on rare rules, and faster filters lower it.
FULL_BATCH_ADAMS = (
    Adam(0.5, 20, 100, (0.88, 0.85), speeds=(0.3, 4, 1)),
    Adam(0.15, 55, 200, (0.91, 0.91), speeds=(1, 1, 3)),
    Adam(0.19, 80, 200, (0.9, 0.85), speeds=(1, 1, 10)),
)


class Architecture:
    """The defaults for a user's module. A subclass is a built-in network, and registers itself by `name`."""

    name: ClassVar[str]
    # Where its class is, under zipf_rhm.empirics.networks.
    module: ClassVar[str]
    # Whether it learns so much sooner from minibatches that they are its default for every task.
    needs_minibatches: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        ARCHITECTURES[cls.name] = cls()

    def width(self, rhm: RHM) -> int:
        """Wide enough to fit every rule, in multiples of 64 (a heuristic)."""
        return max(256, 64 * math.ceil(10 * max(rhm.v, rhm.m, rhm.n_c) / 64))

    def adam(self, rhm: RHM, *, noisy: bool, full_batch: bool) -> Adam:
        """`noisy` is true where the loss cannot reach 0, or the data are always fresh."""
        return Adam(3e-3, 20, 100, (0.9, 0.99)) if noisy else Adam(3e-3)

    def descent_rate(self, width: int) -> float:
        return 0.1

    def weights(self, rhm: RHM, width: float) -> float:
        """About how many it has, for estimates of time and memory. By default, as many as a perceptron."""
        return width * (rhm.v * rhm.length + (rhm.L - 1) * width + rhm.n_c)

    def products(self, rhm: RHM, width: float) -> float:
        """About how many multiplications the module spends on one sentence."""
        return self.weights(rhm, width)


class Dense(Architecture):
    name, module = "fcn", "modules:FullyConnected"

    def adam(self, rhm: RHM, *, noisy: bool, full_batch: bool) -> Adam:
        # Up to two layers, the rate changes the number of steps but hardly the error. Deeper networks
        # generalise better at higher rates, so there it is held where the errors are those of a slow Adam.
        rate = 0.1 if noisy else 0.5 if rhm.L <= 2 else 0.15
        return replace(super().adam(rhm, noisy=noisy, full_batch=full_batch), rate=rate)

    def descent_rate(self, width: int) -> float:
        # The paper's "learning rate 1" is a rate equal to the width, since the readout is divided by it.
        return width


class Local(Dense):
    name, module = "lcn", "modules:LocallyConnected"

    def weights(self, rhm: RHM, width: float) -> float:
        return width * (rhm.v * rhm.length + (rhm.nodes - 1) * width + rhm.n_c)


class Convolutional(Dense):
    name, module = "cnn", "modules:CNN"

    def adam(self, rhm: RHM, *, noisy: bool, full_batch: bool) -> Adam:
        plain = super().adam(rhm, noisy=noisy, full_batch=full_batch)
        if noisy:
            return replace(plain, speeds=(1, 1, 3))
        # Under uniform rules the error falls off a cliff, which a short schedule would move.
        return FULL_BATCH_ADAMS[min(max(rhm.L, 2), 4) - 2] if full_batch and rhm.rare_layers else plain

    def weights(self, rhm: RHM, width: float) -> float:
        return width * (rhm.s * (rhm.v + (rhm.L - 1) * width) + rhm.n_c)


class Attention(Architecture):
    name, module, needs_minibatches = "transformer", "transformer:Transformer", True

    def width(self, rhm: RHM) -> int:
        """Room for a token's one-hot vector and as much again (a heuristic)."""
        return max(64, 32 * math.ceil(max(rhm.v, rhm.n_c) / 16))

    def weights(self, rhm: RHM, width: float) -> float:
        return width * (rhm.v + rhm.length + 12 * max(2, rhm.L) * width + rhm.n_c)

    def products(self, rhm: RHM, width: float) -> float:
        # The last block computes keys and values everywhere, and the rest at one position.
        block = 12 * width + 2 * rhm.length
        return width * (rhm.length * (rhm.v + (max(2, rhm.L) - 1) * block + 2 * width) + block)


def architecture(network: str) -> Architecture:
    return ARCHITECTURES.get(network) or Architecture()

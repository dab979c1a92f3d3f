"""Each built-in network's name and defaults. They stand apart from the modules, so as to need no torch."""

import math
from typing import ClassVar

from zipf_rhm.theory.grammar.rhm import RHM

ARCHITECTURES: dict[str, "Architecture"] = {}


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

    def adam_rate(self, rhm: RHM, *, noisy: bool) -> float:
        """`noisy` is true where the loss cannot reach 0, or the data are always fresh."""
        return 3e-3

    def descent_rate(self, width: int) -> float:
        return 0.1

    def weights(self, rhm: RHM, width: float) -> float:
        """About how many it has, for estimates of time and memory. By default, as many as a perceptron."""
        return width * (rhm.v * rhm.length + (rhm.L - 1) * width + rhm.n_c)

    def products(self, rhm: RHM, width: float) -> float:
        """About how many multiplications the module spends on one sentence."""
        return self.weights(rhm, width)


class Convolutional(Architecture):
    name, module = "cnn", "modules:CNN"

    def adam_rate(self, rhm: RHM, *, noisy: bool) -> float:
        if noisy:
            return 0.1
        # Up to two layers, the rate changes the number of steps but hardly the error. Deeper networks
        # generalise better at higher rates, so there it is held where the errors are those of a slow Adam.
        return 0.5 if rhm.L <= 2 else 0.1 if rhm.L == 3 else 0.09

    def descent_rate(self, width: int) -> float:
        # The paper's "learning rate 1" is a rate equal to the width, since the readout is divided by it.
        return width

    def weights(self, rhm: RHM, width: float) -> float:
        return width * (rhm.s * (rhm.v + (rhm.L - 1) * width) + rhm.n_c)


class Dense(Convolutional):
    name, module = "fcn", "modules:FullyConnected"
    weights = Architecture.weights


class Local(Convolutional):
    name, module = "lcn", "modules:LocallyConnected"

    def weights(self, rhm: RHM, width: float) -> float:
        return width * (rhm.v * rhm.length + (rhm.nodes - 1) * width + rhm.n_c)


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

"""The paper's CNN and a fully connected baseline, as ordinary modules."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.settings import WHITENINGS, default_width
from zipf_rhm.errors import require_choice
from zipf_rhm.theory.grammar.rhm import RHM


def whitening_gain(v: int, whitening: str) -> float:
    """The factor that gives a centred one-hot vector unit variance over its channels, or unit norm."""
    require_choice("whitening", whitening, WHITENINGS)
    return math.sqrt((v if whitening == "variance" else 1) / (1 - 1 / v))


def encode(tokens: Tensor, v: int, whitening: str = "variance", dtype: torch.dtype = torch.float32) -> Tensor:
    """(batch, length) tokens as the (batch, v, length) whitened one-hot input of a network."""
    gain = whitening_gain(v, whitening)
    inputs = torch.full((len(tokens), v, tokens.shape[1]), -gain / v, dtype=dtype, device=tokens.device)
    return inputs.scatter_(1, tokens.long()[:, None], gain * (1 - 1 / v))


class CNN(nn.Module):
    """L convolutions of filter size and stride s with ReLU, then a linear readout (Appendix A.2).

    As in the authors' code: N(0, 1) weights, no bias, each convolution divided by sqrt(fan-in) and the
    readout by the width. `filters[l - 1]` is (width, inputs, s) and `readout` is (width, n_c).
    """

    def __init__(self, rhm: RHM, width: int | None = None) -> None:
        super().__init__()
        width = width or default_width(rhm)
        inputs = [rhm.v] + [width] * (rhm.L - 1)
        self.filters = nn.ParameterList(torch.randn(width, channels, rhm.s) for channels in inputs)
        self.readout = nn.Parameter(torch.randn(width, rhm.n_c))

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """The hidden layers, each (batch, width, positions)."""
        layers = [inputs]
        for weight in self.filters:
            _, channels, s = weight.shape
            layers.append(functional.conv1d(layers[-1], weight / math.sqrt(channels * s), stride=s).relu())
        return layers[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.activations(inputs)[-1][:, :, 0] @ self.readout / len(self.readout)


class FullyConnected(nn.Module):
    """L fully connected hidden layers, scaled as in `CNN`: the baseline that does not know the tree."""

    def __init__(self, rhm: RHM, width: int | None = None) -> None:
        super().__init__()
        width = width or default_width(rhm)
        inputs = [rhm.v * rhm.length] + [width] * (rhm.L - 1)
        self.weights = nn.ParameterList(torch.randn(features, width) for features in inputs)
        self.readout = nn.Parameter(torch.randn(width, rhm.n_c))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs.flatten(1)
        for weight in self.weights:
            hidden = (hidden @ (weight / math.sqrt(len(weight)))).relu()
        return hidden @ self.readout / len(self.readout)

"""The input of a network, the paper's CNN, and two baselines that are scaled as it is."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.architectures import Convolutional
from zipf_rhm.empirics.settings import WHITENINGS
from zipf_rhm.errors import require_choice
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.tasks import as_task


def whitening_gain(v: int, whitening: str) -> float:
    """The factor that gives a centred one-hot vector unit variance over its channels, or unit norm."""
    require_choice("whitening", whitening, WHITENINGS)
    return math.sqrt((v if whitening == "variance" else 1) / (1 - 1 / v))


def hidden_value(v: int, whitening: str) -> float:
    """Every channel of a hidden token. As in the authors' code, it has the norm of the other tokens."""
    return whitening_gain(v, whitening) * math.sqrt((1 - 1 / v) / v)


def encode(tokens: Tensor, v: int, whitening: str = "variance", dtype: torch.dtype = torch.float32) -> Tensor:
    """(batch, length) tokens as the (batch, v, length) whitened one-hot input of a network.

    The id v stands for a hidden token.
    """
    gain, ids = whitening_gain(v, whitening), torch.as_tensor(tokens).long()[:, None]
    hidden = ids == v
    inputs = torch.full((len(ids), v, ids.shape[2]), -gain / v, dtype=dtype, device=ids.device)
    inputs.scatter_(1, ids.masked_fill(hidden, 0), gain * (1 - 1 / v))
    return inputs.masked_fill_(hidden, hidden_value(v, whitening))


class CNN(nn.Module):
    """L convolutions of filter size and stride s with ReLU, then a linear readout (Appendix A.2).

    As in the authors' code: N(0, 1) weights, no bias, each convolution divided by sqrt(fan-in) and the
    readout by the width. `filters[l - 1]` is (width, inputs, s) and `readout` is (width, outputs).
    """

    def __init__(self, rhm: RHM, width: int | None = None, task: str = "class") -> None:
        super().__init__()
        width = width or Convolutional().width(rhm)
        inputs = [rhm.v] + [width] * (rhm.L - 1)
        self.filters = nn.ParameterList(torch.randn(width, channels, rhm.s) for channels in inputs)
        self.readout = nn.Parameter(torch.randn(width, as_task(task).outputs(rhm)))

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

    def __init__(self, rhm: RHM, width: int | None = None, task: str = "class") -> None:
        super().__init__()
        width = width or Convolutional().width(rhm)
        inputs = [rhm.v * rhm.length] + [width] * (rhm.L - 1)
        self.weights = nn.ParameterList(torch.randn(features, width) for features in inputs)
        self.readout = nn.Parameter(torch.randn(width, as_task(task).outputs(rhm)))

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """The hidden layers, each (batch, width)."""
        layers = [inputs.flatten(1)]
        for weight in self.weights:
            layers.append((layers[-1] @ (weight / math.sqrt(len(weight)))).relu())
        return layers[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.activations(inputs)[-1] @ self.readout / len(self.readout)


class LocallyConnected(nn.Module):
    """`CNN` without weight sharing: `filters[l - 1]` is (positions, s * inputs, width)."""

    def __init__(self, rhm: RHM, width: int | None = None, task: str = "class") -> None:
        super().__init__()
        width = width or Convolutional().width(rhm)
        inputs = [rhm.v] + [width] * (rhm.L - 1)
        self.filters = nn.ParameterList(
            torch.randn(rhm.choices(l), rhm.s * channels, width) for l, channels in enumerate(inputs, 1)
        )
        self.readout = nn.Parameter(torch.randn(width, as_task(task).outputs(rhm)))

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """The hidden layers, each (batch, width, positions)."""
        layers = [inputs]
        for weight in self.filters:
            positions, fan_in, _ = weight.shape
            patches = layers[-1].mT.reshape(len(inputs), positions, fan_in).transpose(0, 1)
            layers.append((patches.bmm(weight) / math.sqrt(fan_in)).relu().permute(1, 2, 0))
        return layers[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.activations(inputs)[-1][:, :, 0] @ self.readout / len(self.readout)

"""A small standard transformer."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.architectures import Attention
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.tasks import as_task


class Block(nn.Module):
    """Self-attention, then a perceptron of four times the width, each after a layer norm and added on."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.projection = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.ReLU(inplace=True),
            nn.Linear(4 * width, width),
        )

    def forward(self, hidden: Tensor, first: int = 0) -> Tensor:
        """(batch, positions, width) to the same, for the positions from `first` on."""
        normed = self.attention_norm(hidden)
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, positions, width / heads)
            for part in (self.query(normed[:, first:]), *self.key_value(normed).chunk(2, 2))
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        hidden = hidden[:, first:] + self.projection(attended)
        return hidden + self.perceptron(hidden.flatten(0, 1)).view_as(hidden)  # type: ignore[no-any-return]


class Transformer(nn.Module):
    """A pre-norm encoder with learnt positions and no dropout, read out at the last position.

    By default it has a block for each layer of the grammar, and at least two; and 4 heads, if they divide
    the width.
    """

    def __init__(
        self,
        rhm: RHM,
        width: int | None = None,
        task: str = "class",
        *,
        depth: int | None = None,
        heads: int | None = None,
    ) -> None:
        super().__init__()
        width = width or Attention().width(rhm)
        self.embedding = nn.Linear(rhm.v, width, bias=False)
        self.positions = nn.Parameter(torch.randn(rhm.length, width) / 2)
        self.blocks = nn.ModuleList(
            Block(width, heads or math.gcd(4, width)) for _ in range(depth or max(2, rhm.L))
        )
        self.readout = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, as_task(task).outputs(rhm)))

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """Each block's (batch, positions, width) output. The last block computes only what is read out."""
        layers = [self.embedding(inputs.mT) + self.positions]
        for block in self.blocks:
            layers.append(block(layers[-1], -1 if block is self.blocks[-1] else 0))
        return layers[1:]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.readout(self.activations(inputs)[-1][:, -1])  # type: ignore[no-any-return]

"""Any `torch.nn.Module`, trained and tested on whitened one-hot inputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.engine.passes import misclassified
from zipf_rhm.empirics.networks.inspection import (
    BLOCK_FLOATS,
    block_rows,
    like_weights,
    mixes_sentences,
    undisturbed,
)
from zipf_rhm.empirics.networks.modules import encode
from zipf_rhm.errors import InputError, require_memory

# Each parameter starts at a multiple of this many numbers, as vectorised kernels need or prefer.
ALIGNMENT = 16


@contextmanager
def full_precision() -> Iterator[None]:
    """Unless told otherwise, cuDNN rounds float32 to TF32, which keeps three digits."""
    cudnn: Any = torch.backends.cudnn
    # Not cudnn.flags(): it reads allow_tf32, which raises once a program has set fp32_precision.
    conv, rnn = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    cudnn.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32 = conv == "tf32"
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = conv, rnn


def _logits(network: nn.Module, tokens: Tensor, v: int, whitening: str, dtype: torch.dtype) -> Tensor:
    logits: Tensor = network(encode(tokens, v, whitening, dtype))
    # A module that ends in squeeze() drops the batch of a block that has one sentence.
    return logits[None] if logits.ndim == 1 else logits


@torch.no_grad()
def module_logits(network: nn.Module, tokens: NDArray[Any], v: int, whitening: str) -> Tensor:
    """(sentences, outputs), from a module in evaluation mode."""
    like, block = like_weights(network), block_rows(network, v, tokens.shape[1])
    with undisturbed(network, training=False), full_precision():
        blocks = torch.tensor(tokens, device=like.device).split(block)  # type: ignore[no-untyped-call]
        return torch.cat([_logits(network, part, v, whitening, like.dtype) for part in blocks])


class DenseLearner:
    """One module and its data. The module's trainable weights become views of the vector `parameters`."""

    capturable = False
    layer_sizes: Sequence[int] = ()

    def __init__(
        self, network: nn.Module, data: Dataset, v: int, whitening: str = "variance", bfloat16: bool = False
    ) -> None:
        self.network, self.v, self.whitening, self.bfloat16 = network, v, whitening, bfloat16
        self.trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        padded = (-(-parameter.numel() // ALIGNMENT) * ALIGNMENT for parameter in self.trainable)
        *self._starts, size = accumulate(padded, initial=0)
        self.parameters = self.trainable[0].new_zeros(size)
        self.gradient = torch.zeros_like(self.parameters)
        self.device, self._gradients = self.parameters.device, self.split(self.gradient)
        self._weights = self.split(self.parameters)
        self._attach(keep=True)
        length = data.tokens.shape[1]
        self.block, self.whole_batch = block_rows(network, v, length), mixes_sentences(network, v, length)
        self.load([data])

    def split(self, vector: Tensor) -> list[Tensor]:
        """`parameters` or `gradient` as one view per trainable weight."""
        places = zip(self._starts, self.trainable, strict=True)
        return [vector[start : start + weight.numel()].view(weight.shape) for start, weight in places]

    def _attach(self, *, keep: bool) -> None:
        """Make the weights views again, where the module has moved them; with `keep`, at their new values.

        A module moves them by `weight.data = ...`, and cuDNN's recurrent layers by `flatten_parameters`.
        """
        for parameter, view in zip(self.trainable, self._weights, strict=True):
            if parameter.data_ptr() != view.data_ptr():
                parameter.data = view.copy_(parameter.detach()) if keep else view

    def load(self, datasets: Sequence[Dataset]) -> None:
        (self.data,) = datasets

    def _blocks(self, data: Dataset, rows: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each block's logits, labels and shares of the loss."""
        dtype, shares = self.parameters.dtype, data.weights / data.weights.sum()
        for start in range(0, len(data), rows):
            tokens, labels, share = (
                torch.tensor(column[start : start + rows], device=self.device)
                for column in (data.tokens, data.labels, shares)
            )
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                logits = _logits(self.network, tokens, self.v, self.whitening, dtype)
            yield logits.to(dtype), labels.long(), share.to(dtype)

    def _with_repeats(self) -> Dataset:
        """Batch statistics count a sentence as often as it occurs, and cannot be taken block by block."""
        counts = self.data.weights.round().astype(np.int64)
        if (P := counts.sum()) > self.block and self.device.type == "cpu":
            needed = 2 * self.parameters.element_size() * BLOCK_FLOATS["cpu"] * P / self.block
            require_memory(f"batch statistics over P = {P:.3g} sentences", needed, "give a batch_size")
        return Dataset(self.data.tokens.repeat(counts, 0), self.data.labels.repeat(counts), np.ones(P))

    def backward(self) -> Tensor:
        if not self.network.training:
            self.network.train()
        data = self._with_repeats() if self.whole_batch else self.data
        self._attach(keep=False)
        self.gradient.zero_()
        total = self.gradient.new_zeros(1)
        try:
            with full_precision():
                for block in self._blocks(data, len(data) if self.whole_batch else self.block):
                    gradients = torch.autograd.grad(
                        loss := _loss(*block), self.trainable, materialize_grads=True
                    )
                    torch._foreach_add_(self._gradients, gradients)
                    total += loss.detach()
        except ValueError as error:
            if self.whole_batch and len(data) == 1:
                raise InputError(
                    "the network takes statistics over its batch, as batch norm does, and this batch is one "
                    "sentence: choose P and batch_size so that every batch has at least 2."
                ) from error
            raise
        self._attach(keep=True)
        return total

    @torch.no_grad()
    def _tested(self) -> Tensor:
        """The loss and the error on the data, in evaluation mode."""
        self.network.eval()
        self._attach(keep=False)
        total = self.gradient.new_zeros(2, dtype=torch.float64)
        with full_precision():
            for logits, labels, shares in self._blocks(self.data, self.block):
                total[0] += _loss(logits, labels, shares)
                total[1] += shares[misclassified(logits.T.clone(), labels)].sum(dtype=torch.float64)
        return total

    def losses(self, latest: Tensor) -> Tensor:
        # `latest` will not do: it may come from a pass with dropout.
        return self._tested()[:1]

    def errors(self) -> list[float]:
        return self._tested()[1:].tolist()

    def export(self, run: int) -> None:
        self._attach(keep=False)


def _loss(logits: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, reduction="none") @ shares

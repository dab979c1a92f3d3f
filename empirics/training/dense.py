"""Any `torch.nn.Module`, trained and tested on whitened one-hot inputs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.engine.passes import misclassified
from zipf_rhm.empirics.networks.modules import encode

# Floats per block of inputs and first activations; larger batches are accumulated over blocks.
BLOCK_FLOATS = {"cpu": 2**22, "cuda": 2**28}


class DenseLearner:
    """One module and its data. Minibatches of `batch_size` are drawn from the data with replacement."""

    capturable, readout_size = False, 0

    def __init__(
        self,
        network: nn.Module,
        data: Dataset,
        v: int,
        whitening: str = "variance",
        batch_size: int | None = None,
        seed: np.random.SeedSequence | None = None,
        bfloat16: bool = False,
    ) -> None:
        self.network, self.v, self.whitening, self.bfloat16 = network, v, whitening, bfloat16
        self.trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.parameters = nn.utils.parameters_to_vector(self.trainable or network.parameters()).detach()
        self.gradient = torch.zeros_like(self.parameters)
        self.device = self.parameters.device
        self.tokens, self.labels = torch.from_numpy(data.tokens), torch.from_numpy(data.labels)
        self.weights = torch.from_numpy(data.weights / (data.weights.sum() or 1)).to(self.parameters.dtype)
        self.batch_size = batch_size if batch_size and batch_size < data.weights.sum() else None
        self.rng, self.cumulative = np.random.default_rng(seed), data.weights.cumsum()
        self.block = max(64, BLOCK_FLOATS[self.device.type] // (data.tokens.shape[1] * max(v, 128)))

    def _logits(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each block's rows, logits and labels."""
        for block in rows.split(self.block):  # type: ignore[no-untyped-call]
            inputs = encode(self.tokens[block].to(self.device), self.v, self.whitening, self.parameters.dtype)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                logits = self.network(inputs)
            yield block, logits.to(self.parameters.dtype), self.labels[block].to(self.device)

    def _block_losses(self, batch_size: int | None) -> Iterator[Tensor]:
        self.export(0)
        if batch_size:
            draws = self.rng.random(batch_size) * self.cumulative[-1]
            rows = torch.from_numpy(self.cumulative.searchsorted(draws, side="right"))
        else:
            rows = torch.arange(len(self.labels))
        for block, logits, labels in self._logits(rows):
            losses = functional.cross_entropy(logits, labels, reduction="none")
            yield losses.sum() / batch_size if batch_size else losses @ self.weights[block].to(self.device)

    def backward(self) -> Tensor:
        self.network.train()
        self.gradient.zero_()
        total = self.gradient.new_zeros(1)
        for loss in self._block_losses(self.batch_size):
            gradients = torch.autograd.grad(loss, self.trainable, materialize_grads=True)
            self.gradient += torch.cat([gradient.flatten() for gradient in gradients])
            total += loss.detach()
        return total

    @torch.no_grad()
    def losses(self, latest: Tensor) -> Tensor:
        # `latest` will not do: it may come from a minibatch, or from a pass with dropout.
        self.network.eval()
        return torch.stack(list(self._block_losses(None))).sum()[None]

    @torch.no_grad()
    def mistakes(self) -> Tensor:
        self.network.eval()
        blocks = self._logits(torch.arange(len(self.labels)))
        return torch.cat([misclassified(logits.T.clone(), labels) for _, logits, labels in blocks])[None]

    def errors(self) -> list[float]:
        return [float(self.weights[self.mistakes()[0].cpu()].sum(dtype=torch.float64))]

    def export(self, run: int) -> None:
        nn.utils.vector_to_parameters(self.parameters, self.trainable)

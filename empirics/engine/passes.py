"""The loss and gradient of `CNN`, for one or several runs at once, computed on distinct subtrees."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from zipf_rhm.empirics.dataset import Dataset
from zipf_rhm.empirics.devices import table_budget
from zipf_rhm.empirics.engine.operations import MAX_LANES, Operations, Picks
from zipf_rhm.empirics.engine.subtrees import Subtrees, join_plans, stack_padded
from zipf_rhm.empirics.networks.modules import CNN, hidden_value, whitening_gain

# Minibatches are padded to a few recurring shapes, since a CPU compiles a bfloat16 product for each shape.
MINIBATCH_ROW_MULTIPLE = 16


@dataclass(frozen=True, eq=False)
class Chunk:
    """Sentences whose tables fit in memory together. `labels` and `weights` are (runs, padded sentences)."""

    picks: list[Picks]
    labels: Tensor
    weights: Tensor
    sentences: int

    def to(self, device: torch.device) -> "Chunk":
        picks = [layer.to(device) for layer in self.picks]
        return Chunk(picks, self.labels.to(device), self.weights.to(device), self.sentences)


class Engine:
    """Copies of the weights of same-shaped `networks`, each with its own data set.

    `precision` is that of the tables and products: with bfloat16, weights and sums stay in float32.
    A single data set whose tables exceed `budget` bytes is processed in chunks.
    """

    def __init__(
        self,
        networks: Sequence[CNN],
        datasets: Sequence[Dataset],
        whitening: str = "variance",
        precision: torch.dtype | None = None,
        operations: Operations | None = None,
        budget: int | None = None,
    ) -> None:
        self.networks, self.operations = networks, operations or Operations()
        self.width, self.v, self.s = networks[0].filters[0].shape
        self.L = len(networks[0].filters)
        self.gain = whitening_gain(self.v, whitening) / math.sqrt(self.v * self.s)
        self.hidden_gain = hidden_value(self.v, whitening) / math.sqrt(self.v * self.s)
        self.scale = 1 / math.sqrt(self.width * self.s)

        # Per layer (runs * s, inputs, width), then the readout (runs, classes, width): views of one vector.
        stacks = [torch.cat(tensors).detach() for tensors in zip(*map(_engine_layout, networks), strict=True)]
        self._shapes = [stack.shape for stack in stacks]
        self.parameters = torch.cat([stack.flatten() for stack in stacks])
        self.gradient = torch.zeros_like(self.parameters)
        self._weights, self._d_weights = self.split(self.parameters), self.split(self.gradient)
        self.device, self.precision = self.parameters.device, precision or self.parameters.dtype
        first, *others, readout = (shape.numel() for shape in self._shapes)
        self.layer_sizes: Sequence[int] = first, sum(others), readout

        self._budget = budget or table_budget(self.device)
        self._buffers: dict[tuple[str, int], Tensor] = {}
        self._place(datasets, 1)
        self.capturable = self._resident

    def load(self, datasets: Sequence[Dataset]) -> None:
        """Replace the data, as for each minibatch. Its sentences may repeat, and come in any order."""
        self._place(datasets, MINIBATCH_ROW_MULTIPLE)
        self.capturable = False

    def _place(self, datasets: Sequence[Dataset], row_multiple: int) -> None:
        # A hidden token has the id v, and a table row of its own.
        self._symbols = self.v + any(bool(data.tokens.max() == self.v) for data in datasets)
        self.chunks = list(self._plan(datasets, row_multiple))
        # The indices of data too large for the device stay on the host, and travel chunk by chunk.
        index_bytes = 3 * sum(picks.rows.nbytes for chunk in self.chunks for picks in chunk.picks)
        self._resident = len(self.chunks) == 1 or index_bytes <= self._budget
        if self._resident:
            self.chunks = [chunk.to(self.device) for chunk in self.chunks]

    def split(self, vector: Tensor) -> list[Tensor]:
        """`parameters` or `gradient` as one view per layer."""
        parts = vector.split([shape.numel() for shape in self._shapes])  # type: ignore[no-untyped-call]
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _plan(self, datasets: Sequence[Dataset], row_multiple: int) -> Iterator[Chunk]:
        trees = [Subtrees.of(data.tokens, self.s, self.L) for data in datasets]
        weights = [data.weights / (data.weights.sum() or 1) for data in datasets]
        if len(trees) == 1:
            # Each row is held twice: as a value and as a gradient.
            max_rows = self._budget // (2 * self.width * self.parameters.element_size())
            cost = self.operations.sentence_cost * (1 + self._shapes[-1][1] / self.width)
            parts = ((part, [plan]) for part, plan in trees[0].chunks(max_rows, cost))
        else:
            parts = ((part, [tree.plan(part) for tree in trees]) for part in [slice(None)])
        for part, plans in parts:
            layers = join_plans(plans, self._symbols, MAX_LANES, row_multiple)
            table_rows = [
                len(trees) * self.s * n for n in (self._symbols, *(rows.shape[1] for rows in layers[:-1]))
            ]
            labels = stack_padded([data.labels[part] for data in datasets], "edge", multiple=MAX_LANES)
            shares = stack_padded([w[part] for w in weights], "constant", multiple=MAX_LANES)
            yield Chunk(
                list(map(self.operations.picks, layers, table_rows)),
                torch.from_numpy(labels),
                torch.from_numpy(shares).to(self.parameters.dtype),
                max(len(w[part]) for w in weights),
            )

    def _buffer(self, name: str, l: int, rows: int, dtype: torch.dtype) -> Tensor:
        # Kept between steps: on the CPU, fresh pages cost more than the arithmetic on them.
        if (name, l) not in self._buffers or self._buffers[name, l].shape[0] < rows:
            self._buffers[name, l] = self.parameters.new_empty(rows, self.width, dtype=dtype)
        return _first(self._buffers[name, l], rows)

    def _tables(self, chunk: Chunk, weights: list[Tensor]) -> list[Tensor]:
        # A whitened one-hot token selects one row of the centred filter.
        tokens = _centred(self._weights[0]).mul_(self.gain)
        if self._symbols > self.v:
            tokens = torch.cat([tokens, self._weights[0].sum(1, keepdim=True).mul_(self.hidden_gain)], 1)
        tables = [tokens.view(-1, self.width).to(self.precision)]
        for l in range(1, self.L):
            groups, rows, _ = chunk.picks[l - 1].rows.shape
            tables.append(self._buffer("table", l, groups * rows, self.precision))
            out = tables[l].view(groups, rows, -1)
            self.operations.layer(tables[l - 1], chunk.picks[l - 1], weights[l], self.scale, out)
        return tables

    def _passes(self) -> Iterator[tuple[Chunk, list[Tensor], list[Tensor]]]:
        weights = [weight.to(self.precision) for weight in self._weights]
        for stored in self.chunks:
            chunk = stored if self._resident else stored.to(self.device)
            yield chunk, weights, self._tables(chunk, weights)

    @torch.inference_mode()
    def backward(self) -> Tensor:
        """Fill `gradient`, and return each run's mean loss."""
        self.gradient.zero_()
        losses = []
        for chunk, weights, tables in self._passes():
            d_tables = [
                self._buffer("gradient", l, table.shape[0] + picks.scratch_rows, self.parameters.dtype)
                for l, (table, picks) in enumerate(zip(tables, chunk.picks, strict=True))
            ]
            losses.append(
                self.operations.readout(
                    tables[-1],
                    chunk.picks[-1],
                    weights[-1],
                    chunk.labels,
                    chunk.weights,
                    self._d_weights[-1],
                    d_tables[-1],
                )
            )
            for l in range(self.L - 1, 0, -1):
                d_out = _first(d_tables[l], tables[l].shape[0]).view(weights[l].shape[0], -1, self.width)
                self.operations.layer_backward(
                    tables[l - 1],
                    chunk.picks[l - 1],
                    weights[l],
                    self.scale,
                    d_out,
                    self._d_weights[l],
                    d_tables[l - 1],
                )
            d_tokens = _first(d_tables[0], tables[0].shape[0]).view(-1, self._symbols, self.width)
            if self._symbols > self.v:
                self._d_weights[0].add_(d_tokens[:, self.v :], alpha=self.hidden_gain)
                d_tokens = d_tokens[:, : self.v]
            self._d_weights[0].add_(_centred(d_tokens), alpha=self.gain)
        return sum(losses[1:], losses[0])

    def losses(self, latest: Tensor) -> Tensor:
        return latest

    @torch.inference_mode()
    def _per_sentence(self, measure: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """`measure(logits, labels)` along the sentences of each data set; shorter sets are padded."""
        parts = []
        for chunk, weights, tables in self._passes():
            blocks = self.operations.logits(tables[-1], chunk.picks[-1], weights[-1])
            values = [measure(logits, chunk.labels[:, place]) for place, logits in blocks]
            parts.append(torch.cat(values, -1)[..., : chunk.sentences])
        return torch.cat(parts, -1)

    def logits(self) -> Tensor:
        """(runs, sentences, classes)."""
        return self._per_sentence(lambda logits, _: logits).mT

    def mistakes(self) -> Tensor:
        """(runs, sentences): whether each sentence is misclassified."""
        return self._per_sentence(misclassified)

    def errors(self) -> list[float]:
        """Each run's error on its data set."""
        weights = torch.cat([chunk.weights[:, : chunk.sentences].cpu() for chunk in self.chunks], 1)
        return (self.mistakes().cpu() * weights).sum(1, dtype=torch.float64).tolist()

    def in_module_layout(self, vector: Tensor, run: int) -> list[Tensor]:
        """One run's part of `parameters` or `gradient`, shaped as its network's filters and readout."""
        *filters, readout = self.split(vector)
        return [*(f[run * self.s : (run + 1) * self.s].permute(2, 1, 0) for f in filters), readout[run].T]

    def export(self, run: int) -> None:
        """Write one run's current weights into its network."""
        network = self.networks[run]
        weights = self.in_module_layout(self.parameters, run)
        for parameter, weight in zip([*network.filters, network.readout], weights, strict=True):
            parameter.data.copy_(weight)


def misclassified(logits: Tensor, labels: Tensor) -> Tensor:
    """Whether another class ties with the label or beats it. Overwrites `logits` (..., classes, rows)."""
    own = logits.gather(-2, labels.unsqueeze(-2)).squeeze(-2)
    return ~(own > logits.scatter_(-2, labels.unsqueeze(-2), -math.inf).amax(-2))


def _engine_layout(network: CNN) -> list[Tensor]:
    return [*(weight.permute(2, 1, 0) for weight in network.filters), network.readout.T[None]]


def _centred(filters: Tensor) -> Tensor:
    return filters.sub(filters.sum(1, keepdim=True), alpha=1 / filters.shape[1])


def _first(buffer: Tensor, rows: int) -> Tensor:
    # On small grammars, even a slice is a measurable part of a step.
    return buffer if buffer.shape[0] == rows else buffer[:rows]

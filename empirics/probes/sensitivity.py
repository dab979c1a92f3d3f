"""What a network treats as synonyms."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from zipf_rhm.arrays import IntArray
from zipf_rhm.empirics.dataset import stream
from zipf_rhm.empirics.networks.inspection import like_weights, undisturbed
from zipf_rhm.empirics.networks.modules import CNN, LocallyConnected, encode
from zipf_rhm.empirics.probes.ranks import layer_and_ranks
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.tasks import as_task

if TYPE_CHECKING:
    from zipf_rhm.empirics.training.run import Run

# The name and the output of each hidden layer, in the order in which they are computed.
Layers = list[tuple[str, Tensor]]


def _outputs(network: nn.Module, names: list[str], inputs: Tensor) -> Layers:
    found: Layers = []

    def keep(name: str, module: nn.Module, arguments: Any, output: Any) -> None:
        # Attention and recurrent layers return their output first. The next layer may overwrite it.
        first = output[0] if isinstance(output, tuple | list) else output
        if isinstance(first, Tensor):
            found.append((name, first.clone()))

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(network.get_submodule(name).register_forward_hook(partial(keep, name)))
        logits = network(inputs)
    return found or [("output", logits)]


def _stages(module: nn.Module, prefix: str = "") -> list[str]:
    """The module's children, with containers replaced by what they hold."""
    containers = (nn.Sequential, nn.ModuleList, nn.ModuleDict, nn.TransformerEncoder)
    return [
        stage
        for name, child in module.named_children()
        for stage in (
            _stages(child, f"{prefix}{name}.") if isinstance(child, containers) else [prefix + name]
        )
    ]


def _reader(network: nn.Module, modules: Iterable[str] | None) -> Callable[[Tensor], Layers]:
    if modules is None and callable(own := getattr(network, "activations", None)):
        return lambda inputs: [("activations", hidden) for hidden in own(inputs)]
    if isinstance(network, torch.jit.ScriptModule):
        raise InputError("the layers of a TorchScript module cannot be read: give the module unscripted.")
    names = _stages(network) if modules is None else [modules] if isinstance(modules, str) else list(modules)
    for name in names:
        require_choice("module", name, [known for known, _ in network.named_modules() if known])
    return partial(_outputs, network, names)


@torch.no_grad()
def synonym_sensitivity(
    run: "Run | nn.Module",
    layer: int | None = None,
    ranks: Iterable[int] | None = None,
    samples: int = 500,
    *,
    modules: Iterable[str] | None = None,
    grammar: Grammar | None = None,
    task: str = "class",
    whitening: str = "variance",
) -> pd.DataFrame:
    """How much each hidden layer moves when one rule of `layer` is swapped for its synonym of each rank.

    The mean squared change of the layer's output is divided by the change from swapping in a different
    symbol: 0 is invariance, and 1 means that a synonym is as strange as anything else. The swap starts from
    the commonest rule, or from the second commonest for that rule itself.

    The hidden layers are the submodules named in `modules`; by default, what the network's method
    `activations(inputs)` returns, or else its children. In place of a run, give any module with its
    `grammar`, `task` and `whitening`.
    """
    labels: dict[str, int] = {}
    if isinstance(run, nn.Module):
        network = run
    else:
        network, grammar, labels = run.network, run.grammar, {"P": run.settings.P, "seed": run.settings.seed}
        task, whitening = run.settings.recipe.task, run.settings.recipe.whitening
    if grammar is None or grammar.rhm.m < 2:
        raise InputError("sensitivity needs synonyms: give a run, or a module and its grammar, with m >= 2.")
    rhm, asked, read, like = grammar.rhm, as_task(task), _reader(network, modules), like_weights(network)
    layer, ranks = layer_and_ranks(rhm, layer, ranks)
    rng = np.random.default_rng(stream(labels.get("seed", 0), "probes"))
    trees = grammar.sample(as_integer("samples", samples, 1), rng.integers(2**63))
    # A synonym above the target would change the answer, so that place is left alone if there is another.
    places = max(1, rhm.choices(layer) - (asked.level(rhm) < layer))
    sentences, place = np.arange(len(trees)), rng.integers(places, size=len(trees))
    symbol = trees.symbols[layer][sentences, place]
    stranger = (symbol + rng.integers(1, rhm.parents(layer), len(trees))) % rhm.parents(layer)

    def hidden(symbols: IntArray, rank: int) -> Layers:
        level, choices = trees.symbols[layer].copy(), [k.copy() for k in trees.ranks[:layer]]
        level[sentences, place], choices[-1][sentences, place] = symbols, rank
        tokens = torch.from_numpy(asked.inputs(grammar.expand(level, choices), rhm)).to(like.device)
        with undisturbed(network, training=False):
            return read(encode(tokens, rhm.v, whitening, like.dtype))

    # Below `layer`, a network that is wired like the tree sees only a part of the rule.
    lowest = layer if modules is None and isinstance(network, CNN | LocallyConnected) else 1
    first, second = np.argsort(-rhm.probabilities[layer - 1], kind="stable")[:2]
    starts = {rank: hidden(symbol, rank) for rank in (first, second)}
    rows = []
    for rank in ranks:
        start = starts[second if rank - 1 == first else first]
        swaps = zip(start, hidden(symbol, rank - 1), hidden(stranger, rank - 1), strict=True)
        for number, ((name, before), (_, synonym), (_, other)) in enumerate(swaps, 1):
            ratio = float((synonym - before).square().sum() / (other - before).square().sum())
            named = {} if name == "activations" else {"module": name}
            if number >= lowest:
                rows.append(labels | {"rank": rank, "hidden_layer": number, "sensitivity": ratio} | named)
    return pd.DataFrame(rows)

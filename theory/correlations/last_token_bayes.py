"""The best possible prediction of a sentence's last token, and its loss, for one grammar.

A whole subtree parses to one symbol, so the tokens before the last one matter only through the left
siblings of the tree's right edge. The first s - 1 symbols of a rule are called its prefix here.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.correlations.belief import HIDDEN, visible_tokens
from zipf_rhm.theory.correlations.tables import descend, divide
from zipf_rhm.theory.grammar.grammar import Grammar

BLOCK_ENTRIES = 2**17
MAX_KEPT_PATHS, MAX_PATHS = 30_000_000, 10**9


class Layer:
    """A layer's rules, in groups that share a prefix."""

    def __init__(self, grammar: Grammar, layer: int) -> None:
        rhm, rules = grammar.rhm, grammar.rules[layer - 1]
        self.f = rhm.probabilities[layer - 1]
        self.last_child = rules[:, :, -1]  # (parents, m)
        codes = grammar.encode(rules).ravel()
        self.prefixes, group = np.unique(codes // rhm.v, return_inverse=True)
        self.group = group.reshape(-1, rhm.m)
        order = codes.argsort()
        self._codes, self._parents = codes[order], order // rhm.m

        # A row for each group, padded with rules of probability 0 that lead to the spare symbol v.
        rows = group[order]
        places = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = (len(self.prefixes) + 1, places.max() + 1)  # the last row stands for an unknown prefix
        self.parents, self.children = np.zeros(shape, np.int64), np.full(shape, rhm.v)
        self.chances = np.zeros(shape)
        self.parents[rows, places] = self._parents
        self.children[rows, places] = self._codes % rhm.v
        self.chances[rows, places] = self.f[order % rhm.m]
        # A subtree that needs a rule of probability 0 never occurs, like one that needs no rule at all.
        self._parents = np.append(np.where(self.f[order % rhm.m] > 0, self._parents, HIDDEN), HIDDEN)
        self._tuples, self._v = rhm.tuples, rhm.v

    def parent_of(self, codes: IntArray) -> IntArray:
        """The parent of each tuple, or -1 if it has none."""
        return self._parents[_find(self._codes, codes, self._tuples)]

    def group_of(self, prefixes: IntArray) -> IntArray:
        return _find(self.prefixes, prefixes, self._tuples // self._v)


def _find(known: IntArray, wanted: IntArray, bound: int) -> IntArray:
    """The index of each wanted number among the sorted `known` ones, or len(known) if it is absent."""
    if bound <= wanted.size:
        return _find(known, np.arange(bound), bound + 1)[wanted]
    index = known.searchsorted(wanted)
    return np.where(known.take(index, mode="clip") == wanted, index, len(known))


def _level(grammar: Grammar, level: int | None) -> int:
    if not isinstance(grammar, Grammar):
        raise InputError(f"grammar is a {type(grammar).__name__}: give a Grammar, such as rhm.grammar(seed).")
    L = grammar.rhm.L
    if (level := L if level is None else as_integer("level", level, 0)) > L:
        raise InputError(f"level = {level} is above L = {L}: choose one from 0 (no context) to {L}.")
    return level


def _right_edge_prior(grammar: Grammar, level: int) -> FloatArray:
    """The probability of each symbol at the last position of `level`."""
    rhm = grammar.rhm
    prior = np.full((1, rhm.n_c), 1 / rhm.n_c)
    for layer in range(rhm.L, level, -1):
        prior = descend(prior, grammar.rules[layer - 1][:, :, -1], rhm.probabilities[layer - 1], rhm.v)
    return np.asarray(prior[0])


def last_token_posterior(grammar: Grammar, tokens: ArrayLike, level: int | None = None) -> FloatArray:
    """P(last token | the s^level - 1 tokens before it): (P, v), or (v,) for one sentence.

    `tokens` holds whole sentences, whose last column is ignored. By default `level` is L, which gives the
    Bayes predictor. If no sentence fits the context, the row is NaN.
    """
    level, rhm = _level(grammar, level), grammar.rhm
    unseen = np.arange(rhm.length, 0, -1) > rhm.s**level
    unseen[-1] = True
    visible = visible_tokens(grammar, tokens, unseen)
    rows = visible.reshape(-1, rhm.length)[:, -(rhm.s**level) :]
    if (rows[:, :-1] == HIDDEN).any():
        raise InputError("a token before the last one is hidden: use theory.symbol_posterior.")
    require_memory(f"the posterior of {len(rows)} sentences", 8.0 * len(rows) * rhm.v, "pass fewer at once")
    layers = [Layer(grammar, layer) for layer in range(1, level + 1)]
    prior, result = _right_edge_prior(grammar, level), np.empty((len(rows), rhm.v))
    step = max(1, BLOCK_ENTRIES // max(rhm.v, rhm.n_c, rows.shape[1]))
    for start in range(0, len(rows), step):
        result[start : start + step] = _filter(grammar, layers, prior, rows[start : start + step])
    return result.reshape(*visible.shape[:-1], rhm.v)


def _filter(grammar: Grammar, layers: list[Layer], prior: FloatArray, tokens: IntArray) -> FloatArray:
    """Parse the contexts upwards, then carry the belief about the right edge's symbol down to the token."""
    v, s, count = grammar.rhm.v, grammar.rhm.s, len(tokens)
    symbols, possible, groups = tokens.copy(), np.ones(count, bool), []
    for layer in layers:
        symbols[:, -1] = 0
        codes = grammar.encode(np.maximum(symbols, 0).reshape(count, -1, s))
        groups.append(layer.group_of(codes[:, -1] // v))
        symbols = layer.parent_of(codes)
        possible &= (symbols[:, :-1] != HIDDEN).all(axis=1)
    return _carry_down(possible[:, None] * prior, layers, groups, v)


def _carry_down(belief: FloatArray, layers: list[Layer], groups: list[IntArray], v: int) -> FloatArray:
    """From the belief at the top to that about the token, given each context's prefix in each layer."""
    row = np.arange(count := len(belief))[:, None]
    for layer, group in zip(layers[::-1], groups[::-1], strict=True):
        mass = belief.take(row * belief.shape[1] + layer.parents[group]) * layer.chances[group]
        belief = np.zeros((count, v + 1))
        total = np.einsum("ij->i", mass)[:, None]
        belief.ravel()[row * (v + 1) + layer.children[group]] = mass / np.where(total > 0, total, 1)
    return divide(belief[:, :v], np.einsum("ij->i", belief)[:, None], exact=False)


def sampled_entropy(grammar: Grammar, level: int, count: int) -> float:
    """H_l as the mean entropy of the posterior in `count` contexts. Only their right edges are drawn."""
    rng, prior, v = np.random.default_rng(0), _right_edge_prior(grammar, level), grammar.rhm.v
    layers = [Layer(grammar, layer) for layer in range(1, level + 1)]
    total, step = 0.0, max(1, BLOCK_ENTRIES // max(v, len(prior)))
    for size in np.diff([*range(0, count, step), count]):
        symbols, groups = rng.choice(len(prior), size, p=prior), []
        for layer in layers[::-1]:
            ranks = rng.choice(len(layer.f), size, p=layer.f)
            groups.append(layer.group[symbols, ranks])
            symbols = layer.last_child[symbols, ranks]
        posterior = _carry_down(np.tile(prior, (size, 1)), layers, groups[::-1], v)
        total -= float((chances := posterior[posterior > 0]) @ np.log(chances))
    return total / count


class Paths(NamedTuple):
    """The probability `mass` of each pair of a context and a symbol on the right edge, sorted by context."""

    context: IntArray
    symbol: IntArray
    mass: FloatArray


def last_token_entropy(grammar: Grammar, level: int | None = None) -> float:
    """H_l: the entropy in nats of the last token, given the s^l - 1 tokens before it.

    H_0 has no context. By default `level` is L, which gives the Bayes loss: the lowest mean cross-entropy
    that any predictor can reach on this grammar.
    """
    if (entropy := entropy_within(grammar, level := _level(grammar, level), MAX_PATHS)) is None:
        raise InputError(
            f"H_{level} of this grammar has too many paths to list: "
            "average -log(last_token_posterior) over a sample instead."
        )
    return entropy


def entropy_within(grammar: Grammar, level: int, max_paths: int) -> float | None:
    """H_l, or None if that takes more paths through one layer than the limit or the memory allows."""
    prior = _right_edge_prior(grammar, level)
    symbols = np.flatnonzero(prior)
    blocks: Iterator[Paths] = iter([Paths(np.zeros_like(symbols), symbols, prior[symbols])])
    for layer in range(level, 0, -1):
        paths = _joined(blocks)
        # The paths through layer 1 are used block by block, and never kept.
        if len(paths.mass) * grammar.rhm.m > (max_paths if layer == 1 else min(max_paths, MAX_KEPT_PATHS)):
            return None
        blocks = _extended(paths, Layer(grammar, layer))
    return float(
        sum(mass @ np.log(np.bincount(context, mass)[context] / mass) for context, _, mass in blocks)
    )


def _extended(paths: Paths, layer: Layer) -> Iterator[Paths]:
    """The paths one level down, in blocks of whole contexts, which each block numbers from 0."""
    starts = np.unique(paths.context.searchsorted(paths.context[:: max(1, BLOCK_ENTRIES // len(layer.f))]))
    for context, symbol, mass in zip(*(np.split(column, starts[1:]) for column in paths), strict=True):
        keys = (context[:, None] * len(layer.prefixes) + layer.group[symbol]).ravel()
        masses, order = np.outer(mass, layer.f).ravel(), keys.argsort()
        if len(order := order[masses[order] > 0]):
            contexts = np.append(0, np.diff(keys[order]) > 0).cumsum()
            yield Paths(contexts, layer.last_child[symbol].ravel()[order], masses[order])


def _joined(blocks: Iterator[Paths]) -> Paths:
    """All blocks as one. Contexts that leave the same single symbol have the same future, and are merged."""
    parts, count = [], 0
    for context, symbol, mass in blocks:
        alone = np.bincount(context)[context] == 1
        certain = np.bincount(symbol[alone], mass[alone]).astype(float)
        symbols = np.flatnonzero(certain)
        parts.append(Paths(count + context[~alone], symbol[~alone], mass[~alone]))
        count += context[-1] + 1
        parts.append(Paths(count + np.arange(len(symbols)), symbols, certain[symbols]))
        count += len(symbols)
    return Paths(*map(np.concatenate, zip(*parts, strict=True)))

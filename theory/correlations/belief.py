"""The posterior of any token or latent symbol given some of the tokens, by belief propagation."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import IntArray
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.correlations.tables import Table, divide, layer_probabilities
from zipf_rhm.theory.grammar.grammar import Grammar

HIDDEN = -1
BLOCK_ENTRIES = 2**23  # messages kept at once
CACHE_ENTRIES = 2**15  # products formed at once


def label_posterior(
    grammar: Grammar, tokens: ArrayLike, hidden: ArrayLike | None = None, *, exact: bool = False
) -> Table:
    """P(y | the visible tokens): (P, n_c), or (n_c,) for one sentence. See `symbol_posterior`."""
    return symbol_posterior(grammar, tokens, hidden, level=grammar.rhm.L, position=0, exact=exact)


def symbol_posterior(
    grammar: Grammar,
    tokens: ArrayLike,
    hidden: ArrayLike | None = None,
    *,
    position: int,
    level: int = 0,
    exact: bool = False,
) -> Table:
    """P(the symbol at `position` of `level` | the visible tokens), with a row for each sentence.

    Level 0 holds the tokens and level L the label. Positions count from 0, or from the end if negative.
    A token is hidden where it is -1 or v, or where the boolean `hidden`, which is broadcast, is true. If no
    sentence fits the visible tokens, the row is NaN, or None among `exact` fractions.
    """
    rhm = grammar.rhm
    if (level := as_integer("level", level, 0)) > rhm.L:
        raise InputError(f"level = {level} is above L = {rhm.L}: choose 0 (tokens) to {rhm.L} (the label).")
    count = rhm.choices(level)
    if (position := as_integer("position", position, -count)) >= count:
        raise InputError(f"position = {position} is past the end of level {level}: choose 0 to {count - 1}.")
    visible = visible_tokens(grammar, tokens, hidden)
    rows, symbols = visible.reshape(-1, rhm.length), rhm.parents(level)
    require_memory(
        f"the posterior of {len(rows)} sentences", 16.0 * len(rows) * symbols, "pass fewer at once"
    )
    laws = [layer_probabilities(rhm, layer, exact=exact)[0] for layer in range(1, rhm.L + 1)]
    result = np.empty((len(rows), symbols), object if exact else float)
    step = max(1, BLOCK_ENTRIES // (max(rhm.v, rhm.n_c) * rhm.length // rhm.s))
    for start in range(0, len(rows), step):
        belief = _propagate(grammar, laws, rows[start : start + step], level, position % count)
        result[start : start + step] = divide(belief, belief.sum(axis=0), exact=exact).T
    return result.reshape(*visible.shape[:-1], symbols)


def _propagate(grammar: Grammar, laws: list[Table], tokens: IntArray, level: int, position: int) -> Table:
    """The joint probability of each symbol and the tokens, (symbols, sentences), up to a factor per column.

    It is the likelihood of the tokens below the node, passed up, times that of all others, passed down.
    """
    rhm, dtype = grammar.rhm, laws[0].dtype
    # Equal subtrees send equal messages, so each is computed once: messages[:, kinds[sentence, node]].
    values, kinds = np.unique(tokens.ravel(), return_inverse=True)
    fits = (np.arange(rhm.v)[:, None] == values) | (values == HIDDEN)
    upward: list[tuple[Table, IntArray]] = [(fits.astype(int).astype(dtype), kinds.reshape(tokens.shape))]
    # Only the label needs the message to the root.
    for rules, f in zip(grammar.rules[: max(level, rhm.L - 1)], laws, strict=False):
        messages, kinds = upward[-1]
        children, kinds = _distinct_rows(kinds.reshape(-1, rhm.s), messages.shape[1])
        upward.append((_ascend(messages, children, rules, f), kinds.reshape(len(tokens), -1)))

    downward, outside = np.ones((rhm.n_c, 1), int).astype(dtype), np.zeros(len(tokens), np.int64)
    for layer in range(rhm.L, level, -1):
        messages, kinds = upward[layer - 1]
        parent, slot = divmod(position // rhm.s ** (layer - 1 - level), rhm.s)
        # The message to a child is the same sum over rules, with the parent in the child's place.
        neighbours = kinds[:, parent * rhm.s : (parent + 1) * rhm.s].copy()
        neighbours[:, slot] = outside
        distinct, outside = _distinct_rows(neighbours, max(messages.shape[1], downward.shape[1]))
        downward = _descend(downward, messages, distinct, slot, grammar.rules[layer - 1], laws[layer - 1])
    messages, kinds = upward[level]
    return np.asarray(messages[:, kinds[:, position]] * downward[:, outside])


def visible_tokens(grammar: Grammar, tokens: ArrayLike, hidden: ArrayLike | None) -> IntArray:
    """The checked tokens, with -1 for every hidden one."""
    rhm = grammar.rhm
    try:
        array = np.asarray(tokens)
        if array.ndim not in (1, 2) or array.shape[-1] != rhm.length:
            raise InputError(f"tokens have shape {array.shape}: give (P, {rhm.length}) or ({rhm.length},).")
        mask = np.broadcast_to(False if hidden is None else hidden, array.shape)
    except InputError:
        raise
    except ValueError:
        raise InputError("tokens must be rectangular, and hidden must broadcast to their shape.") from None
    if mask.dtype != bool:
        raise InputError(f"hidden holds {mask.dtype}: give booleans, true where a token is hidden.")
    if array.dtype.kind not in "iu" or (((array < HIDDEN) | (array > rhm.v)) & ~mask).any():
        raise InputError(f"tokens must be integers from 0 to v - 1 = {rhm.v - 1}, or -1 or v where hidden.")
    return np.where(mask | (array == rhm.v), HIDDEN, array.astype(np.int64, copy=False))


def _distinct_rows(rows: IntArray, base: int) -> tuple[IntArray, IntArray]:
    """np.unique(axis=0) with its inverse, for entries below `base`. Sorting integers is far quicker."""
    kinds = rows[:, 0]
    for column in rows.T[1:]:
        kinds = np.unique(kinds * base + column, return_inverse=True)[1]
    distinct = np.zeros((kinds.max() + 1, rows.shape[1]), np.int64)
    distinct[kinds] = rows
    return distinct, kinds


def _ascend(below: Table, children: IntArray, rules: IntArray, f: Table) -> Table:
    """The likelihood of each subtree under each parent, (parents, subtrees), up to a factor per subtree."""
    parents, m, s = rules.shape
    above = np.empty((parents, len(children)), below.dtype)
    width = max(64, CACHE_ENTRIES // (parents * m))
    height = max(1, CACHE_ENTRIES // (width * m))
    for start in range(0, len(children), width):
        messages = [below.take(column, axis=1) for column in children[start : start + width].T]
        for first in range(0, parents, height):
            some = rules[first : first + height]
            product = messages[0].take(some[:, :, 0], axis=0)  # (height, m, width)
            for slot in range(1, s):
                product *= messages[slot].take(some[:, :, slot], axis=0)
            above[first : first + height, start : start + width] = f @ product
    return _rescaled(above)


def _descend(above: Table, below: Table, neighbours: IntArray, slot: int, rules: IntArray, f: Table) -> Table:
    """The message to the child in `slot`, (v, cases), up to a factor per case.

    A row of `neighbours` names a column of `above` in that slot, and columns of `below` in the others.
    """
    parents, m, s = rules.shape
    # Sorted by that child, the rules that add to one entry lie side by side.
    order = rules[:, :, slot].argsort(axis=None)
    symbols, chances = rules.reshape(-1, s)[order], f[order % m]
    children, starts = np.unique(symbols[:, slot], return_index=True)
    result = np.zeros((len(neighbours), len(below)), below.dtype)
    width = max(1, CACHE_ENTRIES // (parents * m))
    for start in range(0, len(neighbours), width):
        some = neighbours[start : start + width]
        product = above.T[some[:, slot]].take(order // m, axis=1) * chances  # (width, rules)
        for other in set(range(s)) - {slot}:
            product *= below.T[some[:, other]].take(symbols[:, other], axis=1)
        result[start : start + width, children] = np.add.reduceat(product, starts, axis=1)
    return _rescaled(result.T)


def _rescaled(messages: Table) -> Table:
    """The likelihoods of long sentences would underflow."""
    if messages.dtype != object:
        largest = messages.max(axis=0)
        messages /= np.where(largest > 0, largest, 1)
    return messages

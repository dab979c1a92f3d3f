"""The posterior of the label given some of the tokens, by belief propagation up the tree."""

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import IntArray
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.theory.correlations.tables import Table, divide, layer_probabilities
from zipf_rhm.theory.grammar.grammar import Grammar

HIDDEN = -1
BLOCK_ENTRIES = 2**23  # messages kept at once
CACHE_ENTRIES = 2**15  # products formed at once


def label_posterior(
    grammar: Grammar, tokens: ArrayLike, hidden: ArrayLike | None = None, *, exact: bool = False
) -> Table:
    """P(y | the visible tokens) under the true rule probabilities: (P, n_c), or (n_c,) for one sentence.

    A token is hidden where it is -1 or where the boolean `hidden`, which is broadcast, is true. If no
    sentence fits the visible tokens, the row is NaN, or None among `exact` fractions.
    """
    rhm = grammar.rhm
    visible = _visible(grammar, tokens, hidden)
    rows = visible.reshape(-1, rhm.length)
    require_memory(
        f"the posterior of {len(rows)} sentences", 16.0 * len(rows) * rhm.n_c, "pass fewer at once"
    )
    laws = [layer_probabilities(rhm, layer, exact=exact)[0] for layer in range(1, rhm.L + 1)]
    result = np.empty((len(rows), rhm.n_c), object if exact else float)
    step = max(1, BLOCK_ENTRIES // (max(rhm.v, rhm.n_c) * rhm.length // rhm.s))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        # Equal subtrees send equal messages, so each is computed once: messages[:, kinds[sentence, node]].
        values, kinds = np.unique(block.ravel(), return_inverse=True)
        fits = (np.arange(rhm.v)[:, None] == values) | (values == HIDDEN)
        messages: Table = fits.astype(int).astype(result.dtype)
        for rules, f in zip(grammar.rules, laws, strict=True):
            children, kinds = _distinct_rows(kinds.reshape(-1, rhm.s), messages.shape[1])
            messages = _ascend(messages, children, rules, f)
        result[start : start + step] = divide(messages, messages.sum(axis=0), exact=exact).T[kinds]
    return result.reshape(*visible.shape[:-1], rhm.n_c)


def _visible(grammar: Grammar, tokens: ArrayLike, hidden: ArrayLike | None) -> IntArray:
    rhm = grammar.rhm
    try:
        array = np.asarray(tokens)
        mask = np.broadcast_to(False if hidden is None else hidden, array.shape)
    except ValueError:
        raise InputError("tokens must be rectangular, and hidden must broadcast to their shape.") from None
    if array.ndim not in (1, 2) or array.shape[-1] != rhm.length:
        raise InputError(f"tokens have shape {array.shape}: give (P, {rhm.length}) or ({rhm.length},).")
    if mask.dtype != bool:
        raise InputError(f"hidden holds {mask.dtype}: give booleans, true where a token is hidden.")
    if array.dtype.kind not in "iu" or (((array < HIDDEN) | (array >= rhm.v)) & ~mask).any():
        raise InputError(f"tokens must be integers from 0 to v - 1 = {rhm.v - 1}, or -1 where hidden.")
    return np.where(mask, HIDDEN, array.astype(np.int64))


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
    if above.dtype != object:
        # The likelihoods of long sentences would underflow.
        largest = above.max(axis=0)
        above /= np.where(largest > 0, largest, 1)
    return above

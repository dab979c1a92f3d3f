"""The correlation tables of one grammar, from its rules or from a sample."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zipf_rhm.arrays import IntArray
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.tasks import as_task
from zipf_rhm.theory.grammar.trees import Trees

MAX_EXACT_WORK = 10_000_000  # entries of short fractions
DENSE_RATIO = 16

Table = NDArray[Any]


def divide(numerator: Table, denominator: Any, *, exact: bool) -> Table:
    """Elementwise ratios, as floats or fractions. Where the denominator is 0 they are NaN or None."""
    if exact:
        # Entries repeat heavily, and reducing a fraction is the main cost.
        ratio = np.frompyfunc(cache(lambda n, d: Fraction(n, d) if d else None), 2, 1)
        return np.asarray(ratio(numerator.astype(object), np.asarray(denominator, dtype=object)))
    with np.errstate(invalid="ignore"):
        return np.asarray(numerator / denominator)


def layer_probabilities(rhm: RHM, layer: int, *, exact: bool) -> tuple[Table, int]:
    """A layer's probabilities by rank, as floats over 1 or as Python integers over their denominator."""
    if not exact:
        return rhm.probabilities[layer - 1], 1
    if not (weights := Weights(rhm)).exact and not weights.is_uniform(layer):
        raise InputError(f"{rhm.law_label} and m = {rhm.m} give no short fractions: leave out exact=True.")
    numerators, denominator = weights.numerators(layer)
    return np.array(numerators, dtype=object), denominator


@dataclass(frozen=True, eq=False)
class CorrelationTables:
    """Tables with a column per mu and a row per target y (a label or a last token), of floats or fractions.

    `columns[i]` is the mu of column i. Symbols are in their own order. Tuples are the layer's rules, so that
    `table.reshape(rows, -1, m)` is indexed by target, parent and rank; any other tuple has probability 0.
    An entry conditioned on something of probability 0 is NaN among floats and None among fractions.
    """

    columns: IntArray
    exact: bool
    mass: Table = field(repr=False)  # (targets, columns), in proportion to the joint probability

    @cached_property
    def _total(self) -> Any:
        return self.mass.sum()

    @cached_property
    def joint(self) -> Table:
        """P(y, mu)."""
        return divide(self.mass, self._total, exact=self.exact)

    @cached_property
    def conditional(self) -> Table:
        """P(mu|y)."""
        return divide(self.mass, self.mass.sum(axis=1, keepdims=True), exact=self.exact)

    @cached_property
    def marginal(self) -> Table:
        """P(mu), with one axis."""
        return divide(self.mass.sum(axis=0), self._total, exact=self.exact)

    @cached_property
    def connected(self) -> Table:
        """P(y, mu) - P(y) P(mu)."""
        independent = np.outer(self.mass.sum(axis=1), self.mass.sum(axis=0))
        return divide(self.mass * self._total - independent, self._total**2, exact=self.exact)

    @cached_property
    def posterior(self) -> Table:
        """p(y|mu), Eq. 4."""
        return divide(self.mass, self.mass.sum(axis=0), exact=self.exact)

    def index(self, mu: ArrayLike) -> int:
        """The column of a symbol or a tuple."""
        if np.shape(mu) == self.columns.shape[1:]:
            for column in np.flatnonzero((self.columns == mu).reshape(len(self.columns), -1).all(axis=1)):
                return int(column)
        raise InputError(f"mu = {mu!r} is not among the columns, so it never occurs: choose a listed one.")


def _columns(grammar: Grammar, observable: Observable, task: str, *, exact: bool) -> IntArray:
    """What the columns stand for. Tables that would not fit are refused."""
    rhm = grammar.rhm
    entries = as_task(task).outputs(rhm) * observable.node_symbols * (rhm.m if observable.is_tuple else 1)
    require_memory(
        f"tables of {entries:.3g} entries", (600 if exact else 56.0) * entries, "lower n_c, v or m"
    )
    return grammar.rules[observable.level].reshape(-1, rhm.s) if observable.is_tuple else np.arange(rhm.v)


def descend(above: Table, children: IntArray, f: Table, v: int) -> Table:
    """P(child|y), (n_c, v), from P(parent|y) and one slot of the rules, (parents, m)."""
    if above.dtype != object and v <= DENSE_RATIO * len(f):
        transition = np.zeros((len(children), v))
        np.add.at(transition, (np.arange(len(children))[:, None], children), f)
        return np.asarray(above @ transition)
    below, cells = np.zeros((len(above), v), above.dtype), children.ravel()
    for row, parents in zip(below, above, strict=True):
        np.add.at(row, cells, np.outer(parents, f).ravel())
    return below


def last_token_mass(grammar: Grammar, pair: Pair, *, exact: bool) -> Table:
    """In proportion to P(last token, the symbol at mu's node): (v, v). Floats sum to 1."""
    rhm, ancestor = grammar.rhm, pair.ancestor
    f = {l: layer_probabilities(rhm, l, exact=exact)[0] for l in range(1, rhm.L + 1)}
    last = {l: grammar.rules[l - 1][:, :, -1] for l in f}
    towards_mu = {l: grammar.rules[l - 1][:, :, slot] for l, slot in pair.slots.items()}
    prior: Table = np.ones((1, rhm.n_c), object) if exact else np.full((1, rhm.n_c), 1 / rhm.n_c)
    for l in range(rhm.L, ancestor, -1):
        prior = descend(prior, last[l], f[l], rhm.v)
    mass = np.zeros((rhm.v, rhm.v), prior.dtype)
    np.add.at(mass, (towards_mu[ancestor], last[ancestor]), np.outer(prior, f[ancestor]))
    for l in range(ancestor - 1, 0, -1):
        mass = descend(mass, last[l], f[l], rhm.v)
    mass = mass.T
    for l in range(ancestor - 1, pair.observable.node_level, -1):
        mass = descend(mass, towards_mu[l], f[l], rhm.v)
    return mass


def correlation_tables(
    grammar: Grammar,
    position: int = 0,
    *,
    unit: str = "tuple",
    level: int = 0,
    exact: bool = False,
    task: str = "class",
) -> CorrelationTables:
    """The tables for the "tuple" or "symbol" at `position` (from 0) of `level`, where 0 holds the tokens.

    The rows are the labels, or with `task="last_token"` the values of the last token.
    """
    rhm = grammar.rhm
    observable = Observable.checked(rhm, unit, level)
    slots, columns = observable.slots(position), _columns(grammar, observable, task, exact=exact)
    pair, targets = Pair.for_task(task, observable, position), as_task(task).outputs(rhm)
    layers = range(rhm.L, observable.level, -1)
    laws = [layer_probabilities(rhm, layer, exact=exact) for layer in layers]
    if exact:
        words = 1 + sum(denominator.bit_length() for _, denominator in laws) / 200
        if (
            work := targets * rhm.m * (rhm.parents(layers[-1]) + rhm.v * len(slots) / 10) * words
        ) > MAX_EXACT_WORK:
            raise InputError(
                f"exact tables would cost {work:.3g} short fractions, above {MAX_EXACT_WORK:.0e}: "
                "leave out exact=True."
            )
    if pair:
        mass = last_token_mass(grammar, pair, exact=exact)
    else:
        require_memory(f"n_c = {rhm.n_c} labels", 8.0 * rhm.n_c**2, "lower n_c")
        mass = np.identity(rhm.n_c, dtype=object if exact else float)
        for layer, slot, (f, _) in zip(layers, slots, laws, strict=False):
            mass = descend(mass, grammar.rules[layer - 1][:, :, slot], f, rhm.v)
    if observable.is_tuple:
        mass = (mass[:, :, None] * laws[-1][0]).reshape(targets, -1)
    return CorrelationTables(columns, exact, mass)


def estimate_tables(
    grammar: Grammar,
    sample: Trees | ArrayLike,
    position: int = 0,
    *,
    labels: ArrayLike | None = None,
    unit: str = "tuple",
    level: int = 0,
    exact: bool = False,
    task: str = "class",
) -> CorrelationTables:
    """`correlation_tables` from the frequencies in a sample of trees, or of (P, s^L) tokens.

    `labels` replaces the sentences' true targets, for example by shuffled ones.
    """
    rhm = grammar.rhm
    observable = Observable.checked(rhm, unit, level)
    position, columns = observable.position(position), _columns(grammar, observable, task, exact=exact)
    targets = as_task(task).outputs(rhm)
    trees = sample if isinstance(sample, Trees) else grammar.parse(sample)
    if not len(trees) or not trees.valid.all():
        raise InputError(
            f"the sample has {trees.valid.sum()} sentences of the grammar among {len(trees)} rows: "
            "give at least one, and no others."
        )
    y = as_task(task).targets(trees, rhm) if labels is None else np.asarray(labels)
    if y.shape != (len(trees),) or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= targets:
        raise InputError(f"labels must be {len(trees)} integers from 0 to {targets - 1}.")
    column = trees.symbols[observable.node_level][:, position]
    if observable.is_tuple:
        column = column * rhm.m + trees.ranks[observable.level][:, position]
    counts = np.bincount(y.astype(np.int64) * len(columns) + column, minlength=targets * len(columns))
    return CorrelationTables(columns, exact, counts.reshape(targets, -1).astype(object if exact else float))

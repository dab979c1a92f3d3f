"""Listing every grammar, and every way in which it can reach mu. It assumes no symmetry, and not Eq. 5."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np

from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.distribution import Distribution, log10_grammar_count
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights

MAX_GRAMMARS = 3_000_000


def literal_law(observable: Observable, weights: Weights, *, position: int = 0, mu: int = 0) -> Distribution:
    """The law for label 0 and the symbol, or the tuple with the code, `mu` at `position`."""
    rhm = observable.rhm
    if (digits := log10_grammar_count(rhm)) > math.log10(MAX_GRAMMARS):
        raise InputError(
            f"about 10^{digits:.1f} grammars are more than the {MAX_GRAMMARS:.0e} that can be listed: "
            "use the method enumerate, closed or sample."
        )
    layers = range(rhm.L, observable.level, -1)
    slots = observable.slots(position)
    # For each layer, what every rule of every possible table passes on: (tables, parents, m).
    passed = []
    for depth, layer in enumerate(layers):
        rules = rhm.parents(layer) * rhm.m
        codes = np.fromiter(itertools.permutations(range(rhm.tuples), rules), np.dtype((np.int16, rules)))
        codes = codes.reshape(-1, rhm.parents(layer), rhm.m)
        if depth < len(slots):
            codes = codes // rhm.v ** (rhm.s - 1 - slots[depth]) % rhm.v
        elif observable.rank is not None:
            codes = codes[(codes[:, :, observable.rank - 1] == mu).any(axis=1)]
        passed.append(codes)

    # A path is a label and a rank per layer. Under the limit there are at most 32, so one integer per
    # grammar records which of them end in mu.
    paths = list(itertools.product(range(rhm.n_c), *[range(rhm.m)] * len(layers)))
    reached = np.zeros([len(tables) for tables in reversed(passed)], np.int64)
    for bit, (label, *ranks) in enumerate(paths):
        symbol: Any = label
        for tables, k in zip(passed, ranks, strict=True):
            symbol = tables[:, symbol, k]
        reached[symbol == mu] |= 1 << bit

    numerators, scales = zip(*map(weights.numerators, layers), strict=True)
    chances = [math.prod(f[k] for f, k in zip(numerators, ranks, strict=True)) for _, *ranks in paths]
    own_paths = len(paths) // rhm.n_c
    pairs: Counter[tuple[Any, Any]] = Counter()
    for pattern, count in zip(
        *(part.tolist() for part in np.unique(reached, return_counts=True)), strict=True
    ):
        terms = [chance * (pattern >> bit & 1) for bit, chance in enumerate(chances)]
        pairs[sum(terms[:own_paths]), sum(terms[own_paths:])] += count
    return Distribution(observable, weights, pairs, {1: 1}, math.prod(scales))

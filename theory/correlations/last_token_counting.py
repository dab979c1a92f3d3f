"""The moments of the correlations with the last token, by listing rule tables or by drawing grammars."""

import itertools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.closed import factor_moments
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.monte_carlo import DEFAULT_SAMPLES, MIN_SAMPLES, ROUNDING, estimate
from zipf_rhm.theory.correlations.tables import Table, last_token_mass
from zipf_rhm.theory.correlations.weights import Weights

# Work is counted in products of floats. One of long integers costs LONG_COST of them.
MAX_LISTING_WORK, LONG_COST, MAX_TABLES, BLOCK_TABLES = 3e10, 300, 400_000, 4096
# Here it is counted in rules drawn.
OVERHEAD, DEFAULT_WORK, MAX_WORK = 300, 2_000_000, 10**9


class Listing:
    """Exact sums over all grammars, which assume no symmetry between symbols.

    Layers are independent, and each acts linearly on the joint law of a symbol on mu's path and one on the
    right edge. So second moments over all grammars follow from a sum over each layer's own tables. Vector 0
    is that joint law, and vector 1 the product of its marginals.
    """

    def __init__(self, pair: Pair, weights: Weights, effort: float) -> None:
        self.pair, self.weights, self.rhm = pair, weights, pair.observable.rhm
        work = 0.0
        for layer in range(1, self.rhm.L + 1):
            rules = self.rhm.parents(layer) * self.rhm.m
            tables = math.perm(self.rhm.tuples, min(rules, 20))
            if tables <= MAX_TABLES * effort:
                work += (
                    tables
                    * (self.rhm.parents(layer) * self.rhm.v) ** 4
                    * (1 if self._fits(layer) else LONG_COST)
                )
            if tables > MAX_TABLES * effort or work > MAX_LISTING_WORK * effort:
                raise InputError(
                    f"the rule tables of this ensemble are beyond enumeration at effort = {effort:g}: use "
                    "the method closed (also exact) or sample, or raise effort."
                )

    def _fits(self, layer: int) -> bool:
        """Whether floats hold the sums over one block of tables exactly."""
        return bool(BLOCK_TABLES * self.weights.numerators(layer)[1] ** 4 < 2**53)

    def moments(self) -> dict[str, Any]:
        n_c, v = self.rhm.n_c, self.rhm.v
        first = np.array([np.identity(n_c, int).ravel() * n_c, np.ones(n_c**2, int)]) * Fraction(1, n_c**2)
        second = {(i, j): np.outer(first[i], first[j]) for i, j in ((0, 0), (0, 1), (1, 1))}
        for layer in range(self.rhm.L, 0, -1):
            means, products = self._sums(layer)
            first = np.array([vector @ mean for vector, mean in zip(first, means, strict=True)])
            second = {ij: np.tensordot(x, products[ij], ((0, 1), (0, 2))) for ij, x in second.items()}
        joint, square, marginal = first[0].sum() / v, second[0, 0].trace() / v, first[0].sum()
        connected = (first[0] - first[1]).sum() / v
        values = {
            "joint_mean": joint,
            "joint_variance": square - joint**2,
            "marginal_mean": marginal,
            "marginal_variance": second[0, 0].sum() - marginal**2,
            "connected_mean": connected,
            "connected_variance": (second[0, 0] - 2 * second[0, 1] + second[1, 1]).trace() / v - connected**2,
        }
        return {name: self.weights.result(value) for name, value in values.items()}

    def _sums(self, layer: int) -> tuple[list[Table], dict[tuple[int, int], Table]]:
        """The mean of the two maps over a layer's tables, and the mean of their products."""
        rhm, (numerators, scale) = self.rhm, self.weights.numerators(layer)
        f = np.array(numerators, float if self._fits(layer) else object)
        tables = itertools.permutations(range(rhm.tuples), rhm.parents(layer) * rhm.m)
        exact, count = np.frompyfunc(int, 1, 1), 0
        sums: dict[Any, Any] = dict.fromkeys((0, 1, (0, 0), (0, 1), (1, 1)), 0)
        while block := list(itertools.islice(tables, BLOCK_TABLES)):
            maps = self._maps(layer, np.array(block).reshape(len(block), -1, rhm.m), f, scale)
            rows = [x.reshape(len(x), x.shape[1] * x.shape[2]) for x in maps]
            count += len(rows[0])
            for key in sums:
                sums[key] += exact(rows[key].sum(axis=0) if key in (0, 1) else rows[key[0]].T @ rows[key[1]])
        shape = maps[0].shape[1:]
        means = [sums.pop(i).reshape(shape) * Fraction(1, count * scale**2) for i in (0, 1)]
        return means, {ij: x.reshape(shape * 2) * Fraction(1, count * scale**4) for ij, x in sums.items()}

    def _maps(self, layer: int, codes: Table, f: Table, scale: int) -> list[Table]:
        """For each table, the maps on vectors 0 and 1, times scale^2. mu is the symbol or the tuple 0."""
        rhm, observable = self.rhm, self.pair.observable
        if observable.rank is not None and layer == observable.node_level:
            codes = codes[(codes[:, :, observable.rank - 1] == 0).any(axis=1)]
        right = (codes[..., None] % rhm.v == np.arange(rhm.v)).astype(int)  # (tables, parents, m, children)
        if layer in self.pair.slots:
            children = codes // rhm.v ** (rhm.s - 1 - self.pair.slots[layer]) % rhm.v
            left = children[..., None] == np.arange(rhm.v if layer > observable.level + 1 else 1)
        elif layer > observable.level:
            left = codes[..., None] == 0
        else:
            left = np.ones((len(codes), 1, rhm.m, 1), bool)  # mu lies above, and is settled
        left = left.astype(int)
        apart = (f @ left)[:, :, None, :, None] * (f @ right)[:, None, :, None, :]
        together = apart
        if layer >= self.pair.ancestor:
            one_rule = scale * (left * f[:, None]).swapaxes(2, 3) @ right
            together = one_rule[:, :, None] * np.identity(rhm.parents(layer), int)[:, :, None, None]
        shape = (len(codes), left.shape[1] * right.shape[1], left.shape[3] * rhm.v)
        return [together.reshape(shape), apart.reshape(shape)]


def sampled_pair_moments(
    pair: Pair, weights: Weights, samples: int | None, seed: int
) -> tuple[dict[str, tuple[float, float]], int]:
    """Each moment with its standard error, and the number of grammars. Each gives a mean over mu and nu."""
    rhm, observable = pair.observable.rhm, pair.observable
    work = rhm.L * (OVERHEAD + rhm.v * rhm.m + rhm.v**3 // 1000)
    if samples is None:
        samples = max(MIN_SAMPLES, min(DEFAULT_SAMPLES, DEFAULT_WORK // work))
    if samples * work > MAX_WORK:
        raise InputError(
            f"{samples} grammars of this size take too long: draw fewer, or use the method closed."
        )
    e, w = map(float, factor_moments(observable, weights))
    rows = []
    for state in np.random.SeedSequence(seed).generate_state(samples, np.uint64):
        joint = last_token_mass(rhm.grammar(int(state)), pair, exact=False)
        marginal = joint.sum(axis=0)
        connected = joint - np.outer(joint.sum(axis=1), marginal)
        # Symmetry fixes the means. The rules below the symbol only scale each entry, by a factor of its own.
        rows.append([(table**2).mean() * rhm.v * w for table in (joint, marginal, connected)])
    estimates = {}
    for name, squares, mean in zip(
        ("joint", "marginal", "connected"), np.array(rows).T, (e / rhm.v, e, 0.0), strict=True
    ):
        estimates[f"{name}_mean"] = mean, ROUNDING * e
        estimates[f"{name}_variance"] = estimate(squares - mean**2, ROUNDING * mean**2 + (ROUNDING * e) ** 2)
    return estimates, samples

"""Counting grammars layer by layer, from mu up to the label.

Only the path from the root to mu matters, and only one child of each rule on it. Going up that path, the
state is the vector of P(the parent of mu is a given symbol | the symbol here), one entry per symbol. A
layer deals its rules from an urn with v^(s-1) tuples for each child, and a parent's entry is the sum of f_k
times the entry of the child that its rule k drew. Symbols are exchangeable, so a state is a multiset; at the
root it is only one label's entry and the sum of the others. Entries are numerators over a common scale.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import mul
from typing import Any

from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.theory.correlations.distribution import Distribution
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights

STEPS = 12_000_000  # at effort 1; a step is one update of a dictionary with short numbers
STORED = 2  # the further price of an entry that is kept, for its memory
BYTES_PER_STEP = 60

Urn = tuple[int, ...]  # the tuples left, for each distinct entry of the children
Vector = tuple[Any, ...]  # the non-zero entries, sorted
Hands = dict[Urn, dict[Any, int]]  # counts, by what is left in the urn and by what was dealt
Slots = list[tuple[Any, int]]  # a probability, and the number of rules that have it


class Budget:
    """Work is paid for before it is done, so that a refusal comes within bounded time and memory."""

    def __init__(self, effort: float, step_cost: float) -> None:
        require_memory(f"effort = {effort:g}", effort * STEPS * BYTES_PER_STEP, "lower effort")
        self.effort, self.left, self.step_cost = effort, effort * STEPS, step_cost
        self.bits = 0.0  # a bound on the length of the numbers in use

    def spend(self, steps: float) -> None:
        self.left -= steps * self.step_cost * (1 + self.bits / 1000 + (self.bits / 3000) ** 1.6)
        if self.left < 0:
            raise InputError(
                f"this ensemble is beyond enumeration at effort = {self.effort:g}: use the method closed "
                "(also exact) or sample (which has the posterior variance too), or raise effort."
            )


class Dealer:
    """Deals rules from urns, and counts the ways."""

    def __init__(self, per_symbol: int, v: int, budget: Budget) -> None:
        self.per_symbol, self.v, self.budget = per_symbol, v, budget
        self._draws: dict[tuple[Urn, int], list[tuple[Urn, Urn, int]]] = {}
        self._binomials: defaultdict[int, dict[int, int]] = defaultdict(dict)

    def urn(self, vector: Vector) -> tuple[Vector, Urn]:
        """The distinct entries of the children, and the tuples that lead to each."""
        groups = Counter(vector)
        if zeros := self.v - len(vector):
            groups[0] = zeros
        return tuple(groups), tuple(symbols * self.per_symbol for symbols in groups.values())

    def binomial(self, n: int, t: int) -> int:
        """math.comb, from a known neighbour where there is one: for long numbers that is far quicker."""
        row = self._binomials[n]
        if t not in row:
            if t - 1 in row:
                row[t] = row[t - 1] * (n - t + 1) // t
            else:
                row[t] = row[t + 1] * (t + 1) // (n - t) if t + 1 in row else math.comb(n, t)
        return row[t]

    def draws(self, urn: Urn, n: int) -> list[tuple[Urn, Urn, int]]:
        """Every way to take n tuples: how many of each kind, what is left, and the number of such sets."""
        if (urn, n) not in self._draws:
            partial: list[tuple[Urn, Urn, int, int]] = [((), (), 1, n)]
            later = sum(urn)
            for size in urn:
                later -= size
                extended = []
                for taken, left, ways, due in partial:
                    choices = range(max(0, due - later), min(size, due) + 1)
                    self.budget.spend((8 + len(urn) / 2) * len(choices))
                    extended += [
                        ((*taken, t), (*left, size - t), ways * self.binomial(size, t), due - t)
                        for t in choices
                    ]
                partial = extended
            self._draws[urn, n] = [(taken, left, ways) for taken, left, ways, _ in partial]
        return self._draws[urn, n]

    def deal(self, entries: Vector, urn: Urn, slots: Slots) -> Hands:
        """Fill `slots`, and count the values of the sum of probability times entry."""
        hands: Hands = {urn: {0: 1}}
        for weight, n in slots:
            after: Hands = {}
            for before, sums in hands.items():
                draws = self.draws(before, n)
                self.budget.spend(8 + len(draws) * (4 + len(sums)))
                for taken, left, ways in draws:
                    gain = weight * sum(map(mul, taken, entries))
                    target = after.setdefault(left, {})
                    for value, count in sums.items():
                        key = value + gain
                        target[key] = target.get(key, 0) + count * ways
            hands = after
            self.budget.spend(STORED * sum(map(len, hands.values())))
        return hands

    def hidden_layer(self, vectors: Mapping[Vector, int], slots: Slots) -> Counter[Vector]:
        """The vectors one level up, with their counts."""
        result: Counter[Vector] = Counter()
        for vector, vector_count in vectors.items():
            entries, full = self.urn(vector)
            hands: Hands = {full: {(): vector_count}}
            for _ in range(self.v):
                after: Hands = {}
                for before, partials in hands.items():
                    cost = len(partials) * (3 + max(map(len, partials)) / 4)
                    for left, sums in self.deal(entries, before, slots).items():
                        self.budget.spend(2 + len(sums) * cost)
                        target = after.setdefault(left, {})
                        for value, ways in sums.items():
                            for partial, count in partials.items():
                                key = tuple(sorted((*partial, value))) if value else partial
                                target[key] = target.get(key, 0) + count * ways
                hands = after
            _merge(result, hands.values(), 1)
        return result

    def root_layer(self, vectors: Mapping[Vector, int], slots: Slots) -> Counter[Any]:
        """The sums that `slots` collect, with their counts."""
        result: Counter[Any] = Counter()
        for vector, count in vectors.items():
            hands = self.deal(*self.urn(vector), slots).values()
            self.budget.spend(sum(map(len, hands)))
            _merge(result, hands, count)
        return result


def _merge(total: Counter[Any], parts: Iterable[Mapping[Any, int]], multiple: int) -> None:
    for part in parts:
        for key, count in part.items():
            total[key] = total.get(key, 0) + count * multiple


def _rule_factors(observable: Observable, weights: Weights) -> tuple[Counter[Any], int]:
    """The probability of the rule that produces mu (0 if none does), counted over the places mu can take."""
    if not observable.is_tuple:
        return Counter([1]), 1
    numerators, scale = weights.numerators(observable.node_level)
    if observable.rank is not None:
        return Counter([numerators[observable.rank - 1]]), scale
    parents = observable.node_symbols
    factors = Counter({f_k: rules * parents for f_k, rules in Counter(numerators).items()})
    return factors + Counter({0: observable.rhm.tuples - parents * len(numerators)}), scale


def layered_law(observable: Observable, weights: Weights, effort: float = 1) -> Distribution:
    """The exact law of the tables' entries. It is refused if it takes more than `effort` times STEPS."""
    rhm, budget = observable.rhm, Budget(effort, weights.step_cost)
    dealer = Dealer(rhm.tuples // rhm.v, rhm.v, budget)
    vectors: Mapping[Vector, int] = {(1,): 1}
    # With no layer above it, the parent of mu is itself a label: y, or one of the others.
    pairs: Mapping[tuple[Any, Any], int] = {(1, 0): 1, (0, 1): rhm.n_c - 1}
    scale = 1
    budget.spend(20 * rhm.m)
    for layer in reversed(observable.upper_layers):
        numerators, denominator = weights.numerators(layer)
        scale *= denominator
        slots = [(f_k, rules) for f_k, rules in Counter(numerators).items() if f_k]
        budget.bits += 2 * denominator.bit_length()
        if layer < rhm.L:
            budget.spend(10 * rhm.v * len(slots))
            budget.bits += _count_bits(rhm.tuples, slots * rhm.v)
            vectors = dealer.hidden_layer(vectors, slots)
        else:
            # One number holds both sums, own + radix * others, so the other labels' rules are dealt together.
            radix = weights.radix(scale)
            slots += [(f_k * radix, n * (rhm.n_c - 1)) for f_k, n in slots]
            budget.bits += _count_bits(rhm.tuples, slots)
            packed = dealer.root_layer(vectors, slots)
            budget.spend(6 * len(packed))
            pairs = {divmod(key, radix)[::-1]: count for key, count in packed.items()}
    factors, denominator = _rule_factors(observable, weights)
    return Distribution(observable, weights, pairs, factors, scale * denominator)


def _count_bits(N: int, slots: Slots) -> float:
    """A bound on the length of the number of ways to fill `slots` from N tuples."""
    bits = 0.0
    for _, n in slots:
        if fewer := min(n, N - n):
            bits += fewer * math.log2(math.e * N / fewer)
        N -= n
    return bits

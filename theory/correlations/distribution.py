"""The whole distribution of one entry of the correlation tables, over all grammars."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.rhm import RHM

TABLES = ("conditional", "joint", "marginal", "connected", "posterior")
MAX_COUNT_DIGITS = 100_000
MAX_LISTED_BITS = 200_000_000


def log10_grammar_count(rhm: RHM) -> float:
    def layer(rules: int) -> float:
        # The difference of two log-gammas cancels when there are far more tuples than rules.
        if rules < rhm.tuples // 10**6:
            return rules * math.log(rhm.tuples - (rules - 1) / 2)
        return math.lgamma(rhm.tuples + 1) - math.lgamma(rhm.tuples - rules + 1)

    return sum(layer(rhm.parents(l) * rhm.m) for l in range(1, rhm.L + 1)) / math.log(10)


def grammar_count(rhm: RHM) -> int | None:
    """The number of grammars, or None if it has more than 100,000 digits."""
    if log10_grammar_count(rhm) > MAX_COUNT_DIGITS:
        return None
    lower = math.perm(rhm.tuples, rhm.v * rhm.m) ** (rhm.L - 1) if rhm.L > 1 else 1
    return int(math.perm(rhm.tuples, rhm.n_c * rhm.m) * lower)


@dataclass(frozen=True, eq=False)
class Distribution:
    """How the tables' entry for one label y and one mu is distributed over grammars.

    P(mu|y) is factor * own / scale, and its sum over the other labels is factor * others / scale. `pairs`
    counts the values of (own, others) and `factors` those of the factor, which is independent of them. The
    counts are in proportion to those of grammars.
    """

    observable: Observable
    weights: Weights = field(repr=False)
    pairs: Mapping[tuple[Any, Any], int] = field(repr=False)
    factors: Mapping[Any, int] = field(repr=False)
    scale: int = field(repr=False)

    def _numerators(self, table: str) -> tuple[Callable[[Any, Any], Any], int]:
        """A table's entry from (own, others), and its denominator apart from the scale."""
        n_c = self.observable.rhm.n_c
        forms: dict[str, tuple[Callable[[Any, Any], Any], int]] = {
            "conditional": (lambda own, others: own, 1),
            "joint": (lambda own, others: own, n_c),
            "marginal": (lambda own, others: own + others, n_c),
            "connected": (lambda own, others: (n_c - 1) * own - others, n_c**2),
        }
        return forms[table]

    def probabilities(self, table: str) -> dict[Any, Fraction]:
        """Each value of an entry of `table`, with its probability. For the posterior, given P(mu) > 0."""
        tally = self._tally(table)
        total = sum(tally.values())
        return {value: Fraction(count, total) for value, count in tally.items()}

    def counts(self, table: str) -> dict[Any, int]:
        """Each value of an entry of `table`, with the number of grammars that give it."""
        rhm = self.observable.rhm
        if (grammars := grammar_count(rhm)) is None:
            raise InputError(f"the counts have over {MAX_COUNT_DIGITS} digits: ask for probabilities.")
        if self.observable.rank is not None:
            grammars = grammars * self.observable.node_symbols // rhm.tuples
        total = sum(self.pairs.values()) * sum(self.factors.values())
        return {value: count * grammars // total for value, count in self._tally(table).items()}

    def _tally(self, table: str) -> dict[Any, int]:
        require_choice("table", table, TABLES)
        ratios: Counter[tuple[Any, Any]] = Counter()
        if table == "posterior":
            if used := sum(count for factor, count in self.factors.items() if factor):
                for (own, others), count in self.pairs.items():
                    if total := own + others:
                        ratios[own, total] += count * used
        else:
            numerator, denominator = self._numerators(table)
            entries: Counter[Any] = Counter()
            for pair, count in self.pairs.items():
                entries[numerator(*pair)] += count
            if (size := len(entries) * len(self.factors)) * self.scale.bit_length() > MAX_LISTED_BITS:
                raise InputError(f"the law has up to {size:.3g} long values: give a rank, or use moments.")
            for factor, factor_count in self.factors.items():
                for entry, count in entries.items():
                    ratios[factor * entry, denominator * self.scale] += factor_count * count
        tally: Counter[Any] = Counter()
        for ratio, count in ratios.items():
            tally[self.weights.result(self.weights.ratio(*ratio))] += count
        return dict(sorted(tally.items(), key=lambda item: self.weights.sort_key(item[0])))

    def moments(self) -> dict[str, Any]:
        """The mean and variance of each table's entry, and the probability that P(mu) > 0."""
        ratio, n_c = self.weights.ratio, self.observable.rhm.n_c
        # Every moment follows from the sums of own^0, own^1 and own^2 at each total = own + others.
        sums: defaultdict[Any, list[Any]] = defaultdict(lambda: [0, 0, 0])
        for (own, others), count in self.pairs.items():
            row = sums[own + others]
            row[0] += count
            row[1] += count * own
            row[2] += count * own * own
        pair_count, factor_count = sum(self.pairs.values()), sum(self.factors.values())
        first = ratio(sum(c * f for f, c in self.factors.items()), factor_count * pair_count * self.scale)
        second = ratio(
            sum(c * f * f for f, c in self.factors.items()), factor_count * pair_count * self.scale**2
        )
        own = first * ratio(sum(row[1] for row in sums.values()))
        total = first * ratio(sum(t * row[0] for t, row in sums.items()))
        own_variance = second * ratio(sum(row[2] for row in sums.values())) - own**2
        total_variance = second * ratio(sum(t * t * row[0] for t, row in sums.items())) - total**2
        covariance = second * ratio(sum(t * row[1] for t, row in sums.items())) - own * total
        values = {
            "conditional_mean": own,
            "conditional_variance": own_variance,
            "joint_mean": own / n_c,
            "joint_variance": own_variance / n_c**2,
            "marginal_mean": total / n_c,
            "marginal_variance": total_variance / n_c**2,
            "connected_mean": (n_c * own - total) / n_c**2,
            "connected_variance": (n_c**2 * own_variance - 2 * n_c * covariance + total_variance) / n_c**4,
        }
        occupied = {t: row for t, row in sums.items() if t}
        support = sum(row[0] for row in occupied.values())
        used = sum(count for factor, count in self.factors.items() if factor)
        values["support_probability"] = ratio(support * used, pair_count * factor_count)
        results = {name: self.weights.result(value) for name, value in values.items()}
        if support * used:
            # Labels are exchangeable, so the mean is 1 / n_c at each total, and the variances just add.
            mean = sum(ratio(row[1], t) for t, row in occupied.items()) / support
            squares = [(n_c**2 * row[2] - t * t * row[0], t) for t, row in occupied.items()]
            results["posterior_mean"] = self.weights.result(mean)
            results["posterior_variance"] = self.weights.sum_over_squares(squares, n_c**2 * support)
        return results

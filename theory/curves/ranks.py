"""A rule law at one m, as a SymPy object: its probabilities, and the sums over ranks that the curves need.

`Ranks` has a formula and `RankTable` a list. Both take a threshold `rule`, the size x = P/P0 at which a rule
of probability f is resolved.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.laws import Listed, RuleLaw
from zipf_rhm.theory.symbolic import mixtures, symbols
from zipf_rhm.theory.symbolic.counting import RanksBelow, first_ranks
from zipf_rhm.theory.symbolic.evaluation import Node, as_float, compare, exact_number
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.mixtures import Spectrum
from zipf_rhm.theory.symbolic.sequences import RANK, at, body, breaks, log_floats, power_form, sequence
from zipf_rhm.theory.symbolic.sums import RankSum, term_at
from zipf_rhm.theory.symbolic.tail_share import Tail, require_normalisation

PROBABILITY = sp.Dummy("f", positive=True)
PAPERS_RULE = sp.Lambda(PROBABILITY, 1 / PROBABILITY)


def as_floats(numbers: Iterable[sp.Expr]) -> FloatArray:
    return np.array([x.p / x.q if x.is_Rational else as_float(x) for x in numbers])


class Ranks(sp.Basic):  # type: ignore[misc]
    """Ranks(weights, m): f_k = weight(k) / H for k = 1..m. As in a `RangeNode`, an infinite m is left out."""

    def __new__(cls, weights: sp.Lambda, m: sp.Expr = sp.oo) -> Any:
        # Deciding this here gives a curve whose symbols get their values later the same form.
        form, m = power_form(body(weights)), sp.sympify(m)
        if m == 1 or (form and form.exponent is -sp.oo):
            return RankTable.of([1])
        require_normalisation(weights, m)
        if not body(weights).has(RANK):
            return RankTable.uniform(m)
        return super().__new__(cls, weights) if m is sp.oo else super().__new__(cls, weights, m)

    weights = property(lambda self: self.args[0])
    m = property(lambda self: (*self.args, sp.oo)[1])
    support = distinct = m

    def weight(self, k: Any) -> sp.Expr:
        return term_at(self.weights, sp.sympify(k))

    @property
    def H(self) -> sp.Expr:
        """The normalisation, which Appendix B replaces by 1/a."""
        return RankSum(self.weights, 1, self.m)

    @property
    def purity(self) -> sp.Expr:
        """F, the sum of squared probabilities."""
        return RankSum(sequence(self.weight(RANK) ** 2), 1, self.m) / self.H**2

    @property
    def beyond(self) -> sp.Expr:
        """delta, the sum of the weights past rank m, in units of H."""
        return RankSum(self.weights, self.m + 1, sp.oo) / self.H

    def probability(self, k: Any) -> sp.Expr:
        return self.weight(k) / self.H

    def tail(self, K: Any) -> sp.Expr:
        """The probability of the ranks above K. A real K interpolates as Hurwitz's zeta does."""
        return Tail(self.weights, K, self.m)

    def resolved(self, x: sp.Expr, rule: sp.Lambda, last: Any = None) -> sp.Expr:
        """The number of ranks, up to m or `last`, whose threshold is below x."""
        return RanksBelow(x, sequence(at(rule, self.probability(RANK))), self.m if last is None else last)

    def lost_mass(self, x: sp.Expr, rule: sp.Lambda) -> sp.Expr:
        return self.tail(self.resolved(x, rule))

    def kinds(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each distinct probability, with the number of rules that have it."""
        H = self.H
        return [(self.weight(k) / H, sp.S.One) for k in range(1, self.m + 1)]

    def mean(self, kernel: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """The sum of f_k kernel(f_k)."""
        f = self.probability(RANK)
        return RankSum(sequence(f * kernel(f)), 1, self.m)

    def spectrum(self, floor: float) -> Spectrum:
        """The law of log f in floats. Rules with log f below `floor` are merged."""
        f = self.probability(RANK)

        def logs(ranks: FloatArray) -> FloatArray:
            return log_floats(f, ranks)

        last = first_ranks(lambda k: -logs(k), -floor, as_float(self.m))[-1]
        ranks, counts = mixtures.rank_rule(mixtures.panel_ends(logs, last, floor - 1, breaks(f)))
        values, counts = logs(ranks[counts > 0]), counts[counts > 0]
        rest = 0 if last == as_float(self.m) else as_float(self.tail(sp.Integer(int(last))))
        weights = np.append(np.exp(values + np.log(counts)), rest)
        return Spectrum(np.append(values, min(floor, values.min())), weights)

    def _sympystr(self, printer: Any) -> str:
        return f"Ranks({printer._print(self.weight(symbols.k))}, {printer._print(self.m)})"


class RankTable(sp.Basic):  # type: ignore[misc]
    """RankTable(probabilities, counts): a law as its distinct positive probabilities, largest first."""

    def __new__(cls, probabilities: sp.Tuple, counts: sp.Tuple) -> Self:
        # Sorting here also orders a table whose symbols are given values later.
        kinds = [(f, count) for f, count in zip(probabilities, counts, strict=True) if f != 0]
        if not probabilities.free_symbols:
            kinds.sort(
                key=lambda kind: Fraction(kind[0].p, kind[0].q) if kind[0].is_Rational else as_float(kind[0]),
                reverse=True,
            )
        if not kinds or kinds[-1][0].is_negative:
            raise InputError("these rules have no positive probabilities: give a finite m, and numbers >= 0.")
        table: Self = super().__new__(cls, *(sp.Tuple(*column) for column in zip(*kinds, strict=True)))
        return table

    @classmethod
    def of(cls, probabilities: Iterable[Any]) -> Self:
        counts = Counter(probabilities)
        return cls(sp.Tuple(*counts), sp.Tuple(*counts.values()))

    @classmethod
    def uniform(cls, m: sp.Expr) -> Self:
        return cls(sp.Tuple(1 / m), sp.Tuple(m))

    support = property(lambda self: sp.Add(*self.args[1]))
    distinct = property(lambda self: sp.Integer(len(self.args[0])))

    @property
    def purity(self) -> sp.Expr:
        return self.mean(lambda f: f)

    def probability(self, k: Any) -> sp.Expr:
        k = sp.sympify(k)
        if self.distinct == 1 and not (k.is_number and self.support.is_number):
            return self.args[0][0] if self.support != 1 else sp.KroneckerDelta(k, 1)
        if not k.is_number:
            raise InputError(f"the rank {k} is a symbol, but the probabilities are a list: give a number.")
        for f, count in self.kinds():
            if (k := k - count) <= 0:
                return f
        return sp.S.Zero

    def tail(self, K: Any) -> sp.Expr:
        mass = sp.S.Zero
        for f, count in self.kinds():
            mass += f * (count - min(max(K, 0), count))
            K -= count
        return mass

    def resolved(self, x: sp.Expr, rule: sp.Lambda, last: Any = None) -> sp.Expr:
        return self.support - Rare(x, self, 0, rule)

    def lost_mass(self, x: sp.Expr, rule: sp.Lambda) -> sp.Expr:
        return Rare(x, self, 1, rule)

    def kinds(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return list(zip(*self.args, strict=True))

    def mean(self, kernel: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        return sp.Add(*(count * f * kernel(f) for f, count in self.kinds()))

    def spectrum(self, floor: float) -> Spectrum:
        f, counts = map(as_floats, self.args)
        return Spectrum(np.log(f), f * counts)


def ranks_of(law: RuleLaw, m: sp.Expr) -> Ranks | RankTable:
    return RankTable.of(law.values) if isinstance(law, Listed) else Ranks(sequence(law.expression(RANK)), m)


@lru_cache(maxsize=8)
def sums_from_rank(table: RankTable, p: sp.Integer) -> list[sp.Expr]:
    """The sums of f^p over each kind of rule and those after it, ending with the empty sum."""
    terms = (count * f if p else count for f, count in reversed(table.kinds()))
    return list(itertools.accumulate(terms, initial=sp.S.Zero))[::-1]


class Rare(Node):
    """Rare(x, table, p, rule) sums f^p over the rules not resolved at x: their number or their mass."""

    stays = True
    has_steps = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        x, table, p, rule = arguments
        if x == 0:
            return sums_from_rank(table, p)[0]
        if x.free_symbols or table.free_symbols or rule.free_symbols:
            return None
        x = exact_number("x", x)
        first = bisect.bisect_left(table.args[0], True, key=lambda f: compare(x, at(rule, f)) <= 0)
        return sums_from_rank(table, p)[first]

    def definition(self) -> sp.Expr:
        x, table, p, rule = self.args
        return sp.Add(*(count * f**p * sp.Heaviside(at(rule, f) - x, 1) for f, count in table.kinds()))

    def floats(self, arrays: Arrays) -> Any:
        x, table, p, rule = self.args
        if sp.Tuple(table, rule).has(arrays.variable):
            return arrays.pointwise(self)
        thresholds, logs = log_floats(body(rule), as_floats(table.args[0])), np.log(arrays(x))
        rounding = 4e-15 * (10 + np.abs(logs).clip(0, 800))
        fewest, most = (np.searchsorted(thresholds, logs + side) for side in (-rounding, rounding))
        values, doubtful = as_floats(sums_from_rank(table, p))[fewest], np.flatnonzero(fewest != most)
        values[doubtful] = arrays.decided(self, doubtful)
        return values

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        if not self.args[1].has(symbol):
            return sp.S.Zero  # between the steps
        return self.definition().diff(symbol).replace(sp.DiracDelta, lambda *_: 0)

    def _sympystr(self, printer: Any) -> str:
        shown = self.args[:3] if self.args[3] == PAPERS_RULE else self.args
        return f"Rare({', '.join(map(printer._print, shown))})"

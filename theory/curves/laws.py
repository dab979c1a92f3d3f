"""The probabilities of a layer's rules, and the sums over ranks that the curves need."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves import mixtures, symbols
from zipf_rhm.theory.curves.evaluation import Arrays, Node, as_float, as_mpf, compare, exact_number
from zipf_rhm.theory.curves.mixtures import Spectrum
from zipf_rhm.theory.curves.nodes import PowerSum, RanksBelow, power
from zipf_rhm.theory.errors import InputError

LOG_LAST_RANK = 700.0


class Zipf(sp.Basic):  # type: ignore[misc]
    """Zipf(a, m): f_k = k^-(1+a) / H for k = 1..m, with a > -1."""

    a = property(lambda self: self.args[0])
    m = property(lambda self: self.args[1])
    sigma = property(lambda self: 1 + self.a)
    support = distinct = m

    @property
    def H(self) -> sp.Expr:
        """The normalisation, which Appendix B replaces by 1/a."""
        return PowerSum(self.sigma, 1, self.m)

    @property
    def purity(self) -> sp.Expr:
        """F, the sum of squared probabilities."""
        return PowerSum(2 * self.sigma, 1, self.m) / self.H**2

    def probability(self, k: sp.Expr) -> sp.Expr:
        return 1 / (self.H * power(k, self.sigma))

    def tail(self, K: sp.Expr) -> sp.Expr:
        """The probability of the ranks above K. A real K interpolates with Hurwitz's zeta."""
        return PowerSum(self.sigma, K + 1, self.m) / self.H

    def resolved(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        """The number of ranks with scale / f_k < P."""
        return RanksBelow(P, scale * self.H, self.sigma, self.m)

    def lost_mass(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return self.tail(self.resolved(P, scale))

    def atoms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each distinct probability, with the number of rules that have it."""
        return [(self.probability(k), sp.S.One) for k in range(1, self.m + 1)]

    def missed(self, z: sp.Expr) -> sp.Expr:
        f_k = self.probability(symbols.k)
        return sp.Sum(f_k * sp.exp(-z * f_k), (symbols.k, 1, self.m))

    def missed_mpf(self, z: Any) -> Any:
        sigma, m, H = as_mpf(self.sigma), as_mpf(self.m), as_mpf(self.H)
        t = z / H
        least = t * m**-sigma
        # Ranks below `first` are damped beyond the working precision, and past `smooth` a term differs
        # little enough from its neighbours for Euler-Maclaurin to converge.
        first = max(1, mp.floor((t / (least + 2 * mp.prec)) ** (1 / sigma)))
        smooth = first + int(2 * mp.prec * max(sigma, 1))
        peak = min(m, max(1, t ** (1 / sigma)))
        unit = peak**-sigma * mp.exp(-t * peak**-sigma)

        def term(k: Any) -> Any:
            return (rate := k**-sigma) * mp.exp(-t * rate) / unit

        total = mp.fsum(term(first + j) for j in range(int(min(m + 1, smooth) - first)))
        if smooth <= m:
            alpha = as_mpf(self.a / self.sigma)
            with mp.extraprec(mp.prec):
                integral = mp.gammainc(alpha, least, t * smooth**-sigma) * t**-alpha / (sigma * unit)
            total += mp.sumem(term, [smooth, m], integral=integral)
        return total * unit / H

    def spectrum(self, floor: float) -> Spectrum:
        """The law of log f in floats. Rules with log f below `floor` are merged."""
        sigma, log_H = as_float(self.sigma), math.log(as_float(self.H))
        last = min(
            self.m, sp.Integer(math.ceil(math.exp(np.clip((-floor - log_H) / sigma, 0, LOG_LAST_RANK))))
        )
        ranks, counts = mixtures.rank_rule(float(last), sigma)
        logs = -sigma * np.log(ranks) - log_H
        weights = np.append(np.exp(logs + np.log(counts)), as_float(self.tail(last)))
        return Spectrum(np.append(logs, min(floor, logs.min())), weights)


class Table(sp.Basic):  # type: ignore[misc]
    """Table(probabilities, counts): any law, as its distinct positive probabilities from the largest down."""

    @classmethod
    def of(cls, probabilities: Iterable[Any]) -> Self:
        counts = Counter(f for f in probabilities if f != 0)
        symbolic = any(getattr(f, "free_symbols", None) for f in counts)
        order = list(counts) if symbolic else sorted(counts, reverse=True)
        return cls(sp.Tuple(*order), sp.Tuple(*(counts[f] for f in order)))

    @classmethod
    def uniform(cls, m: sp.Expr) -> Self:
        return cls(sp.Tuple(1 / m), sp.Tuple(m))

    support = property(lambda self: sp.Add(*self.args[1]))
    distinct = property(lambda self: sp.Integer(len(self.args[0])))

    @property
    def purity(self) -> sp.Expr:
        return sp.Add(*(count * f**2 for f, count in self.atoms()))

    def probability(self, k: sp.Expr) -> sp.Expr:
        if self.distinct == 1 and not (k.is_number and self.support.is_number):
            return self.args[0][0] if self.support != 1 else sp.KroneckerDelta(k, 1)
        if not k.is_number:
            raise InputError(f"the rank {k} is a symbol, but the probabilities are a list: give a number.")
        for f, count in self.atoms():
            if (k := k - count) <= 0:
                return f
        return sp.S.Zero

    def tail(self, K: sp.Expr) -> sp.Expr:
        mass = sp.S.Zero
        for f, count in self.atoms():
            mass += f * (count - min(max(K, 0), count))
            K -= count
        return mass

    def resolved(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return self.support - Rare(P / scale, self, 0)

    def lost_mass(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return Rare(P / scale, self, 1)

    def atoms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return list(zip(*self.args, strict=True))

    def missed(self, z: sp.Expr) -> sp.Expr:
        return sp.Add(*(count * f * sp.exp(-z * f) for f, count in self.atoms()))

    def missed_mpf(self, z: Any) -> Any:
        return mp.fsum(as_mpf(count * f) * mp.exp(-z * as_mpf(f)) for f, count in self.atoms())

    def spectrum(self, floor: float) -> Spectrum:
        f, counts = (np.array([x.p / x.q for x in column]) for column in self.args)
        return Spectrum(np.log(f), f * counts)


Law = Zipf | Table


class Rare(Node):
    """Rare(x, table, p) is the sum of f^p over the rules with x f <= 1: their number or their mass."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        x, table, p = arguments
        if x.free_symbols or table.free_symbols:
            return None
        x = exact_number("x", x)
        rare = (lambda f: x * f <= 1) if x.is_Rational else (lambda f: compare(x * f, sp.S.One) <= 0)
        return sp.Add(*(count * f**p for f, count in table.atoms() if rare(f)))

    def definition(self) -> sp.Expr:
        x, table, p = self.args
        return sp.Add(*(count * f**p * sp.Heaviside(1 - x * f, 1) for f, count in table.atoms()))

    def floats(self, arrays: Arrays) -> Any:
        x, table, p = self.args
        f, counts = (np.array([x.p / x.q for x in column]) for column in table.args)
        tails = np.append(np.cumsum((counts * f ** int(p))[::-1])[::-1], 0)
        if p:
            tails[0] = 1
        below, above = (np.searchsorted(1 / f, arrays(x) * (1 + rounding)) for rounding in (-1e-15, 1e-15))
        for index in np.flatnonzero(below != above):
            exact = arrays.exactly(x, index)
            doubtful = table.args[0][below[index] : above[index]]
            below[index] += sum(compare(exact * f_k, sp.S.One) > 0 for f_k in doubtful)
        return tails[below]

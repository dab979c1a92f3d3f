"""The averages over rules and over sentences behind the smooth curves and the lookup table."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.laws import Law, Table
from zipf_rhm.theory.symbolic import mixtures
from zipf_rhm.theory.symbolic.evaluation import Arrays, Node, as_float, as_mpf, length, rational

LONG_SPECTRUM = 1000
MAX_FACTORS = 2_000_000


class Missed(Node):
    """Missed(z, law) is the sum of f_k exp(-z f_k): the mass of the rules that z draws do not reach."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        z, law = arguments
        return law.missed(z) if isinstance(law, Table) and law.distinct == 1 else None

    def definition(self) -> sp.Expr:
        z, law = self.args
        return law.missed(z)

    def mpf(self) -> Any:
        z, law = self.args
        # The smallest exponent must be known to the working precision after the point.
        least = 0 if law.support is sp.oo else as_mpf(z * law.probability(law.support))
        with mp.extraprec(max(0, mp.mag(least))):
            return law.missed_mpf(as_mpf(z))

    def floats(self, arrays: Arrays) -> Any:
        z, law = arrays(self.args[0]), self.args[1]
        floor = mixtures.LOG_UNSEEN - math.log(np.clip(z.max(), 1, 1e300))
        spectrum = law.spectrum(floor)
        logs, weights = (
            mixtures.compressed(spectrum, floor) if len(spectrum.logs) > LONG_SPECTRUM else spectrum
        )
        return mixtures.decay(weights, np.exp(logs), z)


class Unseen(Node):
    """Unseen(P, n_c, law, n, ...) is the chance that a sentence is not among P others.

    It is the mean of (1 - q)^P, where q is 1/n_c times n probabilities drawn from each law.
    """

    @property
    def draws(self) -> list[tuple[Law, sp.Expr]]:
        return list(zip(self.args[2::2], self.args[3::2], strict=True))

    def definition(self) -> sp.Expr:
        return self

    def terms(self) -> float:
        """The number of multisets of ranks, times the draws that each one takes."""
        varied = [(law.distinct, n) for law, n in self.draws if law.distinct != 1]
        if any(max(pair) > MAX_FACTORS for pair in varied):
            return math.inf
        multisets = mp.fprod(mp.binomial(int(kinds + n - 1), int(n)) for kinds, n in varied)
        return float(multisets * max(1, sum(int(n) for _, n in varied)))

    def sentences(self, number: Callable[[sp.Expr], Any]) -> list[tuple[Any, Any]]:
        """The share and the probability q of each kind of sentence, in the arithmetic of `number`."""
        kinds = [(number(sp.S.One), 1 / number(self.args[1]))]
        for law, n in self.draws:
            atoms = [(number(f * count), number(f)) for f, count in law.atoms()]
            if len(atoms) == 1:
                layer = [(1, atoms[0][1] ** int(n))]
            else:
                layer = []
                for ranks in itertools.combinations_with_replacement(range(len(atoms)), n):
                    uses: Counter[int] = Counter(ranks)
                    orders = math.factorial(n) // math.prod(map(math.factorial, uses.values()))
                    share, q = (math.prod(atoms[k][i] ** times for k, times in uses.items()) for i in (0, 1))
                    layer.append((orders * share, q))
            kinds = [(share * more, q * factor) for share, q in kinds for more, factor in layer]
        return kinds

    def length(self) -> float:
        P, n_c = self.args[:2]
        if not P.is_Integer or self.terms() > 1000:
            return math.inf
        sentence = length(n_c) + sum(
            float(n) * sum(length(f) for f, _ in law.atoms()) for law, n in self.draws
        )
        return float(P + 1) * sentence

    def rational(self) -> sp.Rational:
        return sp.Add(*(share * (1 - q) ** self.args[0] for share, q in self.sentences(rational)))

    def mpf(self) -> Any:
        if self.terms() > MAX_FACTORS:
            raise InputError(
                f"the memorisation sum has more than {MAX_FACTORS:.0e} factors, the limit "
                "for arbitrary precision: use predict(), which gives about 12 digits."
            )
        with mp.extraprec(max(0, mp.mag(as_mpf(self.args[0])))):
            P = as_mpf(self.args[0])
            return mp.fsum(share * mp.exp(P * mp.log1p(-q)) for share, q in self.sentences(as_mpf))

    def floats(self, arrays: Arrays) -> Any:
        P = arrays(self.args[0])
        fixed = [n * sp.log(law.atoms()[0][0]) for law, n in self.draws if law.distinct == 1]
        shift = as_float(sp.Add(*fixed) - sp.log(self.args[1]))
        if (floor := mixtures.LOG_UNSEEN - math.log(P.max()) - shift) >= 0:
            return np.ones_like(P)
        factors = [(law.spectrum(floor), int(n)) for law, n in self.draws if law.distinct != 1]
        logs, weights = mixtures.product_spectrum(factors, floor)
        return mixtures.decay(weights, -np.log1p(-np.exp(logs + shift)), P)

    def _latex(self, printer: Any) -> str:
        return rf"\mathrm{{E}}\left[(1 - q)^{{{printer._print(self.args[0])}}}\right]"

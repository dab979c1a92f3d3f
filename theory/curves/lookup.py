"""The average over sentences behind the lookup table's error."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.ranks import Ranks, RankTable
from zipf_rhm.theory.symbolic import calculus, mixtures
from zipf_rhm.theory.symbolic.evaluation import Node, as_float, as_mpf, length, rational
from zipf_rhm.theory.symbolic.floats import Arrays

MAX_FACTORS = 2_000_000


class Unseen(Node):
    """Unseen(P, 0, n_c, ranks, n, ...) is the chance that a sentence is not among P others.

    It is the mean of (1 - q)^P, where q is 1/n_c times n probabilities drawn from each law. A j in place
    of the 0 gives the j-th derivative in P.
    """

    stays = True

    @property
    def draws(self) -> list[tuple[Ranks | RankTable, sp.Expr]]:
        return list(zip(self.args[3::2], self.args[4::2], strict=True))

    def definition(self) -> sp.Expr:
        return self

    def terms(self) -> float:
        """The number of multisets of ranks, times the draws that each one takes."""
        varied = [(ranks.distinct, n) for ranks, n in self.draws if ranks.distinct != 1]
        if any(max(pair) > MAX_FACTORS for pair in varied):
            return math.inf
        multisets = mp.fprod(mp.binomial(int(kinds + n - 1), int(n)) for kinds, n in varied)
        return float(multisets * max(1, sum(int(n) for _, n in varied)))

    def sentences(self, number: Callable[[sp.Expr], Any]) -> list[tuple[Any, Any]]:
        """The share and the probability q of each kind of sentence, in the arithmetic of `number`."""
        kinds = [(number(sp.S.One), 1 / number(self.args[2]))]
        for ranks, n in self.draws:
            rules = [(number(f * count), number(f)) for f, count in ranks.kinds()]
            if len(rules) == 1:
                layer = [(1, rules[0][1] ** int(n))]
            else:
                layer = []
                for chosen in itertools.combinations_with_replacement(range(len(rules)), n):
                    uses: Counter[int] = Counter(chosen)
                    orders = math.factorial(n) // math.prod(map(math.factorial, uses.values()))
                    share, q = (math.prod(rules[k][i] ** times for k, times in uses.items()) for i in (0, 1))
                    layer.append((orders * share, q))
            kinds = [(share * more, q * factor) for share, q in kinds for more, factor in layer]
        return kinds

    def length(self) -> float:
        P, order, n_c = self.args[:3]
        if order or not P.is_Integer or self.terms() > 1000:
            return math.inf
        sentence = length(n_c) + sum(
            float(n) * sum(length(f) for f, _ in ranks.kinds()) for ranks, n in self.draws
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
            P, order = as_mpf(self.args[0]), int(self.args[1])
            logs = ((share, mp.log1p(-q)) for share, q in self.sentences(as_mpf))
            return mp.fsum(share * log**order * mp.exp(P * log) for share, log in logs)

    def floats(self, arrays: Arrays) -> Any:
        if sp.Tuple(*self.args[1:]).has(arrays.variable):
            return arrays.pointwise(self)
        P, order = arrays(self.args[0]), int(self.args[1])
        commonest = [(ranks, n * sp.log(ranks.probability(1))) for ranks, n in self.draws]
        shift = as_float(
            sp.Add(*(log for ranks, log in commonest if ranks.distinct == 1)) - sp.log(self.args[2])
        )
        floor = mixtures.LOG_UNSEEN - math.log(P.max()) - shift
        if order:
            # The slope is carried by the commonest sentences, even while none of them is likely to be seen.
            peak = as_float(sp.Add(*(log for ranks, log in commonest if ranks.distinct != 1)))
            floor = min(floor, mixtures.LOG_UNSEEN + 2 * peak)
        elif floor >= 0:
            return np.ones_like(P)
        factors = [(ranks.spectrum(floor), int(n)) for ranks, n in self.draws if ranks.distinct != 1]
        logs, weights = mixtures.product_spectrum(factors, floor)
        rates = -np.log1p(-np.exp(logs + shift))
        return (-rates.max()) ** order * mixtures.decay(weights * (rates / rates.max()) ** order, rates, P)

    def _eval_is_extended_positive(self) -> bool:
        return bool(self.args[1] % 2 == 0)

    def _eval_is_zero(self) -> bool:
        return False

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        P, order, *rest = self.args
        if sp.Tuple(*rest).has(symbol):
            raise InputError(
                f"the memorisation curve has no derivative in {symbol}: take a difference of predict()."
            )
        return Unseen(P, order + 1, *rest) * P.diff(symbol)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        return calculus.taylor_series(self, x, n, smooth=not sp.Tuple(*self.args[1:]).has(x))

    def _latex(self, printer: Any) -> str:
        factor = rf"\ln^{{{self.args[1]}}}(1 - q)\," if self.args[1] else ""
        return rf"\mathrm{{E}}\left[{factor}(1 - q)^{{{printer._print(self.args[0])}}}\right]"

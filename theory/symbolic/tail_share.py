"""The share of a sum of weights that lies beyond a rank."""

from typing import Any

import numpy as np
import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import calculus, mixtures
from zipf_rhm.theory.symbolic.evaluation import RangeNode, as_float
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.sequences import (
    body,
    breaks,
    log_floats,
    power_form,
)
from zipf_rhm.theory.symbolic.sums import RankSum

NO_NORMALISATION = "at m = inf, this law has no finite normalisation: give a > 0, or a finite m."


def require_normalisation(weights: sp.Lambda, m: sp.Expr) -> None:
    if m is sp.oo and RankSum(weights, 1, m).is_infinite:
        raise InputError(NO_NORMALISATION)


class Tail(RangeNode):
    """Tail(weights, K, m) is the share of the first m weights' sum beyond rank K; exactly 1 at K = 0."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        weights, K, m = arguments
        if (form := power_form(body(weights))) and form.exponent is -sp.oo:
            return sp.Max(0, 1 - K)
        require_normalisation(weights, m)
        return sp.Expr.__new__(cls, *arguments).definition() if K.is_number else None

    def definition(self) -> sp.Expr:
        weights, K, m = self.arguments
        return RankSum(weights, K + 1, m) / RankSum(weights, 1, m)

    def floats(self, arrays: Arrays) -> Any:
        weights, K, m = self.arguments
        if sp.Tuple(weights, m).has(arrays.variable):
            return arrays.pointwise(self)
        H, ranks = RankSum(weights, 1, m), arrays(K)
        if not H.has(RankSum) and 1e-8 < as_float(H) < 1e300:
            shares = arrays(self.definition())
        else:
            term, last = body(weights) / H, as_float(m)

            def beyond(K: float) -> float:
                return 0 if last <= K else as_float(RankSum(weights, int(K) + 1, m) / H)

            shares = mixtures.tail_sums(lambda k: log_floats(term, k), ranks, beyond, breaks(term))
        return np.where(ranks > 0, np.clip(shares, 0, 1), 1)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any = None, cdir: int = 0) -> sp.Expr:
        weights, K, m = self.arguments
        if K.is_integer and not sp.Tuple(weights, m).has(x):
            return Tail(weights, K.as_leading_term(x, cdir=cdir), m)
        return super()._eval_as_leading_term(x, logx, cdir)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        weights, K, m = self.arguments
        if K.has(x) and (settled := K._eval_nseries(x, n, logx, cdir)).is_number:
            return Tail(weights, settled, m)._eval_nseries(x, n, logx, cdir)
        return calculus.taylor_series(self, x, n, smooth=not m.has(x))

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.definition())})"

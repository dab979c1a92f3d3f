"""The averages over rules and the product over layers behind the smooth curves."""

import math
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.layers import any_fails
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.symbolic import mixtures, symbols
from zipf_rhm.theory.symbolic.evaluation import Node, as_mpf
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.mixtures import Spectrum
from zipf_rhm.theory.symbolic.sequences import at, body, log_floats, sequence
from zipf_rhm.theory.symbolic.sums import RankSum

LONG_SPECTRUM = 1000
LOG_PROBABILITIES = -np.arange(1.0, 745)


class Missed(Node):
    """Missed(x, ranks, rule) is the sum of f_k exp(-x / rule(f_k)): the mass that is still missed at x."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        x, ranks, _ = arguments
        if x == 0:
            return sp.S.One
        return sp.Expr.__new__(cls, *arguments).definition() if ranks.distinct == 1 else None

    def definition(self) -> sp.Expr:
        x, ranks, rule = self.args
        return ranks.mean(lambda f: sp.exp(-x / at(rule, f)))

    def mpf(self) -> Any:
        x, ranks, rule = self.args
        # The smallest exponent must be known to the working precision after the point.
        least = 0 if ranks.support is sp.oo else as_mpf(x / at(rule, ranks.probability(ranks.support)))
        with mp.extraprec(max(0, mp.mag(least))):
            return as_mpf(self.definition())

    def floats(self, arrays: Arrays) -> Any:
        _, ranks, rule = self.args
        if sp.Tuple(ranks, rule).has(arrays.variable):
            return arrays.pointwise(self)

        def log_rates(logs: Any) -> Any:
            if rule == PAPERS_RULE:
                return logs
            return -log_floats(body(rule), np.exp(np.maximum(logs, LOG_PROBABILITIES[-1])))

        x = arrays(self.args[0])
        unseen = mixtures.LOG_UNSEEN - math.log(np.clip(x.max(), 1, 1e300))
        floor = LOG_PROBABILITIES[log_rates(LOG_PROBABILITIES) >= unseen].min(initial=0) - 1
        logs, weights = ranks.spectrum(floor)
        spectrum = Spectrum(log_rates(logs), weights)
        logs, weights = mixtures.compressed(spectrum, unseen) if len(logs) > LONG_SPECTRUM else spectrum
        return mixtures.decay(weights, np.exp(logs), x)

    def _sympystr(self, printer: Any) -> str:
        shown = self.args[:2] if self.args[2] == PAPERS_RULE else self.args
        return f"Missed({', '.join(map(printer._print, shown))})"


class AnyLayerFails(Node):
    """AnyLayerFails(u, n, L) is 1 - prod_l (1 - u(l))^n(l) over L layers, until L has a value."""

    stays = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        u, n, L = arguments
        return any_fails([(at(u, l), at(n, l)) for l in range(1, L + 1)]) if L.is_Integer else None

    def definition(self) -> sp.Expr:
        u, n, L = self.args
        return 1 - sp.Product((1 - at(u, symbols.k)) ** at(n, symbols.k), (symbols.k, 1, L))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        u, n, L = self.args
        if L.has(symbol):
            raise InputError(f"{symbol} counts layers, so there is no derivative in it: take a difference.")
        log_success = body(n) * sp.log(1 - body(u))
        return (self - 1) * RankSum(sequence(log_success.diff(symbol)), 1, L)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.definition())})"

"""The `refined` curve: a heuristic with three constants, calibrated on CNNs. See docs/refined.md.

A sentence is guessed if the hierarchy is not yet in place, or if one of its rare rules is unresolved.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.layers import RareLayer
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.grammar.overlap import overlap_factor
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic import calculus, mixtures, symbols
from zipf_rhm.theory.symbolic.evaluation import Node, as_mpf
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.nodes import AnyFails, power

# What the calibration's grammars span.
CALIBRATED = {"a": (Fraction(1, 2), 2), "L": (2, 4), "s": (2, 3)}
SMALLEST_CALIBRATED_ERROR = 0.01


class Constants(NamedTuple):
    rule_gain: sp.Expr
    hierarchy_gain: sp.Expr
    tolerance: sp.Expr


# From benchmarks/calibration.py. They are shared by all grammars.
CONSTANTS = Constants(sp.Rational(126, 100), sp.Rational(48, 100), sp.Rational(19, 100))


def unresolved(z: Any) -> Any:
    """exp(-z), averaged over signal strengths that differ between symbols by a gamma law of shape 2."""
    return (1 + z / 2) ** -2


class Waiting(Node):
    """Waiting(z, d) is (1 + z/d)^-d: exp(-z), averaged over a gamma law of shape d."""

    is_positive = True
    stays = True

    def definition(self) -> sp.Expr:
        z, d = self.args
        return sp.Pow(1 + z / d, -d, evaluate=False)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        z, d = self.args
        return self * (-d * sp.log(1 + z / d)).diff(symbol)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        return calculus.taylor_series(self, x, n, smooth=not self.args[0].subs(x, 0).has(sp.zoo))

    def mpf(self) -> Any:
        z, d = map(as_mpf, self.args)
        return mp.exp(-d * mp.log1p(z / d))

    def floats(self, arrays: Arrays) -> Any:
        z, d = map(arrays, self.args)
        return np.exp(-d * np.log1p(z / d))


class Unresolved(Node):
    """Unresolved(z, ranks) is the sum of f_k (1 + z f_k / 2)^-2."""

    def definition(self) -> sp.Expr:
        z, ranks = self.args
        return ranks.mean(lambda f: unresolved(z * f))

    def mpf(self) -> Any:
        return as_mpf(self.definition())

    def floats(self, arrays: Arrays) -> Any:
        if (ranks := self.args[1]).has(arrays.variable):
            return arrays.pointwise(self)
        z = arrays(self.args[0]).clip(1e-100, 1e100)
        logs, weights = ranks.spectrum(mixtures.LOG_UNSEEN - np.log(max(z.max(), 1)))
        return np.minimum(mixtures.mixture(weights, np.exp(logs), z, unresolved), 1)


def outside_calibration(model: RHM | SymbolicRHM) -> str | None:
    """Why the curve is an extrapolation for this model of numbers, or None if it is not."""
    if model.a is None or model.m == 1:
        return "the refined curve is calibrated for one Zipf layer only: use smooth."
    for name, (low, high) in CALIBRATED.items():
        if not low <= (value := getattr(model, name)) <= high:
            return (
                f"the refined curve is calibrated for {name} from {low} to {high}, not {value}: use smooth."
            )
    return None


def only_layer(model: SymbolicRHM) -> RareLayer:
    if model.layer is None or model.threshold_rule != PAPERS_RULE:
        raise InputError(
            "the refined curve needs one layer that is not uniform, and no threshold: use softened."
        )
    return model.rare()


def refined_error(model: SymbolicRHM, P: sp.Expr, constants: Constants = CONSTANTS) -> sp.Expr:
    n_c, v, m, s, L, layer = model.n_c, model.v, model.m, model.s, model.L, only_layer(model)
    # With uniform rules no layer stands out, and the result must not depend on which is named.
    index = sp.S.One if layer.law.is_uniform else layer.index
    n, ranks = model.choices(index), layer.ranks
    if sp.oo in (n_c, v, m):
        raise InputError("the refined curve depends on n_c, v and m: give finite values, or use smooth.")
    if v == symbols.v and not any(size.free_symbols for size in (n_c, m, s, L, ranks)):
        raise InputError("the refined curve depends on v, which is missing: give v.")
    x = P / model.scale

    # Every uniform node waits for P* = n_c / (F_1 ... F_L). Its signal lies in n_c - 1 class contrasts.
    signal = power(constants.hierarchy_gain * x * ranks.purity, L / 2)
    not_in_place = AnyFails(Waiting(signal, n_c - 1), model.uniform_choices + layer.choices - n)

    # Until then the patches, each taken alone, still give away part of the label.
    spread = overlap_factor(1 / m, v=v, N=v**s) ** (L - 1) * (m * ranks.purity) ** sp.sign(index - 1)
    cues = sp.exp(-sp.sqrt(s ** (L - 1) * v * spread / sp.log(n_c)))

    z = constants.rule_gain * n * x * (1 + (1 - not_in_place) * (L / 2 - 1))
    harmful = power(n, -constants.tolerance) * Unresolved(z, ranks)
    return model.chance * AnyFails(not_in_place * cues, 1, harmful, n)


def refined_amplitude(model: SymbolicRHM, constants: Constants = CONSTANTS) -> sp.Expr:
    """A in refined ~ A x^-alpha. The hierarchy's term falls as x^(-L (n_c - 1) / 2) and so drops out."""
    n = only_layer(model).choices
    ((amplitude, alpha, _),) = series.amplitudes(model)
    gain = constants.rule_gain * n * model.L / 2
    damped = series.damping(alpha, shape=sp.Integer(2)) * amplitude * power(gain, -alpha)
    return model.chance * power(n, 1 - constants.tolerance) * damped

"""The `refined` curve: a heuristic with three constants, calibrated on CNNs. See docs/refined.md.

A sentence is guessed if the hierarchy is not yet in place, or if one of its rare rules is unresolved.
"""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.closed_forms import overlap_factor
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.formulas import filled_in, uniform_draws
from zipf_rhm.theory.curves.laws import Table
from zipf_rhm.theory.curves.model import Model
from zipf_rhm.theory.symbolic import mixtures, symbols
from zipf_rhm.theory.symbolic.evaluation import Arrays, Node, as_mpf
from zipf_rhm.theory.symbolic.nodes import AnyFails, power
from zipf_rhm.theory.symbolic.symbols import k

MAX_TERMS = 100_000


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

    def definition(self) -> sp.Expr:
        z, d = self.args
        return sp.Pow(1 + z / d, -d, evaluate=False)

    def mpf(self) -> Any:
        z, d = map(as_mpf, self.args)
        return mp.exp(-d * mp.log1p(z / d))

    def floats(self, arrays: Arrays) -> Any:
        z, d = map(arrays, self.args)
        return np.exp(-d * np.log1p(z / d))


class Unresolved(Node):
    """Unresolved(z, law) is the sum of f_k (1 + z f_k / 2)^-2."""

    def definition(self) -> sp.Expr:
        z, law = self.args
        if isinstance(law, Table):
            return sp.Add(*(count * f * unresolved(z * f) for f, count in law.atoms()))
        return sp.Sum(law.probability(k) * unresolved(z * law.probability(k)), (k, 1, law.m))

    def mpf(self) -> Any:
        z, law = as_mpf(self.args[0]), self.args[1]
        if law.distinct > MAX_TERMS:
            raise InputError(
                f"m is above {MAX_TERMS}, the limit of the refined curve in mpmath: use predict()."
            )
        return mp.fsum(as_mpf(count * f) * unresolved(z * as_mpf(f)) for f, count in law.atoms())

    def floats(self, arrays: Arrays) -> Any:
        z = arrays(self.args[0]).clip(1e-100, 1e100)
        logs, weights = self.args[1].spectrum(mixtures.LOG_UNSEEN - np.log(max(z.max(), 1)))
        return np.minimum(mixtures.mixture(weights, np.exp(logs), z, unresolved), 1)


def refined(model: Model, P: sp.Expr, constants: Constants = CONSTANTS) -> sp.Expr:
    n_c, v, m, s, L, law = model.n_c, model.v, model.m, model.s, model.L, model.law
    # With uniform rules no layer stands out, and the result must not depend on which is named.
    layer = sp.S.One if law == Table.uniform(m) else model.layer
    n = model.choices(layer)
    if sp.oo in (n_c, v, m):
        raise InputError("the refined curve depends on n_c, v and m: give finite values, or use smooth.")
    if v == symbols.v and not any(size.free_symbols for size in (n_c, m, s, L, law)):
        raise InputError("the refined curve depends on v, which is missing: give v.")
    x = P / model.scale

    # Every uniform node waits for P* = n_c / (F_1 ... F_L). Its signal lies in n_c - 1 class contrasts.
    signal = power(constants.hierarchy_gain * x * law.purity, L / 2)
    not_in_place = (
        AnyFails(Waiting(signal, n_c - 1), uniform_draws(model) + model.choices() - n)
        if L != 1
        else sp.S.Zero
    )

    # Until then the patches, each taken alone, still give away part of the label.
    spread = overlap_factor(1 / m, v=v, N=v**s) ** (L - 1) * (m * law.purity) ** sp.sign(layer - 1)
    cues = sp.exp(-sp.sqrt(s ** (L - 1) * v * spread / sp.log(n_c)))

    z = constants.rule_gain * n * x * (1 + (1 - not_in_place) * (L / 2 - 1))
    harmful = power(n, -constants.tolerance) * Unresolved(z, law)
    return model.chance * AnyFails(not_in_place * cues, 1, harmful, n)


def refined_amplitude(model: Model, constants: Constants = CONSTANTS) -> sp.Expr:
    """A in refined ~ A x^-alpha. The hierarchy's term falls as x^(-L (n_c - 1) / 2) and so drops out."""
    amplitude, alpha = series.power_law()
    n = model.choices()
    gain = constants.rule_gain * n * model.L / 2
    template = series.damping(unresolved) * amplitude * sp.Pow(gain, -alpha, evaluate=False)
    return model.chance * power(n, 1 - constants.tolerance) * filled_in(template, model, sp.S.One)

"""The inverse of the staircase's trend."""

import sympy as sp

from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.stopgap import Model, filled_in
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.nodes import power, substitute


def trend_size(model: Model, target: sp.Expr) -> sp.Expr:
    mass = 1 - power(1 - target, 1 / model.choices())
    return model.scale * substitute(filled_in(series.trend_inverse(), model, symbols.P), {symbols.u: mass})

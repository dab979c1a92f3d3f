"""What the code from `sympy.lambdify` calls for a node, so that it keeps ties and the far tail right."""

from typing import Any

import numpy as np
import sympy as sp
from mpmath import libmp, mp

from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import LAMBDIFIED, as_float, as_mpf, exact_number
from zipf_rhm.theory.symbolic.floats import evaluate
from zipf_rhm.theory.symbolic.nodes import substitute


def exact(value: Any) -> sp.Expr:
    if value == np.inf:
        return sp.oo
    if isinstance(value, mp.mpf):
        return sp.Rational(*libmp.to_rational(value._mpf_))
    return exact_number("an argument", value)


def node_in_mpmath(key: str, *values: Any) -> Any:
    node, variables = LAMBDIFIED[key]
    return as_mpf(substitute(node, dict(zip(variables, map(exact, values), strict=True))))


def node_in_floats(key: str, *values: Any) -> Any:
    node, variables = LAMBDIFIED[key]
    given = dict(zip(variables, values, strict=True))
    sizes = given.pop(symbols.P, None)
    if sizes is not None and not any(map(np.ndim, given.values())):
        fixed = substitute(node, {symbol: exact(value) for symbol, value in given.items()})
        return evaluate(fixed, sizes)[()]

    def one(*point: Any) -> float:
        return as_float(substitute(node, dict(zip(variables, map(exact, point), strict=True))))

    return np.vectorize(one, otypes=[float])(*values)[()]

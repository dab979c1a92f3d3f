"""The sample size that a target error needs."""

import numpy as np
import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.formulas import filled_in
from zipf_rhm.theory.curves.model import Model
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import compare, evaluate, require_numbers, shortened
from zipf_rhm.theory.symbolic.nodes import AnyFails, power, substitute

MAX_RANK = 10**100
SIZE_RANGE = (1e-200, 1e200)


def rules_needed(model: Model, target: sp.Expr) -> sp.Integer:
    """The fewest resolved rules with which the staircase is at most `target`."""
    law, choices = model.law, model.choices()
    require_numbers(law, choices, target)

    def enough(K: int) -> bool:
        return compare(AnyFails(law.tail(sp.Integer(K)), choices), target) <= 0

    if not enough(high := int(min(law.support, MAX_RANK))):
        raise InputError(
            f"an error of {float(target):g} needs more than {MAX_RANK:.0e} rules: "
            "raise the target, or use trend_sample_size()."
        )
    low = 0
    while high - low > 1:
        # Halving the digits first finds a small answer quickly in a huge range.
        middle = (
            (low + high) // 2 if high < 4 * (low + 1) else 1 << (low.bit_length() + high.bit_length()) // 2
        )
        low, high = (low, middle) if enough(middle) else (middle, high)
    return sp.Integer(high)


def whole_number_above(threshold: sp.Expr) -> sp.Expr:
    if not threshold.is_number or (threshold := shortened(threshold)).is_Rational:
        return sp.floor(threshold, evaluate=threshold.is_Rational) + 1
    nearest = sp.Integer(threshold.evalf(int(sp.log(threshold.evalf(), 10).evalf()) + 20) + sp.S.Half)
    return nearest if compare(nearest, threshold) > 0 else nearest + 1


def trend_size(model: Model, target: sp.Expr) -> sp.Expr:
    mass = 1 - power(1 - target, 1 / model.choices())
    return model.scale * substitute(filled_in(series.trend_inverse(), model, symbols.P), {symbols.u: mass})


def crossing(error: sp.Expr, target: sp.Expr) -> sp.Float:
    """The P at which a falling curve reaches `target`, by narrowing a geometric grid."""
    require_numbers(target)
    low, high = SIZE_RANGE[0], 1e10
    while (ends := evaluate(error, [low, high]))[1] > target and high < SIZE_RANGE[1]:
        high = min(high * high, SIZE_RANGE[1])
    if not ends[0] > target >= ends[1] or target == 0:
        raise InputError(
            f"the curve falls from {ends[0]:.4g} to {ends[1]:.4g} at P = {high:g} "
            f"without crossing {float(target):g}: give a target between them."
        )
    for _ in range(6):
        sizes = np.geomspace(low, high, 1000)
        index = np.clip(np.count_nonzero(evaluate(error, sizes) > float(target)), 1, len(sizes) - 1)
        low, high = sizes[index - 1 : index + 1]
    return sp.Float(high)

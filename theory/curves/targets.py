"""The sample size that a target error needs."""

import numpy as np
import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.layers import RareLayer, any_fails
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.symbolic.counting import last_true
from zipf_rhm.theory.symbolic.evaluation import compare, require_numbers, shortened
from zipf_rhm.theory.symbolic.floats import evaluate

MAX_RANK = 10**100
SIZE_RANGE = (1e-200, 1e200)
# Steps of two layers that are closer than this count as one.
JUST_ABOVE = 1 + sp.Rational(1, 10**120)


def rules_needed(model: SymbolicRHM, layer: RareLayer, target: sp.Expr) -> sp.Integer | None:
    """The first rank of `layer` past whose threshold the staircase is at most `target`, if there is one."""
    require_numbers(layer.ranks, layer.choices, target)
    others = [other for other in model.layers if other is not layer]

    def too_few(K: int) -> bool:
        P = layer.threshold(K) * JUST_ABOVE if others else None
        pairs = [(layer.ranks.tail(sp.Integer(K)), layer.choices)]
        error = any_fails(pairs + [(other.lost_mass(P), other.choices) for other in others])
        require_numbers(error)
        return compare(error, target) > 0

    most = int(min(layer.ranks.support, MAX_RANK))
    # Sums are cheap at small ranks, so those are tried before the limit is.
    if most > 2**64 and too_few(2**16) and too_few(2**64) and too_few(most):
        return None
    return None if (K := last_true(too_few, most)) == most else sp.Integer(K + 1)


def out_of_reach(target: sp.Expr) -> InputError:
    return InputError(
        f"an error of {float(target):g} needs more than {MAX_RANK:.0e} rules: "
        "raise the target, or use trend_sample_size()."
    )


def last_threshold(model: SymbolicRHM, target: sp.Expr) -> sp.Expr:
    """The step after which the staircase is at most `target`."""
    needed = ((layer, rules_needed(model, layer, target)) for layer in model.layers)
    steps = [layer.threshold(K) for layer, K in needed if K is not None]
    if not steps:
        raise out_of_reach(target)
    return shortened(steps[0] if len(steps) == 1 else min(steps, key=lambda step: step.evalf(130)))


def whole_number_above(threshold: sp.Expr) -> sp.Expr:
    if not threshold.is_number or threshold.is_Rational:
        return sp.floor(threshold, evaluate=threshold.is_Rational) + 1
    nearest = sp.Integer(threshold.evalf(int(sp.log(threshold.evalf(), 10).evalf()) + 20) + sp.S.Half)
    return nearest if compare(nearest, threshold) > 0 else nearest + 1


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

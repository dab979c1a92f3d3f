"""The sample size that a CNN is expected to need. It can be many times less than the staircase's."""

from typing import NamedTuple

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import predictors, targets
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.refined import SMALLEST_CALIBRATED_ERROR, outside_calibration
from zipf_rhm.theory.symbolic import symbols

# The largest n_c, v and m at which the refined curve was compared with CNNs.
LARGEST_COMPARED = 100


class CnnSize(NamedTuple):
    P: float
    curve: str


def closest_curve(model: SymbolicRHM, target: sp.Expr) -> str:
    """The refined curve where it was calibrated, and otherwise the smooth one, which has no fitted number."""
    if outside_calibration(model):
        return "smooth"
    compared = max(model.n_c, model.v, model.m) <= LARGEST_COMPARED
    return "refined" if compared and float(target) >= SMALLEST_CALIBRATED_ERROR else "smooth"


def cnn_sample_size(model: SymbolicRHM, target: sp.Expr) -> CnnSize | None:
    """None if that curve does not cross the target: at 0, or where it starts below it by guessing."""
    curve = closest_curve(model, target)
    try:
        return CnnSize(float(targets.crossing(predictors.expression(model, symbols.P, curve), target)), curve)
    except InputError:
        return None

"""The exponent from the refined curve, for CNNs trained with the `converged` protocol.

Nothing but a is fitted, so the height of the curve counts as well as its shape. That makes the estimate
sharper than the finite-m model's, but it needs P in examples, and it is no independent test of the theory.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from zipf_rhm import theory
from zipf_rhm.arrays import FloatArray
from zipf_rhm.empirics.settings import Recipe
from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import Goodness, Scatter, Uncertainty
from zipf_rhm.validation.measured import Curve, Structure

EXPONENTS = [Fraction(tenths, 10) for tenths in range(10)]
MIN_POINTS, MAX_POINTS = 3, 60
# Heuristic: the relative error of the curve's own 1/(1+a), and the residual beyond which it does not apply.
SHAPE_ERROR = 0.2
LARGEST_RMS = 0.25


@dataclass(frozen=True)
class CalibratedFit:
    exponent: Estimate
    goodness: Goodness
    rhm: RHM

    label = "refined curve"
    doubt = None

    @property
    def parameters(self) -> dict[str, float]:
        return {}

    @property
    def identified(self) -> bool:
        inside = EXPONENTS[0] < (self.exponent.low or 0) and (self.exponent.high or 1) < EXPONENTS[-1]
        return inside and self.goodness.rms <= LARGEST_RMS

    def error(self, sizes: ArrayLike) -> FloatArray:
        return theory.predict(self.rhm, sizes, curve="refined")


def _model(curve: Curve, structure: Structure) -> RHM:
    return RHM(**vars(structure), v=curve.group.get("v"))


def is_calibrated(curve: Curve) -> bool:
    """Whether the table says `converged`, and names no setting but those of the calibration."""
    group, structure = curve.group, curve.structure
    if structure is None or structure.m < 3 or structure.L < 2 or group.get("protocol") != "converged":
        return False
    default = Recipe.resolve(_model(curve, structure), {})
    fixed = ("network", "rate", "loss_target", "whitening", "batch_size")
    width = group.get("width") or default.width
    return (
        all(group.get(name) in (None, getattr(default, name)) for name in fixed)
        and not isinstance(width, str)
        and 1 <= width / default.width <= 2
    )


def fit_refined(curve: Curve) -> CalibratedFit:
    """Least squares in ln(error), above an error of 0.01. The Zipf exponent of the curve is never read."""
    if (structure := curve.structure) is None:
        raise InputError("the refined curve needs a Zipf grammar: give m, L and layer as columns or options.")
    curve = curve.within(curve.mean > SMALLEST_ERROR).coarsened(MAX_POINTS)
    if (count := len(curve.log_sizes)) < MIN_POINTS:
        raise InputError(
            f"the refined curve needs {MIN_POINTS} sizes with an error above {SMALLEST_ERROR}, not {count}."
        )
    rhm, sizes = _model(curve, structure), curve.sizes[curve.usable]
    nodes = [
        theory.predict(rhm.replace(a=alpha / (1 - alpha)), sizes, curve="refined") for alpha in EXPONENTS
    ]
    log_error = CubicSpline(np.array(EXPONENTS, float), np.log(np.maximum(nodes, 1e-300)))
    grid = np.linspace(0, float(EXPONENTS[-1]), 1801)
    costs = ((log_error(grid) - curve.log_errors) ** 2).sum(1)
    best, scatter = float(grid[costs.argmin()]), Scatter.of(curve)

    slopes = log_error(best, 1)
    uncertainty = Uncertainty(scatter, np.ones(count), float(costs.min()), count - 1)
    spread = uncertainty.half_width(slopes / max(float(slopes @ slopes), 1e-12))
    return CalibratedFit(
        Estimate.around(best, min(1, np.hypot(spread, SHAPE_ERROR * (1 - best)))),
        Goodness.of(curve.log_errors - log_error(best), scatter, 1),
        rhm.replace(a=best / (1 - best)),
    )

"""Sliding curves onto one another with no theory: along the size axis, or along both axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, special
from scipy.linalg import block_diag

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Scatter, Uncertainty
from zipf_rhm.validation.measured import MeasuredCurve


def bends(curves: Sequence[MeasuredCurve]) -> bool:
    """Whether the curves are bent in log-log: a t-test of one curvature, given a line for each."""
    xs = [curve.log_sizes - curve.log_sizes.mean() for curve in curves]
    lines = block_diag(*(np.vander(x, 2) for x in xs))
    both = np.column_stack([np.concatenate(xs) ** 2, np.concatenate([curve.log_errors for curve in curves])])
    square, y = (both - lines @ np.linalg.lstsq(lines, both)[0]).T
    if (dof := len(y) - lines.shape[1] - 1) < 1 or np.abs(y).max() < NEGLIGIBLE:
        return False
    explained = (square @ y) ** 2 / (square @ square)
    return bool(explained * dof > special.fdtri(1, dof, 0.99) * (y @ y - explained))


def master_curve(
    curves: Sequence[MeasuredCurve], *, both: bool
) -> tuple[FloatArray, FloatArray, FloatArray, Uncertainty]:
    """Slide the curves onto one cubic in log-log: ln scales, ln error scales, and how sure the first are."""
    count, origin = len(curves), curves[0].log_sizes.mean()
    x = np.concatenate([curve.log_sizes for curve in curves]) - origin
    y = np.concatenate([curve.log_errors for curve in curves])
    member = np.repeat(np.eye(count), [len(curve.log_sizes) for curve in curves], axis=0)  # (points, curves)
    later = member[:, 1:]  # the first curve stays where it is
    lifts = later if both else later[:, :0]
    moving = later.shape[1] + lifts.shape[1]
    degree = min(3, len(x) - moving - 2)

    def residuals(theta: FloatArray) -> FloatArray:
        shifts, heights, cubic = np.split(theta, [count - 1, moving])
        return np.asarray(np.polyval(cubic, x - later @ shifts) + lifts @ heights - y)

    def descend(shifts: FloatArray) -> Any:
        basis = np.column_stack([lifts, np.vander(x - later @ shifts, degree + 1)])
        return optimize.least_squares(
            residuals, np.append(shifts, np.linalg.lstsq(basis, y)[0]), max_nfev=100
        )

    slope, *levels = np.linalg.lstsq(np.column_stack([x, member]), y)[0]
    starts = [(levels[0] - np.array(levels[1:])) / slope, x @ later / later.sum(0)]
    best = min(map(descend, starts), key=lambda fit: float(fit.cost))
    sensitivity = np.vstack([np.zeros(len(x)), np.linalg.pinv(np.asarray(best.jac))[: count - 1]])
    shifts, heights = best.x[: count - 1], best.x[count - 1 : moving] if both else np.zeros(count - 1)
    uncertainty = Uncertainty(Scatter.joined(curves), np.ones(len(x)), 2 * best.cost, len(x) - len(best.x))
    return (
        np.append(0, shifts).clip(-300, 300),
        np.append(0, heights).clip(-300, 300),
        sensitivity,
        uncertainty,
    )

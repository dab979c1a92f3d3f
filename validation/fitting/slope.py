"""The straight line in log-log, and the slope from each point to the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Goodness, Scatter, Uncertainty
from zipf_rhm.validation.measured import MeasuredCurve


@dataclass(frozen=True)
class SlopeFit:
    """error = amplitude * P^-exponent."""

    exponent: Estimate
    goodness: Goodness
    log_amplitude: float
    label: str = "plain slope"
    doubt: str | None = "any floor, saturation or cut-off biases it"

    @property
    def parameters(self) -> dict[str, float]:
        return {}

    def error(self, sizes: ArrayLike) -> FloatArray:
        return np.asarray(
            np.exp(np.clip(self.log_amplitude - self.exponent.value * np.log(sizes), -700, 700))
        )


def require_sizes(curve: MeasuredCurve, needed: int, what: str) -> None:
    if (count := len(np.unique(curve.log_sizes))) < needed:
        raise InputError(f"{what} needs {needed} usable sizes, not {count}: measure more sizes.")


def decays(curve: MeasuredCurve) -> bool:
    """Whether the straight line through two or more usable points falls."""
    x = curve.log_sizes - curve.log_sizes.mean()
    return bool(x @ (curve.log_errors - curve.log_errors.mean()) < -NEGLIGIBLE * (x @ x))


def fit_slope(curve: MeasuredCurve) -> SlopeFit:
    """Ordinary least squares of ln(mean error) on ln P: the usual practice, kept for comparison."""
    require_sizes(curve, 2, "a slope")
    x, y, scatter = curve.log_sizes - curve.log_sizes.mean(), curve.log_errors, Scatter.of(curve)
    sensitivity = -x / (x @ x)
    value = float(sensitivity @ (y - y.mean()))
    residuals = y - y.mean() + value * x
    uncertainty = Uncertainty(scatter, np.ones(len(x)), residuals @ residuals, len(x) - 2)
    exponent = (
        Estimate.around(value, uncertainty.half_width(sensitivity))
        if len(x) > 2 or scatter.dof
        else Estimate(value)
    )

    root = scatter.relative**-0.5
    weighted = y - np.polyval(np.polyfit(x, y, 1, w=root), x)
    return SlopeFit(
        exponent, Goodness.of(weighted, scatter, 2), float(y.mean() + value * curve.log_sizes.mean())
    )


def local_slopes(curve: MeasuredCurve) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Between neighbouring usable points: P, -dln(error)/dln(P), and its standard error (0 for one seed)."""
    steps, variance = np.diff(curve.log_sizes), Scatter.of(curve).variance
    middles = np.exp(curve.log_sizes[1:] - steps / 2)
    return middles, -np.diff(curve.log_errors) / steps, np.sqrt(variance[1:] + variance[:-1]) / steps

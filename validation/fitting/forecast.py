"""The error at sizes that were not measured: an average of power laws with a floor, fitted to the tail.

Real curves drift from any one law, so the best fit to the whole curve is a poor guide to what follows. The
rules here are heuristics, and their constants were chosen on public learning curves (see docs/fitting.md).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.fitting.power_law import (
    MAX_POINTS,
    PowerLawFit,
    decay,
    fit_power_law,
    floors_and_excesses,
)
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Scatter, t_quantile
from zipf_rhm.validation.fitting.slope import decays, fit_slope
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.tables.cells import parse_sizes

EXPONENTS = np.geomspace(0.02, 4, 48)
TYPICAL_EXPONENT, EXPONENT_SPREAD = 0.4, 0.6  # a log-normal prior
TILTS = np.array([1, 1.5, 2, 3, 4, 6, 8, 12])  # a window weighs the points by P^tilt
EVIDENCE = 64  # the power of the cost in an exponent's weight, for a window of one point
NOISE_SHARE, NARROWING_COST, DECISIVENESS = 0.37, 1.4, 12  # of the choice between windows
FALL_DRIFT = 0.3  # the share of the predicted fall by which a real curve may leave its course
MISFIT_GROWTH = 0.5  # with (ln P)^2, as an error of the slope grows: without it, noisy exact laws are missed
TAIL_DOF = 4  # misses have heavy tails


@dataclass(frozen=True)
class Prediction:
    """The mean error at size P, with its 95% interval if one can be measured."""

    P: float
    error: float
    low: float | None
    high: float | None


def roughness(x: FloatArray, y: FloatArray, weights: FloatArray) -> float:
    """The variance of a point, judged by how far each lies from the chord of its neighbours."""
    share = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    gaps = y[1:-1] - (1 - share) * y[:-2] - share * y[2:]
    return float(np.average(gaps**2 / (1 + share**2 + (1 - share) ** 2), weights=weights[1:-1]))


def extend(
    x: FloatArray, y: FloatArray, targets: FloatArray, fitted_exponent: float | None
) -> tuple[FloatArray, FloatArray]:
    """ln(error) at `targets`, and its variance. `x` and `y` are logarithms, both 0 at the last point."""
    from scipy.special import softmax

    exponents = EXPONENTS if fitted_exponent is None else np.append(EXPONENTS, fitted_exponent)
    # A window must hold more than one point, however far apart the sizes are.
    spacing = max(1.0, -x[-2] / 0.7, -x[-3] / 1.4)
    windows = np.exp(np.maximum(TILTS[:, None] * x / spacing, -200))
    windows /= windows.sum(1, keepdims=True)
    floor, excess = (part[..., None] for part in floors_and_excesses(x, y, exponents, windows))

    def law(at: FloatArray) -> FloatArray:  # (windows, exponents, sizes)
        return np.log(floor + excess * decay(exponents[:, None], at) + 1e-300)

    residuals = y - law(x)
    centred = residuals - residuals @ windows[..., None]
    costs = (centred**2 @ windows[..., None])[..., 0] + NEGLIGIBLE**2
    noise = roughness(x, y, windows[0])

    # Close points mostly repeat each other's bends, so a window with many says less of curvature.
    evidence = EVIDENCE * (windows**2).sum(1, keepdims=True) ** 2
    log_weights = (
        -evidence * np.log(costs) - (np.log(exponents / TYPICAL_EXPONENT) / EXPONENT_SPREAD) ** 2 / 2
    )
    # The widest window wins, unless its misfit stands out of the noise.
    merit = -DECISIVENESS * np.log((costs.min(1) + NOISE_SHARE * noise) * TILTS**NARROWING_COST)
    weights = softmax(log_weights, axis=1) * softmax(merit)[:, None]

    paths = law(targets) + (residuals @ windows[-1])[..., None]
    mean = np.tensordot(weights, paths, 2)
    spread = np.tensordot(weights, (paths - mean) ** 2, 2)
    misfit = max(float(np.sum(weights * costs)), noise)
    return mean, spread + misfit * (1 + MISFIT_GROWTH * targets**2) + (FALL_DRIFT * mean) ** 2


def extrapolate(
    curve: MeasuredCurve, sizes: ArrayLike, law: PowerLawFit | None = None
) -> tuple[Prediction, ...]:
    """Predict the mean error at `sizes`. Up to the largest measured size it follows the measured points.

    `law` saves fitting the curve's power law again.
    """
    P = parse_sizes("predict", sizes).to_numpy()
    curve, line = curve.coarsened(MAX_POINTS), fit_slope(curve)
    x, y, at = curve.log_sizes, curve.log_errors, np.log(P)
    if law is None and decays(curve) and len(x) > 2:
        law = fit_power_law(curve)
    trend = law or line
    residuals = y - np.log(trend.error(np.exp(x)))
    mean = np.log(trend.error(P).clip(min=1e-300)) + np.interp(at, x, residuals)
    variance = (FALL_DRIFT * (mean - y[0])) ** 2 * (at < x[0])
    if len(x) > 2:
        variance += roughness(x, residuals, np.ones(len(x)))
        beyond = at > x[-1]
        fall, variance[beyond] = extend(x - x[-1], y - y[-1], at[beyond] - x[-1], law.rate if law else None)
        mean[beyond] = y[-1] + fall
    reach = t_quantile(TAIL_DOF) * np.sqrt(variance + np.interp(at, x, Scatter.of(curve).variance))
    error, low, high = np.exp(np.clip([mean, mean - reach, mean + reach], -230, 230)).tolist()
    if len(x) < 4:
        low = high = [None] * len(P)
    return tuple(map(Prediction, P.tolist(), error, low, high))

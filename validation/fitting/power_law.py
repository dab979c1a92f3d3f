"""A power law with a floor, for any learning curve."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Goodness, Scatter, Uncertainty
from zipf_rhm.validation.fitting.slope import fit_slope, require_sizes
from zipf_rhm.validation.fitting.solver import Problem
from zipf_rhm.validation.measured import Curve

# The exponent, then at the largest size ln(error) and ln(share of the error that is above the floor).
LOWER, UPPER = np.array([1e-3, -300, -60]), np.array([10.0, 300, 0])
EXPONENTS = np.geomspace(0.01, UPPER[0], 19)
TILTS = (0.0, 0.5, 1.0, 2.0)
TILT_PENALTY = 6.0  # in deviance: even weights stay unless the data clearly speak against them
MAX_POINTS = 300


@dataclass(frozen=True)
class PowerLawFit:
    """error = floor + excess * (P / largest)^-exponent, with the points weighted by P^tilt."""

    exponent: Estimate
    doubt: str | None  # why the data do not identify the exponent
    goodness: Goodness
    floor: float
    excess: float
    largest: float
    tilt: float

    label: ClassVar = "power law with a floor"

    @property
    def parameters(self) -> dict[str, float]:
        return {"floor": self.floor, "excess": self.excess, "largest": self.largest, "tilt": self.tilt}

    @property
    def identified(self) -> bool:
        return self.doubt is None

    def error(self, sizes: ArrayLike) -> FloatArray:
        return self.floor + self.excess * decay(self.exponent.value, np.log(np.divide(sizes, self.largest)))


def decay(exponent: FloatArray | float, x: FloatArray) -> FloatArray:
    return np.exp(np.minimum(-exponent * x, 200))


def floors_and_excesses(
    x: FloatArray, y: FloatArray, exponents: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The floor and excess, both >= 0, of least relative error. Shapes: (..., n) weights -> (..., exponents).

    `x` and `y` are the logarithms of size and error.
    """
    flat, falling = np.exp(-y), np.minimum(decay(exponents[:, None], x) * np.exp(-y), 1e60)
    ff, f1 = (weights @ flat**2)[..., None], (weights @ flat)[..., None]
    fg, gg, g1 = weights @ (flat * falling).T, weights @ (falling**2).T, weights @ falling.T
    determinant = np.maximum(ff * gg - fg**2, 1e-14 * ff * gg)
    floor, excess = (f1 * gg - g1 * fg) / determinant, (g1 * ff - f1 * fg) / determinant
    no_floor, no_excess = floor <= 0, (excess < 0) & (floor > 0)
    return (
        np.select([no_floor, no_excess], [0, f1 / ff], floor),
        np.select([no_floor, no_excess], [g1 / gg, 0], excess),
    )


def power_law_problem(x: FloatArray, y: FloatArray, variance: FloatArray) -> Problem:
    weights = variance**-0.5

    def residuals(theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        exponent, level, log_share = theta.T[..., None]
        excess = np.exp(log_share) * decay(exponent, x)
        total = excess - np.expm1(log_share)
        derivatives = np.stack([-x * excess / total, np.ones_like(total), 1 - 1 / total], axis=2)
        return (level + np.log(total) - y) * weights, derivatives * weights[:, None]

    return Problem(residuals, LOWER, UPPER)


def starts(x: FloatArray, y: FloatArray, variance: FloatArray) -> FloatArray:
    floor, excess = floors_and_excesses(x, y, EXPONENTS, 1 / variance)
    return np.column_stack([EXPONENTS, np.log(floor + excess), np.log(excess / (floor + excess) + 1e-30)])


def logarithm_cost(x: FloatArray, y: FloatArray, variance: FloatArray) -> float:
    """The cost of error = c - k ln P, which is what a power law becomes as its exponent goes to 0."""
    basis, root = np.vander(x, 2), variance**-0.5
    line = basis @ np.linalg.lstsq(basis * (root * np.exp(-y))[:, None], root)[0]
    return float(((np.log(line) - y) ** 2 / variance).sum()) if line.min() > 0 else np.inf


def fit_power_law(curve: Curve) -> PowerLawFit:
    """Least squares in ln(error), with a floor >= 0.

    A power law is a law of large P, so the weights tilt that way if the residuals grow towards small P.
    The tilt is chosen by restricted likelihood, which does not reward fitting the last three points exactly.
    """
    curve = curve.coarsened(MAX_POINTS)
    require_sizes(curve, 3, "a power law with a floor")
    if not fit_slope(curve).decays:
        raise InputError("the curve does not decay, so no power law is fitted.")
    x, y = curve.log_sizes - curve.log_sizes[-1], curve.log_errors - curve.log_errors[-1]
    scatter, dof = Scatter.of(curve), len(x) - 3

    tried = []
    for tilt in TILTS if dof > 2 else TILTS[:1]:
        variance = scatter.relative * np.exp(np.minimum(-tilt * x, 30))
        problem = power_law_problem(x, y, variance)
        found = problem.polish(problem.solve(starts(x, y, variance), hold_exponent=True, steps=3), keep=2)
        # The volume of the parameters is that of a parabola, which is as flexible and never degenerate.
        volume = np.linalg.slogdet((parabola := np.vander(x, 3)).T / variance @ parabola)[1]
        cost = max(found.costs.min(), NEGLIGIBLE**2)
        deviance = dof * np.log(cost) + np.log(variance).sum() + volume + TILT_PENALTY * (tilt > 0)
        tried.append((deviance, tilt, variance, problem, found))
    _, tilt, variance, problem, found = min(tried, key=lambda attempt: attempt[0])
    _, _, even_variance, even_problem, even = tried[0]
    residuals = even_problem.residuals(even.best[None])[0][0] * np.sqrt(even_variance)

    best, uncertainty = found.best, Uncertainty(scatter, variance, found.costs.min(), dof)
    exponent, doubt = (
        Estimate(float(best[0])),
        "three sizes fix its three parameters, and leave nothing to check",
    )
    if dof > 0:
        allowance = max(
            uncertainty.allowance(problem.sensitivity(best)[0] / np.sqrt(variance)), NEGLIGIBLE**2
        )
        low, high = problem.profile(found, allowance)
        exponent = Estimate(exponent.value, low, high)
        doubts = {
            "a logarithm of the size fits as well": logarithm_cost(x, y, variance)
            <= uncertainty.cost + allowance,
            "its interval is open at one end": low <= LOWER[0] or high >= UPPER[0],
        }
        doubt = next((text for text, applies in doubts.items() if applies), "")
    level = np.exp(best[1] + curve.log_errors[-1])
    return PowerLawFit(
        exponent,
        doubt or None,
        Goodness.of(residuals, scatter, 3),
        float(level * abs(np.expm1(best[2]))),
        float(level * np.exp(best[2])),
        float(curve.sizes[curve.usable][-1]),
        tilt,
    )

"""A power law with a floor, for any learning curve."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import NEGLIGIBLE, Goodness, Scatter, Uncertainty
from zipf_rhm.validation.fitting.slope import decays, require_sizes
from zipf_rhm.validation.measured import MeasuredCurve

EXPONENTS = np.geomspace(1e-3, 10, 81)  # they bracket the minimum and the ends of the interval
TILTS = (0.0, 0.5, 1.0, 2.0)
TILT_PENALTY = 6.0  # in deviance, which is a test at about 2%: even weights stay unless clearly refuted
MAX_POINTS = 300


@dataclass(frozen=True)
class PowerLawFit:
    """error = floor + excess * (P / largest)^-rate, with the points weighted by P^tilt.

    `exponent` is `rate` with its interval, or None if the search ended on a bound.
    """

    exponent: Estimate | None
    doubt: str | None
    goodness: Goodness
    misfit: float  # the RMS of ln(measured / fitted) that the seeds' scatter does not explain
    rate: float
    floor: float
    excess: float
    largest: float
    tilt: float

    label: ClassVar = "power law with a floor"

    @property
    def has_floor(self) -> bool:
        """Whether the floor is above a thousandth of the last error; rounding alone can give less."""
        return self.floor > 1e-3 * self.excess

    @property
    def parameters(self) -> dict[str, float]:
        log_amplitude = np.log(self.excess + 1e-300) + self.rate * np.log(self.largest)
        found = {"floor": self.floor, "amplitude": float(np.exp(min(log_amplitude, 700)))}
        return found if self.exponent else {}

    def error(self, sizes: ArrayLike) -> FloatArray:
        return self.floor + self.excess * decay(self.rate, np.log(np.divide(sizes, self.largest)))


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
    no_floor, no_excess = floor <= 0, excess < 0
    return (
        np.where(no_floor, 0, np.where(no_excess, f1 / ff, floor)),
        np.where(no_floor, g1 / gg, np.maximum(excess, 0)),
    )


@dataclass(frozen=True, eq=False)
class Profile:
    """Weighted least squares in ln(error). Given the exponent, the floor and excess have a closed form."""

    x: FloatArray
    y: FloatArray
    variance: FloatArray

    def solve(self, exponents: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For each exponent: the floor, the excess and the residuals."""
        floor, excess = floors_and_excesses(self.x, self.y, exponents, weights := 1 / self.variance)
        residuals = self.y - np.log(floor[:, None] + excess[:, None] * decay(exponents[:, None], self.x))
        # Least relative error lies a little too low in the logarithm.
        level = residuals @ weights / weights.sum()
        return floor * np.exp(level), excess * np.exp(level), residuals - level[:, None]

    def costs(self, exponents: FloatArray) -> FloatArray:
        return np.asarray(self.solve(exponents)[2] ** 2 @ (1 / self.variance))

    def cost(self, exponent: float) -> float:
        return float(self.costs(np.array([exponent]))[0])

    @cached_property
    def grid(self) -> FloatArray:
        return self.costs(EXPONENTS)

    @cached_property
    def best(self) -> float:
        from scipy import optimize

        if (index := int(self.grid.argmin())) in (0, len(EXPONENTS) - 1):
            return float(EXPONENTS[index])
        bounds = EXPONENTS[index - 1], EXPONENTS[index + 1]
        return float(optimize.minimize_scalar(self.cost, bounds=bounds, options={"xatol": 1e-9}).x)

    def sensitivity(self) -> FloatArray:
        """How the best exponent moves with each point. A floor of 0 stays there."""
        (floor,), (excess,), _ = self.solve(np.array([self.best]))
        falling, root = excess * decay(self.best, self.x), self.variance**-0.5
        slopes = np.column_stack([-self.x * falling, falling, np.full(len(self.x), floor)])
        return np.asarray(np.linalg.pinv(slopes * (root / (floor + falling))[:, None], rcond=1e-9)[0] * root)

    def end(self, limit: float, direction: int) -> float | None:
        """The farthest exponent on one side of the best whose cost is `limit`; None if there is none."""
        from scipy import optimize

        outward = direction * (EXPONENTS - self.best) > 0
        exponents = np.append(self.best, EXPONENTS[outward][::direction])
        last = int(np.flatnonzero(np.append(True, self.grid[outward][::direction] <= limit))[-1])
        if last == len(exponents) - 1:
            return None
        return float(
            optimize.brentq(
                lambda rate: self.cost(rate) - limit, exponents[last], exponents[last + 1], rtol=1e-7
            )
        )

    def deviance(self) -> float:
        """The restricted likelihood, which does not reward weights that fit the last three points exactly."""
        # The volume of the parameters is that of a parabola, which is as flexible and never degenerate.
        volume = np.linalg.slogdet((parabola := np.vander(self.x, 3)).T / self.variance @ parabola)[1]
        cost = max(self.cost(self.best), NEGLIGIBLE**2)
        return float((len(self.x) - 3) * np.log(cost) + np.log(self.variance).sum() + volume)


def logarithm_cost(x: FloatArray, y: FloatArray, variance: FloatArray) -> float:
    """The cost of error = c - k ln P, which is what a power law becomes as its exponent goes to 0."""
    basis, root = np.vander(x, 2), variance**-0.5
    line = basis @ np.linalg.lstsq(basis * (root * np.exp(-y))[:, None], root)[0]
    return float(((np.log(line) - y) ** 2 / variance).sum()) if line.min() > 0 else np.inf


def interval(profile: Profile, scatter: Scatter) -> tuple[Estimate | None, str | None]:
    """The exponent with its profile interval, and why it is not identified, if it is not."""
    best, dof = profile.best, len(profile.x) - 3
    if best in EXPONENTS[[0, -1]]:
        return None, "the points fix no exponent"
    if dof < 1:
        return Estimate(best), "three sizes fix its three parameters, and leave nothing to check"
    uncertainty = Uncertainty(scatter, profile.variance, profile.cost(best), dof)
    limit = uncertainty.cost * (1 + 1e-9) + max(uncertainty.allowance(profile.sensitivity()), NEGLIGIBLE**2)
    low, high = profile.end(limit, -1), profile.end(limit, 1)
    exponent = Estimate(best) if low is None or high is None else Estimate(best, low, high)
    if logarithm_cost(profile.x, profile.y, profile.variance) <= limit:
        return exponent, "a logarithm of the size fits as well"
    return exponent, "its interval is open at one end" if exponent.low is None else None


def fit_power_law(curve: MeasuredCurve) -> PowerLawFit:
    """Least squares in ln(error), with a floor >= 0.

    A power law is a law of large P, so the weights tilt that way if the residuals grow towards small P.
    """
    curve = curve.coarsened(MAX_POINTS)
    require_sizes(curve, 3, "a power law with a floor")
    if not decays(curve):
        raise InputError("the curve does not decay, so no power law is fitted.")
    x, y = curve.log_sizes - curve.log_sizes[-1], curve.log_errors - curve.log_errors[-1]
    scatter = Scatter.of(curve)
    profiles = {
        tilt: Profile(x, y, scatter.relative * np.exp(np.minimum(-tilt * x, 30)))
        for tilt in (TILTS if len(x) > 5 else TILTS[:1])
    }
    tilt = min(profiles, key=lambda tilt: profiles[tilt].deviance() + TILT_PENALTY * (tilt > 0))
    chosen, even, last = profiles[tilt], profiles[0], np.exp(curve.log_errors[-1])
    (floor,), (excess,), _ = chosen.solve(np.array([chosen.best]))
    goodness = Goodness.of(even.solve(np.array([even.best]))[2][0], scatter, 3)
    return PowerLawFit(
        *interval(chosen, scatter),
        goodness,
        misfit=float(np.sqrt(max(goodness.rms**2 - scatter.variance.mean(), 0))),
        rate=chosen.best,
        floor=float(last * floor),
        excess=float(last * excess),
        largest=float(curve.sizes[curve.usable][-1]),
        tilt=tilt,
    )

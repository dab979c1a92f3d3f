"""Bounded least squares for many starting points at once, and the profile interval built on it.

One estimate needs some fifty small fits. Solved one by one with SciPy they cost ten times more, nearly all
of it in overhead, so they advance together here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zipf_rhm.arrays import FloatArray

# Parameters (fits, p) -> residuals (fits, n) and their derivatives (fits, n, p).
Residuals = Callable[[FloatArray], tuple[FloatArray, FloatArray]]

PROFILE_STEPS = np.array([0.5, 0.9, 1.2, 1.7, 2.5, 4.0])  # in half-widths of the linearised interval


@dataclass(frozen=True)
class Solutions:
    parameters: FloatArray  # (fits, p)
    costs: FloatArray  # (fits,), sums of squared residuals

    @property
    def best(self) -> FloatArray:
        return np.asarray(self.parameters[self.costs.argmin()])

    def __add__(self, other: "Solutions") -> "Solutions":
        return Solutions(np.vstack([self.parameters, other.parameters]), np.append(self.costs, other.costs))


@dataclass(frozen=True)
class Problem:
    """A least-squares problem whose first parameter is the exponent."""

    residuals: Residuals
    lower: FloatArray
    upper: FloatArray

    def solve(
        self, starts: FloatArray, *, hold_exponent: bool = False, tolerance: float = 1e-4, steps: int = 40
    ) -> Solutions:
        """Levenberg-Marquardt from each row of `starts`, until the relative gain is below `tolerance`."""
        theta = np.clip(starts, self.lower, self.upper)
        r, jacobian = self.residuals(theta)
        costs, damping = (r**2).sum(1), np.full(len(theta), 1e-2)
        live, identity = np.arange(len(theta)), np.eye(theta.shape[1])
        for _ in range(steps):
            here, J = theta[live], jacobian[live]
            gradient = (r[live, None] @ J)[:, 0]
            held = ((here <= self.lower) & (gradient > 0)) | ((here >= self.upper) & (gradient < 0))
            held[:, 0] |= hold_exponent
            J = J * ~held[:, None]
            curvature = J.mT @ J
            diagonal = curvature.diagonal(axis1=1, axis2=2)
            ridge = damping[live, None] * (diagonal + 1e-4 * diagonal.mean(1, keepdims=True) + 1e-12)
            step = np.linalg.solve(curvature + ridge[:, None] * identity, (gradient * ~held)[..., None])
            trial = np.clip(here - step[..., 0], self.lower, self.upper)
            trial_r, trial_jacobian = self.residuals(trial)
            gain = costs[live] - (trial_costs := (trial_r**2).sum(1))
            better = gain > 0
            moved = live[better]
            theta[moved], costs[moved] = trial[better], trial_costs[better]
            r[moved], jacobian[moved] = trial_r[better], trial_jacobian[better]
            damping[live] = np.maximum(damping[live] * np.where(better, 0.2, 10), 1e-10)
            settled = np.abs(gain) <= tolerance * costs[live] + 1e-22
            live = live[~settled & (damping[live] < 1e4)]
            if not len(live):
                break
        return Solutions(theta, costs)

    def polish(self, found: Solutions, keep: int = 3) -> Solutions:
        """`found`, and the minima reached from its best rows with every parameter free."""
        starts = found.parameters[np.argsort(found.costs)[:keep]]
        return found + self.solve(starts, tolerance=1e-7, steps=100)

    def sensitivity(self, theta: FloatArray) -> FloatArray:
        """(p, n): how the solution `theta` moves with each residual. Parameters on a bound stay put."""
        free = (theta > self.lower) & (theta < self.upper)
        free[0] = True
        jacobian = self.residuals(theta[None])[1][0]
        return np.asarray(-np.linalg.pinv(jacobian * free, rcond=1e-9))

    def profile(self, found: Solutions, allowance: float) -> tuple[float, float]:
        """The range of exponents that cost at most `allowance` more than the best of `found`."""
        best, sensitivity = found.best, self.sensitivity(found.best)
        covariance = sensitivity @ sensitivity[0]
        variance = max(covariance[0], 1e-30)
        reach = min(np.sqrt(allowance * variance), (self.upper[0] - self.lower[0]) / 8)
        offsets = reach * np.concatenate([-PROFILE_STEPS, PROFILE_STEPS])
        starts = best + np.clip(offsets[:, None] * covariance / variance, -1, 1)
        starts[:, 0] = best[0] + offsets
        found += self.solve(starts, hold_exponent=True)

        order = np.argsort(found.parameters[:, 0])
        exponents = found.parameters[order, 0]
        # The root of the excess is nearly linear on each side of the minimum, so it interpolates well.
        excess = np.sqrt((found.costs[order] - found.costs.min()) / allowance)
        inside = np.flatnonzero(excess <= 1)

        def crossing(last: int, outward: int) -> float:
            beyond = np.flatnonzero(outward * (exponents - exponents[last]) > 0)
            if not len(beyond):
                return float((self.upper if outward > 0 else self.lower)[0])
            # Fits stuck in a poor local minimum lie above the profile: trust the farthest crossing.
            share = (1 - excess[last]) / (excess[beyond] - excess[last])
            distance = np.abs(exponents[beyond] - exponents[last])
            near = distance <= 2 * distance.min() + reach / 2
            return float(exponents[last] + outward * (share * distance)[near].max())

        return min(crossing(inside[0], -1), float(best[0])), max(crossing(inside[-1], 1), float(best[0]))

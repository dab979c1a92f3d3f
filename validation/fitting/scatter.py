"""What the seeds say about the noise of a curve, and whether a fit's residuals exceed it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.measured import MeasuredCurve

LEVEL = 0.95
NORMAL_QUANTILE = NormalDist().inv_cdf((1 + LEVEL) / 2)
MISFIT_LEVEL = 0.02
INDEPENDENT_DOF = 1  # the weight, beside the seeds' own, of the guess that points err independently
NEGLIGIBLE = 1e-7  # relative differences this small are rounding


def t_quantile(dof: float) -> float:
    """Half-width of the interval, in standard errors."""
    from scipy import special  # the tail fit needs no SciPy, which is slow to import

    return float(special.stdtrit(dof, (1 + LEVEL) / 2))


@dataclass(frozen=True)
class Scatter:
    """The noise of ln(mean error) at the usable points. With one seed, or identical ones, it is all 0."""

    variance: FloatArray  # (n,)
    dof: int
    shifts: FloatArray  # (seeds, n): each seed's share in the error of each point
    seed_dof: int

    @classmethod
    def of(cls, curve: MeasuredCurve) -> Self:
        counts, mean = curve.counts[curve.usable], curve.mean[curve.usable]
        deviations = np.nan_to_num(curve.errors[:, curve.usable] / mean - 1)
        dof, squares = counts - 1, (deviations**2).sum(0)
        if squares.sum() <= NEGLIGIBLE**2 * dof.sum():
            return cls(np.zeros(len(mean)), 0, np.zeros((0, len(mean))), 0)
        variance = variance_trend(np.log(mean), squares, dof.astype(float)) / counts
        shifts = deviations / np.sqrt(np.maximum(counts * dof, 1))
        return cls(variance, int(dof.sum()), shifts, int(np.median(dof[dof > 0])))

    @property
    def relative(self) -> FloatArray:
        """The variances up to a factor, as inverse weights: equal where they are unknown."""
        return self.variance / self.variance.mean() if self.variance.all() else np.ones(len(self.variance))

    @classmethod
    def joined(cls, curves: Sequence[MeasuredCurve]) -> Self:
        """The scatter of several curves laid end to end. Their seeds count as independent.

        A curve with no scatter of its own is taken to be as noisy as one run of the others.
        """
        from scipy.linalg import block_diag

        parts = [cls.of(curve) for curve in curves]
        per_run = [part.variance * (part.seed_dof + 1) for part in parts if part.dof]
        borrowed = np.median(np.concatenate(per_run)) if per_run else 0.0
        return cls(
            np.concatenate([part.variance if part.dof else part.variance + borrowed for part in parts]),
            sum(part.dof for part in parts),
            block_diag(*(p.shifts if p.dof else np.sqrt(borrowed) * np.eye(len(p.variance)) for p in parts)),
            sum(part.seed_dof for part in parts),
        )

    def half_width(self, sensitivity: FloatArray) -> float:
        """The interval that seeds give to an estimate that moves by `sensitivity` with the points.

        A seed is one grammar along the whole curve, so its points may err together, which only a jackknife
        over seeds shows. With few seeds that is itself noisy, so it is moderated (as in Smyth 2004) by the
        variance that independent points would give.
        """
        jackknife = ((sensitivity @ self.shifts.T) ** 2).sum()
        independent = sensitivity**2 @ self.variance
        dof = self.seed_dof + INDEPENDENT_DOF
        return float(
            t_quantile(dof) * np.sqrt((self.seed_dof * jackknife + INDEPENDENT_DOF * independent) / dof)
        )


def variance_trend(log_errors: FloatArray, squares: FloatArray, dof: FloatArray) -> FloatArray:
    """The relative variance of one run, as a power of the error: a few seeds cannot fix one for each point.

    The power is the most likely one under a normal prior about 0, which keeps weights even unless the data
    show otherwise.
    """
    centred = log_errors - np.average(log_errors, weights=dof)
    powers = np.linspace(-2, 2, 81)[:, None]
    trends = np.exp(np.clip(powers * centred, -20, 20))
    levels = (squares / trends).sum(1, keepdims=True) / dof.sum()
    variances = levels * trends
    deviance = np.log(variances) @ dof + (powers[:, 0] / 0.5) ** 2
    return np.asarray(variances[deviance.argmin()])


@dataclass(frozen=True)
class Goodness:
    """The lack-of-fit F-test: are the residuals larger than the scatter between seeds allows?"""

    verdict: Literal["consistent", "misfit", "untested"]
    rms: float  # of ln(measured / fitted)
    p_value: float | None

    @classmethod
    def of(cls, residuals: FloatArray, scatter: Scatter, parameters: int) -> Self:
        from scipy import special

        rms, dof = float(np.sqrt(np.mean(residuals**2))), len(residuals) - parameters
        if dof < 1 or not scatter.variance.all():
            return cls("untested", rms, None)
        p_value = float(special.fdtrc(dof, scatter.dof, (residuals**2 / scatter.variance).sum() / dof))
        return cls("misfit" if p_value < MISFIT_LEVEL else "consistent", rms, p_value)


@dataclass(frozen=True)
class Uncertainty:
    """Both sources of error of a weighted fit: the scatter between seeds, and the residuals."""

    scatter: Scatter
    variance: FloatArray  # (n,): the inverse weights of the fit
    cost: float
    dof: int

    def half_width(self, sensitivity: FloatArray) -> float:
        """The wider of the two intervals, for an estimate that moves by `sensitivity` with the points."""
        widths = [self.scatter.half_width(sensitivity)]
        if self.dof > 0:
            widths.append(
                t_quantile(self.dof) * float(np.sqrt(self.cost / self.dof * sensitivity**2 @ self.variance))
            )
        return max(widths)

    def allowance(self, sensitivity: FloatArray) -> float:
        """The rise in cost at the ends of that interval."""
        if not sensitivity.any():
            sensitivity = 1 / self.variance
        return self.half_width(sensitivity) ** 2 / float(sensitivity**2 @ self.variance)

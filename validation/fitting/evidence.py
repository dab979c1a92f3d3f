"""What one measured tail says of every curve on the tail fit's grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.tail import TAIL_END, TAIL_START
from zipf_rhm.validation.fitting import tail_shape
from zipf_rhm.validation.fitting.scatter import Scatter
from zipf_rhm.validation.fitting.tail_shape import TailShape, transition
from zipf_rhm.validation.measured import MeasuredCurve

# The grids are finer than the data can resolve.
SOFTNESSES = np.array([0.03, 0.25, 0.5, 0.75, 1])
LOG_SCALES = np.arange(-2.5, 3.5, 0.025)
TABLE_STEP = 0.1
MAX_POINTS = 20

FEWEST_POINTS = 3  # the exponent, the scale, and one to check them
PRIOR_DOF = 2  # assumptions have heavy tails, and the expected noise counts as this many residuals


def too_few(count: int) -> InputError:
    return InputError(
        f"the tail fit needs {FEWEST_POINTS} sizes with x >= {TAIL_START} and an error between "
        f"{TAIL_END} and half of chance, not {count}."
    )


def log_prior(deviations: FloatArray) -> FloatArray:
    """Student's t, so that clear data overrule an assumption."""
    return -(PRIOR_DOF + 1) / 2 * np.log1p(deviations**2 / PRIOR_DOF)


def shape_of(curve: MeasuredCurve) -> TailShape:
    if curve.rhm is None or curve.task != "class":
        raise InputError("the tail fit needs a classification grammar: give m and L as columns or options.")
    if curve.rhm.m < 3:
        raise InputError(f"m = {curve.rhm.m} leaves no power law to fit: the tail fit needs m >= 3.")
    if not (shape := TailShape(curve.rhm)).exists:
        raise InputError("these rules have no tail of ever rarer ranks, so there is no tail to fit.")
    return shape


class Evidence:
    """How well each curve of the grid fits one measured tail. Arrays are (form, exponent, scale).

    A form is a softness with one of the shape's endings.
    """

    def __init__(self, curve: MeasuredCurve) -> None:
        self.curve, self.shape = curve, shape_of(curve)
        self.fitted = curve.usable & self.shape.in_tail(curve.sizes / self.shape.unit, curve.mean)
        if (count := int(self.fitted.sum())) < 2:
            raise too_few(count)
        points = curve.within(self.fitted).coarsened(MAX_POINTS)
        log_x, scatter = points.log_sizes - np.log(self.shape.unit), Scatter.of(points)
        expected = tail_shape.run_scatter(self.shape.rhm) ** 2 / points.counts
        self.noise = scatter.variance if scatter.dof else expected

        centred = log_x - log_x.mean()
        trend = np.polyfit(centred, points.log_errors, min(2, len(log_x) - 1))
        root = (self.noise + tail_shape.curve_error(np.polyval(np.polyder(trend), centred)) ** 2) ** -0.5
        left = transition(np.exp(log_x))
        targets, direction = points.log_errors - self.shape.excess[0] * left, left * root
        residuals = (targets.astype(np.float32) - self._table(log_x)) * root.astype(np.float32)
        self.squares = np.einsum("...i,...i", residuals, residuals)
        self.along, self.length = residuals @ direction.astype(np.float32), float(direction @ direction)
        # Residuals above the expected noise widen the interval in proportion.
        least = float(self.cost(1).min())
        self.inflation = max(1.0, (least + PRIOR_DOF) / (len(log_x) - 2 + PRIOR_DOF))

    def _table(self, log_x: FloatArray) -> FloatArray:
        """ln(error) of every curve of the grid at these sizes, interpolated from a table."""
        shape, exponents = self.shape, self.shape.exponents
        positions = shape.position(log_x, exponents[:, None])[:, None] - LOG_SCALES[:, None]
        nodes = np.arange(positions.min(), positions.max() + 2 * TABLE_STEP, TABLE_STEP)
        distinct = exponents if shape.varies_a else exponents[:1]
        blocks = [
            [shape.log_errors_at(nodes, exponent, SOFTNESSES, endless) for exponent in distinct]
            for endless in shape.endings
        ]
        table = np.nan_to_num(np.block(blocks), nan=0).astype(np.float32)
        share, node = np.modf((positions - nodes[0]) / TABLE_STEP)
        index = node.astype(int) + len(nodes) * np.arange(len(distinct))[:, None, None]
        return np.asarray(table.take(index, 1) + np.diff(table).take(index, 1) * share.astype(np.float32))

    def _stiffness(self, curves: int) -> float:
        # The curves of a family have the same excess, so it must not average out over them.
        return self.length + 1 / (curves * self.shape.excess[1] ** 2)

    def cost(self, curves: int) -> FloatArray:
        """Chi squared, with the excess of the transition integrated out."""
        return np.asarray(self.squares - self.along**2 / self._stiffness(curves))

    def summed(self, curves: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Over the scale: the log likelihood, and the mean and variance of ln c."""
        prior = log_prior(LOG_SCALES / tail_shape.SCALE_SPREAD).astype(np.float32)
        logs = prior - self.cost(curves) / (2 * self.inflation)
        peak = logs.max(2)
        moments = np.exp(np.maximum(logs - peak[..., None], -60)) @ np.vander(LOG_SCALES, 3)
        square, mean, total = np.moveaxis(moments, 2, 0)
        return peak + np.log(total), mean / total, np.maximum(square / total - (mean / total) ** 2, 0)

    def member(self, row: int, column: int, curves: int) -> "Member":
        """The best curve at one form and exponent of the grid."""
        best = int(self.cost(curves)[row, column].argmin())
        excess = self.shape.excess[0] + self.along[row, column, best] / self._stiffness(curves)
        ending, softness = divmod(row, len(SOFTNESSES))
        parameters = {
            "exponent": float(self.shape.exponents[column]),
            "log_scale": float(LOG_SCALES[best]),
            "softness": float(SOFTNESSES[softness]),
            "endless": self.shape.endings[ending],
        }
        return Member(
            self.curve, self.shape, self.fitted, float(self.noise.mean()), parameters, float(excess)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """One measured curve of a tail fit, and the theory's curve that passes through it."""

    curve: MeasuredCurve
    shape: TailShape
    fitted: BoolArray
    noise: float  # the mean variance of a point
    parameters: dict[str, Any]  # of `shape.log_errors`
    excess: float

    def error(self, sizes: ArrayLike) -> FloatArray:
        x = np.asarray(sizes, float).ravel() / self.shape.unit
        logs = self.shape.log_errors(x, **self.parameters)
        return np.minimum(np.exp(logs + self.excess * transition(x)), 1)

    def residuals(self, points: BoolArray, size_factor: float = 1) -> FloatArray:
        curve = self.curve.within(points).coarsened(MAX_POINTS)
        return np.asarray(curve.log_errors - np.log(self.error(size_factor * curve.sizes)))

    @property
    def misfit(self) -> float:
        """The RMS of ln(measured / fitted) that noise does not explain.

        Before the tail the curve is no guide, but no network there does as well as the curve does with twice
        the data. So those points count only by how far they lie below that.
        """
        early = self.curve.usable & (self.curve.sizes < self.curve.sizes[self.fitted][0])
        below = np.minimum(self.residuals(early, 2), 0) if early.any() else np.zeros(0)
        squares = self.residuals(self.fitted) ** 2
        worst = max(squares.mean(), np.append(squares, below**2).mean())
        return float(np.sqrt(max(worst - self.noise, 0)))

"""What one measured tail says of every curve on the tail fit's grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.tail import TAIL_END, TAIL_START
from zipf_rhm.validation.fitting import tail_shape
from zipf_rhm.validation.fitting.scatter import Scatter
from zipf_rhm.validation.fitting.tail_shape import FORMS, Form, TailShape
from zipf_rhm.validation.measured import MeasuredCurve

TABLE_STEP = 0.1  # in ln x
MAX_POINTS = 20

FEWEST_POINTS = 3  # the exponent, the scale, and one to check them
PRIOR_DOF = 2  # the prior of the scale has heavy tails, and the expected noise counts as this many residuals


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
    """How well each curve of the grid fits one measured tail. Arrays are (form, exponent, scale)."""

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
        targets = np.array([points.log_errors - self.shape.transition(np.exp(log_x), form) for form in FORMS])
        residuals = (targets[:, None, None].astype(np.float32) - self._table(log_x)) * root.astype(np.float32)
        squares = np.einsum("...i,...i", residuals, residuals)
        # Residuals above the expected noise widen the interval in proportion.
        inflation = max(1.0, (float(squares.min()) + PRIOR_DOF) / (len(log_x) - 2 + PRIOR_DOF))
        offsets = np.array([self.shape.log_scales - self.shape.expected_log_scale(form) for form in FORMS])
        prior = log_prior(offsets / tail_shape.SCALE_SPREAD).astype(np.float32)
        self.logs = prior[:, None] - squares / (2 * inflation)

    def _table(self, log_x: FloatArray) -> FloatArray:
        """ln(error) of every curve of the grid at these sizes, interpolated from a table."""
        shape, exponents = self.shape, self.shape.exponents
        positions = shape.position(log_x, exponents[:, None])[:, None] - shape.log_scales[:, None]
        nodes = np.arange(positions.min(), positions.max() + 2 * TABLE_STEP, TABLE_STEP)
        distinct = exponents if shape.varies_a else exponents[:1]
        keys = [(form.sharpness, shape.is_endless(form)) for form in FORMS]
        rows = {
            key: np.concatenate([shape.log_errors_at(nodes, exponent, form) for exponent in distinct])
            for key, form in dict(zip(keys, FORMS, strict=True)).items()
        }
        table = np.nan_to_num([rows[key] for key in keys], nan=0).astype(np.float32)
        share, node = np.modf((positions - nodes[0]) / TABLE_STEP)
        index = node.astype(int) + len(nodes) * np.arange(len(distinct))[:, None, None]
        return np.asarray(table.take(index, 1) + np.diff(table).take(index, 1) * share.astype(np.float32))

    @cached_property
    def summed(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Over the scale: the log likelihood, and the mean and variance of ln c."""
        peak = self.logs.max(2)
        moments = np.exp(np.maximum(self.logs - peak[..., None], -60)) @ np.vander(self.shape.log_scales, 3)
        square, mean, total = np.moveaxis(moments, 2, 0)
        return peak + np.log(total), mean / total, np.maximum(square / total - (mean / total) ** 2, 0)

    def member(self, row: int, column: int) -> "Member":
        """The best curve at one form and exponent of the grid."""
        exponent, log_scale = (
            self.shape.exponents[column],
            self.shape.log_scales[self.logs[row, column].argmax()],
        )
        noise = float(self.noise.mean())
        return Member(
            self.curve, self.shape, self.fitted, noise, float(exponent), float(log_scale), FORMS[row]
        )


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """One measured curve of a tail fit, and the theory's curve that passes through it."""

    curve: MeasuredCurve
    shape: TailShape
    fitted: BoolArray
    noise: float  # the mean variance of a point
    exponent: float
    log_scale: float
    form: Form

    def error(self, sizes: ArrayLike) -> FloatArray:
        x = np.asarray(sizes, float).ravel() / self.shape.unit
        return np.minimum(np.exp(self.shape.log_errors(x, self.exponent, self.log_scale, self.form)), 1)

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

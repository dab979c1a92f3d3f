"""The tail fit: the exponent from the theory's own curve, for one m or jointly for several.

The first ranks put a ripple on the curve, so with few sizes the least-squares cost has side minima of nearly
equal depth, and the deepest is often wrong. So nothing is searched: every exponent on a grid is weighed by
its likelihood, summed over the other parameters, and the estimate is the median.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import BoolArray, FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.tail import TAIL_END, TAIL_START
from zipf_rhm.validation.fitting import tail_shape
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import LEVEL, Goodness, Scatter
from zipf_rhm.validation.fitting.tail_shape import TailShape, transition
from zipf_rhm.validation.measured import MeasuredCurve

# The grids are finer than the data can resolve.
SOFTNESSES = np.array([0.03, 0.25, 0.5, 0.75, 1])
LOG_SCALES = np.arange(-2.5, 3.5, 0.025)
TABLE_STEP = 0.1
MAX_POINTS = 20
EDGE = 4  # an estimate within this many steps of the end of the grid was put there by the grid

FEWEST_POINTS = 3  # the exponent, the scale, and one to check them
WIDEST = 0.4  # a wider half-width spans all that a Zipf law can give
PRIOR_DOF = 2  # assumptions have heavy tails, and the expected noise counts as this many residuals
MISFIT, BAD_MISFIT = 0.1, 0.3  # RMS of ln(error), beyond the noise; CNN curves mostly stay within the first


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


@dataclass(frozen=True, eq=False, repr=False)
class TailFit:
    """The fit of one curve, or of several that share the exponent and the softness."""

    exponent: Estimate | None
    doubt: str | None
    members: tuple[Member, ...]
    log_scales: FloatArray  # (curves,): rule k is learnt near P = scale / (n f_k)
    scale_covariance: FloatArray  # (curves, curves), of `log_scales`

    label: ClassVar = "tail fit"

    @property
    def centre(self) -> float:
        """The exponent of the fitted curves, which is no result if `exponent` is None."""
        return float(self.members[0].parameters["exponent"])

    @property
    def misfit(self) -> float:
        return max(member.misfit for member in self.members)

    @property
    def goodness(self) -> Goodness:
        """A misfit is judged by its size: with many seeds, any formula would fail a test of significance."""
        residuals = np.concatenate([member.residuals(member.fitted) for member in self.members])
        rms = float(np.sqrt(np.mean(residuals**2)))
        return Goodness("misfit" if self.misfit > MISFIT else "consistent", rms, None)

    @property
    def parameters(self) -> dict[str, float]:
        """Those of the first curve; none where the fit has no exponent."""
        first = self.members[0]
        found = {"c": float(np.exp(first.parameters["log_scale"])), "excess": first.excess}
        return found if self.exponent else {}

    def error(self, sizes: ArrayLike, curve: int = 0) -> FloatArray:
        """The fitted error at `sizes`, for the given one of the curves."""
        return self.members[curve].error(sizes)

    def of(self, curve: MeasuredCurve) -> Self:
        """The part of a joint fit that concerns one of its curves."""
        own = [[member.curve for member in self.members].index(curve)]
        return replace(
            self,
            members=(self.members[own[0]],),
            log_scales=self.log_scales[own],
            scale_covariance=self.scale_covariance[np.ix_(own, own)],
        )

    def __repr__(self) -> str:
        return f"TailFit(exponent={self.exponent}, curves={len(self.members)})"


def too_few(count: int) -> InputError:
    return InputError(
        f"the tail fit needs {FEWEST_POINTS} sizes with x >= {TAIL_START} and an error between "
        f"{TAIL_END} and half of chance, not {count}."
    )


def weigh(evidence: Sequence[Evidence]) -> TailFit:
    """The joint fit of curves that are of one family."""
    if (points := max(int(part.fitted.sum()) for part in evidence)) < FEWEST_POINTS:
        raise too_few(points)
    exponents = evidence[0].shape.exponents
    if len({(part.shape.varies_a, part.shape.endings) for part in evidence}) > 1:
        raise InputError(
            "these curves have different kinds of law, so they share no exponent: fit each alone."
        )
    logs, means, variances = map(
        np.array, zip(*(part.summed(len(evidence)) for part in evidence), strict=True)
    )
    softnesses = np.resize(SOFTNESSES, logs.shape[1])[:, None]
    total = logs.sum(0) + log_prior((softnesses - 1) / tail_shape.SOFTNESS_SPREAD)
    total[len(SOFTNESSES) :] += np.log(tail_shape.ENDLESS_ODDS)
    weights = np.exp(total - total.max())
    weights /= weights.sum()

    density, step = weights.sum(0), exponents[1] - exponents[0]
    edges, below = np.append(exponents - step / 2, exponents[-1] + step / 2), np.append(0, density.cumsum())
    low, value, high = np.interp([(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2], below, edges).tolist()
    reach = np.hypot([value - low, high - value], tail_shape.method_error(value))
    low, high = value - float(reach[0]), value + float(reach[1])
    row, column = map(int, np.unravel_index(total.argmax(), total.shape))
    members = tuple(part.member(row, column, len(evidence)) for part in evidence)

    log_scales = np.tensordot(means, weights, 2)
    offsets = (means - log_scales[:, None, None]).reshape(len(evidence), -1)
    covariance = offsets * weights.ravel() @ offsets.T + np.diag(np.tensordot(variances, weights, 2))
    # A seed shifts its whole curve, and the transition changes with m: neither averages out along a curve.
    covariance += np.diag([member.noise + (member.shape.excess[0] / 2) ** 2 for member in members])

    doubt = None
    if (misfit := max(member.misfit for member in members)) > BAD_MISFIT:
        doubt = (
            f"the theory's curve misses the points by a factor of {np.exp(misfit):.2g}, whatever its exponent"
        )
    elif high - low > 2 * WIDEST:
        doubt = "the points allow almost any exponent"
    elif value > exponents[-EDGE]:
        doubt = "the tail is steeper than any that this law can give"
    elif value < exponents[EDGE]:
        doubt = "the rules run out before a power law sets in"
    units = np.log([part.shape.unit for part in evidence])
    return TailFit(
        None if doubt else Estimate(value, low, high), doubt, members, log_scales + units, covariance
    )


def fit_model(*curves: MeasuredCurve) -> TailFit:
    """Fit the theory's tail to one curve, or jointly to several that differ in m. Their a is never read."""
    if not curves:
        raise InputError("fit_model takes one curve or more: give those of read_curves(data).curves.")
    return weigh([Evidence(curve) for curve in curves])

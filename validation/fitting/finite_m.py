"""The finite-m model: the exponent from the whole curve, saturation and cut-off included."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.validation.fitting import shape
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import Goodness, Scatter, Uncertainty, t_quantile
from zipf_rhm.validation.fitting.solver import Problem, Solutions
from zipf_rhm.validation.measured import Curve, Structure

SHARED = len(shape.LOWER)
EXPONENTS = np.linspace(shape.LOWER[0], shape.UPPER[0], 11)
SCALE_OFFSETS = np.linspace(-0.24, 0.24, 9)
MAX_POINTS = 60
MAX_CURVES = 30

# The shape is a heuristic, and so are these allowances for its faults. No point is trusted to better than
# POINT_ERROR, the correction that the shape makes to the plain slope to CORRECTION_ERROR of itself, and the
# exponent to EXPONENT_ERROR.
POINT_ERROR = 0.03
CORRECTION_ERROR = 0.2
EXPONENT_ERROR = 0.015
# A few residuals say little of their own size, so the expected size counts as this many more.
EXPECTED_DOF = 2
FEWEST_RULES = 2.5
WIDEST = 0.5  # an interval this wide is shaped by the prior rather than by the data


@dataclass(frozen=True, eq=False)
class ModelFit:
    """The fit of one curve, or of several that share everything but their scale."""

    exponent: Estimate
    doubt: str | None  # why the data do not identify the exponent
    goodness: Goodness  # its test is that of the one-stage shape
    shared: FloatArray
    log_scales: FloatArray  # (curves,): rule k is learnt near P = scale / f_k
    structures: tuple[Structure, ...]
    scale_sensitivity: FloatArray  # (curves, points)
    uncertainty: Uncertainty

    label: ClassVar = "tail fit"

    @property
    def identified(self) -> bool:
        return self.doubt is None

    @property
    def scales(self) -> FloatArray:
        return np.asarray(np.exp(self.log_scales))

    @property
    def parameters(self) -> dict[str, float]:
        return {name: value for name, value in shape.describe(self.shared).items() if value is not None}

    def error(self, sizes: ArrayLike, curve: int = 0) -> FloatArray:
        """The fitted error at `sizes`, for the given one of the curves."""
        theta, log_sizes = np.append(self.shared, self.log_scales[curve]), np.log(np.asarray(sizes, float))
        return np.asarray(
            np.exp(shape.log_error(theta[None], log_sizes.ravel(), self.structures[curve])[0][0])
        )


class Points:
    """The usable points of the curves, end to end. Parameters are the shared ones, then each ln(scale)."""

    def __init__(self, curves: Sequence[Curve], structures: Sequence[Structure]) -> None:
        self.structures = structures
        self.centres = np.array([curve.log_sizes.mean() for curve in curves])
        self.x = [curve.log_sizes - centre for curve, centre in zip(curves, self.centres, strict=True)]
        self.y = np.concatenate([curve.log_errors for curve in curves])
        ends = np.cumsum([len(x) for x in self.x])
        self.spans = [slice(end - len(x), end) for x, end in zip(self.x, ends, strict=True)]

    def residuals(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        fitted = np.empty((len(theta), len(self.y)))
        derivatives = np.zeros((*fitted.shape, theta.shape[1]))
        for i, span in enumerate(self.spans):
            own = [*range(SHARED), SHARED + i]
            fitted[:, span], derivatives[:, span, own] = shape.log_error(
                theta[:, own], self.x[i], self.structures[i]
            )
        return fitted - self.y, derivatives

    def problem(self, variance: FloatArray, upper: FloatArray = shape.UPPER) -> Problem:
        weights, open_range = variance**-0.5, np.full(len(self.x), 300.0)

        def weighted(theta: FloatArray) -> tuple[FloatArray, FloatArray]:
            r, derivatives = self.residuals(theta)
            pull, slope = shape.prior(theta)
            return np.hstack([r * weights, pull]), np.hstack([derivatives * weights[:, None], slope])

        return Problem(weighted, np.append(shape.LOWER, -open_range), np.append(upper, open_range))

    def starts(self, shapes: FloatArray) -> FloatArray:
        """Every exponent of the grid with each of `shapes`, at scales that meet the curves' tails."""
        shared = np.array([[exponent, *rest] for rest in shapes for exponent in EXPONENTS])
        theta, scales = np.column_stack([shared, np.zeros(len(shared))]), []
        for x, span, structure in zip(self.x, self.spans, self.structures, strict=True):
            grid = np.linspace(-4, 4 + 4 * np.log(structure.m), 24)
            tail = slice(len(x) // 2, None)
            scales.append(
                [
                    np.mean(x[tail] - np.interp(-self.y[span][tail], -row, grid))
                    for row in shape.log_error(theta, grid, structure)[0]
                ]
            )
        return np.column_stack([shared, *scales])

    def sharp_starts(self, problem: Problem, smooth: Solutions) -> FloatArray:
        """The best staircases along the valley of the `smooth` fits: their cost is too jagged for descent."""
        nearby = smooth.best[0] + np.linspace(-0.06, 0.06, 25)
        exponents = np.append(nearby, np.linspace(shape.LOWER[0], shape.UPPER[0], 32))
        valley = smooth.parameters[np.argsort(smooth.parameters[:, 0])]
        scales = np.column_stack([np.interp(exponents, valley[:, 0], scale) for scale in valley.T[SHARED:]])
        theta = np.column_stack([exponents, np.tile(shape.SHARP_START, (len(exponents), 1)), scales])
        theta = theta.clip(problem.lower, problem.upper)
        own = np.arange(theta.shape[1]) >= SHARED
        squares = np.array(
            [problem.residuals(theta + offset * own)[0][:, : len(self.y)] ** 2 for offset in SCALE_OFFSETS]
        )
        costs = np.add.reduceat(
            squares, [span.start for span in self.spans], axis=2
        )  # (offsets, fits, curves)
        theta[:, SHARED:] += SCALE_OFFSETS[costs.argmin(0)]
        return theta[np.argsort(costs.min(0).sum(1))[:12]]


def explore(problem: Problem, starts: FloatArray) -> Solutions:
    return problem.polish(problem.solve(starts, hold_exponent=True, tolerance=1e-2, steps=15))


def search(points: Points, problem: Problem, dof: int) -> Solutions:
    """Minima over the whole range of exponents, for smooth and for sharp thresholds."""
    starts = points.starts(shape.SMOOTH_STARTS)
    found = explore(problem, starts)
    if found.best[1] < 0.3 and found.costs.min() < dof:
        return found
    rows = slice(len(starts) - len(EXPONENTS), len(starts))
    valley = Solutions(found.parameters[rows], found.costs[rows])
    valley += problem.solve(valley.best[None], steps=3)
    return problem.polish(
        found + problem.solve(points.sharp_starts(problem, valley), tolerance=1e-2, steps=15)
    )


def refit(
    points: Points, found: Solutions, variance: FloatArray, dof: int
) -> tuple[Problem, Solutions, FloatArray, int]:
    """For residuals above the noise: add the second stage if it halves them, and take what is left as noise.

    With the variances so raised, the prior has its due weight against a shape that is only roughly right.
    """
    upper = shape.UPPER
    if dof > 1:
        staged = explore(
            points.problem(variance, shape.TWO_STAGE_UPPER), points.starts(shape.TWO_STAGE_STARTS)
        )
        if staged.costs.min() / (dof - 1) < found.costs.min() / dof / 2:
            upper, found, dof = shape.TWO_STAGE_UPPER, found + staged, dof - 1
    variance = variance * max(1, found.costs.min() / dof)
    problem = points.problem(variance, upper)
    return problem, explore(problem, found.parameters), variance, dof


def require_fittable(curves: Sequence[Curve]) -> tuple[Structure, ...]:
    structures = tuple(curve.structure for curve in curves if curve.structure)
    if not curves or len(structures) < len(curves):
        raise InputError(
            "the finite-m model needs a Zipf grammar: give m, L and layer as columns or options."
        )
    if len(curves) > MAX_CURVES:
        raise InputError(
            f"{len(curves)} curves are above the limit of {MAX_CURVES} for a joint fit: give fewer."
        )
    if (m := min(structure.m for structure in structures)) < 3:
        raise InputError(f"m = {m} leaves no power law to fit: the finite-m model needs m >= 3.")
    counts, needed = [int(curve.usable.sum()) for curve in curves], shape.FREE + len(curves) + 1
    if sum(counts) < needed or min(counts) < 2:
        each = ", and 2 in each curve" if len(curves) > 1 else ""
        raise InputError(
            f"the finite-m model needs {needed} usable sizes{each}, not {' + '.join(map(str, counts))}: "
            "measure more sizes."
        )
    return structures


def fit_model(*curves: Curve) -> ModelFit:
    """Fit the finite-m model to one curve, or jointly to several that share the exponent and the shape.

    Of the grammar only `structure` is read, never the Zipf exponent.
    """
    structures = require_fittable(curves)
    curves = tuple(curve.coarsened(MAX_POINTS) for curve in curves)
    points, scatter = Points(curves, structures), Scatter.joined(curves)
    parameters = shape.FREE + len(curves)
    dof = len(points.y) - parameters
    variance = np.maximum(scatter.variance, POINT_ERROR**2)
    problem = points.problem(variance)
    found = search(points, problem, dof)

    # The test needs the residuals that are least by the measure of the seeds alone.
    tested = points.problem(scatter.variance).solve(found.best[None]) if scatter.variance.all() else found
    goodness = Goodness.of(points.residuals(tested.best[None])[0][0], scatter, parameters)
    if goodness.verdict != "consistent" and found.costs.min() > dof:
        problem, found, variance, dof = refit(points, found, variance, dof)

    best, residuals = found.best, points.residuals(found.best[None])[0][0]
    cost = float((residuals**2 / variance).sum())
    uncertainty = Uncertainty(scatter, variance, cost + EXPECTED_DOF, dof + EXPECTED_DOF)
    if not scatter.dof:  # with one seed, only the residuals tell how noisy the points are
        alone = Uncertainty(scatter, variance, cost, dof)
        uncertainty = max(uncertainty, alone, key=lambda candidate: candidate.allowance(variance))
    sensitivity = -problem.sensitivity(best)[:, : len(variance)] / np.sqrt(variance)
    # With one point to spare, the shape can pass through them all by luck.
    least = t_quantile(1 if (sparse := len(points.y) <= parameters + 1) else np.inf) ** 2
    ends = problem.profile(found, max(uncertainty.allowance(sensitivity[0]), least))
    x = np.concatenate(points.x)
    systematic = np.hypot(CORRECTION_ERROR * (best[0] + x @ points.y / (x @ x)), EXPONENT_ERROR)
    reach = np.hypot(np.array(ends) - best[0], systematic) * [-1, 1]
    low, high = np.clip(best[0] + reach, shape.LOWER[0], shape.UPPER[0]).tolist()
    learnt = max(
        shape.rules_learnt(best, own[-1] - log_scale, structure)
        for own, log_scale, structure in zip(points.x, best[SHARED:], structures, strict=True)
    )
    doubts = {
        f"allows {low:.2f} to {high:.2f}": low <= shape.LOWER[0] or high >= min(shape.UPPER[0], low + WIDEST),
        f"has about as many parameters as the {len(x)} usable sizes": sparse,
        "sees only the first two rules being learnt, which is no power law": learnt < FEWEST_RULES,
    }
    return ModelFit(
        Estimate(float(best[0]), low, high),
        next((text for text, applies in doubts.items() if applies), None),
        replace(goodness, rms=float(np.sqrt(np.mean(residuals**2)))),
        best[:SHARED],
        best[SHARED:] + points.centres,
        structures,
        sensitivity[SHARED:],
        uncertainty,
    )

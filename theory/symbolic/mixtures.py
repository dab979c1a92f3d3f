"""Sums of many exponentials in floats: short quadrature rules that stand in for long sums."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from zipf_rhm.arrays import FloatArray

RANK_NODES = 14
BIN_NODES = 10
BLOCK = 1 << 20
PANELS_PER_UNIT = 64
PANEL_NODES = 9
LOG_UNSEEN = -40.0  # a rule expected e^-40 times is as good as absent

Kernel = Callable[[FloatArray], FloatArray]


class Spectrum(NamedTuple):
    """A distribution of log-probabilities."""

    logs: FloatArray
    weights: FloatArray


def graded_edges(span: float) -> FloatArray:
    """Bin edges from 0 to `span`: one unit apart, and closer towards 0, where the far tail is decided."""
    edges = np.concatenate([[0], 2 ** np.arange(-10, 1, 0.5), np.arange(2, span + 1)])
    return np.append(edges[edges < span], span)


def gauss_rule(diagonal: FloatArray, off_diagonal: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights from the recurrences of orthogonal polynomials (Golub and Welsch), batched."""
    size = diagonal.shape[-1]
    jacobi = np.zeros((*diagonal.shape, size))
    index = np.arange(size)
    jacobi[..., index, index] = diagonal
    jacobi[..., index[1:], index[:-1]] = off_diagonal
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, vectors[..., 0, :] ** 2


def rank_rule(last: float, sigma: float) -> tuple[FloatArray, FloatArray]:
    """Ranks and multiplicities that sum a smooth function of k^-sigma over k = 1..last."""
    steepness = max(sigma, 1)
    ends = np.unique(
        np.append(np.floor(last * np.exp(-graded_edges(steepness * math.log(last)) / steepness)), 0)
    )
    starts, counts = ends[:-1] + 1, np.diff(ends)
    short = counts <= RANK_NODES
    singles = (starts[short, None] + np.arange(RANK_NODES))[np.arange(RANK_NODES) < counts[short, None]]
    # Gauss's rule for N equally spaced points needs no end corrections. Its polynomials are Gram's.
    N, j = counts[~short, None], np.arange(1, RANK_NODES)
    off_diagonal = j / 2 * np.sqrt((1 - (j / N) ** 2) / (4 * j**2 - 1))
    nodes, weights = gauss_rule(np.zeros((len(N), RANK_NODES)), off_diagonal)
    ranks = starts[~short, None] + (N - 1) / 2 + N * nodes
    return np.append(singles, ranks), np.append(np.ones(len(singles)), N * weights)


def bin_rule(logs: FloatArray, weights: FloatArray) -> Spectrum:
    """At most BIN_NODES atoms with the same first 2 BIN_NODES moments as these, by Lanczos's recurrence."""
    low, width, mass = logs.min(), np.ptp(logs), weights.sum()
    if len(logs) <= BIN_NODES:
        return Spectrum(logs, weights)
    points = (logs - low) / (width or 1)
    previous, vector = np.zeros_like(logs), np.sqrt(weights / mass)
    diagonal, norms = [], [0.0]
    for _ in range(BIN_NODES):
        residual = points * vector - norms[-1] * previous
        diagonal.append(residual @ vector)
        residual -= diagonal[-1] * vector
        norms.append(math.sqrt(residual @ residual))
        if norms[-1] < 1e-14:  # the bin has no further distinct atoms
            break
        previous, vector = vector, residual / norms[-1]
    nodes, shares = gauss_rule(np.array(diagonal), np.array(norms[1:-1]))
    return Spectrum(low + width * nodes.clip(0, 1), mass * shares)


def joined(parts: list[Spectrum]) -> Spectrum:
    return Spectrum(*map(np.concatenate, zip(*parts, strict=True)))


def compressed(spectrum: Spectrum, floor: float) -> Spectrum:
    """A short spectrum with the same averages of (1 - q)^P. Logs below `floor` are raised to it.

    For q below 0.1, (1 - q)^P is analytic in log q and at most 1 within 1.3 of the real axis. On bins of unit
    width, Gauss's rule of degree 19 therefore errs by less than 3e-14 of the mass.
    """
    kept = spectrum.weights > 0
    logs, weights = np.maximum(spectrum.logs[kept], floor), spectrum.weights[kept]
    bins = np.searchsorted(graded_edges(float(np.ptp(logs))), logs - logs.min()).astype(np.int16)
    order = np.argsort(bins, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(bins[order])) + 1)
    return joined([bin_rule(logs[index], weights[index]) for index in members])


def convolved(first: Spectrum, second: Spectrum, floor: float) -> Spectrum:
    """The spectrum of the product of two independent probabilities."""
    rows = max(1, BLOCK // len(second.logs))
    parts = []
    for start in range(0, len(first.logs), rows):
        logs = first.logs[start : start + rows, None] + second.logs
        weights = first.weights[start : start + rows, None] * second.weights
        parts.append(compressed(Spectrum(logs.ravel(), weights.ravel()), floor))
    logs, weights = parts[0] if len(parts) == 1 else compressed(joined(parts), floor)
    return Spectrum(logs, weights / weights.sum())


def product_spectrum(factors: list[tuple[Spectrum, int]], floor: float) -> Spectrum:
    """The spectrum of a product with `count` independent draws from each factor, by repeated squaring."""
    product = Spectrum(np.zeros(1), np.ones(1))
    for spectrum, count in factors:
        square = compressed(spectrum, floor)
        while count:
            if count % 2:
                product = convolved(product, square, floor)
            if count := count // 2:
                square = convolved(square, square, floor)
    return product


def summed(weights: FloatArray, rates: FloatArray, times: FloatArray, kernel: Kernel) -> FloatArray:
    blocks = np.array_split(times, len(times) * len(rates) // BLOCK + 1)
    return np.concatenate([kernel(block[:, None] * rates) @ weights for block in blocks])


def interpolated(weights: FloatArray, rates: FloatArray, times: FloatArray, kernel: Kernel) -> FloatArray:
    """`summed`, from Chebyshev fits of its logarithm on narrow panels of log time."""
    position = np.log(times) * PANELS_PER_UNIT
    first = math.floor(position.min())
    panel = (position - first).astype(np.intp)
    points = chebyshev.chebpts1(PANEL_NODES)
    grid = np.exp((first + np.arange(panel.max() + 1) + (points[:, None] + 1) / 2) / PANELS_PER_UNIT)
    samples = np.log(summed(weights, rates, grid.ravel(), kernel)).reshape(grid.shape)
    coefficients = np.linalg.solve(chebyshev.chebvander(points, PANEL_NODES - 1), samples)
    local = 2 * (position - first - panel) - 1
    values: FloatArray = np.exp(chebyshev.chebval(local, coefficients[:, panel], tensor=False))
    rough = (np.abs(coefficients[-1]) > 1e-12)[panel]
    values[rough] = summed(weights, rates, times[rough], kernel)
    return values


def mixture(weights: FloatArray, rates: FloatArray, times: FloatArray, kernel: Kernel) -> FloatArray:
    """The sum of weight * kernel(rate * time), for each time."""
    samples = PANEL_NODES * PANELS_PER_UNIT * (math.log(times.max()) - math.log(times.min()) + 1)
    method = interpolated if len(times) > 2 * samples and len(rates) > PANEL_NODES else summed
    return method(weights, rates, times, kernel)


def decay(weights: FloatArray, rates: FloatArray, times: FloatArray) -> FloatArray:
    """The sum of weight * exp(-rate * time), for each time."""
    times = times.clip(1e-300, 1e300)
    weights, rates = weights[weights > 0], rates[weights > 0]
    # Without its slowest exponential the sum stays positive and tame, however far the tail.
    slowest = rates.min()
    rest = mixture(weights, rates - slowest, times, lambda z: np.exp(-z))
    values: FloatArray = np.minimum(np.exp(-slowest * times) * rest, 1)
    return values

"""Sums of many exponentials in floats: short quadrature rules that stand in for long sums."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from zipf_rhm.arrays import FloatArray

RANK_NODES = 14
BIN_NODES = 10
BLOCK = 1 << 20
PANELS_PER_UNIT = 64
PANEL_NODES = 9
CONTINUUM = 2**24  # so many points share the rule of an interval
LOG_UNDERFLOW = -750.0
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


def gram_rule(points: Any, size: int) -> tuple[FloatArray, FloatArray]:
    """Gauss's rule for the mean over so many equally spaced points in (-1/2, 1/2), batched."""
    N, j = np.asarray(points, dtype=float)[..., None], np.arange(1, size)
    # It needs no end corrections. Its polynomials are Gram's.
    off_diagonal = j / 2 * np.sqrt((1 - (j / N) ** 2) / (4 * j**2 - 1))
    return gauss_rule(np.zeros((*N.shape[:-1], size)), off_diagonal)


def rank_rule(ends: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Ranks and multiplicities whose row i sums a smooth function over ends[i] < k <= ends[i+1]."""
    before, counts, j = ends[:-1, None], np.diff(ends), np.arange(RANK_NODES)
    ranks, weights = before + np.minimum(j + 1, counts[:, None]), (j < counts[:, None]).astype(float)
    long = counts > RANK_NODES
    sizes, copies = np.unique(np.minimum(counts[long], CONTINUUM), return_inverse=True)
    nodes, shares = (part[copies] for part in gram_rule(sizes, RANK_NODES))
    N = counts[long, None]
    ranks[long], weights[long] = before[long] + (N + 1) / 2 + N * nodes, N * shares
    return ranks, weights


def panel_ends(log_term: Kernel, last: float, floor: float, cuts: Iterable[float] = ()) -> FloatArray:
    """Panels from rank 0 to `last` on which a falling term is smooth, down to exp(floor).

    On each, the rank at most doubles and the logarithm falls by at most 1, and by less towards the last rank.
    """
    ends = np.unique(np.minimum([0, *2.0 ** np.arange(math.log2(last) + 1), *cuts], last))
    logs = np.maximum(log_term(np.maximum(ends, 1)), floor)
    while True:
        allowed = np.clip((logs[1:] - logs[-1]) / 2, 2**-10, 1) if logs[-1] > floor else 1
        wide = np.flatnonzero(
            (-np.diff(logs) > allowed) & (np.diff(ends) > np.maximum(RANK_NODES, 1e-15 * ends[1:]))
        )
        if not wide.size:
            return ends
        middles = np.floor((ends[wide] + ends[wide + 1]) / 2)
        ends = np.insert(ends, wide + 1, middles)
        logs = np.insert(logs, wide + 1, np.maximum(log_term(middles), floor))


def tail_sums(
    log_term: Kernel, K: FloatArray, beyond: Callable[[float], float], cuts: Iterable[float]
) -> FloatArray:
    """The sum of a falling term over the ranks above each K. `beyond` gives it for one whole K."""
    whole = np.ceil(K)
    last = max(1, whole.max())
    ends = np.union1d(panel_ends(log_term, last, LOG_UNDERFLOW, cuts), whole)
    ranks, weights = rank_rule(ends)
    panels = np.append((weights * np.exp(log_term(ranks))).sum(axis=1), beyond(last))
    sums: FloatArray = np.cumsum(panels[::-1])[::-1][np.searchsorted(ends, whole)]
    # Between the ranks, add what shifting every term gains. Far out, those gains telescope.
    steps, weights = (part.ravel() for part in rank_rule(np.append(0, 2.0 ** np.arange(17))))
    between = np.flatnonzero(whole != K)
    for rows in np.array_split(between, len(between) * len(steps) // BLOCK + 1) if between.size else ():
        low, high = K[rows], whole[rows]
        gains = np.exp(log_term(low[:, None] + steps)) - np.exp(log_term(high[:, None] + steps))
        sums[rows] += gains @ weights + (high - low) * np.exp(log_term((low + high + 1) / 2 + 2**16))
    return sums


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

"""The curve that the finite-m model fits. It is a heuristic: Eq. 6 with a soft threshold.

The rule of rank k is still unlearnt with probability exp(-(P f_k / scale)^b), and an input with an unlearnt
rule is wrong with a probability between 1 - 1/n_c and 1. b = inf is Eq. 6, whose scale is n_c m^(L-1), and
b = 1 is the softened curve. The two-stage form adds that the uniform layers are still unlearnt with
probability exp(-(P / (delay scale))^b).

The fit knows the curve only through the names in this module.
"""

from functools import cache

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.measured import Structure

# The parameters that curves may share are the exponent a/(1+a), ln b, the part of the lucky guesses that is
# lost, and ln(delay). ln(scale) follows them, and is each curve's own.
NO_DELAY = -30.0
LOWER = np.array([0.0, np.log(0.5), 0.0, NO_DELAY])
UPPER = np.array([0.95, np.log(200.0), 1.0, NO_DELAY])
TWO_STAGE_UPPER = np.append(UPPER[:-1], 5.0)
FREE = 2  # shared parameters that cost a degree of freedom: the guesses hardly move the curve

# Where searches start, less the exponent. The last smooth start leads the search for a staircase.
SMOOTH_STARTS = np.array([[0.0, 0.5, NO_DELAY], [np.log(3), 0.5, NO_DELAY]])
SHARP_START = np.array([np.log(40), 1.0, NO_DELAY])
TWO_STAGE_STARTS = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 1.5]])

PRIOR_SPREADS = np.array([0.3, 4.0, 0.5])  # of a/(1+a) about 1/2, of a about 0, and of 1/b about 1
RANK_RATIO = 1.04


def describe(shared: FloatArray) -> dict[str, float | None]:
    """The shared parameters as a reader wants them."""
    exponent, log_b, _, log_delay = shared
    return {
        "a": float(exponent / (1 - exponent)),
        "sharpness": float(np.exp(log_b)),
        "delay": float(np.exp(log_delay)) if log_delay > NO_DELAY else None,
    }


def rules_learnt(shared: FloatArray, log_x: float, structure: Structure) -> float:
    """The rank whose threshold lies at ln(P / scale) = `log_x`."""
    sigma, (log_rank, log_count) = 1 / (1 - shared[0]), rank_bins(structure.m)
    return float(np.exp((log_x - np.log(np.exp(log_count - sigma * log_rank).sum())) / sigma))


def prior(shared: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Extra residuals, (fits, 3), and their derivatives. They count only where the data say little.

    Without them a curve that is nearly all saturation and cut-off goes to a = 0, or to a = inf with one very
    slowly learnt rule, and a short curve is threaded through the steps of a staircase by luck.
    """
    exponent, softness = shared[:, 0], np.exp(-shared[:, 1])
    pulls = np.column_stack([exponent - 0.5, exponent / (1 - exponent), 1 - softness])
    derivatives = np.zeros((len(shared), 3, shared.shape[1]))
    derivatives[:, 0, 0], derivatives[:, 1, 0], derivatives[:, 2, 1] = 1, (1 - exponent) ** -2, softness
    return pulls / PRIOR_SPREADS, derivatives / PRIOR_SPREADS[:, None]


@cache
def rank_bins(m: int) -> tuple[FloatArray, FloatArray]:
    """ln(rank) and ln(count) of bins that cover ranks 1 to m, so that the cost grows as ln m.

    Ranks within 4% of each other share a bin: the first 25 stand alone.
    """
    count = int(np.log(m + 1.0) / np.log(RANK_RATIO)) + 2
    edges = np.unique(np.geomspace(1, m + 1.0, count).round())
    return np.log((edges[:-1] + edges[1:] - 1) / 2), np.log(np.diff(edges))


def log_error(
    theta: FloatArray, log_sizes: FloatArray, structure: Structure
) -> tuple[FloatArray, FloatArray]:
    """ln(error), (fits, n), and its derivatives, (fits, n, 5), for rows (shared parameters, ln scale)."""
    exponent, log_b, lost, log_delay, log_scale = theta.T[..., None]
    sigma, b, log_x = 1 / (1 - exponent), np.exp(log_b), log_sizes - log_scale
    log_rank, log_count = rank_bins(structure.m)
    mass = np.exp(log_count - sigma * log_rank)  # (fits, bins)
    total = mass.sum(1, keepdims=True)
    log_f = -sigma * log_rank - np.log(total)
    dlog_f = (mass @ log_rank)[:, None] / total - log_rank  # with respect to sigma

    log_z = (b * log_x)[:, :, None] + (b * log_f)[:, None]  # (fits, n, bins)
    z = np.exp(log_z.clip(-50, 5))  # the cap keeps the error above 0 past the last threshold
    unlearnt = np.exp((log_f + log_count)[:, None] - z)
    learning = unlearnt * z
    u = unlearnt.sum(2).clip(max=1 - 1e-15)
    log_stage = (b * (log_x - log_delay)).clip(-30, 5.5)
    stage = np.exp(log_stage)
    w = np.exp(-stage) * (log_delay > NO_DELAY)

    # The error is ceiling * (1 - e^-hazard), with hazard = -n ln(1 - u) - ln(1 - w).
    hazard = -structure.choices * np.log1p(-u) - np.log1p(-w)
    by_u, by_stage = structure.choices / (1 - u), w * stage / (1 - w)
    wrong, ceiling = -np.expm1(-hazard), 1 - (1 - lost) / structure.n_c
    derivatives = np.stack(
        [
            by_u * sigma**2 * (unlearnt @ dlog_f[..., None] - learning @ (b * dlog_f)[..., None])[..., 0],
            -by_u * np.einsum("ijk,ijk->ij", learning, log_z) - by_stage * log_stage,
            np.zeros_like(u),
            by_stage * b,
            (by_u * learning.sum(2) + by_stage) * b,
        ],
        axis=2,
    )
    derivatives *= (np.exp(-hazard) / wrong)[..., None]
    derivatives[..., 2] = 1 / (structure.n_c * ceiling)
    return np.log(ceiling * wrong), derivatives

"""The tail of a learning curve in floats, for fits and collapses, which must not wait for SymPy.

It is the softened curve with the data pooled over the n positions that share weights, and so a heuristic.
Sizes are x = P / `size_unit(rhm)`.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.grammar.rhm import RHM

TAIL_START = 10  # in x: before it the hierarchy itself is being learnt, of which the theory says nothing
TAIL_END = 0.001  # in error: below it, a few sentences and the moment at which training stopped decide

RANK_RATIO = 1.04  # ranks this close share a term, which costs 0.1% and makes a sum's cost grow as ln m
FAR_RANK = 1e15  # in units of m: beyond it, a weight has either vanished or become a pure power
LARGEST = 1e50  # keeps absurd depths within floats
LOG_NOTHING = -200.0  # exp() of less is slow, and adds nothing


@lru_cache(maxsize=64)
def rank_bins(first: float, last: float) -> tuple[FloatArray, FloatArray]:
    """The middle rank and the count of bins that cover the ranks from `first` to `last`."""
    count = int(math.log((last + 1) / first) / math.log(RANK_RATIO)) + 2
    edges = np.unique(np.geomspace(first, last + 1, count).round())
    return (edges[:-1] + edges[1:] - 1) / 2, np.diff(edges)


def spectrum(law: RuleLaw, m: int) -> tuple[FloatArray, FloatArray]:
    """f_k in each bin of ranks, and the bin's total probability."""
    ranks, counts = rank_bins(1.0, float(m))
    with np.errstate(invalid="ignore"):  # NaN where every weight underflows
        f = (weights := law.weights_at(ranks)) / (weights @ counts)
    return f, f * counts


def choices(rhm: RHM, layer: int | None = None) -> float:
    """n, the rules that a sentence draws from a layer: by default the rare one."""
    return float(min(rhm.choices(layer or rhm.rare_layer), LARGEST))


def _concentration(law: RuleLaw, m: int) -> float:
    """m F: how many times more signal passes through a layer of this law than through a uniform one."""
    return m * float(np.dot(*spectrum(law, m)))


def size_unit(rhm: RHM) -> float:
    """n_c over the product of the other layers' F. With one rare layer it is the paper's n_c m^(L-1)."""
    others = (rhm.law(layer) for layer in rhm.rare_layers if layer != rhm.rare_layer)
    return float(min(rhm.scale, LARGEST)) / math.prod(_concentration(law, rhm.m) for law in others)


def half_decades(rhm: RHM, start: float) -> list[float]:
    """Round values of the paper's P / (n_c m^(L-1)), such as 0.3, 1, 3 and 10, from x = `start` on.

    The two units differ only under several rare layers.
    """
    least = start * size_unit(rhm) / float(min(rhm.scale, LARGEST))
    return [x for power in range(-9, 9) for digit in (1, 3) if (x := float(f"{digit}e{power}")) >= least]


def tail_error(
    rhm: RHM, x: ArrayLike, sharpness: float = 1, *, law: RuleLaw | None = None, endless: bool = False
) -> FloatArray:
    """(1 - 1/n_c) (1 - (1 - u)^n), where u is the sum of f_k exp(-(n x f_k)^sharpness).

    Each non-uniform layer gives one factor (1 - u)^n. `law` takes the place of the rare layer's, and with
    `endless` the ranks go on to 1000 m. `x` is one-dimensional.
    """
    rare, log_known = rhm.rare_layer, np.zeros(1)
    laws = {layer: rhm.law(layer) for layer in rhm.rare_layers} | {rare: law or rhm.law(rare)}
    for layer, own in laws.items():
        f, mass = spectrum(own, rhm.m * 1000**endless)
        n = choices(rhm, layer)
        draws = n * np.asarray(x, float)[:, None]
        if layer != rare:
            draws *= _concentration(laws[rare], rhm.m) / _concentration(own, rhm.m)
        z = np.exp(np.minimum(sharpness * np.log(draws), 700)) * -(f**sharpness)
        u = np.exp(np.maximum(z, LOG_NOTHING, out=z), out=z) @ mass
        log_known = log_known + n * np.log1p(-np.minimum(u, 1 - 1e-15))
    return np.asarray((1 - 1 / rhm.n_c) * -np.expm1(log_known))


def missing_share(law: RuleLaw, m: int) -> float | None:
    """The probability of the ranks beyond m if the law went on for ever; None if its sum diverges.

    For a Zipf law it is zeta(1+a, m+1) / zeta(1+a), the finite-m term of the Euler-Maclaurin series.
    """
    ranks, counts = rank_bins(m + 1.0, far := m * FAR_RANK)
    missing = float(law.weights_at(ranks) @ counts)
    last, later = law.weights_at(np.array([far, math.e * far]))
    if later > 0:
        if (sigma := math.log(last / later)) <= 1 + 1e-9:
            return None
        missing += last * far / (sigma - 1)
    ranks, counts = rank_bins(1.0, float(m))
    return missing / (missing + float(law.weights_at(ranks) @ counts))


def with_all_ranks(
    rhm: RHM, missing: float, x: FloatArray, error: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The size and the error that a measured point would have at infinite m, given the `missing_share`.

    It holds while the last rank is unlearnt, since the missing ranks are then unlearnt too.
    """
    n, wrong = choices(rhm), np.minimum(error / (1 - 1 / rhm.n_c), 1 - 1e-15)
    return x / (1 - missing), -np.expm1(np.log1p(-wrong) + n * math.log1p(-missing))


def asymptote(rhm: RHM, law: RuleLaw, alpha: float, x: FloatArray) -> FloatArray:
    """n Gamma(1 + alpha) c (n x)^-alpha: `tail_error` at infinite m, for f_k that end as a power of k.

    With f_k = A k^-(1+a), c is A^(1/(1+a)) / a, which for a Zipf law is the paper's missing constant.
    """
    sigma, n = 1 / (1 - alpha), choices(rhm)
    f, _ = spectrum(law, rhm.m)
    # Far enough for a head to be forgotten, and near enough for the weight not to underflow.
    first, far = law.weights_at(np.array([1, rank := 1e200 ** (1 / max(sigma, 20))]))
    root = (f[0] * (1 - (missing_share(law, rhm.m) or 0)) * far / first) ** (1 / sigma) * rank
    return np.asarray(n * math.gamma(1 + alpha) * root / (sigma - 1) * (n * x) ** -alpha)

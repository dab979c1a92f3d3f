"""The paper's assumption, tested rule by rule: is rule k learnt at P_k = n_c m^(L-1) / f_k?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.theory.curves import tail
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.learning_sizes import crossing
from zipf_rhm.validation.fitting.rescaling import Z_TOLERANCE
from zipf_rhm.validation.fitting.scatter import t_quantile
from zipf_rhm.validation.fitting.tail_shape import TailShape
from zipf_rhm.validation.fitting.verdict import VERBS, agreement
from zipf_rhm.validation.measured import MeasuredCurve

LEARNT = 0.4  # of the error of guessing: near exp(-1), where the softened curve has its threshold
GAMMA_TOLERANCE = 0.2  # gamma divides the exponent, so this moves one of 1/2 by about 0.1
DRIFT = 0.3  # of ln(n x f_k) at the threshold, from one end of a sweep to the other
FEWEST_THRESHOLDS = 3


@dataclass(frozen=True, eq=False, repr=False)
class RankErrors:
    """One curve's errors by the rarest rank of a sentence, averaged over seeds."""

    curve: MeasuredCurve
    ranks: IntArray  # (ranks,)
    probabilities: FloatArray  # (ranks,): f_k
    sightings: FloatArray  # (sizes, ranks): n x f_k
    errors: FloatArray  # (sizes, ranks): the error over chance; NaN where it was not measured
    learnt_at: FloatArray  # (ranks,): the measured P_k; NaN where the sizes do not bracket it
    sizes: FloatArray  # (sizes,)
    by_seed: FloatArray  # (seeds, sizes, ranks): what `errors` is the mean of
    rhm: RHM

    @property
    def tail_start(self) -> float:
        """The size from which rules are learnt one by one, and no longer together with the hierarchy."""
        shape, curve = TailShape(self.rhm), self.curve
        late = curve.sizes[shape.has_begun(curve.sizes / shape.unit, curve.mean)]
        return float(late[0]) if len(late) else np.inf

    def __repr__(self) -> str:
        return f"RankErrors({self.curve.label}: {len(self.ranks)} ranks at {len(self.sizes)} sizes)"


@dataclass(frozen=True, eq=False, repr=False)
class RuleByRule:
    """The measured law P_k ~ n_c m^z / f_k^gamma. The paper has gamma = 1 and z = L - 1.

    `constant` is the typical n x f_k at which a rule is learnt; the paper's threshold would make it n.
    `overlap` is the RMS gap in error over chance between the ranks and their common curve in n x f_k.
    """

    curves: tuple[RankErrors, ...]
    gamma: Estimate | None
    z: Estimate | None
    expected_z: int
    constant: float | None
    overlap: float | None
    agrees: bool | None
    statement: str
    law: "Thresholds"

    def learnt_at(self, rhm: RHM, f: FloatArray) -> FloatArray:
        """The measured law's P_k for rules of probability `f`, in one of the curves' models."""
        basis = self.law.basis_at(np.log(f), np.full(len(f), np.log(rhm.m)))
        return np.asarray(np.exp(basis @ self.law.solve(self.law.heights)) * height_unit(rhm))

    def __repr__(self) -> str:
        return self.statement


def mean_over_seeds(errors: FloatArray) -> FloatArray:
    counts = np.isfinite(errors).sum(0)
    return np.asarray(np.nansum(errors, 0) / np.where(counts, counts, np.nan))


def thresholds(sizes: FloatArray, by_seed: FloatArray) -> FloatArray:
    """For each rank, the size at which the mean error falls through `LEARNT`; NaN if it is not bracketed."""

    def straightened(errors: ArrayLike) -> FloatArray:
        # Linear in ln P for any exp(-(P / P_k)^b), so that sparse sizes interpolate well.
        return np.asarray(-np.log(-np.log(np.clip(errors, 0.001, 0.95))))

    level, columns = float(straightened(LEARNT)), straightened(mean_over_seeds(by_seed)).T
    return np.array([crossing(sizes[np.isfinite(y)], y[np.isfinite(y)], level) for y in columns])


def rank_errors(curve: MeasuredCurve) -> RankErrors | None:
    table, rhm = curve.by_rank, curve.known_rhm
    if table is None or rhm is None or curve.task != "class" or not rhm.rare_layers:
        return None
    if (table := table[table["rank"].between(1, rhm.m)]).empty:
        return None
    (_, seed), (sizes, size), (ranks, rank) = (
        np.unique(table[name].to_numpy(), return_inverse=True) for name in ("seed", "P", "rank")
    )
    by_seed = np.full((seed.max() + 1, len(sizes), len(ranks)), np.nan)
    by_seed[seed, size, rank] = table["error"].to_numpy(float) / (1 - 1 / rhm.n_c)
    sizes, ranks = sizes.astype(float), ranks.astype(int)
    f = rhm.probabilities[rhm.rare_layer - 1][ranks - 1]
    sightings = tail.choices(rhm) * np.outer(sizes / tail.size_unit(rhm), f)
    return RankErrors(
        curve, ranks, f, sightings, mean_over_seeds(by_seed), thresholds(sizes, by_seed), sizes, by_seed, rhm
    )


def scatter_about_one_curve(curves: Sequence[RankErrors]) -> float | None:
    """The RMS gap, in the tail, between the points and one cubic in ln(n x f_k).

    Only points where a rule is being learnt count: at either end, all ranks agree trivially.
    """
    late = [part.sizes >= part.tail_start for part in curves]
    z = np.concatenate([part.sightings[rows].ravel() for part, rows in zip(curves, late, strict=True)])
    errors = np.concatenate([part.errors[rows].ravel() for part, rows in zip(curves, late, strict=True)])
    if (counted := np.isfinite(errors) & (z > 0.1) & (z < 10)).sum() < 8:
        return None
    basis = np.vander(np.log(z[counted]), 4)
    return float(np.std(errors[counted] - basis @ np.linalg.lstsq(basis, errors[counted])[0]))


def height_unit(rhm: RHM) -> float:
    """n_c / n. With several rare layers it also takes out their F, which leaves the same power of m."""
    return rhm.n_c * tail.size_unit(rhm) / rhm.scale / tail.choices(rhm)


class Thresholds:
    """The regression of ln(n P_k / n_c) on ln f_k and ln m, over the rules learnt after the hierarchy."""

    def __init__(self, curves: Sequence[RankErrors]) -> None:
        self.curves = curves
        self.log_f = np.log(np.concatenate([part.probabilities for part in curves]).clip(min=1e-300))
        self.log_m = np.concatenate([np.full(len(part.ranks), np.log(part.rhm.m)) for part in curves])
        self.heights = self.heights_of([part.learnt_at for part in curves])
        late = [part.learnt_at >= part.tail_start for part in curves]
        self.counted = np.concatenate(late)
        self.has_z = len(set(self.log_m[self.counted])) > 1

    def heights_of(self, learnt_at: Sequence[FloatArray]) -> FloatArray:
        pairs = zip(learnt_at, self.curves, strict=True)
        return np.asarray(np.log(np.concatenate([P / height_unit(part.rhm) for P, part in pairs])))

    def basis_at(self, log_f: FloatArray, log_m: FloatArray) -> FloatArray:
        return np.column_stack([-log_f, *[log_m] * self.has_z, np.ones(len(log_f))])

    @property
    def basis(self) -> FloatArray:
        return self.basis_at(self.log_f, self.log_m)

    def solve(self, heights: FloatArray) -> FloatArray:
        """gamma, z if there are several m, and the intercept. A NaN takes the value from all seeds."""
        heights = np.where(np.isfinite(heights), heights, self.heights)
        return np.asarray(np.linalg.pinv(self.basis[self.counted]) @ heights[self.counted])

    def half_widths(self) -> FloatArray:
        """Three parts in quadrature: the seeds, by a jackknife; the residuals; and a drift."""
        basis, best = self.basis[self.counted], self.solve(self.heights)
        residuals, dof = self.heights[self.counted] - basis @ best, len(basis) - len(best)
        squares = (
            t_quantile(dof) ** 2 * residuals @ residuals / dof * np.diag(np.linalg.pinv(basis.T @ basis))
        )
        variance, seed_dof = np.zeros(len(best)), 0
        for index, part in enumerate(self.curves):
            if (seeds := len(part.by_seed)) > 1:
                learnt_at, others = [each.learnt_at for each in self.curves], []
                for seed in range(seeds):
                    learnt_at[index] = thresholds(part.sizes, np.delete(part.by_seed, seed, 0))
                    others.append(self.solve(self.heights_of(learnt_at)))
                variance, seed_dof = variance + (seeds - 1) * np.var(others, 0), seed_dof + seeds - 1
        if seed_dof:
            squares += t_quantile(seed_dof) ** 2 * variance
        # The threshold drifts with x for reasons of its own, and over a short range that passes for a power.
        log_x = self.heights - (self.curves[0].rhm.L - 1) * self.log_m
        drift = self.solve(DRIFT * log_x / max(np.ptp(log_x[self.counted]), 1e-9))
        return np.asarray(np.sqrt(squares + drift**2))


def rule_by_rule(family: Sequence[MeasuredCurve]) -> RuleByRule | None:
    """The law of P_k over curves that differ only in m; None if their runs hold no errors by rank."""
    if not (curves := tuple(filter(None, map(rank_errors, family)))):
        return None
    expected_z, law = curves[0].rhm.L - 1, Thresholds(curves)
    statement = (
        "Rule by rule, the sizes bracket the learning of too few rules to test P_k ~ 1/f_k: add larger ones."
    )
    found = RuleByRule(
        curves, None, None, expected_z, None, scatter_about_one_curve(curves), None, statement, law
    )
    if law.counted.sum() < FEWEST_THRESHOLDS + law.has_z or np.ptp(law.log_f[law.counted]) < np.log(2):
        return found
    estimates = list(map(Estimate.around, law.solve(law.heights), law.half_widths()))
    gamma, z = estimates[0], estimates[1] if law.has_z else None
    # The constant is that of the paper's own powers: with the fitted ones it would hang on the unit of f_k.
    constant = float(np.exp((law.heights + law.log_f - expected_z * law.log_m)[law.counted].mean()))
    answers = [agreement(gamma, 1, GAMMA_TOLERANCE)]
    statement = (
        f"Rule by rule, P_k ~ f_k^-gamma{' m^z' * law.has_z}: gamma = {gamma:.2f} {VERBS[answers[0]]} 1"
    )
    if z:
        answers.append(agreement(z, expected_z, Z_TOLERANCE))
        statement += f", and z = {z:.2f} {VERBS[answers[1]]} L - 1 = {expected_z}"
    agrees = False if False in answers else None if None in answers else True
    return replace(found, gamma=gamma, z=z, constant=constant, agrees=agrees, statement=statement + ".")

"""The trend of one layer: its inverse, the window in which it shows the exponent, and softer thresholds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves import series, window
from zipf_rhm.theory.curves.asymptotics import variables
from zipf_rhm.theory.curves.asymptotics.leading import leading
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.derivation import direct_sums
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.example import QUADRATURE, SUMS, LawExample
from zipf_rhm.theory.derivation.series_steps import large_rank
from zipf_rhm.theory.derivation.steps import Step, equal, near
from zipf_rhm.theory.symbolic.implicit import Root, TailIntegral
from zipf_rhm.theory.symbolic.nodes import substitute

CHOICES = (3, 8)
SMALL_MASS = mp.mpf("1e-14")
t = sp.Symbol("t", positive=True)


def trend_at(own: LawExample, rank: Any) -> Any:
    return own.sums.integral(rank, own.m + 0.5) / own.sums.H


def drain_at(own: LawExample, rank: Any) -> Any:
    """-d(trend) / d ln(x)."""
    sums = own.sums
    return sums.weight(rank) / sums.H / mp.diff(lambda k: mp.log(sums.size(k)), rank, direction=1)


def trend_steps(own: LawExample) -> Iterator[Step]:
    decay, U, points = own.decay, own.symbol("U"), own.points[:2]
    end = own.model.m + sp.S.Half
    yield own.step(
        name="trend",
        text="Without its steps, the lost mass is the integral from the real rank"
        + (" on." if end is sp.oo else " to $m + 1/2$, where the midpoint rule ends the sum."),
        working=(equal(U, sp.Integral(own.w(t), (t, own.kappa, end)) / own.H),),
        symbol=U,
        expression=own(decay.trend - own.route.end),
        method="asymptotic",
        rests_on=("lost mass",),
        assumptions=large_rank(own),
        checks=[
            *(own.check(QUADRATURE, trend_at(own, point.kappa), point) for point in points),
            *(
                own.check(SUMS, own.lost(p), p, tolerance=own.sums.weight(p.kappa) / own.sums.H)
                for p in points
            ),
        ],
    )
    yield own.step(
        name="rate of the trend",
        text=r"As $\ln x$ grows, the trend loses the probability at the cut times the speed of the real "
        "rank.",
        symbol=own.symbol("J"),
        expression=own(decay.drain),
        method="exact",
        rests_on=("trend",),
        checks=[own.check("a numerical derivative", drain_at(own, point.kappa), point) for point in points],
    )
    inverse, rank = (
        own(substitute(decay.inverse_trend, {variables.u: U + own.route.end})),
        own.symbol("kappa_U"),
    )
    implicit = decay.inverse_trend.has(Root)
    threshold = own(decay.size(variables.kappa)).xreplace({own.kappa: rank})
    yield own.step(
        name="inverse",
        text="Solve the trend for the rank, and take its threshold. This is the size at which the lost "
        f"mass is {own.math(U)}, which a target error fixes." + " There is no closed form." * implicit,
        symbol=own.symbol("x_U"),
        working=(equal(sp.Integral(own.w(t), (t, rank, end)), own.H * U),),
        expression=inverse,
        abbreviations={inverse: threshold} if implicit else {},
        method="exact",
        checks=[
            own.check(
                "the size at which quadrature gave this mass",
                own.sums.size(p.kappa),
                p,
                at={U: trend_at(own, p.kappa)},
            )
            for p in points[: 1 if decay.inverse_trend.has(TailIntegral) else 2]
        ],
    )


def window_steps(own: LawExample) -> Iterator[Step]:
    """Each end is a size if the trend has a closed inverse, and otherwise the mass that is lost there."""
    decay, sums, d = own.decay, own.sums, own.example.symbol("d")
    closed = not decay.inverse_trend.has(Root)
    letter, words = ("x", "size") if closed else ("U", "lost mass of the unending law")

    def expressed(mass: sp.Expr) -> sp.Expr:
        return own(substitute(decay.inverse_trend, {variables.u: mass}) if closed else mass)

    def check(kappa: Any, H: Any, at: dict[sp.Symbol, Any], share: Any) -> Check:
        """The end must be at this rank, but for a relative error in the mass."""
        mass = sums.integral(kappa) / H
        slope = drain_at(own, kappa) * sums.H / H / mass
        reference = sums.rarity(H / sums.weight(kappa)) if closed else mass
        allowed = reference * mp.expm1(share / slope if closed else share)
        return Check("a numerical derivative", reference, {own.H: H, **at}, allowed)

    def flattening(n: int) -> Any:
        return 1 - mp.diff(lambda y: mp.log(direct_sums.error([(mp.exp(y), n)])), mp.log(SMALL_MASS))

    kappa = own.points[0].kappa
    if own.choices > 1:
        mass, u = window.saturated_mass(own.n, d), own.u
        yield own.step(
            name="window start",
            text=f"Saturation multiplies the slope by the factor below. From this {words} on, it is within "
            f"a share {own.math(d)} of 1.",
            working=(near(own.n * u * (1 - u) ** (own.n - 1) / (1 - (1 - u) ** own.n), 1 - d * u / mass),),
            symbol=own.symbol(f"{letter}_low"),
            expression=expressed(mass),
            method="asymptotic",
            rests_on=("inverse",),
            assumptions=(rf"${own.math(d)[1:-1]} \ll 1$", "the last rank is far away"),
            checks=[
                check(
                    kappa,
                    sums.integral(kappa) / SMALL_MASS,
                    {own.n: mp.mpf(n), d: flattening(n)},
                    10 * n * SMALL_MASS,
                )
                for n in CHOICES
            ],
        )
    if own.m <= (100 if decay.pace == "fast" else 10**15):
        end, U, last = own.route.end, own.symbol("U"), own.m + 0.5
        late = [max(decay.first, last - share * min(own.length(last), last / 2)) for share in (0.5, 1)]
        yield own.step(
            name="window end",
            text=f"Finite $m$ multiplies the slope by the factor below. Up to this {words}, it is within a "
            f"share {own.math(d)} of 1. The exponent shows only between the two ends, which is often "
            "nowhere.",
            working=(equal((U + own(end)) / U, 1 + d),),
            symbol=own.symbol(f"{letter}_high"),
            expression=expressed(window.steepened_mass(end, d)),
            method="exact",
            rests_on=("inverse",),
            checks=[
                check(rank, sums.H, {d: sums.integral(last) / sums.integral(rank, last)}, 0) for rank in late
            ],
        )


def summed_damping(alpha: float) -> Any:
    """Softened steps over sharp ones, summed over Zipf's law with this exponent, to about 1e-8."""
    sigma = 1 / (1 - alpha)
    a, kappa = alpha * sigma, 50 * sigma
    last = int(kappa * 1000 ** (1 / sigma))
    rates = np.exp(np.minimum(-sigma * np.log(np.arange(1, last + 1) / kappa), 700))
    end = (last + 0.5) / kappa
    rest = end**-a * (1 / a - end**-sigma / (a + sigma) + end ** (-2 * sigma) / (2 * (a + 2 * sigma)))
    return mp.mpf(a * (rates @ np.exp(-rates) / kappa + rest))


def softened_steps(own: LawExample) -> Iterator[Step]:
    """For a power of k + q under the paper's threshold."""
    if own.decay.shift is None or own.model.threshold_rule != PAPERS_RULE:
        return
    found, z = leading(own.decay), sp.Symbol("z", positive=True)
    alpha, c = own(found.exponent), own.symbol("c")
    exponent = own.example.real(alpha)
    for name, pooled, text, assumption in (
        (
            "softened",
            False,
            "A soft threshold averages the sharp curve over sizes $x/z$. That keeps the exponent, and "
            "changes the amplitude $A$ of the error. With guessing, the error is $(1 - 1/n_c) A "
            r"x^{-\alpha}$.",
            "a rule stays unresolved with probability $e^{-x f_k}$",
        ),
        (
            "smooth",
            True,
            "Pooling multiplies $x$ by $n$, so the amplitude grows more slowly than $n$. The uniform "
            "layers die off exponentially and leave no trace in the tail.",
            "the $n$ positions that share weights pool their data",
        ),
    ):
        references = {
            n: n * 2 * summed_damping(float(exponent)) * mp.power(n, -exponent * pooled) for n in CHOICES
        }
        yield own.step(
            name=f"{name} amplitude",
            text=text,
            working=(equal(sp.Integral(z**alpha * sp.exp(-z), (z, 0, sp.oo)), series.damping(alpha)),)
            * (not pooled),
            symbol=own.symbol(f"A_{name}"),
            expression=series.soft_amplitude(c, alpha, own.n, pooled),
            method="heuristic",
            rests_on=("exponent",),
            assumptions=(assumption, *large_rank(own)),
            checks=[Check(SUMS, value, {own.n: n, c: 2}, value / 10**5) for n, value in references.items()],
        )

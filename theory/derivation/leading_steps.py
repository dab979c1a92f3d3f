"""One layer at large sizes: its exponent, its amplitude, and whatever is no power law."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.asymptotics import variables
from zipf_rhm.theory.curves.asymptotics.decay import Decay
from zipf_rhm.theory.curves.asymptotics.leading import Crossover, leading, ruling, unconditional_exponent
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.direct_sums import DirectSums, integral
from zipf_rhm.theory.derivation.example import (
    FAR_RANKS,
    LIMIT_DIGITS,
    QUADRATURE,
    SETTLED,
    SUMS,
    LawExample,
    Point,
)
from zipf_rhm.theory.derivation.series_steps import conditions, large_rank
from zipf_rhm.theory.derivation.steps import Step, equal, in_order, near
from zipf_rhm.theory.symbolic.antiderivatives import antiderivative
from zipf_rhm.theory.symbolic.expansions import NoExpansion, Series
from zipf_rhm.theory.symbolic.forms import exponential
from zipf_rhm.theory.symbolic.implicit import Root, falling_integral, zero_of
from zipf_rhm.theory.symbolic.scales import ONE, iterated_log, over, written
from zipf_rhm.theory.symbolic.symbols import k

FAR = "the unending law at a far rank"
SHOWN_TERMS = 2
PURE = 1e-7  # the tolerance for a pure power, which has no correction to wait for
t = sp.Symbol("t", positive=True)


def far_point(own: LawExample, sums: DirectSums, rank: int) -> dict[sp.Symbol, Any]:
    with own.far_precision(rank):
        # A mantissa of full length carries the precision into SymPy.
        return {own.x: sums.size(mp.mpf(rank)) * (1 + mp.eps), own.H: sums.H}


def far_value(own: LawExample, expression: sp.Expr, sums: DirectSums, rank: int) -> Any:
    with own.far_precision(rank):
        return own.example.real(expression, far_point(own, sums, rank))


def rank_series_step(own: LawExample) -> Iterator[Step]:
    try:
        series = own.decay.rank_series(SHOWN_TERMS)
        # Where the next term is smaller by a power of x, its order will do, and its constant is costly.
        by_a_power = series.error is not None and 0 in dict(over(series.error, series.terms[-1][0]))
        series = series if by_a_power else own.decay.rank_series(SHOWN_TERMS + 1)
    except NoExpansion:
        return
    found = [own(own.decay.oriented(term)) for term in series.written(variables.x)]
    shown, following = found[:SHOWN_TERMS], sp.Add(*found[SHOWN_TERMS:])
    if by_a_power and series.error is not None:
        following = own(written(series.error, variables.x))
    checks: list[Check] = []
    for rank in (1000, 10**6, *FAR_RANKS["slow"]):
        last, omitted = (abs(far_value(own, term, own.sums, rank)) for term in (shown[-1], following))
        if by_a_power and omitted > last / 10**5 and rank != FAR_RANKS["slow"][-1]:
            continue
        # Series in logarithms settle so slowly that the next term alone is no guide.
        allowed = 2 * omitted if omitted < last / 10 else last + omitted
        allowed = SETTLED * last if by_a_power else allowed
        if allowed < SETTLED * rank or checks or rank == FAR_RANKS["slow"][-1]:
            checks.append(
                Check(
                    "the rank at whose threshold $x$ was set", rank, far_point(own, own.sums, rank), allowed
                )
            )
        if len(checks) == 2 or (checks and rank > 10**50):
            break
    yield own.step(
        name="rank series",
        text="Take logarithms of the equation for the rank until one term leads, and solve for that term. "
        "Each round of Newton's method on what is left over then gives one more.",
        symbol=own.symbol("kappa_series"),
        expression=in_order(shown),
        method="asymptotic",
        rests_on=("rank",),
        assumptions=large_rank(own),
        checks=checks,
    )


def far_slope(own: LawExample, sums: DirectSums, rank: int) -> Any:
    """-d ln(trend) / d ln(x), from the trend's own derivative and a difference quotient of the size."""
    with own.far_precision(rank), mp.extraprec(60):
        step = own.length(rank) * mp.ldexp(1, -40)
        per_rank = mp.log(sums.size(rank + step) / sums.size(mp.mpf(rank))) / step
    return sums.weight(rank) / (sums.H * own.far_trend(rank, sums) * per_rank)


def exponent_check(own: LawExample, sums: DirectSums, decay: Decay) -> list[Check]:
    if decay.ripples:
        low, high = FAR_RANKS["slow"][:4:3]
        slope = mp.log(own.far_trend(low, sums) / own.far_trend(high, sums)) / mp.log(
            sums.size(high) / sums.size(low)
        )
        return [Check(f"the mean slope of {FAR}", slope, tolerance=SETTLED * slope)]
    rank = own.settled(lambda rank: far_slope(own, sums, rank), floor=0.1)
    slope = far_slope(own, sums, rank)
    return [
        Check(
            f"the slope of {FAR}",
            slope,
            tolerance=SETTLED * (max(slope, 0.1) if leading(decay).slow else slope),
        )
    ]


def exponent_steps(own: LawExample) -> Iterator[Step]:
    decay = ruling(own.decay)
    if not decay.converges:
        return
    try:
        found = leading(decay)
    except InputError:
        return
    sums = own.sums if decay is own.decay else own.sums_of(decay)
    alpha, c, ripples = own.symbol("alpha"), own.symbol("c"), decay.ripples
    weight = own(Series((decay.leading_weight,)).written(k)[0], decay)
    length = own(decay.oriented(decay.tail_length), decay)
    rank = own.settled(lambda r: own.far_trend(r, sums) / far_value(own, own(found.term, decay), sums, r))
    trend, at = own.far_trend(rank, sums), far_point(own, sums, rank)
    source = (
        "the law before its crossover, since the rules end before it"
        if decay is not own.decay
        else "the weight"
    )
    if not ripples:
        yield own.step(
            name="leading behaviour",
            text=f"At large ranks, the integral of {source} is the weight times the number of ranks over "
            "which it falls. Put in the leading terms of the real rank and of its probability. This "
            "is the mean over a step.",
            working=(
                *[near(own.w(k), weight)] * (weight != own(decay.weight, decay) or decay is not own.decay),
                near(sp.Integral(own.w(t), (t, k, sp.oo)), length * own.w(k)),
                near(own.kappa, own(decay.oriented(decay.rank_series(1).written(variables.x)[0]), decay)),
            ),
            symbol=own.symbol("u_mean"),
            expression=own(found.term, decay),
            method="asymptotic",
            assumptions=(*large_rank(own), *conditions(own)),
            checks=[Check(f"the integral of {FAR}", trend, at, SETTLED * trend)],
        )
    if found.exponent is sp.oo:
        return
    yield own.step(
        name="exponent",
        text="The weight ripples about a power of $k$, and the lost mass about the power of $x$ that this "
        "gives."
        if ripples
        else f"This is the power of $1/{own.math(own.x)[1:]} in the last step."
        + " It is the paper's exponent." * own.is_papers
        + " It is 0: there is no power law." * (found.exponent == 0),
        symbol=alpha,
        expression=unconditional_exponent(decay),
        method="exact",
        rests_on=("rank" if ripples else "leading behaviour",),
        equation="Eq. 25" if own.is_papers else None,
        checks=exponent_check(own, sums, decay),
    )
    if ripples:
        return
    amplitude = own(found.amplitude, decay)
    measured = trend / far_value(own, own(found.term / found.amplitude, decay), sums, rank)
    yield own.step(
        name="amplitude",
        text="This is the constant in front."
        + " The paper leaves it open in Eq. 20, and sets it to 1 in Eq. 7." * own.is_papers,
        symbol=c,
        expression=own.route.constant(amplitude.xreplace({own.H: variables.H})),
        paper=sp.S.One if own.is_papers else None,
        method="exact",
        rests_on=("leading behaviour",),
        equation="Eq. 20" if own.is_papers else None,
        checks=[
            Check(
                f"the integral of {FAR}",
                measured * rescaling(own, amplitude, sums),
                tolerance=(PURE if decay.shift is not None else SETTLED) * measured,
            )
        ],
    )
    if found.slow != ONE:
        measured = trend / far_value(own, own(found.term / found.factor, decay), sums, rank)
        only_logs = all(isinstance(base, int) for base, _ in found.slow)
        yield own.step(
            name="logarithm" if only_logs else "slow factor",
            text="This factor changes more slowly than any power. It leaves the exponent as it is, but "
            "moves the slope that is measured at any finite size.",
            symbol=own.symbol("ell"),
            expression=own(found.factor, decay),
            method="exact",
            rests_on=("leading behaviour",),
            checks=[Check(f"the integral of {FAR}", measured, at, SETTLED * measured)],
        )


def rescaling(own: LawExample, amplitude: sp.Expr, sums: DirectSums) -> Any:
    """From the normalisation of `sums`, which may be those of the early law, to the layer's own."""
    return own.example.real(amplitude, {own.H: own.sums.H}) / own.example.real(amplitude, {own.H: sums.H})


def periodic_step(own: LawExample) -> Step:
    rate = own(own.decay.rate)
    ratio = exponential(-rate)

    def measured(point: Point) -> Any:
        with mp.workdps(LIMIT_DIGITS):
            return own.lost(point) * own.sums.H / integral(own.sums.weight, point.kappa, mp.inf)

    def points(rank: int) -> list[Point]:
        with own.far_precision(rank):
            return own.around(rank)

    rank = own.settled(lambda rank: measured(points(rank)[0]))
    return own.step(
        name="periodic factor",
        text="The steps do not fade as the size grows: the lost mass stays its mean times this factor. It "
        "repeats with every rule, so it is periodic in the logarithm of the probability at the cut. "
        "In the limit:",
        working=(
            sp.Lt(ratio / (1 - ratio), own.u / own.f, evaluate=False),
            sp.Le(own.u / own.f, 1 / (1 - ratio), evaluate=False),
        ),
        symbol=own.symbol("phi"),
        expression=rate * ratio**own.theta / (1 - ratio),
        method="asymptotic",
        rests_on=("leading term",),
        assumptions=large_rank(own),
        checks=[
            Check(
                f"the sum over the integral, for {FAR}",
                value,
                {own.theta: mp.fsub(p.K + 1, p.kappa, exact=True)},
                SETTLED * value,
                where=p.where,
            )
            for p, value in ((p, measured(p)) for p in points(rank))
        ],
    )


def crossover_steps(own: LawExample, found: Crossover) -> Iterator[Step]:
    early, late = own.example.function(found.early.plain(found.early.weight)), own.sums.weight
    cut_off = not own.decay.weight.is_Add and not found.ratio.equals(
        own.decay.weight / found.early.weight - 1
    )

    def change(rank: Any) -> Any:
        return mp.log(early(rank) / late(rank)) if cut_off else late(rank) / early(rank) - 1

    # Below rank 1 the two terms may have crossed once before.
    rank = mp.exp(zero_of(lambda y: change(mp.exp(y)) - 1, mp.mpf(0 if change(mp.one) < 1 else -30)))
    yield own.step(
        name="crossover",
        text=f"At small ranks the weight is close to {own.math(own(found.early.weight, found.early))}. "
        "That ends "
        + ("where the exponential has fallen to $1/e$." if cut_off else "where the two terms are equal.")
        + " The curve changes its slope near the threshold of this rank.",
        working=(equal(own(found.ratio).xreplace({k: own.symbol("kappa_c")}), sp.S.One),),
        symbol=own.symbol("kappa_c"),
        expression=own(found.rank),
        method="exact",
        checks=[Check("a numerical root", rank)],
    )
    if found.early.converges and found.early.is_expandable:
        yield own.step(
            name="early exponent",
            text="Well before the crossover the curve follows the early law, whose exponent comes by the "
            "same route.",
            symbol=own.symbol("alpha_early"),
            expression=own(leading(found.early).exponent, found.early),
            method="asymptotic",
            rests_on=("rank", "crossover"),
            assumptions=(rf"$1 \ll {own.math(own.kappa)[1:-1]} \ll {own.math(own.symbol('kappa_c'))[1:]}",),
            checks=exponent_check(own, own.sums_of(found.early), found.early),
        )


def no_tail_step(own: LawExample) -> Step:
    decay, end = own.decay, own.model.m + (sp.S.Half if own.decay.is_unending else 0)
    primitive = antiderivative(decay.weight, k)
    between = (
        falling_integral(decay.weight, k, variables.kappa, end)
        if primitive is None
        else primitive.xreplace({k: end}) - primitive.xreplace({k: variables.kappa})
    )
    harmonic = decay.is_expandable and over(ONE, decay.leading_weight[0]) == iterated_log(0)
    shape = (
        "only as a logarithm"
        if harmonic
        else "as this integral does, and ends in a cliff at the last threshold"
    )
    sums, last = own.sums, own.example.real(end)
    checks = [own.check(SUMS, own.lost(p), p, tolerance=sums.weight(p.kappa) / sums.H) for p in own.points]
    return own.step(
        name="no power law",
        text="The weights have no tail with a finite sum, so most of the lost mass lies near rank $m$. It "
        f"falls {shape}.",
        working=(equal(own.symbol("u_0", real=True), sp.Integral(own.w(t), (t, own.kappa, end)) / own.H),),
        symbol=own.symbol("u_0", real=True),
        expression=own(between) / own.H,
        method="asymptotic",
        rests_on=("lost mass",),
        assumptions=large_rank(own),
        checks=[
            *checks,
            own.check(QUADRATURE, sums.integral(own.points[0].kappa, last) / sums.H, own.points[0]),
        ],
    )


def needs_rank_series(decay: Decay) -> bool:
    return bool(decay.rank.has(Root, sp.LambertW) and decay.is_unending and not decay.ripples)

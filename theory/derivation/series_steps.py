"""The lost mass of one layer as a series, by Euler-Maclaurin, and bounds on it."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves.asymptotics import terms, variables
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.example import QUADRATURE, SUMS, LawExample, Point
from zipf_rhm.theory.derivation.printing import latex
from zipf_rhm.theory.derivation.steps import Step, equal, in_order
from zipf_rhm.theory.symbolic.nodes import power
from zipf_rhm.theory.symbolic.sums import rank_sum
from zipf_rhm.theory.symbolic.symbols import k

# A series is checked at the first of these ranks at which each term is much smaller than the one before.
RANKS = (30, 300, 3000, 30_000, 10**6, 10**9, 10**12, 10**18)
SMALL_SHARE = 0.02
t, i = sp.Symbol("t", positive=True), sp.Symbol("i", integer=True)


def large_rank(own: LawExample) -> tuple[str, ...]:
    return (rf"$1 \ll {latex(own.kappa)}" + r" \le m" * (own.model.m is not sp.oo) + "$",)


def mass_symbols(own: LawExample, count: int) -> list[sp.Symbol]:
    return [own.symbol(f"u_{j}", real=True) for j in range(count)]


def term_sizes(own: LawExample, point: Point, count: int) -> list[Any]:
    return [own.value(own(terms.mass_term(own.decay, j)), point) for j in range(count)]


def allowance(sizes: list[Any], j: int) -> Any:
    """What the terms after u_j may add up to."""
    return 2 * (abs(sizes[j + 1]) + abs(sizes[j + 2]))


def series_rank(own: LawExample, order: int) -> int:
    if own.decay.pace == "fast":
        return next((rank for rank in (own.middle, *RANKS) if own.length(rank) < 0.25), RANKS[-1])
    for rank in RANKS:
        if rank >= own.decay.first:
            sizes = term_sizes(own, own.around(rank)[0], order + 2)
            shrinking = all(allowance(sizes, j) <= SMALL_SHARE * abs(sizes[j]) for j in range(order))
            # Beyond this, the last term would be lost in the rounding of the first.
            if shrinking or abs(sizes[order - 1] / sizes[0]) < mp.sqrt(mp.eps):
                break
    return rank


def tail_step(own: LawExample) -> Step:
    return own.step(
        name="finite-m term",
        text="Continue the law without end. Every sum then runs to infinity, and this mass beyond rank "
        "$m$ is taken off again." + " The paper neglects it." * own.is_papers,
        symbol=own.delta,
        expression=rank_sum(own.layer.ranks.weight(k), k, own.model.m + 1, sp.oo) / own.H,
        method="exact",
        equation="Eq. 15" if own.is_papers else None,
        assumptions=conditions(own),
        checks=[Check(SUMS, own.beyond, {own.H: own.sums.H})],
    )


def conditions(own: LawExample) -> tuple[str, ...]:
    found = tuple(map(own.math, own.route.conditions))
    return (*["$a > 0$"] * (own.model.a is not None and not found), *found)


def euler_maclaurin_step(own: LawExample, order: int, rank: int) -> Step:
    decay, first, q = own.decay, own.K + 1, 2 * (order // 2) + 2

    def corrections(derivative: Callable[[int], sp.Expr], last: int) -> list[sp.Expr]:
        return [
            derivative(0) / 2,
            *(-sp.bernoulli(j) / sp.factorial(j) * derivative(j - 1) for j in range(2, last + 1, 2)),
        ]

    def at_first(formula: sp.Expr) -> sp.Expr:
        return own(formula.xreplace({k: variables.K + 1})) / own.H

    *kept, following, after = corrections(lambda j: at_first(terms.derivative(decay.weight, j)), q + 2)
    remainder, bernoulli = own.symbol("R", real=True), sp.Function(f"B_{q}")
    kernel = (bernoulli(0) - bernoulli(t - sp.floor(t))) / sp.factorial(q)
    formula = [
        sp.Integral(own.w(t), (t, first, sp.oo)),
        *corrections(lambda j: own.w(first, j), q - 2),
        remainder,
    ]
    # Where the ranks end early, the formula for the finite law is checked as well, if it is of any use there.
    points = [*own.around(rank)[:2], *(p for p in own.points if own.length(p.kappa) > 1)]
    return own.step(
        name="Euler-Maclaurin",
        text="Apply the formula to the unresolved ranks rather than the resolved ones, so that every "
        "boundary term is small. $B_j$ is Bernoulli's polynomial. Where the derivative in the "
        "remainder keeps its sign, the remainder is at most twice the first correction that is left "
        "out.",
        working=(
            equal(sp.Sum(own.w(k), (k, first, sp.oo)), in_order(formula)),
            equal(remainder, sp.Integral(kernel * own.w(t, q), (t, first, sp.oo))),
        ),
        symbol=own.symbol("u_EM"),
        expression=in_order([at_first(decay.integral), *kept, -own(variables.delta)]),
        paper=power(own.K, -sp.S(own.model.a)) if own.is_papers else None,
        method="asymptotic",
        rests_on=("lost mass",),
        equation="Eqs. 12 to 19" if own.is_papers else None,
        assumptions=conditions(own),
        checks=[
            own.check(
                SUMS,
                own.lost(p),
                p,
                tolerance=2 * (abs(own.value(following, p)) + abs(own.value(after, p))) + rounding(own, p),
            )
            for p in points
            if p.unending or terms.is_completely_monotone(decay)
        ],
    )


def rounding(own: LawExample, point: Point) -> Any:
    """What a difference of sums from this point on may lose."""
    return (own.lost(point) + (0 if point.unending else own.beyond)) * mp.eps * 10**9


def term_words(own: LawExample, j: int) -> tuple[str, str, tuple[sp.Basic, ...]]:
    """The name of u_j, its text, and the general formula that it comes from."""
    decay, kappa, theta, H = own.decay, own.kappa, own.theta, own.H
    symbol, delta = mass_symbols(own, j + 1)[j], own(0 if j else variables.delta)
    integral = sp.Integral(own.w(t), (t, kappa, sp.oo)) / H
    name = f"correction {j}" if j else "power law" if decay.shift is not None else "leading term"
    if decay.pace == "fast":
        text = (
            "The ratio of neighbouring weights tends to 0, so the Euler-Maclaurin terms would grow. "
            "The sum is "
        )
        text += "its own series: the first unresolved rule outweighs all the rest."
        return (
            name,
            "The next unresolved rule." if j else text,
            (equal(symbol, own.w(own.K + 1 + j) / H - delta),),
        )
    if decay.pace == "geometric":
        rate, g = own.symbol("lambda"), sp.Function("g" + ("'" * j if j < 3 else f"^({j})"))
        moments = sp.Sum((theta + i) ** j * sp.exp(-rate * (theta + i)), (i, 0, sp.oo)) - sp.factorial(
            j
        ) / rate ** (j + 1)
        term = own.f * (g(kappa) / sp.Function("g")(kappa) / sp.factorial(j)) * moments
        if j:
            return name, f"The term with derivative {j} of $g$.", (equal(symbol, term),)
        text = (
            "The weight has an exponential factor, so the Euler-Maclaurin terms do not shrink as the rank "
            "grows. They can be summed instead: expand the other factor, $g$, about the real rank, and "
            "take each term's sum less its integral."
        )
        parts = (equal(own.w(k), sp.exp(-rate * k) * g(k)), equal(rate, own(decay.rate)))
        return name, text, (*parts, equal(symbol, in_order([integral, term, -delta])))
    if not j:
        text = (
            f"The first unresolved rank is {own.math(kappa + theta)}. Expand each Euler-Maclaurin term "
            f"about {own.math(kappa)}, and collect the derivatives of $w$. That gives a series $u_0 + u_1 "
            r"+ \dots$ for the lost mass, which starts with the integral."
        )
        return name, text, (equal(symbol, integral - delta),)
    general = -sp.Function(f"B_{j}")(theta) * own.w(kappa, j - 1) / (sp.factorial(j) * H)
    if j == 1:
        text = "The next term is a sawtooth: across every step it swings by the probability of one rule."
        return "sawtooth", text, (equal(symbol, general),)
    return name, "One more derivative, with the next Bernoulli polynomial.", (equal(symbol, general),)


def term_steps(own: LawExample, order: int, rank: int) -> Iterator[Step]:
    points, fast = own.around(rank), own.decay.pace == "fast"
    sizes = {point: term_sizes(own, point, order + 2) for point in points}

    def check(j: int, point: Point) -> Check:
        if fast:
            rest = own.lost(Point(point.kappa + j, unending=True))
            return own.check(SUMS, rest, point, tolerance=allowance(sizes[point], j))
        rest = own.lost(point) - mp.fsum(sizes[point][:j])
        against = SUMS + ", less the earlier terms" * (j > 0)
        return own.check(against, rest, point, tolerance=allowance(sizes[point], j) + rounding(own, point))

    for j, symbol in enumerate(mass_symbols(own, order)):
        if (expression := own(terms.mass_term(own.decay, j))) == 0:
            continue
        name, text, working = term_words(own, j)
        checks = [check(j, point) for point in points]
        if not j and own.m < mp.inf:
            # The same point, with the law cut off where half of the mass is left.
            half, point = own.lost(points[0]) / 2, points[0]
            checks.append(own.check(SUMS, half, point, at={own.delta: half}, tolerance=checks[0].tolerance))
        yield own.step(
            name=name,
            text=text,
            working=working,
            symbol=symbol,
            expression=expression,
            method="asymptotic",
            rests_on=("lost mass" if fast else "Euler-Maclaurin",),
            equation="Eq. 20" if own.is_papers and not j else None,
            assumptions=() if j else (*large_rank(own), *conditions(own) * fast),
            checks=checks,
        )


def phase_step(own: LawExample) -> Step:
    return own.step(
        name="phase",
        text="This is the distance from the real rank to the first unresolved one. It lies in $[0, 1)$.",
        symbol=own.theta,
        expression=sp.ceiling(own.kappa) - own.kappa,
        method="exact",
        checks=[
            Check(
                "a count of the thresholds",
                own.sums.resolved(own.sums.size(point.kappa)) + 1 - sp.Rational(str(point.kappa)),
                {own.kappa: sp.Rational(str(point.kappa))},
                where=point.where,
            )
            for point in own.points
        ],
    )


def bound_steps(own: LawExample, rank: int) -> Iterator[Step]:
    """Each bound must lie on its side of the sums, and be what its argument says that it is."""
    sums, sharp = own.sums, terms.is_completely_monotone(own.decay)
    far, points = own.around(rank)[0], [*own.points, *own.around(rank)[1:]]
    f = sums.weight(far.kappa) / sums.H
    slope = -mp.diff(sums.weight, far.kappa) / sums.H
    sides: tuple[tuple[Literal["lower", "upper"], Any], ...] = (
        ("lower", -f / 2 if sharp else -f),
        ("upper", f / 2 + slope / 12 if sharp else f),
    )
    reason = (
        "The derivatives of $w$ alternate in sign, so the remainder lies between 0 and the first correction."
        if sharp
        else "A falling function's sum lies between its integral, and that plus the first term."
    )
    for (side, offset), bound, start in zip(
        sides, terms.mass_bounds(own.decay), (own.kappa + 1, own.kappa), strict=True
    ):
        from_start = sp.Sum(own.w(start + i), (i, 0, sp.oo)) / own.H - own(variables.delta)
        yield own.step(
            name=f"{side} bound",
            text=f"Start the sum at {own.math(start)}, the {'latest' if side == 'lower' else 'earliest'} "
            "that it can. " + reason * (side == "lower"),
            working=((sp.Ge if side == "lower" else sp.Le)(own.u, from_start, evaluate=False),),
            symbol=own.symbol(f"u_{side}", real=True),
            expression=own(bound),
            method="exact",
            assumptions=(rf"${own.decay.first} \le {latex(own.kappa)}" + r" \le m" * (own.m < mp.inf) + "$",),
            checks=[
                *(own.check(SUMS, own.lost(p), p, bound=side, tolerance=mp.inf) for p in points),
                own.check(
                    QUADRATURE, sums.integral(far.kappa) / sums.H + offset, far, tolerance=f * mp.sqrt(mp.eps)
                ),
            ],
        )


def envelope_steps(own: LawExample) -> Iterator[Step]:
    past = Point(own.middle + mp.mpf(2) ** -20, "just past a tie")
    sides: tuple[tuple[Literal["lower", "upper"], int, str], ...] = (
        ("lower", 1, "foot"),
        ("upper", 0, "top"),
    )
    for side, later, corner in sides:
        expression = rank_sum(own.layer.ranks.weight(k), k, own.kappa + later, own.model.m) / own.H
        checks = []
        for point in (past if later else own.points[0], *own.points[1:2]):
            # The sum moves by less than one weight while its start moves by one rank.
            distance = abs(point.K + 1 - point.kappa - later)
            weight = own.sums.weight(min(point.K + 1, point.kappa + later))
            allowed = distance * weight / own.sums.H * (1 + 1 / own.length(point.kappa + 1))
            at = {own.kappa: sp.Rational(str(point.kappa))}
            checks.append(own.check(SUMS, own.lost(point), point, at=at, bound=side, tolerance=allowed))
        yield own.step(
            name=f"{side} envelope",
            text=f"Start the sum at a real rank. This curve passes through the {corner} of every step.",
            symbol=own.symbol(f"u_{corner}", real=True),
            expression=expression,
            method="exact",
            rests_on=("lost mass",),
            checks=checks,
        )


def series_steps(own: LawExample, order: int) -> Iterator[Step]:
    rank = series_rank(own, order)
    if own.model.m is not sp.oo:
        yield tail_step(own)
    if own.decay.pace != "fast":
        yield euler_maclaurin_step(own, order, rank)
    yield phase_step(own)
    yield from term_steps(own, order, rank)
    yield from bound_steps(own, rank)
    if own.route.has_envelope:
        yield from envelope_steps(own)

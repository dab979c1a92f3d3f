"""From the layers to the error of the whole model, ending in the expressions that `LearningCurve` returns."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import predictors, series
from zipf_rhm.theory.curves.asymptotics import terms, variables
from zipf_rhm.theory.curves.asymptotics.leading import leading, ruling
from zipf_rhm.theory.curves.layers import any_fails
from zipf_rhm.theory.derivation import direct_sums
from zipf_rhm.theory.derivation.checks import ROUNDING, Check
from zipf_rhm.theory.derivation.example import (
    QUADRATURE,
    SETTLED,
    SUMS,
    Example,
    LawExample,
    LayerExample,
    Point,
)
from zipf_rhm.theory.derivation.printing import latex
from zipf_rhm.theory.derivation.series_steps import mass_symbols, term_sizes
from zipf_rhm.theory.derivation.slope_steps import CHOICES
from zipf_rhm.theory.derivation.steps import Step, equal, in_order, near
from zipf_rhm.theory.symbolic.evaluation import as_mpf
from zipf_rhm.theory.symbolic.implicit import Root, zero_of
from zipf_rhm.theory.symbolic.nodes import power, substitute
from zipf_rhm.theory.symbolic.symbols import P

EARLIER_STEPS = "the earlier steps, put together in numbers"
MAX_TIE = 10_000
MAX_PRINTED = 600  # characters of LaTeX


class Size(NamedTuple):
    """A training-set size, as the curves take it and as the direct sums do."""

    exact: sp.Expr
    real: Any
    where: str = ""


def size_near(value: Any) -> Size:
    with mp.workprec(64):
        mantissa, exponent = (real := +value).man_exp
    return Size(mantissa * power(2, exponent), real)


def tie(own: LayerExample, rank: int, where: str) -> Size:
    threshold = substitute(own.layer.threshold(sp.Integer(rank)), own.example.values)
    return Size(threshold, own.scale() * own.sums.size(rank), where)


def staircase_step(example: Example) -> Step:
    layers = example.layers

    def listed(rules: int, lost: int, choices: int) -> Check:
        """The first three layers lose `lost`, 1 and 1 of their equally likely rules; others lose none."""
        counts = list(
            itertools.islice(
                itertools.chain([(lost, choices), (1, 1), (1, 2)], itertools.repeat((0, 1))), len(layers)
            )
        )
        limits = [count for count, n in counts if count for _ in range(n)]
        draws = list(itertools.product(range(rules), repeat=len(limits)))
        failed = sum(any(rank < limit for rank, limit in zip(draw, limits, strict=True)) for draw in draws)
        at = {
            y: z
            for own, (count, n) in zip(layers, counts, strict=True)
            for y, z in ((own.u, sp.Rational(count, rules)), (own.n, n))
        }
        return Check("a list of all choices among equally likely rules", sp.Rational(failed, len(draws)), at)

    return example.step(
        name="staircase",
        text="The error is the chance that a sentence uses an unresolved rule.",
        symbol=example.symbol("varepsilon"),
        expression=1 - sp.Mul(*((1 - own.u) ** own.n for own in layers)),
        method="heuristic",
        equation="Eq. 6",
        assumptions=("a sentence is classified correctly if and only if all its rules are resolved",),
        checks=[listed(4, 1, 3), listed(3, 2, 2), listed(2, 2, 1)],
    )


def summed_error(example: Example, size: Any) -> Any:
    return direct_sums.error([(own.sums.lost(size / own.scale()), own.choices) for own in example.layers])


def short_names(example: Example) -> dict[sp.Expr, sp.Expr]:
    """The long parts of the curve's own expressions, by the symbols of the steps."""
    names: dict[sp.Expr, sp.Expr] = {}
    for own in example.layers:
        if isinstance(own, LawExample):
            names[own.layer.ranks.H] = own.H
            if own.decay.converges:
                names[own.route.filled(variables.K, P)] = own.K
            if own.decay.rank.has(Root):
                names[own.route.filled(variables.kappa, P)] = own.kappa
    return {long: short for long, short in names.items() if not long.is_Rational}


def error_step(example: Example) -> Step:
    sizes: list[Size] = []
    for own in example.layers:
        ties = [tie(own, *each) for each in own.ties if each[0] <= MAX_TIE or not isinstance(own, LawExample)]
        sizes += [size_near(ties[0].real * 1.01), *ties, size_near(ties[-1].real / 2)]
    if math.prod(own.choices for own in example.layers) > 10:
        sizes.append(size_near(late_size(example)))
    names = short_names(example)
    for own in example.layers:
        if isinstance(own, LawExample):
            names[own.layer.resolved(P)] = own.K
    return example.step(
        name="error",
        text="With every symbol written out, this is the expression that error() returns and predict() "
        "evaluates.",
        symbol=example.symbol("varepsilon"),
        expression=predictors.expression(example.model, P, "staircase"),
        abbreviations=names,
        method="exact",
        rests_on=("staircase",),
        checks=[
            Check(SUMS, summed_error(example, real), {P: size}, where=where) for size, real, where in sizes
        ],
    )


def late_size(example: Example) -> Any:
    """A size late on the curve, where the error is no longer close to 1."""

    def rank(own: LayerExample) -> Any:
        if not isinstance(own, LawExample):
            return own.ties[0][0]
        wanted = {"slow": 3000, "geometric": 30, "fast": 3}[own.decay.pace]
        return max(own.decay.first, int(min(own.m / 2, wanted))) + mp.mpf("0.37") * (own.m > own.decay.first)

    return min(own.scale() * own.sums.size(rank(own)) for own in example.layers)


def error_series_step(example: Example, layers: Sequence[LawExample], order: int) -> Step:
    names = [
        [
            symbol if terms.mass_term(own.decay, j) != 0 else sp.S.Zero
            for j, symbol in enumerate(mass_symbols(own, order))
        ]
        for own in layers
    ]
    pairs = [(masses, own.n) for masses, own in zip(names, layers, strict=True)]

    def check(choices: int) -> Check:
        """With u_j of the size small^(1+j), the rest must be of the next order. All of it is in fractions."""
        spread = (1 + choices * len(layers)) ** (order + 1)
        small, success = sp.Rational(1, 10 ** (len(str(spread)) + 2)), sp.S.One
        at: dict[sp.Symbol, Any] = {}
        for index, (symbols, n) in enumerate(pairs, 1):
            values = {
                symbol: (-small) ** j * small / index for j, symbol in enumerate(symbols) if symbol != 0
            }
            at |= values | {n: choices}
            success *= (1 - sum(values.values())) ** choices
        return Check("the full formula", 1 - success, at, 2 * spread * small ** (order + 1))

    first = layers[0]
    return example.step(
        name="error series",
        text="Expand the staircase in the terms of the lost mass. The term $u_j$ counts as order $1 + j$, "
        f"and products are kept up to order {order}. The series is off by about its first term that "
        "is left out.",
        symbol=example.symbol("varepsilon"),
        expression=in_order(
            [term for total in range(1, order + 1) for term in terms.error_terms(pairs, total)]
        ),
        method="asymptotic",
        rests_on=("staircase",),
        equation="Eqs. 21 to 23" if first.is_papers else None,
        assumptions=tuple(rf"${own.math(own.n * own.u)[1:-1]} \ll 1$" for own in layers),
        checks=[check(n) for n in (2, max(3, order))],
    )


def points_at(layers: Sequence[LawExample], size: Any) -> list[Point]:
    ranks = (own.sums.rank(size / own.scale()) for own in layers)
    return [
        Point(mp.nint(rank) if mp.almosteq(rank, mp.nint(rank), mp.sqrt(mp.eps)) else rank) for rank in ranks
    ]


def sizes_in_range(example: Example, layers: Sequence[LawExample]) -> list[Size]:
    """Sizes at which every layer is between its first and its last step."""

    def is_inside(own: LawExample, size: Size) -> bool:
        rank = own.sums.rank(x := size.real / own.scale())
        return bool(mp.almosteq(own.sums.size(rank) / x, 1, mp.sqrt(mp.eps)) and rank <= own.m)

    sizes = [size_near(late_size(example)), *(tie(own, own.middle, "a tie") for own in layers)]
    sizes += [size_near(own.scale() * own.sums.size(own.points[0].kappa)) for own in layers]
    return [size for size in sizes if all(is_inside(own, size) for own in layers)]


def asymptotic_step(example: Example, layers: Sequence[LawExample], order: int) -> Iterator[Step]:
    checks = []
    for size, real, where in sizes_in_range(example, layers):
        points = points_at(layers, real)
        masses = [
            ([sp.Float(u_j, precision=mp.prec) for u_j in term_sizes(own, point, order + 2)], own.choices)
            for own, point in zip(layers, points, strict=True)
        ]
        orders = [terms.error_terms(masses, total) for total in range(1, order + 3)]
        kept = sp.Add(*(term for group in orders[:order] for term in group))
        omitted = 2 * sum(abs(term) for group in orders[order:] for term in group)
        rounding = as_mpf(ROUNDING) * sum(abs(term) for group in orders[:order] for term in group)
        checks.append(Check(EARLIER_STEPS, kept, {P: size}, rounding, where=where))
        if omitted < abs(kept) / 2:
            checks.insert(0, Check(SUMS, summed_error(example, real), {P: size}, omitted, where=where))
    if checks:
        first, expression = layers[0], series.error_series(example.model, order, P)
        names, text = short_names(example), "With every symbol written out, this is"
        if len(latex(substitute(expression, names))) > MAX_PRINTED:
            names, text = (
                {expression: error_series_step(example, layers, order).expression},
                "Putting the earlier steps into this gives",
            )
        yield example.step(
            name="asymptotic error",
            text=f"{text} the expression that asymptotic({order}) returns.",
            symbol=example.symbol("varepsilon"),
            expression=expression,
            abbreviations=names,
            paper=example.model.choices(1)
            * power(P / example.model.scale, -first(leading(first.decay).exponent))
            if first.is_papers
            else None,
            method="exact",
            rests_on=("error series",),
            equation="Eq. 7" if first.is_papers else None,
            checks=checks,
        )


def trend_error_step(example: Example, layers: Sequence[LawExample]) -> Iterator[Step]:
    checks = []
    for size, real, where in sizes_in_range(example, layers)[:2]:
        pairs = list(zip(layers, points_at(layers, real), strict=True))
        if all(point.kappa > own.decay.first for own, point in pairs):
            masses = [(own.sums.integral(p.kappa) / own.sums.H - own.beyond, own.choices) for own, p in pairs]
            checks.append(Check(QUADRATURE, direct_sums.error(masses), {P: size}, where=where))
    try:
        expression = predictors.expression(example.model, P, "asymptotic")
    except InputError:  # the pieces of a law meet at a symbolic rank
        return
    t = sp.Symbol("t", positive=True)
    kept = (1 - sp.Integral(own.w(t), (t, own.kappa, sp.oo)) / own.H + own(variables.delta) for own in layers)
    short = 1 - sp.Mul(*(mass**own.n for mass, own in zip(kept, layers, strict=True)))
    if checks:
        yield example.step(
            name="trend of the error",
            text="Put the integral in place of each sum, and expand nothing. With each lost mass kept "
            "between 0 and 1, this is the curve that predict() calls asymptotic.",
            symbol=example.symbol("varepsilon_trend"),
            expression=expression,
            abbreviations={expression: short},
            method="asymptotic",
            rests_on=("staircase", *(own.name("trend") for own in layers)),
            checks=checks,
        )


def local_exponent_step(example: Example, layers: Sequence[LawExample]) -> Step:
    def check(mass: float, n: int) -> Check:
        rates = [(mp.mpf(mass) / index, mp.mpf(mass) / (index + 2)) for index in range(1, len(layers) + 1)]
        slope = -mp.diff(
            lambda y: mp.log(direct_sums.error([(U * mp.exp(-y * J / U), n) for U, J in rates])), 0
        )
        at = {
            own.symbol(name): value
            for own, pair in zip(layers, rates, strict=True)
            for name, value in zip("UJ", pair, strict=True)
        }
        return Check("a numerical derivative", slope, at | {own.n: n for own in layers})

    error = any_fails([(own.symbol("U"), own.n) for own in layers])
    return example.step(
        name="local exponent",
        text="This is the slope of the trend's error on logarithmic axes. Finite $m$ steepens the curve and "
        "saturation flattens it, so a slope near the exponent may be the two cancelling.",
        working=(equal(example.symbol("varepsilon_U"), error),),
        abbreviations={error: example.symbol("varepsilon_U")},
        symbol=example.symbol("alpha_eff"),
        expression=series.slope_of([(own.symbol("U"), own.symbol("J"), own.n) for own in layers]),
        method="exact",
        rests_on=("staircase",),
        checks=[check(mass, n) for mass in (0.25, 0.001) for n in CHOICES],
    )


def smallest_exponent_steps(example: Example, layers: Sequence[LawExample]) -> Iterator[Step]:
    decays = [ruling(own.decay) for own in layers]
    sums = [
        own.sums if decay is own.decay else own.sums_of(decay)
        for own, decay in zip(layers, decays, strict=True)
    ]

    def mass(own: LawExample, each: direct_sums.DirectSums, log_size: int) -> Any:
        """Of the unending law, integrated from its own rank."""
        rank = mp.exp(zero_of(lambda y: mp.log(each.size(mp.exp(y))) - log_size, mp.log(each.first)))
        return own.far_trend(rank, each)

    def log_error(log_size: int) -> Any:
        pairs = zip(layers, sums, strict=True)
        return mp.log(direct_sums.error([(mass(own, each, log_size), 2) for own, each in pairs]))

    alphas = [own(leading(decay).exponent, decay) for own, decay in zip(layers, decays, strict=True)]
    slope = before = mp.zero
    for log_size in (100, 1000, 10_000, 100_000):
        before, slope = slope, (log_error(log_size) - log_error(2 * log_size)) / log_size
        if abs(slope - before) < SETTLED * max(slope, 0.1) / 4:
            break
    means = [own.n * own.symbol("u_mean") for own in layers]
    yield example.step(
        name="exponent",
        text="To first order the layers add up, and in a sum of powers the slowest one is left. So the "
        "smallest exponent wins, as the paper's conclusion guesses for such mixtures.",
        working=(near(example.symbol("varepsilon"), in_order(means)),),
        symbol=example.symbol("alpha"),
        expression=series.exponent(example.model),
        method="exact",
        rests_on=("error series", *(own.name("exponent") for own in layers)),
        checks=[
            Check(
                "the slope of the unending laws at a far size",
                slope,
                tolerance=SETTLED * max(slope, 0.1 * (0 in alphas)),
            )
        ],
    )
    if len(layers) == 2 and not any(leading(decay).slow or decay.ripples for decay in decays):
        yield from layer_crossover_step(example, layers, alphas)


def layer_crossover_step(
    example: Example, layers: Sequence[LawExample], alphas: Sequence[sp.Expr]
) -> Iterator[Step]:
    if (gap := sp.factor(alphas[0] - alphas[1])) == 0:
        return
    size = example.symbol("P_c")
    heights = [
        own.n * own.symbol("c") * power(own.unit, alpha) for own, alpha in zip(layers, alphas, strict=True)
    ]
    sides = [height * power(size, -alpha) for height, alpha in zip(heights, alphas, strict=True)]

    def check(values: Sequence[int]) -> Check:
        at = dict(
            zip(
                (y for own in layers for y in (own.n, own.symbol("c"), own.unit)),
                map(mp.mpf, values),
                strict=True,
            )
        )

        def log_ratio(log_size: Any) -> Any:
            first, second = (example.real(side, at | {size: mp.exp(log_size)}) for side in sides)
            return mp.log(first / second)

        return Check("a numerical root", mp.exp(mp.findroot(log_ratio, (0, 1), verify=False)), at)

    yield example.step(
        name="layer crossover",
        text="The two layers contribute equally at this size. Before it, the larger exponent is the one "
        "that shows.",
        working=(equal(*sides),),
        symbol=size,
        expression=power(heights[0] / heights[1], 1 / gap),
        method="exact",
        assumptions=("the two exponents differ",) * bool(gap.free_symbols),
        checks=[check((4, 3, 5, 2, 7, 3)), check((2, 1, 3, 1, 5, 2))],
    )

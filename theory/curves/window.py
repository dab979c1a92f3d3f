"""The range of P over which the curve shows its exponent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import inverse, series
from zipf_rhm.theory.curves.asymptotics import terms, variables
from zipf_rhm.theory.curves.asymptotics.route import Route, tails
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import as_mpf, require_numbers
from zipf_rhm.theory.symbolic.implicit import zero_of
from zipf_rhm.theory.symbolic.nodes import substitute

BITS = 64
LARGEST = 1e308
SCANNED = 24  # sizes at which the law's own bend is looked at, since it need not fade steadily


@dataclass(frozen=True)
class Window:
    """From `low` to `high`, nothing moves the slope away from the exponent by more than `tolerance`.

    Where there is no such range the window is false, its ends are None, and `summary` says why.
    """

    low: float | None
    high: float | None
    tolerance: float
    summary: str

    def __bool__(self) -> bool:
        return self.low is not None

    def __str__(self) -> str:
        return self.summary


def saturated_mass(choices: sp.Expr, share: sp.Expr) -> sp.Expr:
    """The lost mass at which saturation flattens the slope by this share, to first order in the share."""
    first, second = (sp.Add(*terms.error_terms([((variables.u, 0), symbols.n)], order)) for order in (1, 2))
    # The slope of first + second is that of the first, times 1 + second / first + ...
    return share * sp.factor(-1 / (second / first).diff(variables.u)).xreplace({symbols.n: choices})


def steepened_mass(end: sp.Expr, share: sp.Expr) -> sp.Expr:
    """The unending trend T at which finite m steepens the slope by this share: T / (T - end) = 1 + share."""
    return end * (1 + share) / share


def window_ends(model: SymbolicRHM, share: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    route, *others = tails(model)
    if others:
        raise InputError("the window has no closed form for several layers: use window().")
    layer = route.layer
    low = (
        layer.threshold(1)
        if layer.choices == 1
        else inverse.size_at(route, saturated_mass(layer.choices, share))
    )
    return low, sp.oo if model.m is sp.oo else inverse.size_at(route, steepened_mass(route.end, share))


def trend_of(route: Route) -> Callable[[Any], tuple[Any, Any, Any]]:
    """From ln(P) to the layer's unending trend, its trend up to m, and their -d / d ln(P)."""
    decay, x, kappa = route.decay, variables.x, variables.kappa
    H, unit, end = map(as_mpf, (route.layer.ranks.H, route.layer.unit, route.constant(route.end)))
    constants = {variables.H: sp.Float(H, precision=mp.prec), **decay.stand_ins}
    rank = substitute(decay.rank, constants)

    def at(log_size: Any) -> tuple[Any, Any, Any]:
        point = constants | {x: sp.Float(mp.exp(log_size) / unit, precision=mp.prec)}
        if decay.shift is None:
            point[kappa] = sp.Float(as_mpf(substitute(rank, point)), precision=mp.prec)
        trend, drain = (as_mpf(substitute(formula, point)) for formula in (decay.trend, decay.drain))
        return trend, trend - end, drain

    return at


class SlopeFactors:
    """The slope of the trend's error is the exponent times three factors, each a function of ln(P)."""

    def __init__(self, routes: list[Route], alpha: Any) -> None:
        self.alpha, self.choices = alpha, [as_mpf(route.layer.choices) for route in routes]
        trends = list(map(trend_of, routes))
        self.layers = cache(lambda y: [trend(y) for trend in trends])

    def totals(self, y: Any) -> list[Any]:
        return [mp.fdot(self.choices, column) for column in zip(*self.layers(y), strict=True)]

    def bend(self, y: Any) -> Any:
        """From the law itself: a shift, a logarithm, a crossover, or a second layer."""
        unending, _, drain = self.totals(y)
        return drain / (unending * self.alpha)

    def cutoff(self, y: Any) -> Any:
        unending, finite, _ = self.totals(y)
        return unending / finite if finite > 0 else mp.inf

    def saturation(self, y: Any) -> Any:
        pairs = list(zip(self.choices, self.layers(y), strict=True))
        if max(U for _, (_, U, _) in pairs) >= 1:
            return mp.zero
        _, finite, drain = self.totals(y)
        odds = 1 / mp.expm1(min(-mp.fsum(n * mp.log1p(-U) for n, (_, U, _) in pairs), mp.prec))
        return odds * finite / drain * mp.fsum(n * rate / (1 - U) for n, (_, U, rate) in pairs)


def straight_from(bend: Callable[[Any], Any], share: Any, first: Any, last: Any) -> Any:
    """The ln(P) from which the bend stays within the share of 1 until `last`, or else infinity."""

    def spare(y: Any) -> Any:
        return share - abs(bend(y) - 1)

    later = mp.inf
    for j in range(SCANNED, -1, -1):
        if spare(y := first + (last - first) * (mp.mpf(j) / SCANNED) ** 3) < 0:
            return mp.inf if j == SCANNED else zero_of(spare, y, later)
        later = y
    return first


def window(model: SymbolicRHM, tolerance: sp.Expr) -> Window:
    if not (tolerance.is_Rational and 0 < tolerance < 1):
        raise InputError(
            f"tolerance = {tolerance} is not allowed: give a share between 0 and 1, such as 0.1."
        )
    percent = f"{float(tolerance) * 100:g}%"

    def none(reason: str) -> Window:
        return Window(None, None, float(tolerance), f"No window{reason}.")

    try:
        routes, alpha = tails(model), series.exponent(model)
    except InputError as reason:
        return none(f", as {str(reason).split(':')[0]}")
    require_numbers(alpha, *(y for layer in model.layers for y in (layer.ranks, layer.choices, layer.unit)))
    if alpha in (0, sp.oo):
        return none(f", as the error falls {'faster' if alpha else 'more slowly'} than any power")
    name = "P/P0" if model.in_units_of_scale else "P"
    with mp.workprec(BITS + 2 * max(mp.mag(1 / as_mpf(alpha * tolerance)), 0)):
        share, factors = as_mpf(tolerance), SlopeFactors(routes, as_mpf(alpha))

        def log_threshold(route: Route, rank: sp.Expr) -> Any:
            return mp.inf if rank is sp.oo else mp.log(as_mpf(route.layer.threshold(rank)))

        def shown(y: Any) -> str:
            return "infinity" if y == mp.inf else f"{sp.Float(mp.exp(y)):.4g}"

        first = max(log_threshold(route, sp.Integer(route.decay.first)) for route in routes)
        high = last = min(log_threshold(route, model.m) for route in routes)
        # The formulas of a power law go on below the first step.
        earliest = first - mp.log(10) * all(route.decay.shift == 0 for route in routes)
        if model.m is not sp.oo:
            high = zero_of(lambda y: 1 / (1 + share) - 1 / factors.cutoff(y), earliest, max(first, last))
        if high <= earliest:
            return none(f" at {percent}: finite m steepens the curve from the first step on")
        reach = min(last, max(first, 0) + mp.log(LARGEST))
        low, cause = zero_of(lambda y: factors.saturation(y) - (1 - share), first, reach), "saturation lasts"
        if len(routes) > 1 or routes[0].decay.shift is None:
            straight = straight_from(factors.bend, share, first, min(high, reach))
            low, cause = max((low, cause), (straight, "the law itself bends the curve"))
        if low >= reach:
            until = "the last step" if reach == last else f"beyond {name} = {LARGEST:g}"
            return none(
                f" at {percent}: {cause} until "
                f"{until if reach == high or low < mp.inf else 'finite m steepens it'}"
            )
        if low >= high:
            return none(
                f" at {percent}: {cause} until {name} = {shown(low)}, "
                f"but finite m steepens the curve from {shown(high)} on"
            )
        papers = model.a is not None and model.threshold_rule == PAPERS_RULE
        exponent = "a/(1+a)" if papers else f"the exponent {float(alpha):.4g}"
        summary = f"The slope is within {percent} of {exponent} from {name} = {shown(low)} to {shown(high)}."
        return Window(float(mp.exp(low)), float(mp.exp(high)), float(tolerance), summary)

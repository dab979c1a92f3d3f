"""The curve of a whole model at large sizes: its series, its leading term, its trend and its bounds."""

from collections.abc import Sequence

import sympy as sp

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.curves.asymptotics import terms, variables
from zipf_rhm.theory.curves.asymptotics.leading import (
    Leading,
    extreme,
    leading,
    ruling,
    unconditional_exponent,
)
from zipf_rhm.theory.curves.asymptotics.route import Route, no_power_law, routes, tail_of, tails
from zipf_rhm.theory.curves.layers import RareLayer, any_fails
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.symbolic.expansions import Expander
from zipf_rhm.theory.symbolic.forms import short_exponent
from zipf_rhm.theory.symbolic.nodes import Clip, power, substitute
from zipf_rhm.theory.symbolic.regime import Regime
from zipf_rhm.theory.symbolic.symbols import k

BOUNDS = ("envelope", "power")


def lost_mass_series(model: SymbolicRHM, layer: RareLayer, corrections: int, P: sp.Expr) -> sp.Expr:
    route = tail_of(model, layer)
    return route.filled(sp.Add(*(terms.mass_term(route.decay, j) for j in range(corrections + 1))), P)


def error_series(model: SymbolicRHM, order: int, P: sp.Expr) -> sp.Expr:
    layers = [
        ([route.filled(terms.mass_term(route.decay, j), P) for j in range(order)], route.layer.choices)
        for route in tails(model)
    ]
    return sp.Add(*(term for total in range(1, order + 1) for term in terms.error_terms(layers, total)))


def trend_error(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The series without its steps, summed over all cross terms."""
    masses = (route.at_every_size(route.decay.trend - variables.delta, P, before=1) for route in tails(model))
    return any_fails([(mass, layer.choices) for mass, layer in zip(masses, model.layers, strict=True)])


def lost_mass_bounds(model: SymbolicRHM, layer: RareLayer, P: sp.Expr, kind: str) -> tuple[sp.Expr, sp.Expr]:
    require_choice("kind", kind, BOUNDS)
    if kind == "power":
        route = tail_of(model, layer)
        lower, upper = terms.mass_bounds(route.decay)
        return route.at_every_size(lower, P, before=0), route.at_every_size(upper, P, before=1)
    smooth = routes(model)[model.layers.index(layer)]
    if smooth is None or not smooth.has_envelope:
        return layer.lost_mass(P), layer.lost_mass(P)
    kappa = smooth.filled(variables.kappa, P, clipped=smooth.decay.shift != 0)
    lower, upper = (layer.ranks.tail(Clip(K, 0, model.m)) for K in (kappa, kappa - 1))
    return lower, upper


def slope_of(layers: Sequence[tuple[sp.Expr, sp.Expr, sp.Expr]]) -> sp.Expr:
    """-d ln(error) / d ln(P), given each layer's lost mass U, its -dU / d ln(P), and its choices."""
    error = any_fails([(U, n) for U, _, n in layers])
    return (1 - error) / error * sp.Add(*(n * drain / (1 - U) for U, drain, n in layers))


def local_exponent(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    return slope_of(
        [
            (
                route.filled(route.decay.trend - route.end, P),
                route.filled(route.decay.drain, P),
                route.layer.choices,
            )
            for route in tails(model)
        ]
    )


def leading_of(model: SymbolicRHM, route: Route) -> tuple[Route, Leading]:
    """The leading term of a layer, with the route of the part of its law that gives it."""
    if not (decay := ruling(route.decay)).converges:
        raise no_power_law(route.layer, model.m)
    return Route(route.layer, decay), leading(decay)


def exponent(model: SymbolicRHM) -> sp.Expr:
    return extreme(
        sp.Min, {unconditional_exponent(leading_of(model, route)[0].decay) for route in tails(model)}
    )


def leaders(model: SymbolicRHM) -> list[tuple[Route, Leading, sp.Basic]]:
    """The layers that may fall the slowest, each with the condition under which it does."""
    layers = [leading_of(model, route) for route in tails(model)]
    samples = {y: value for route, _ in layers for y, value in route.decay.regime.samples.items()}
    expander, found = Expander(Regime(samples), 1, state=False), []
    for route, own in layers:
        conditions = []
        for other_route, other in layers:
            mine, theirs = route.decay.plain(own.exponent), other_route.decay.plain(other.exponent)
            gap = sp.S.Zero if mine == theirs else sp.factor(theirs - mine)
            conditions.append(gap >= 0 if expander.compare(own.slow, other.slow) >= 0 else gap > 0)
        if (condition := sp.And(*conditions)) is not sp.false:
            found.append((route, own, condition))
    return found


def where(condition: sp.Basic, value: sp.Expr) -> sp.Expr:
    return sp.Piecewise((value, condition), (0, True))


def require_mean(route: Route) -> None:
    if route.decay.ripples:
        raise InputError(
            f"the weights of {route.layer.law.label} ripple, and so does the amplitude: use asymptotic()."
        )


def amplitudes(model: SymbolicRHM) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """For each of the `leaders`: c in u ~ c (P/P0)^-alpha, or 0 where it does not lead; alpha; and n."""
    found = []
    for route, own, condition in leaders(model):
        require_mean(route)
        alpha = route.decay.plain(own.exponent)
        if alpha is sp.oo:
            raise InputError(
                "the error falls faster than any power, so it has no amplitude: use leading_term()."
            )
        c = route.constant(own.amplitude) * power(route.layer.unit / model.scale, alpha)
        found.append((where(condition, c), alpha, route.layer.choices))
    return found


def leading_term(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    total = sp.S.Zero
    for route, own, condition in leaders(model):
        require_mean(route)
        total += where(condition, route.layer.choices * route.filled(own.term, P))
    return total


def assumptions(model: SymbolicRHM) -> tuple[sp.Basic, ...]:
    """What the results here assume about the symbols of the laws and of the threshold."""
    return tuple(
        dict.fromkeys(condition for route in routes(model) if route for condition in route.conditions)
    )


def damping(alpha: sp.Expr, shape: sp.Expr = sp.oo) -> sp.Expr:
    """The factor on the amplitude if a rule stays unresolved with chance (1 + z/shape)^-shape, z = P/P_k.

    The sharp curve at x/z is z^alpha times that at x, so this is the mean of z^alpha under that law of z.
    """
    spread = 1 if shape is sp.oo else power(shape, alpha) * sp.gamma(shape - alpha) / sp.gamma(shape)
    return sp.gamma(1 + alpha) * spread


def tail_amplitude(model: SymbolicRHM, curve: str) -> sp.Expr:
    if curve == "smooth" and model.threshold_rule != PAPERS_RULE:
        raise InputError("the smooth curve has its own thresholds: use softened, or leave out threshold.")
    if curve in ("staircase", "asymptotic"):
        return sp.Add(*(n * c for c, _, n in amplitudes(model)))
    return model.chance * sp.Add(*(soft_amplitude(*layer, curve == "smooth") for layer in amplitudes(model)))


def soft_amplitude(c: sp.Expr, alpha: sp.Expr, n: sp.Expr, pooled: bool) -> sp.Expr:
    """Pooling the data of n positions gives the softened curve at n x."""
    return damping(alpha) * c * (power(n, short_exponent(1 - alpha)) if pooled else n)


def memorisation_tail(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    """The mass of the unseen combinations of ranks, for Zipf's law.

    The product of n ranks is j in about log(j)^(n-1) / (n-1)! ways. So the sum is that of the softened curve
    with H^n for H, times this number at the product j ~ x^(1/(1+a)) that is just being seen.
    """
    route, *others = tails(model)
    if others or route.decay.shift != 0 or model.threshold_rule != PAPERS_RULE:
        raise InputError("the lookup table's tail is known for one Zipf layer: use the memorisation curve.")
    own, n = leading(route.decay), route.layer.choices
    x = P / (model.n_c * model.m**model.uniform_choices)
    alpha = route.decay.plain(own.exponent)
    ways = (sp.log(x) * short_exponent(1 - alpha)) ** (n - 1) / sp.factorial(n - 1)
    # Each of the n ranks brings the factor that the weight has in front of its power.
    first = route.decay.weight.xreplace({k: 1})
    amplitude = route.constant(substitute(own.amplitude, {variables.H: first * (variables.H / first) ** n}))
    return model.chance * damping(alpha) * amplitude * ways * power(x, -alpha)

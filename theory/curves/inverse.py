"""The inverse of the staircase's trend."""

import sympy as sp

from zipf_rhm.theory.curves.asymptotics import variables
from zipf_rhm.theory.curves.asymptotics.route import Route, tails
from zipf_rhm.theory.curves.layers import any_fails
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.symbolic.implicit import root
from zipf_rhm.theory.symbolic.nodes import power, substitute


def size_at(route: Route, mass: sp.Expr) -> sp.Expr:
    """The P at which the trend of the unending law is this mass."""
    x = substitute(route.decay.inverse_trend, {variables.u: mass})
    return route.layer.unit * route.constant(x)


def trend_size(model: SymbolicRHM, target: sp.Expr) -> sp.Expr:
    routes = tails(model)
    if len(routes) == 1:
        mass = 1 - power(1 - target, 1 / routes[0].layer.choices)
        return size_at(routes[0], mass + routes[0].end)
    P = sp.Dummy("P", positive=True)
    masses = (route.at_every_size(route.decay.trend - route.end, P, before=1) for route in routes)
    error = any_fails([(mass, route.layer.choices) for mass, route in zip(masses, routes, strict=True)])
    if target == 0:
        return sp.Max(*(size_at(route, route.end) for route in routes))
    # The target is added so that the function stays finite where the error has reached 0.
    return root(1 / (error + target), P, 1 / (2 * target), routes[0].layer.threshold(1) / 2, sp.oo)

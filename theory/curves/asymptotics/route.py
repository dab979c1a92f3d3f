"""The route's formulas, filled in for the layers of a model."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.asymptotics import terms, variables
from zipf_rhm.theory.curves.asymptotics.decay import Decay, decay_of
from zipf_rhm.theory.curves.layers import RareLayer
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import Ranks
from zipf_rhm.theory.symbolic.expansions import NoExpansion
from zipf_rhm.theory.symbolic.nodes import Clip, substitute
from zipf_rhm.theory.symbolic.symbols import k


@dataclass(frozen=True)
class Route:
    """A layer whose law has a formula."""

    layer: RareLayer
    decay: Decay

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the route assumes about the symbols."""
        _ = self.decay.rank
        if self.decay.converges and self.decay.is_expandable:
            with suppress(NoExpansion):
                _ = self.decay.leading_mass
            terms.is_completely_monotone(self.decay)
        return self.decay.conditions()

    @property
    def has_envelope(self) -> bool:
        """Whether the lost mass can be continued to real ranks: the weight must fall smoothly without end."""
        return self.decay.whole == self.decay.weight and self.decay.first == 1 and self.decay.is_unending

    @property
    def end(self) -> sp.Expr:
        """The trend at rank m + 1/2, where the midpoint rule ends the sum; in the `variables`."""
        if self.decay.last is sp.oo:
            return sp.S.Zero
        return substitute(self.decay.integral, {k: self.decay.last + sp.S.Half}) / variables.H

    def constant(self, template: sp.Expr) -> sp.Expr:
        """A formula that does not depend on the size."""
        return substitute(template, {variables.H: self.layer.ranks.H, **self.decay.stand_ins})

    def filled(self, template: sp.Expr, P: sp.Expr, clipped: bool = False) -> sp.Expr:
        """A formula at this size; if `clipped`, at no less than the size from which the law is smooth."""
        x = P / self.layer.unit
        if clipped:
            x = Clip(x, self.layer.threshold(sp.Integer(self.decay.first)) / self.layer.unit, sp.oo)
        values = {variables.x: x, variables.H: self.layer.ranks.H, **self.decay.stand_ins}
        if template.has(variables.kappa, variables.theta):
            values[variables.kappa] = substitute(self.decay.rank, values)
        if template.has(variables.K, variables.theta):
            values[variables.K] = self.layer.resolved(P, last=sp.oo)
            values[variables.theta] = values[variables.K] + 1 - values.get(variables.kappa, 0)
        if template.has(variables.delta):
            values[variables.delta] = self.layer.ranks.beyond
        return substitute(template, values)

    def at_every_size(self, template: sp.Expr, P: sp.Expr, before: int) -> sp.Expr:
        """A formula for the lost mass, kept within [0, 1]. Before the law is smooth, `before` is added to it.

        A power of k needs no such care: its formulas go on to smaller sizes, where they exceed 1.
        """
        decay = self.decay
        if decay.shift == 0 and decay.whole == decay.weight:
            return Clip(self.filled(template, P), 0, 1)
        if decay.whole != decay.weight and decay.plain(decay.whole).free_symbols != {k}:
            raise InputError(
                "the pieces of this law meet at a rank that is not known: give its symbols numbers."
            )
        early = Clip(decay.first - self.layer.resolved(P), 0, 1)
        return Clip(self.filled(template, P, clipped=True) + before * early, 0, 1)


@lru_cache(maxsize=64)
def routes(model: SymbolicRHM) -> tuple[Route | None, ...]:
    """For each non-uniform layer its route, or None if its law is a list."""
    found: list[Route | None] = []
    known: dict[sp.Symbol, sp.Expr] = {}
    for layer in model.layers:
        if not isinstance(layer.ranks, Ranks):
            found.append(None)
            continue
        decay = decay_of(layer.ranks.weight(k), model.threshold_rule, model.m, tuple(known.items()))
        if model.m is sp.oo and not decay.converges:
            raise InputError(f"the weights {layer.law.label} have no finite sum: give a finite m.")
        known |= decay.samples
        found.append(Route(layer, decay))
    return tuple(found)


def no_power_law(layer: RareLayer, m: sp.Expr) -> InputError:
    return InputError(
        f"there is no power law for {layer.law.label} at m = {m}: it needs a formula for the weights, with a "
        "finite sum, as Zipf's law has for 0 < a < inf. Use the staircase or smooth curve."
    )


def tail_of(model: SymbolicRHM, layer: RareLayer) -> Route:
    """The route of a layer that must have a tail which converges."""
    route = routes(model)[model.layers.index(layer)]
    if route is None or not route.decay.converges:
        raise no_power_law(layer, model.m)
    return route


def tails(model: SymbolicRHM) -> list[Route]:
    return [tail_of(model, layer) for layer in model.layers]

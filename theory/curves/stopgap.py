"""The Zipf templates of series.py on the present model, until the general route replaces them."""

from typing import Any

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE, Ranks
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.nodes import AnyFails, Clip, power, substitute
from zipf_rhm.theory.symbolic.sums import PowerSum


class Zipf(sp.Basic):  # type: ignore[misc]
    a = property(lambda self: self.args[0])
    m = property(lambda self: self.args[1])
    sigma = property(lambda self: 1 + self.a)
    H = property(lambda self: PowerSum(self.sigma, 1, self.m))
    support = distinct = m

    def probability(self, k: sp.Expr) -> sp.Expr:
        return 1 / (self.H * power(k, self.sigma))


class Model:
    def __init__(self, model: SymbolicRHM | None = None) -> None:
        self.model = model or SymbolicRHM()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    @property
    def law(self) -> Any:
        ranks = self.model.rare().ranks
        if isinstance(ranks, Ranks) and (self.model.a is None or self.model.threshold_rule != PAPERS_RULE):
            raise InputError("there is no power law for this law yet: use the staircase or smooth curve.")
        return Zipf(self.model.a, self.model.m) if isinstance(ranks, Ranks) else ranks

    @property
    def zipf(self) -> Zipf:
        if not isinstance(law := self.law, Zipf) or law.a.is_nonpositive:
            raise InputError(
                f"there is no power law for {self.model.law_label}: it needs 0 < a < inf and m > 1. "
                "Use the staircase or smooth curve."
            )
        return law


def rank(model: Any, P: sp.Expr) -> sp.Expr:
    law = Model(model).law
    return substitute(series.rank(), {symbols.a: law.a, symbols.H: law.H, symbols.x: P / model.scale})


def filled_in(template: sp.Expr, model: Any, P: sp.Expr) -> sp.Expr:
    law, kappa = Model(model).zipf, rank(model, P)
    values = {
        symbols.a: law.a,
        symbols.m: law.m,
        symbols.n: model.choices(),
        symbols.H: law.H,
        symbols.x: P / model.scale,
        symbols.kappa: kappa,
        symbols.delta: PowerSum(law.sigma, law.m + 1, sp.oo) / law.H,
    }
    if template.has(symbols.theta):
        values[symbols.theta] = model.rare().resolved(P, sp.oo) + 1 - kappa
    if law.m is sp.oo:
        template = template.subs(symbols.m, sp.oo)
    return substitute(template, values)


def trend_error(model: SymbolicRHM, P: sp.Expr) -> sp.Expr:
    (leading,) = series.lost_mass_terms(0)
    return AnyFails(Clip(filled_in(leading, model, P), 0, 1), model.choices())

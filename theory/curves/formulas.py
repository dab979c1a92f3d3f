"""Each learning curve, as an expression in P. Every way of evaluating a curve starts from here."""

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.averages import Missed, Unseen
from zipf_rhm.theory.curves.laws import Table
from zipf_rhm.theory.curves.model import Model
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.nodes import AnyFails, Clip, PowerSum, RanksBelow, power, substitute


def rank(model: Model, P: sp.Expr) -> sp.Expr:
    """kappa, the real rank whose threshold is P."""
    law = model.law
    return substitute(series.rank(), {symbols.a: law.a, symbols.H: law.H, symbols.x: P / model.scale})


def filled_in(template: sp.Expr, model: Model, P: sp.Expr) -> sp.Expr:
    """A formula of `series`, for this model and size."""
    law, kappa = model.zipf, rank(model, P)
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
        values[symbols.theta] = RanksBelow(P, model.scale * law.H, law.sigma, sp.oo) + 1 - kappa
    if law.m is sp.oo:
        template = template.subs(symbols.m, sp.oo)
    return substitute(template, values)


def staircase(model: Model, P: sp.Expr) -> sp.Expr:
    """Eq. 6 with s^(L - layer) choices of a rule."""
    return AnyFails(model.law.lost_mass(P, model.scale), model.choices())


def eq6(model: Model, P: sp.Expr) -> sp.Expr:
    return AnyFails(model.law.lost_mass(P, model.scale), model.choices(1))


def eq7(model: Model, P: sp.Expr) -> sp.Expr:
    law = model.zipf
    return model.choices(1) * power(P / model.scale, -law.a / law.sigma)


def asymptotic(model: Model, P: sp.Expr) -> sp.Expr:
    """The series without its sawtooth, summed over all cross terms."""
    (leading,) = series.lost_mass_terms(0)
    return AnyFails(Clip(filled_in(leading, model, P), 0, 1), model.choices())


def softened(model: Model, P: sp.Expr) -> sp.Expr:
    return model.chance * AnyFails(Missed(P / model.scale, model.law), model.choices())


def smooth(model: Model, P: sp.Expr, gain: sp.Expr = sp.S.One) -> sp.Expr:
    """Rule k of layer l is missed with chance exp(-z), z = gain s^(L-l) P f_k prod_{l' != l} F_l' / n_c."""
    m = sp.Dummy(positive=True) if model.m is sp.oo else model.m  # it cancels
    # In terms of x, each other layer contributes m F, which is 1 for uniform rules.
    excess = {l: m * law.purity for l, law in model.laws}

    def failure(l: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        others = sp.Mul(*(factor for other, factor in excess.items() if other != l))
        law = dict(model.laws).get(l, Table.uniform(m))
        return Missed(gain * model.choices(l) * others * P / model.scale, law), model.choices(l)

    if all(number.is_Integer for number in (model.L, *excess)):
        pairs = [failure(l) for l in map(sp.Integer, range(1, model.L + 1))]
    else:
        u, n = failure(j := sp.Dummy("j", positive=True, integer=True))
        below, above = (
            sp.Product((1 - u) ** n, (j, *ends))
            for ends in ((1, model.layer - 1), (model.layer + 1, model.L))
        )
        pairs = [failure(model.layer), (1 - below * above, sp.S.One)]
    return model.chance * AnyFails(*(item for pair in pairs for item in pair))


def uniform_draws(model: Model) -> sp.Expr:
    """The rules that a sentence draws from uniform layers."""
    nodes = model.L if model.s == 1 else (model.s**model.L - 1) / (model.s - 1)
    return nodes - sp.Add(*(model.choices(l) for l, _ in model.laws))


def memorisation(model: Model, P: sp.Expr) -> sp.Expr:
    """A lookup table that guesses on unseen sentences (Hutter 2021, reference 5 of the paper)."""
    if sp.oo in (model.m, model.n_c):
        raise InputError("a lookup table learns nothing at infinite m or n_c: give finite values.")
    draws = [item for l, law in model.laws for item in (law, model.choices(l))]
    return model.chance * Unseen(P, model.n_c, *draws, Table.uniform(model.m), uniform_draws(model))

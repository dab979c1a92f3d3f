"""From the thresholds of one layer to the mass of its unresolved rules."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves.asymptotics import variables
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.example import SUMS, LawExample, LayerExample, Point
from zipf_rhm.theory.derivation.steps import Step, equal
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.implicit import Root
from zipf_rhm.theory.symbolic.nodes import substitute
from zipf_rhm.theory.symbolic.sums import rank_sum
from zipf_rhm.theory.symbolic.symbols import P, k

OTHER_SIZES = {symbols.n_c: 7, symbols.m: 5, symbols.s: 3, symbols.L: 6, symbols.layer: 3}


def normalisation_step(own: LawExample) -> Step:
    a = own.model.a
    return own.step(
        name="normalisation",
        text="The rule of rank $k$ has the weight $w(k)$, and the probability $f_k = "
        f"w(k)/{own.math(own.H)[1:]}."
        + " The paper keeps only the integral of the weights, but the boundary terms that it drops are of "
        "order 1." * (a is not None),
        working=(equal(own.w(k), own.layer.ranks.weight(k)),),
        symbol=own.H,
        expression=own.layer.ranks.H,
        paper=None if a is None or a.is_nonpositive else 1 / a,
        method="exact",
        equation=None if a is None else "Eqs. 14 to 17",
        assumptions=("$w$ is positive and falls with $k$",)
        * bool(own.layer.ranks.weights.free_symbols and a is None),
        checks=[Check(SUMS, own.sums.H)],
    )


def purity_step(own: LayerExample) -> Step:
    ranks = own.layer.ranks
    return own.step(
        name="purity",
        text="This is the sum of the layer's squared probabilities. It sets the signal that the other "
        "layers get.",
        symbol=own.F,
        expression=ranks.purity,
        abbreviations={ranks.H: own.H} if isinstance(own, LawExample) and not ranks.H.is_Rational else {},
        method="exact",
        checks=[Check(SUMS, own.sums.purity)],
    )


def scale_steps(own: LayerExample) -> Iterator[Step]:
    model, example = own.model, own.example
    others = {layer.F: layer.sums.purity for layer in example.layers if layer is not own}
    variants = [{}, OTHER_SIZES] if model.base.free_symbols and not others else [{}]
    carried = own.layer.index != 1
    units = " Here it is infinite, so $P$ counts sizes in units of $n_c$ times $m$ for each uniform layer."
    yield example.step(
        name=own.name("scale"),
        text="The threshold of a rule is this size over its probability: $n_c$, divided by the $F$ of "
        "each other layer. A uniform one has $F = 1/m$."
        + " The result for layer 1 is carried over to this layer." * carried
        + units * model.in_units_of_scale,
        symbol=own.unit,
        expression=model.base / sp.Mul(*others),
        method="heuristic" if carried else "exact",
        rests_on=("leading-order threshold",),
        equation="App. C" if carried else "Sec. 3.1",
        assumptions=("a rule of any layer is judged on the $P f_k$ inputs that use it",) * carried,
        checks=[Check("a product over the layers", own.scale(sizes), others | sizes) for sizes in variants],
    )
    thresholds = [
        (substitute(own.layer.threshold(sp.Integer(rank)), example.values), rank, where)
        for rank, where in own.ties
    ]
    yield own.step(
        name="rescaled size",
        text="The layer's rules depend on the number of examples only through this ratio.",
        symbol=own.x,
        expression=P / own.unit,
        method="exact",
        checks=[
            Check(
                "the summed probabilities, at the curve's thresholds",
                own.sums.size(rank),
                {P: size, own.unit: own.scale()},
                where=where,
            )
            for size, rank, where in thresholds
        ],
    )
    yield own.step(
        name="choices",
        text="A sentence applies this many rules of the layer, each drawn independently."
        + " The paper uses its Eq. 6, which has the count of layer 1, for every layer." * carried,
        symbol=own.n,
        expression=own.layer.choices,
        paper=model.choices(1),
        method="exact",
        equation="Eq. 6",
        checks=[Check("a count of the nodes down the tree", own.choices)],
    )


def threshold_text(own: LayerExample) -> dict[str, Any]:
    """The fields of the step at which the user's threshold, if there is one, replaces the paper's."""
    if (rule := own.model.threshold_rule) == PAPERS_RULE:
        return {"method": "exact"}
    assumed = rule(sp.Symbol("f_k", positive=True))
    return {
        "method": "heuristic",
        "assumptions": (f"a rule is learnt at ${sp.latex(assumed)}$ times $P_0$, in place of $1/f_k$ times",),
    }


def rank_steps(own: LawExample) -> Iterator[Step]:
    decay, rule, scale = own.decay, own.model.threshold_rule, own.scale()
    yield own.step(
        name="threshold",
        text="Rank $k$ is resolved once $P$ exceeds this size.",
        symbol=own.symbol("P_k"),
        expression=own.unit * substitute(rule.expr, {rule.variables[0]: own.layer.ranks.weight(k) / own.H}),
        equation="Eq. 9" if own.is_papers else None,
        checks=[
            Check(
                SUMS,
                scale * own.sums.size(rank),
                {own.unit: scale, own.H: own.sums.H, k: mp.mpf(rank)},
                where=where,
            )
            for rank, where in own.ties
        ],
        **threshold_text(own),
    )
    implicit = isinstance(decay.rank, Root)
    yield own.step(
        name="rank",
        text=f"Solve $P_k = P$ for a real $k$: first for the probability {own.math(own.f)} that is just "
        "being resolved, and then for its rank."
        + " There is no closed form, so the root is found numerically; a later step expands it." * implicit
        + " $W$ is Lambert's function, the inverse of $z e^z$." * decay.rank.has(sp.LambertW)
        + " The paper's Eq. 10 gives only the power of $x$." * own.is_papers,
        working=(
            *[equal(rule(own.f), own.x)] * (rule != PAPERS_RULE),
            equal(own.f, own(decay.cut)),
            equal(own(decay.weight.xreplace({k: variables.kappa})), own.H * own.f),
        ),
        symbol=own.kappa,
        expression=own(decay.rank),
        paper=own(decay.rank).subs(own.H, 1) if own.is_papers else None,
        method="exact",
        rests_on=("threshold",),
        equation="Eq. 10" if own.is_papers else None,
        assumptions=(f"the rank is at least {decay.first}, from where the law is one smooth formula",)
        * (decay.first > 1),
        checks=[
            own.check("the rank at whose threshold $x$ was set", point.kappa, point) for point in own.points
        ],
    )
    beyond = [Point(own.m + 2.5, "past the last step")] if own.m < 10**6 else []
    below = sp.ceiling(own.kappa) - 1
    yield own.step(
        name="resolved rules",
        text="The inequality $P_k < P$ is strict, so at its own threshold a rule is still unresolved.",
        symbol=own.K,
        expression=below if own.model.m is sp.oo else sp.Min(own.model.m, below, evaluate=False),
        method="exact",
        equation="Eq. 8",
        checks=[
            Check(
                "a count of the thresholds",
                own.sums.resolved(
                    own.sums.size(point.kappa) if point.kappa <= own.m else 2 * own.sums.size(own.m)
                ),
                {own.kappa: sp.Rational(str(point.kappa))},
                where=point.where,
            )
            for point in (*own.points, *beyond[: len(own.ties) > 2])
        ],
    )


def mass_step(own: LayerExample) -> Step:
    text = "The unresolved rules hold this much probability. It is the paper's $1 - g$."
    fields: dict[str, Any] = {"name": "lost mass", "text": text, "symbol": own.u, "equation": "Eq. 8"}
    if isinstance(own, LawExample):
        checks = [own.check(SUMS, own.lost(point), point) for point in own.points]
        expression = rank_sum(own.layer.ranks.weight(k), k, own.K + 1, own.model.m) / own.H
        return own.step(expression=expression, method="exact", checks=checks, **fields)
    ranks, rule = own.layer.ranks, own.layer.rule
    sizes = [
        (
            substitute(rule(ranks.probability(sp.Integer(rank))), own.example.values) * factor,
            where if factor == 1 else "",
        )
        for rank, where in own.ties
        for factor in (sp.Rational(9, 10), 1, sp.Rational(11, 10))
    ]
    checks = [Check(SUMS, own.sums.lost(own.example.real(x)), {own.x: x}, where=where) for x, where in sizes]
    return own.step(expression=ranks.lost_mass(own.x, rule), checks=checks, **fields, **threshold_text(own))

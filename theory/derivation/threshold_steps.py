"""From the moments of a grammar to the thresholds P* and P_k, as checked steps of the derivation."""

import itertools
import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import sympy as sp

from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.distribution import Law
from zipf_rhm.theory.correlations.layered import layered_law
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.steps import Step
from zipf_rhm.theory.grammar.rhm import RHM

SIZES = ("n_c", "v", "m", "s", "L")
# The checks enumerate these ensembles. The first has no two sizes equal, so that a formula
# with one size in place of another fails; the second is large enough for the leading order to show.
SMALL = RHM(n_c=6, v=5, m=4, s=2, L=3, a=1)
LARGE = RHM(n_c=24, v=30, m=25, s=2, L=2, a=1)
RANK, SENTENCES = 2, 3
MAX_PRINTED_BITS = 1000
ENUMERATION = "enumerating the grammars"
UNIFORM_ABOVE = "the rules of layers 2 to $L$ are uniform"
LARGE_SIZES = "$n_c$ and $v$ are large, and $s > 1$"

P, f_k = sp.symbols("P f_k", positive=True)


def one(*arguments: Any) -> tuple[Check]:
    return (Check(*arguments),)


def threshold_steps(*, n_c: Any, v: Any, m: Any, s: Any, L: Any) -> list[Step]:
    """The steps from the grammar's moments, through the sampling noise, to P* and P_k for layer 1.

    The formulas stay in symbols, so that each can be checked on an ensemble that can be enumerated. If all
    five sizes are whole numbers of modest length, one more step puts them into the finite-size threshold.
    """
    given = dict(zip(SIZES, map(sp.sympify, (n_c, v, m, s, L)), strict=True))
    symbols = tuple(
        size if size.is_Symbol and size.name == name else sp.Symbol(name, positive=True, integer=True)
        for name, size in given.items()
    )
    *finite, uniform_limit, limit = _general_steps(*symbols)
    if all(size.is_Integer for size in given.values()):
        n_c, v, m, s, L = map(int, given.values())
        if L * (s * v.bit_length() + m.bit_length()) <= MAX_PRINTED_BITS:
            finite.append(_at_sizes(finite[-2], dict(zip(symbols, given.values(), strict=True))))
    return [*finite, uniform_limit, limit]


@cache
def _general_steps(n_c: sp.Symbol, v: sp.Symbol, m: sp.Symbol, s: sp.Symbol, L: sp.Symbol) -> list[Step]:
    def point(rhm: RHM, *more: sp.Symbol) -> dict[sp.Symbol, Any]:
        sizes = {symbol: getattr(rhm, symbol.name) for symbol in (n_c, v, m, s, L)}
        others = {f_k: Weights(rhm).probability(1, RANK), P: SENTENCES}
        return sizes | {symbol: others[symbol] for symbol in more}

    factor = closed_forms.overlap_factor(1 / m, v=v, N=v**s)
    D, e, w = sp.Dummy("D", positive=True), f_k / v, f_k**2 / v
    signal = closed_forms.signal(n_c=n_c, w=w, D=D)
    floor = closed_forms.noise_floor(P, n_c=n_c, e=e)
    noise = floor * sp.expand(sp.cancel(closed_forms.noise(P, n_c=n_c, e=e, w=w, D=D) / floor))
    threshold = sp.cancel(P * floor / signal)
    posterior = closed_forms.linearised_posterior_variance(n_c=n_c, symbols=v, D=D)

    finite = {D: factor ** (L - 1)}
    t, N = sp.Dummy("t", positive=True), sp.Dummy("N", positive=True)
    leading_factor = closed_forms.overlap_factor(1 / m, v=v / t, N=N / t**2).as_leading_term(t)

    def leading(expression: sp.Expr) -> sp.Expr:
        at_large_n_c = expression.subs(n_c, n_c / t).as_leading_term(t).subs(t, 1)
        return sp.powsimp(at_large_n_c.subs(D, leading_factor ** (L - 1)))

    small, large = _law(SMALL), _law(LARGE)
    uniform_small, uniform_large = _law(SMALL.replace(a=-1)), _law(LARGE.replace(a=-1))
    # The leading order drops relative terms 1/n_c, 1/v and, in the posterior, v/(n_c m).
    slack = Fraction(1, LARGE.n_c) + Fraction(1, LARGE.v) + Fraction(LARGE.v, LARGE.n_c * LARGE.m)
    large_posterior = large.moments()["posterior_variance"]
    return [
        Step(
            name="label overlap",
            text="Take the probabilities of the symbol at one node, given the label. Their overlap for equal "
            "labels exceeds that for different labels by 1 at the root. Rules are distinct tuples drawn "
            "uniformly, so each layer multiplies the mean excess by the same factor. $D$ is what is left of "
            "it at the parent of an input patch.",
            symbol=sp.Symbol("D"),
            expression=finite[D],
            method="exact",
            assumptions=(UNIFORM_ABOVE,),
            checks=one(ENUMERATION, _overlap_excess(SMALL), point(SMALL)),
        ),
        Step(
            name="signal",
            text=r"Let $\mu$ be a layer-1 rule of probability $f_k$, and $C = P(y, \mu) - P(y) P(\mu)$ its "
            "correlation with the label in one patch. Over grammars $C$ has mean 0, and its variance is the "
            "signal.",
            symbol=sp.Symbol("S"),
            expression=signal.subs(finite),
            method="exact",
            equation="Eq. 5",
            assumptions=(UNIFORM_ABOVE, "$L > 1$ or $n_c = v$"),
            checks=one(ENUMERATION, small.moments()["connected_variance"], point(SMALL, f_k)),
        ),
        Step(
            name="posterior variance",
            text=r"Divided by the squared mean of $P(\mu)$, the signal is the variance of $p(y|\mu)$ to "
            "leading order. It does not depend on $f_k$. The paper quotes the value for one token, which is "
            "$m$ times smaller; so is its noise, and the ratio of the two is unchanged.",
            symbol=sp.Symbol("V"),
            expression=leading(posterior),
            method="asymptotic",
            equation="Eq. 4",
            assumptions=(LARGE_SIZES, r"$n_c m \gg v$, so that $P(\mu)$ varies little between grammars"),
            paper=v / (n_c**2 * m**L),
            checks=one(ENUMERATION, large_posterior, point(LARGE), slack * large_posterior),
        ),
        Step(
            name="sampling noise",
            text=r"Estimate $C$ from $P$ sentences: each one with $\mu$ in the patch adds $1 - 1/n_c$ if its "
            "label is $y$, and $-1/n_c$ if not. This is the variance of their mean, averaged over grammars.",
            symbol=sp.Symbol("R"),
            expression=noise.subs(finite),
            method="exact",
            equation="Sec. 3.1",
            checks=one(f"{ENUMERATION} and training sets", _noise(small, SENTENCES), point(SMALL, f_k, P)),
        ),
        Step(
            name="noise floor",
            text="With shuffled labels there is no signal, and the estimate still has this variance. In the "
            r"units of $p(y|\mu)$ and for large $n_c$ it is the paper's $v/(n_c f_k P)$.",
            symbol=sp.Symbol("R_0"),
            expression=floor,
            method="exact",
            equation="Sec. 3.1",
            checks=one(
                f"{ENUMERATION} and training sets",
                _noise(small, SENTENCES, shuffled=True),
                point(SMALL, f_k, P),
            ),
        ),
        Step(
            name="finite-size threshold",
            text="Suppose that a network learns a rule as soon as its signal rises above the noise floor. "
            "Solving $S = R_0$ for $P$ gives the threshold of rank $k$.",
            symbol=sp.Symbol("P_k"),
            expression=threshold.subs(finite),
            method="heuristic",
            equation="Sec. 3.1",
            assumptions=("a rule is learnt when its signal-to-noise ratio reaches 1",),
            paper=n_c * m ** (L - 1) / f_k,
            checks=one("the enumerated signal and noise", _crossing(small), point(SMALL, f_k)),
        ),
        Step(
            name="finite-size sample complexity",
            text="With uniform rules $f_k = 1/m$, and all rules share one threshold.",
            symbol=sp.Symbol("P^*"),
            expression=threshold.subs(finite).subs(f_k, 1 / m),
            method="exact",
            equation="Sec. 3",
            paper=n_c * m**L,
            checks=one("the enumerated signal and noise", _crossing(uniform_small), point(SMALL)),
        ),
        *(
            Step(
                name=name,
                text=f"For large $v$ each uniform layer divides $D$ by $m$, which gives the paper's {what}.",
                symbol=sp.Symbol(symbol),
                expression=sp.powsimp(leading(threshold).subs(f_k, probability)),
                method="asymptotic",
                equation=equation,
                assumptions=(r"$v \gg L$ and $s > 1$",),
                checks=one(
                    "the enumerated signal and noise",
                    _crossing(law),
                    point(LARGE, *probability.free_symbols - {m}),
                    2 * _crossing(law) / LARGE.v,
                ),
            )
            for name, what, symbol, probability, equation, law in (
                ("leading-order sample complexity", "$P^*$", "P^*", 1 / m, "Sec. 3", uniform_large),
                ("leading-order threshold", "thresholds", "P_k", f_k, "Sec. 3.1", large),
            )
        ),
    ]


def _at_sizes(general: Step, sizes: Mapping[sp.Symbol, sp.Integer]) -> Step:
    n_c, v, m, s, L = sizes.values()
    # The overlaps of equal and of different labels, each carried down on its own.
    equal, different = sp.Integer(1), sp.Integer(0)
    chance = closed_forms.overlap_offset(v=v, N=v**s)
    for _ in range(L - 1):
        equal, different = (overlap / m + (1 - overlap / m) * chance for overlap in (equal, different))
    return Step(
        name="finite-size threshold of this model",
        text="The same threshold, at the sizes given.",
        symbol=general.symbol,
        expression=general.expression.xreplace(sizes),
        method="exact",
        paper=n_c * m ** (L - 1) / f_k,
        checks=one("the overlaps, layer by layer", n_c * m / (equal - different), {f_k: 1 / m}),
    )


@cache
def _law(rhm: RHM) -> Law:
    return layered_law(Observable.checked(rhm, rank=RANK), Weights(rhm))


def _overlap_excess(rhm: RHM) -> Fraction:
    """D from its definition, v E[x(y)^2 - x(y) x(y')], where x(y) = P(a given symbol of level 1 | y)."""
    law = _law(rhm)
    (factor,) = law.factors
    excess = sum(n * own * (own - Fraction(others, rhm.n_c - 1)) for (own, others), n in law.pairs.items())
    x_scale = law.scale * Weights(rhm).probability(1, RANK) / factor
    return Fraction(rhm.v * excess / (sum(law.pairs.values()) * x_scale**2))


def _noise(law: Law, size: int, *, shuffled: bool = False) -> Fraction:
    """The mean squared error of the estimate of C, summed over every training set of this size."""
    n_c = law.observable.rhm.n_c
    (factor,) = law.factors
    # A sentence shows mu with the label y, mu with another label, or neither. Its score is in 1 / n_c, and
    # its chance in 1 / whole.
    scores, whole = (n_c - 1, -1, 0), n_c**2 * law.scale
    training_sets = list(itertools.product(range(3), repeat=size))
    total = 0
    for (own, others), count in law.pairs.items():
        shown = factor * n_c * (own + others)
        with_y = shown // n_c if shuffled else factor * n_c * own
        chances = (with_y, shown - with_y, whole - shown)
        mean = size * sum(score * chance for score, chance in zip(scores, chances, strict=True))
        total += count * sum(
            math.prod(chances[i] for i in kinds) * (whole * sum(scores[i] for i in kinds) - mean) ** 2
            for kinds in training_sets
        )
    return Fraction(total, sum(law.pairs.values()) * whole**size * (whole * n_c * size) ** 2)


@cache
def _crossing(law: Law) -> Fraction:
    return Fraction(_noise(law, 1, shuffled=True) / law.moments()["connected_variance"])

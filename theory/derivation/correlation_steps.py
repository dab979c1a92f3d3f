"""From the moments of a grammar to the thresholds P* and P_k of layer 1."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import sympy as sp

from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.derivation import enumerated
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.enumerated import RANK, law_of
from zipf_rhm.theory.derivation.steps import Step, equal
from zipf_rhm.theory.grammar.laws import Zipf
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic.symbols import L, P, m, n_c, s, v

# The first has no two sizes equal, so that a formula with one size in place of another fails.
UNIFORM_ABOVE = (RHM(n_c=6, v=5, m=4, s=2, L=3, a=1), RHM(n_c=2, v=3, m=2, s=3, L=2, a=2))
ZIPF_ABOVE = RHM(n_c=2, v=3, m=3, s=2, L=2, laws={1: Zipf(1), 2: Zipf(2)})
LARGE = ({n_c: 10**5, v: 10**6, m: 10**5, s: 2, L: 3}, {n_c: 10**6, v: 10**5, m: 10**7, s: 3, L: 5})
LARGE_TOLERANCE = Fraction(1, 1000)
SENTENCES = 3
GRAMMARS, TRAINING_SETS = "an enumeration of the grammars", "an enumeration of grammars and training sets"

f_k, F, G, G_below, Phi, P_k = sp.symbols("f_k F G G' Phi P_k", positive=True)
shared, factor, D, B, S, R_0 = sp.symbols("p_same Lambda D B S R_0", positive=True)


def point(rhm: RHM) -> dict[sp.Symbol, Any]:
    """Every symbol's value in an ensemble that can be enumerated."""
    weights, law = Weights(rhm), law_of(rhm)
    purities = [sum(weights.probability(l, j + 1) ** 2 for j in range(rhm.m)) for l in range(2, rhm.L + 1)]
    return {
        **{symbol: getattr(rhm, symbol.name) for symbol in (n_c, v, m, s, L)},
        f_k: weights.probability(1, RANK),
        P: SENTENCES,
        F: purities[0],
        Phi: math.prod(purities),
        shared: enumerated.shared_child(rhm.v, rhm.s),
        D: enumerated.overlap_excess(rhm),
        S: law.moments()["connected_variance"],
    }


def checked(against: str, references: list[tuple[Any, dict[sp.Symbol, Any]]], **fields: Any) -> Step:
    """A step with a check at each (reference, point). An asymptotic one is allowed a small relative error."""
    used = sp.Tuple(fields["expression"], fields.get("paper", 0)).free_symbols
    share = LARGE_TOLERANCE if fields["method"] == "asymptotic" else 0
    checks = (
        Check(against, reference, {y: value for y, value in at.items() if y in used}, share * reference)
        for reference, at in references
    )
    return Step(checks=tuple(checks), **fields)


def large_points() -> Iterator[dict[sp.Symbol, Any]]:
    """Sizes at which the leading order shows, with D found by carrying each overlap down on its own."""
    for sizes in LARGE:
        same, different, tuples = Fraction(1), Fraction(0), sizes[v] ** sizes[s]
        chance = closed_forms.overlap_offset(v=Fraction(sizes[v]), N=tuples)
        for _ in range(sizes[L] - 1):
            same, different = (g / sizes[m] + (1 - g / sizes[m]) * chance for g in (same, different))
        yield sizes | {f_k: Fraction(1, 7), Phi: Fraction(1, sizes[m]) ** (sizes[L] - 1), D: same - different}


def overlap_steps(purities: sp.Expr, ensembles: tuple[RHM, ...]) -> Iterator[Step]:
    chance = (v ** (s - 1) - 1) / (v**s - 1)
    yield checked(
        "a list of all pairs of tuples",
        [(enumerated.shared_child(*sizes), {v: sizes[0], s: sizes[1]}) for sizes in ((5, 2), (2, 4), (3, 1))],
        name="shared child",
        text="The rules of a layer are different tuples, drawn uniformly from all $v^s$. Given one rule, "
        "$v^{s-1} - 1$ of the other tuples have its symbol in a given slot. So two different rules share "
        "that child with this probability.",
        symbol=shared,
        expression=chance,
        method="exact",
    )
    recursion = F * G + (1 - F * G) * shared
    yield checked(
        GRAMMARS,
        [(enumerated.overlap_excess(rhm), point(rhm)) for rhm in (UNIFORM_ABOVE[1], ZIPF_ABOVE)],
        name="overlap recursion",
        text="Draw two sentences with given labels, and let the overlap $G$ be the chance, over grammars "
        "too, that they have the same symbol at some node. They then expand it by the same rule with "
        "chance $F G$, where $F$ is the sum of the layer's squared probabilities. Otherwise they use "
        "different rules. So the overlap $G'$ at a child is an affine function of $G$, with this "
        "slope.",
        working=(equal(G_below, recursion),),
        symbol=factor,
        expression=sp.factor_terms(recursion.diff(G)),
        method="exact",
    )
    per_layer = sp.factor(sp.expand_power_exp(recursion.diff(G).subs({F: 1, shared: chance})))
    per_layer = sp.powsimp(per_layer, combine="exp")
    l = sp.Symbol("l", integer=True)
    yield checked(
        GRAMMARS,
        [(enumerated.overlap_excess(rhm), point(rhm)) for rhm in ensembles],
        name="label overlap",
        text="At the root the overlap is 1 for equal labels and 0 for different ones. Both obey the "
        r"recursion, so each of the layers $L$ to 2 multiplies their difference by its $\Lambda$. At "
        "the parent of an input patch, call them $B + D$ and $B$."
        + (
            r" $\Phi$ is the product of the $F$ of those layers."
            if purities == Phi
            else " Uniform rules have $F = 1/m$."
        ),
        working=(equal(D, sp.Product(sp.Indexed("F", l) * (1 - shared), (l, 2, L))),),
        symbol=D,
        expression=purities * per_layer ** (L - 1),
        method="exact",
        rests_on=("overlap recursion",),
        assumptions=() if purities == Phi else ("the rules of layers 2 to $L$ are uniform",),
    )


def threshold_steps(excess: sp.Expr, purities: sp.Expr, ensembles: tuple[RHM, ...]) -> Iterator[Step]:
    # For the parent b of mu, E[P(b|y) P(b|y')] is the overlap over v. Its mean over y' counts y once.
    own, pooled = (B + D) / v, ((B + D) + (n_c - 1) * B) / (n_c * v)
    variance = sp.Mul((f_k / n_c) ** 2, sp.Add(own, -pooled, evaluate=False), evaluate=False)
    signal = sp.factor((f_k / n_c) ** 2 * (own - pooled))
    points = [(rhm, law_of(rhm), point(rhm)) for rhm in ensembles]
    yield checked(
        GRAMMARS,
        [(law.moments()["connected_variance"], at) for _, law, at in points],
        name="signal",
        text=r"Let $\mu$ be a layer-1 rule with parent $b$ and probability $f_k$. Its correlation with the "
        r"label in one patch is $C = P(y, \mu) - P(y) P(\mu) = f_k [P(b|y) - P(b)]/n_c$. Over "
        "grammars $C$ has mean 0, and the signal is its variance. The mean of $P(b|y)^2$ is $(B + "
        "D)/v$. Those of $P(b|y) P(b)$ and of $P(b)^2$ both average the overlap over a second label.",
        working=(equal(S, variance),),
        symbol=S,
        expression=signal,
        method="exact",
        equation="Eq. 5",
        assumptions=("$L > 1$ or $n_c = v$",),
    )
    large = list(large_points())

    def at_large(value: sp.Expr) -> list[tuple[Any, dict[sp.Symbol, Any]]]:
        return [(value.xreplace({y: sp.sympify(z) for y, z in at.items()}), at) for at in large]

    def leading(expression: sp.Expr) -> sp.Expr:
        """At large n_c and v, where D is the product of the F."""
        top, bottom = (sp.LT(part, n_c) for part in sp.fraction(sp.together(expression)))
        return sp.powsimp((top / bottom).subs(D, purities))

    posterior = signal / (f_k / v) ** 2
    yield checked(
        "the exact moments at large sizes",
        at_large(closed_forms.linearised_posterior_variance(n_c=n_c, symbols=v, D=D)),
        name="posterior variance",
        text=r"Divided by the squared mean of $P(\mu)$, the signal is the variance of $p(y|\mu)$ to "
        "leading order. It does not depend on $f_k$. The paper quotes the value for one token, which "
        "is $m$ times smaller; so is its noise, and the ratio of the two is unchanged.",
        working=(equal(sp.Mul(S, (v / f_k) ** 2), posterior),),
        symbol=sp.Symbol("V"),
        expression=leading(posterior),
        method="asymptotic",
        equation="Sec. 3",
        assumptions=(
            "$n_c$ and $v$ are large, and $s > 1$",
            r"$n_c m \gg v$, so that $P(\mu)$ varies little",
        ),
        paper=v / (n_c**2 * m**L),
    )
    with_label, without = f_k / (v * n_c), f_k * (n_c - 1) / (v * n_c)
    square = sp.Add(with_label * (1 - 1 / n_c) ** 2, without / n_c**2, evaluate=False)
    floor = sp.factor(sp.Add(*square.args)) / P
    yield checked(
        TRAINING_SETS,
        [(enumerated.noise(law, SENTENCES, shuffled=True), at) for _, law, at in points],
        name="noise floor",
        text=r"Estimate $C$ as a mean over $P$ sentences: one with $\mu$ in the patch adds $1 - 1/n_c$ if "
        "its label is $y$, and $-1/n_c$ if not. With shuffled labels these terms have mean 0, so "
        r"their mean square, over $P$, is the variance of the estimate. In the units of $p(y|\mu)$ "
        "and for large $n_c$, it is the paper's $v/(n_c f_k P)$.",
        working=(equal(P * R_0, square),),
        symbol=R_0,
        expression=floor,
        method="exact",
        equation="Sec. 3.1",
    )
    yield checked(
        TRAINING_SETS,
        [
            (enumerated.noise(law, SENTENCES), at | {R_0: enumerated.noise(law, SENTENCES, shuffled=True)})
            for _, law, at in points
        ],
        name="sampling noise",
        text="With the true labels the terms have the same mean square over grammars, and the mean $C$.",
        symbol=sp.Symbol("R"),
        expression=R_0 - S / P,
        method="exact",
        equation="Sec. 3.1",
    )
    threshold = sp.cancel(P * floor / signal)
    yield checked(
        "the enumerated signal and noise",
        [(enumerated.crossing(law), at) for _, law, at in points],
        name="finite-size threshold",
        text="Suppose that a network learns a rule as soon as its signal rises above the noise floor. The "
        "equation $S = R_0$ is linear in $1/P$, and its solution is the threshold of rank $k$.",
        working=(equal(signal, floor.subs(P, P_k)),),
        symbol=P_k,
        expression=threshold,
        method="heuristic",
        rests_on=("signal", "noise floor"),
        equation="Sec. 3.1",
        assumptions=("a rule is learnt when its signal-to-noise ratio reaches 1",),
        paper=n_c * m ** (L - 1) / f_k,
    )
    uniform = [rhm.replace(a=-1) for rhm in UNIFORM_ABOVE]
    yield checked(
        "the enumerated signal and noise",
        [(enumerated.crossing(law_of(rhm)), point(rhm)) for rhm in uniform],
        name="finite-size sample complexity",
        text="If all layers are uniform, $f_k = 1/m$, and all rules share one threshold.",
        symbol=sp.Symbol("P^*"),
        expression=sp.powsimp(threshold.subs({f_k: 1 / m, D: excess / purities * m ** (1 - L)})),
        method="exact",
        rests_on=("finite-size threshold",),
        equation="Sec. 3",
        paper=n_c * m**L,
    )
    crossing = closed_forms.crossing(n_c=n_c, e=f_k / v, w=f_k**2 / v, D=D)
    for name, symbol, values, text in (
        (
            "sample complexity",
            sp.Symbol("P^*"),
            {f_k: 1 / m, Phi: m ** (1 - L)},
            "for uniform rules the paper's $P^*$",
        ),
        ("threshold", P_k, {}, "these thresholds, which are the paper's if the upper layers are uniform"),
    ):
        yield checked(
            "the recursion at large sizes",
            at_large(crossing.subs(values)),
            name=f"leading-order {name}",
            text=rf"For large $v$, $\Lambda$ tends to $F$ in every layer. That gives {text}.",
            symbol=symbol,
            expression=sp.powsimp(leading(threshold).subs(values)),
            method="asymptotic",
            rests_on=("finite-size threshold",),
            equation="Sec. 3.1" if symbol == P_k else "Sec. 3",
            assumptions=(r"$v \gg L$ and $s > 1$",),
        )


@cache
def correlation_steps(several_layers: bool) -> tuple[Step, ...]:
    """The formulas stay in symbols, so that each can be checked on ensembles that can be enumerated."""
    purities = Phi if several_layers else m ** (1 - L)
    ensembles = (*UNIFORM_ABOVE, ZIPF_ABOVE) if several_layers else UNIFORM_ABOVE
    overlaps = tuple(overlap_steps(purities, ensembles))
    return (*overlaps, *threshold_steps(overlaps[-1].expression, purities, ensembles))

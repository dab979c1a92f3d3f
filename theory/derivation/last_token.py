"""The argument from token-tuple correlations to the exponent of the last token's loss."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from zipf_rhm.theory.correlations.ensemble import moments
from zipf_rhm.theory.correlations.last_token_bayes import last_token_entropy
from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice, last_token_exponent
from zipf_rhm.theory.correlations.last_token_loss import excess_loss, last_token_thresholds
from zipf_rhm.theory.correlations.last_token_moments import squared_sums
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.tables import correlation_tables
from zipf_rhm.theory.correlations.thresholds import detectability
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.steps import Derivation, Step, equal
from zipf_rhm.theory.grammar.hierarchy import Hierarchy
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic.symbols import P, layer, m, s, v

rho, f_k, F_1, G, beta = sp.symbols("rho f_k F_1 G beta", positive=True)
variance, signal, noise = sp.symbols("V_l S_l N", positive=True)
threshold, cost, gain = sp.symbols("P_lk r g", positive=True)
SUMS = sp.symbols("Z_tied Z_mixed Z_apart", positive=True)

TASK: dict[str, Any] = {"task": "last_token"}
# Each entry is a model, the level of the common ancestor, and a rank.
LISTABLE = (
    (RHM(n_c=2, v=3, m=2, L=3), 3, 2),
    (RHM(n_c=3, v=2, m=2, s=3, L=2, a=2), 2, 1),
    (RHM(m=2, L=3, laws={1: "zipf:a=1", 2: "zipf:a=2"}), 2, 2),
)
LARGE = (
    (RHM(n_c=8000, v=8000, m=2000, L=4, a="1/2"), 2, 1),
    (RHM(n_c=8000, v=8000, m=4000, L=4, a=-1), 3, 7),
    (RHM(n_c=3000, v=3000, m=3000, s=3, L=4, a="3/2"), 4, 5),
)
LARGE_SIZES = (r"$v \gg 1$ and $(1 - \rho) m \gg 1$", "$n_c = v$", "uniform rules above layer 1")
# Corrections to the leading order are a few times 1/m and 1/v, which is below this at the sizes in LARGE.
LEADING_ORDER_SHARE = sp.Rational(1, 100)
# A ratio of entropy gains scatters by about 1.3% between grammars: this is 3 standard errors for 4 of them.
SCATTER = sp.Rational(2, 100)


def _density(rhm: RHM) -> sp.Rational:
    return sp.Rational(rhm.m * rhm.v, rhm.tuples)


def _point(rhm: RHM, level: int, rank: int) -> dict[sp.Symbol, Any]:
    weights = Weights(rhm)
    numbers = {f_k: weights.probability(1, rank), F_1: weights.square_sum(1)}
    return {v: rhm.v, m: rhm.m, layer: level, rho: _density(rhm)} | {
        x: sp.Rational(y) for x, y in numbers.items()
    }


def _only(point: dict[sp.Symbol, Any], *symbols: sp.Symbol) -> dict[sp.Symbol, Any]:
    return {x: point[x] for x in symbols}


def _near(
    against: str, reference: Any, at: dict[sp.Symbol, Any], share: sp.Rational, where: str = ""
) -> Check:
    exact = sp.Rational(reference)
    return Check(against, exact, at, tolerance=share * exact, where=where)


def correlation_steps() -> Iterator[Step]:
    def share_in_use(rhm: RHM) -> sp.Rational:
        grammar = rhm.grammar()
        return sp.Rational(len(np.unique(grammar.encode(grammar.rules[0]))), rhm.tuples)

    yield Step(
        name="rule density",
        text="A layer uses $v m$ of the $v^s$ possible tuples. If that share is below 1, a context rules out "
        "some tokens.",
        symbol=rho,
        expression=m / v ** (s - 1),
        method="exact",
        checks=tuple(
            Check("counting the rules of a grammar", share_in_use(rhm), {v: rhm.v, m: rhm.m, s: rhm.s})
            for rhm, _, _ in LISTABLE
        ),
    )

    def listed(rhm: RHM, level: int, rank: int) -> Check:
        pair = Pair.checked(Observable(rhm, "tuple", 0, rank), ancestor=level)
        sums = dict(zip(SUMS, map(sp.Rational, squared_sums(pair, Weights(rhm))), strict=True))
        reference = moments(rhm, "enumerate", rank=rank, ancestor=level, **TASK).connected_variance
        at = _only(_point(rhm, level, rank), v, f_k) | sums
        return Check("enumeration of all grammars", sp.Rational(reference), at)

    yield Step(
        name="variance",
        text=r"Let $\nu$ be the last token, and $\mu$ a rule of probability $f_k$ in layer 1 whose lowest "
        r"common ancestor with $\nu$ is at level $l$. Their correlation is "
        r"$C = P(\mu, \nu) - P(\mu) P(\nu)$. Its square is a sum over four paths down one grammar, of which "
        "two, one or no pairs are tied together down to level $l$. Each $Z$ is the chance that both paths "
        r"to $\mu$ reach one parent, and both paths to $\nu$ one token. It follows from one linear map per "
        "layer on the 15 ways in which four symbols can be equal.",
        symbol=variance,
        expression=f_k**2 / v**2 * (SUMS[0] - 2 * SUMS[1] + SUMS[2]),
        method="exact",
        checks=tuple(listed(*case) for case in LISTABLE),
    )
    at_ancestor = (1 - rho) / (m * v)
    yield Step(
        name="signal",
        text="The correlation starts at level $l$, whose $v m$ rules each have the probability $1/(v m)$. "
        r"The factor $1 - \rho$ is there because they are drawn without replacement. Each lower layer then "
        "damps both branches by its sum of squared probabilities: $1/m$ for a uniform layer, and $F_1$ for "
        r"the layer that emits $\nu$.",
        symbol=signal,
        working=(
            equal(
                signal,
                sp.Mul(f_k**2 / v**2, at_ancestor, m ** (-2 * (layer - 2)), F_1, evaluate=False),
            ),
        ),
        expression=(1 - rho) * f_k**2 * F_1 / (v**3 * m ** (2 * layer - 3)),
        method="asymptotic",
        rests_on=("variance",),
        assumptions=LARGE_SIZES,
        checks=tuple(
            _near(
                "the exact variance",
                moments(rhm, rank=rank, ancestor=level, **TASK).connected_variance,
                _point(rhm, level, rank),
                LEADING_ORDER_SHARE,
            )
            for rhm, level, rank in LARGE
        ),
    )

    def summed(rhm: RHM, rank: int, size: int) -> Check:
        tables = correlation_tables(rhm.grammar(), exact=True, **TASK)
        last, rules = tables.joint.sum(axis=1)[:, None], slice(rank - 1, None, rhm.m)
        # The mean square of [mu occurs] ([the token is nu] - P(nu)), over sentences and then mu and nu.
        squares = tables.joint * (1 - last) ** 2 + (tables.marginal - tables.joint) * last**2
        at = _only(_point(rhm, 2, rank), v, f_k) | {G: sp.Rational((last**2).sum()), P: size}
        return Check("sums over one grammar", sp.Rational(squares[:, rules].mean() / size), at)

    yield Step(
        name="noise",
        text=r"Estimate $C$ from $P$ sentences. Its variance over training sets is this, less $V_l/P$. "
        r"Here $G$ is the sum of $P(\nu)^2$ over the tokens, which is near $1/v$.",
        symbol=noise,
        expression=f_k * (1 - G) / (v**2 * P),
        method="exact",
        checks=tuple(summed(rhm, rank, 100) for rhm, _, rank in LISTABLE),
    )


def learning_steps() -> Iterator[Step]:
    expression = v * m ** (2 * layer - 3) / ((1 - rho) * f_k * F_1)
    yield Step(
        name="threshold",
        text="Suppose that a network uses the rule of rank $k$ at level $l$ once the noise falls below the "
        "signal. The check tests this algebra, and not the supposition.",
        symbol=threshold,
        working=(equal(noise, signal),),
        expression=expression,
        method="heuristic",
        assumptions=("a correlation is learnt when it rises above the noise",),
        checks=tuple(
            _near(
                "the exact signal and noise",
                detectability(rhm, rank, ancestor=level, **TASK).threshold,
                _point(rhm, level, rank),
                LEADING_ORDER_SHARE,
            )
            for rhm, level, rank in LARGE
        ),
    )
    yield Step(
        name="cost of a level",
        text="One more level of context multiplies every threshold by the same factor. The law of layer 1 "
        "drops out: it spreads the thresholds within a level, and does not change the ratio between levels.",
        symbol=cost,
        expression=sp.powsimp(expression.subs(layer, layer + 1) / expression),
        method="exact",
        rests_on=("threshold",),
        checks=tuple(
            _near("the exact thresholds", sizes[2] / sizes[1], {m: rhm.m}, LEADING_ORDER_SHARE)
            for rhm, _, rank in LARGE
            for sizes in [last_token_thresholds(rhm)[:, rank - 1]]
        ),
    )

    deep = RHM(n_c=320, v=320, m=16, L=7, a=-1)
    entropies = [[last_token_entropy(x, level) for level in (3, 4, 5)] for x in map(deep.grammar, range(4))]
    earlier, later = -np.diff(np.mean(entropies, axis=0))
    yield Step(
        name="gain of a level",
        text="Let $H_l$ be the entropy of the last token given the context below level $l$. A wrong token "
        "that fits so far still fits one level up only if the tuple that it implies is a rule, which has the "
        r"chance $\rho$. Once few wrong tokens are left, the entropy is in proportion to their number. So "
        "each level lowers the loss by this factor times as much as the level before.",
        symbol=gain,
        expression=rho,
        method="heuristic",
        assumptions=("few wrong tokens fit the context, and they survive independently",),
        checks=(_near("the exact entropies of 4 grammars", later / earlier, {rho: _density(deep)}, SCATTER),),
    )

    def slope(a: int) -> Check:
        rhm = RHM(n_c=1600, v=1600, m=400, L=10, a=a)
        entropies = np.array([float(_density(rhm) ** level) for level in range(rhm.L + 1)])
        sizes = last_token_thresholds(rhm)[3, 0] * np.array([1, rhm.m**2])
        first, second = excess_loss(rhm, entropies, sizes, "softened")
        measured = np.log(first / second) / np.log(rhm.m**2)
        at = {rho: _density(rhm), m: rhm.m}
        return _near("the slope of the summed curve", measured, at, LEADING_ORDER_SHARE, f"$a = {a}$")

    yield Step(
        name="exponent",
        text="The loss above the Bayes loss $H_L$ is the sum over levels of $H_{l-1} - H_l$ times the total "
        "probability of the ranks with $P_{lk} > P$. Multiplying $P$ by $r$ moves every term one level up, "
        r"and so multiplies the sum by $g$. The curve therefore falls as $P^{-\beta}$, with a ripple of "
        r"period $\ln r$ in $\ln P$.",
        symbol=beta,
        working=(equal(cost**-beta, gain),),
        expression=sp.log(1 / rho) / (2 * sp.log(m)),
        method="asymptotic",
        assumptions=(r"$1 \ll l \ll L$",),
        checks=tuple(map(slope, (-1, 1, 2))),
    )


@cache
def _steps() -> tuple[Step, ...]:
    return (*correlation_steps(), *learning_steps())


def _about(model: Hierarchy[Any]) -> str:
    """What the result is at the sizes that were given, if they fix it."""
    if not all(sp.sympify(size).is_Integer for size in (model.v, model.m, model.s)):
        return ""
    rhm = RHM(n_c=2, v=int(model.v), m=int(model.m), s=int(model.s), L=1)
    return last_token_advice(rhm) or (
        rf"At $v = {rhm.v}$, $m = {rhm.m}$ and $s = {rhm.s}$, $\beta = {last_token_exponent(rhm):.3f}$."
    )


def derive_last_token(model: Hierarchy[Any] | None = None) -> Derivation:
    """The checked derivation of beta. For an RHM or a LearningCurve, the conclusion gives its value."""
    conclusion = (
        r"The loss on the last token approaches the Bayes loss as $P^{-\beta}$, with "
        r"$\beta = \ln(1/\rho)/(2 \ln m)$ and $\rho = m/v^{s-1}$, whatever the rule law of layer 1. "
        "This is a heuristic."
    )
    return Derivation(
        "The learning curve of last-token prediction",
        _steps(),
        introduction="Arguments of this kind are due to Cagnetta and Wyart (arXiv:2406.00048). The steps "
        "keep every size as a symbol, and are checked on example models.",
        conclusion=f"{conclusion} {_about(model)}".strip() if model else conclusion,
    )

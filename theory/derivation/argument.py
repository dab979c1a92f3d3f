"""The argument from the thresholds to the exact staircase, and the assembly of the whole derivation."""

import itertools
from collections.abc import Iterator

import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.stopgap import Model, Zipf
from zipf_rhm.theory.derivation.asymptotic_steps import series_steps, slope_steps, softened_steps
from zipf_rhm.theory.derivation.example import DIGITS, Example
from zipf_rhm.theory.derivation.steps import Derivation, Step
from zipf_rhm.theory.derivation.threshold_steps import threshold_steps
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.euler_maclaurin import antiderivative
from zipf_rhm.theory.symbolic.evaluation import length
from zipf_rhm.theory.symbolic.nodes import AnyFails, power, substitute
from zipf_rhm.theory.symbolic.sums import PowerSum
from zipf_rhm.theory.symbolic.symbols import P_0, H, K, P, k, kappa, n, u, x

PRINTED_DIGITS = 30
INTRODUCTION = (
    "Layer 1 emits the tokens and layer $L$ expands the label. A step is exact if it follows from those "
    "before it, asymptotic if it does so in a limit, and heuristic if it is an assumption about "
    "learning. Each one is evaluated at sample values and compared with a number "
    "found another way. "
    r"In plain text, PowerSum($\sigma$, $A$, $B$) is the sum of $k^{-\sigma}$ from $A$ to $B$."
)


def brief(expression: sp.Expr) -> bool:
    return expression.is_finite is not False and all(
        length(r) <= PRINTED_DIGITS for r in expression.atoms(sp.Rational)
    )


def scale_steps(model: Model, example: Example, thresholds: Step) -> Iterator[Step]:
    general, sizes = Model(), {symbols.n_c: 7, symbols.m: 5, symbols.s: 3, symbols.L: 4, symbols.layer: 2}
    own = not model.in_units_of_scale and brief(model.scale)
    at = {
        symbol: getattr(model, symbol.name).xreplace(example.values)
        for symbol in (symbols.n_c, symbols.m, symbols.L)
    }
    point = at if own else sizes
    by_name = {symbol.name: value for symbol, value in point.items()}
    scale = thresholds.expression.xreplace(
        {y: by_name.get(y.name, 1) for y in thresholds.expression.free_symbols}
    )
    yield example.step(
        name="scale",
        text="Every threshold is this size divided by the rule's probability."
        + (
            ""
            if model.layer == 1
            else " The result for layer 1 is carried over to the non-uniform layer $l$."
        ),
        symbol=P_0,
        expression=(model if own else general).scale,
        method="exact" if model.layer == 1 else "heuristic",
        equation="Sec. 3.1" if model.layer == 1 else "App. C",
        assumptions=()
        if model.layer == 1
        else ("a rule of any layer is judged on the $P f_k$ inputs that use it",),
        reference=scale,
        against="the leading-order threshold of layer 1",
        at=None if own else sizes,
    )
    yield example.step(
        name="rescaled size",
        text="The curve depends on the number of examples only through this ratio."
        + (" Here $P_0$ is infinite, and the ratio is kept fixed." if model.in_units_of_scale else ""),
        symbol=x,
        expression=P / P_0,
        method="exact",
        reference=4,
        against="the threshold of a rule of probability 1/4",
        at={P: 4 * scale, P_0: scale},
    )
    source = model if brief(model.choices()) else general
    yield example.step(
        name="choices",
        text="A sentence applies this many rules of the non-uniform layer, each drawn independently. "
        "The paper keeps the count of layer 1 for every layer.",
        symbol=n,
        expression=source.choices(),
        paper=source.choices(1),
        method="exact",
        equation="Eq. 6 and App. C",
        reference=example.choices if source is model else 3 * 3,
        against="counting nodes down the tree",
        at=None if source is model else sizes,
    )


def zipf_steps(law: Zipf, example: Example) -> Iterator[Step]:
    yield example.step(
        name="normalisation",
        text="Rank $k$ has probability $f_k = k^{-1-a}/H$, where $H$ is the sum "
        "of $k^{-1-a}$ over the $m$ ranks. "
        "The paper keeps only the integral, but the boundary terms that it drops are of order 1.",
        symbol=H,
        expression=law.H,
        paper=None if law.a.is_nonpositive else 1 / law.a,
        method="exact",
        equation="Eqs. 14 to 17",
        reference=example.H,
    )
    yield example.step(
        name="threshold",
        text="Rank $k$ is resolved once $P$ exceeds $P_0/f_k$. The paper's Eq. 10 loses the factor $H$.",
        symbol=sp.Symbol("P_k"),
        expression=P_0 * H * power(k, law.sigma),
        paper=P_0 * power(k, law.sigma),
        method="exact",
        equation="Eq. 9",
        reference=100 / (mp.power(2, -example.sigma) / example.H),
        at={P_0: 100, k: 2},
    )
    yield example.step(
        name="rank",
        text="Solving $P_k = P$ for a real $k$ gives the rank that is just being resolved.",
        symbol=kappa,
        expression=substitute(series.rank(), {symbols.a: law.a}),
        paper=power(x, 1 / law.sigma),
        method="exact",
        equation="Eq. 10",
        reference=example.kappa,
        against="the rank at whose threshold $x$ was chosen",
    )
    yield example.step(
        name="resolved rules",
        text="The inequality $P_k < P$ is strict, so at a threshold the rule is still unresolved.",
        symbol=K,
        expression=sp.Min(law.m, sp.ceiling(kappa) - 1),
        method="exact",
        equation="Eq. 8",
        reference=example.K,
        against="counting thresholds",
    )


def mass_step(model: Model, example: Example) -> Step:
    law = model.law
    if isinstance(law, Zipf):
        mass = PowerSum(law.sigma, K + 1, law.m) / H
    else:
        mass = law.lost_mass(x, model.threshold_rule).definition()
    return example.step(
        name="lost mass",
        text="The unresolved rules, those with $x f_k \\le 1$, hold this much probability. "
        "It is the paper's $1 - g$.",
        symbol=u,
        expression=mass,
        method="exact",
        equation="Eq. 8",
        reference=example.u,
    )


def staircase_step(example: Example) -> Step:
    return example.step(
        name="staircase",
        text="The error is the chance that a sentence uses an unresolved rule. As a formula this is exact.",
        symbol=sp.Symbol("varepsilon"),
        expression=AnyFails(u, n).definition(),
        method="heuristic",
        equation="Eq. 6",
        assumptions=("a sentence is classified correctly if and only if all its $n$ rules are resolved",),
        reference=sp.Rational(sum(min(ranks) < 2 for ranks in itertools.product(range(7), repeat=3)), 7**3),
        against="listing the choices among 7 equally likely rules",
        at={u: sp.Rational(2, 7), n: 3},
    )


def slow_decay_step(law: Zipf, example: Example) -> Step:
    constant = sp.EulerGamma if law.a == 0 else sp.zeta(law.sigma)
    primitive = (
        sp.log(kappa)
        if law.a == 0
        else substitute(antiderivative(series.weight, k), {symbols.a: law.a, k: kappa})
    )
    shape = "only as a logarithm" if law.a == 0 else "slowly at first, and ends in a cliff at $P_m$"
    return example.step(
        name="no power law",
        text=f"For $a \\le 0$ the sum over the resolved ranks grows without limit, "
        f"so the lost mass falls {shape}.",
        symbol=sp.Symbol("u_0"),
        expression=1 - (primitive + constant) / H,
        method="asymptotic",
        assumptions=(r"$1 \ll \kappa \le m$",),
        reference=example.u,
        tolerance=1 / example.x,
    )


def derive(model: Model, order: int) -> Derivation:
    names = ("n_c", "v", "m", "s", "L")
    # Those steps are about finite grammars.
    sizes = {
        name: getattr(model, name) if getattr(model, name).is_Integer else getattr(symbols, name)
        for name in names
    }
    correlations = threshold_steps(**sizes)
    law = model.law
    with mp.workdps(DIGITS):
        example = Example(model)
        steps = [] if (model.layer - 1).is_positive else list(correlations)
        steps += scale_steps(model, example, correlations[-1])
        if isinstance(law, Zipf):
            steps += zipf_steps(law, example)
        steps += [mass_step(model, example), staircase_step(example)]
        if isinstance(law, Zipf) and law.a.is_nonpositive:
            steps.append(slow_decay_step(law, example))
        elif isinstance(law, Zipf):
            steps += [
                *series_steps(model, example, order),
                *slope_steps(model, example),
                *softened_steps(model, example),
            ]
    given = {getattr(symbols, name): getattr(model, name) for name in (*names, "a", "layer")}
    settings = [
        f"${sp.latex(y)} = {sp.latex(value)}$" for y, value in given.items() if value not in (y, None)
    ]
    parameters = f" Here {', '.join(settings)}." if settings else ""
    return Derivation("From the grammar to the learning curve", tuple(steps), INTRODUCTION + parameters)

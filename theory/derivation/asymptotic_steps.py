"""The steps of Appendix B, with the terms and the constant that it leaves out."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.stopgap import Model
from zipf_rhm.theory.curves.window import window
from zipf_rhm.theory.derivation.example import FAR_RANK, Example, real
from zipf_rhm.theory.derivation.steps import Step
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.euler_maclaurin import euler_maclaurin
from zipf_rhm.theory.symbolic.nodes import power, substitute
from zipf_rhm.theory.symbolic.sums import PowerSum
from zipf_rhm.theory.symbolic.symbols import H, K, d, delta, k, kappa, n, theta, u, x

LARGE_RANK = (r"$1 \ll \kappa \le m$",)
IN_RANGE = (r"$1 \le \kappa \le m$",)
TERMS = (
    (
        "power law",
        r"The first unresolved rank is $\kappa + \theta$. Expanding each Euler-Maclaurin term in "
        r"$\theta/\kappa$ gives $u = u_0 + u_1 + ...$, starting with the power law and its cutoff.",
    ),
    (
        "sawtooth",
        "The next term is no constant times $1/x$: it swings between $-1/(2x)$ and $1/(2x)$ on every step.",
    ),
)
CORRECTION = r"A further factor $1/\kappa$, with the next Bernoulli polynomial in $\theta$."


def own(model: Model, template: sp.Expr) -> sp.Expr:
    """A formula of `series` with the model's a and m, and its other quantities left as symbols."""
    if model.m is sp.oo:
        template = template.subs({delta: 0, symbols.m: sp.oo})
    return substitute(template, {symbols.a: model.a, symbols.m: model.m})


def in_order(terms: list[sp.Expr]) -> sp.Expr:
    return sp.Add(*terms, evaluate=False)


def series_steps(model: Model, example: Example, order: int) -> Iterator[Step]:
    law = model.zipf
    if model.m is not sp.oo:
        yield example.step(
            name="finite-m term",
            text="Extend the sum to infinity, and take off this mass beyond rank $m$. The paper neglects it.",
            symbol=delta,
            expression=PowerSum(law.sigma, law.m + 1, sp.oo) / H,
            method="exact",
            equation="Eq. 15",
            reference=example.values[delta],
            against="mpmath's zeta function",
        )
    expansion = euler_maclaurin(series.weight, (k, K + 1, sp.oo), order // 2)
    parts = [part / H for part in (expansion.integral, expansion.boundary, *expansion.corrections)]
    yield example.step(
        name="Euler-Maclaurin",
        text="Apply the formula to the unresolved ranks rather than the resolved ones, so that every "
        "boundary term is small. All even derivatives are positive, so the "
        "remainder is below the next correction.",
        symbol=sp.Symbol("u_EM"),
        expression=in_order([term for part in (*parts, -delta) if (term := own(model, part)) != 0]),
        paper=power(K, -law.a),
        method="asymptotic",
        equation="Eqs. 12 to 19",
        assumptions=("$a > 0$",),
        reference=example.u,
        tolerance=example.value(own(model, expansion.bound / H)),
    )
    yield example.step(
        name="phase",
        text="This is the distance from the real rank to the first unresolved one.",
        symbol=theta,
        expression=sp.ceiling(kappa) - kappa,
        method="exact",
        reference=example.K + 1 - example.kappa,
        against="counting thresholds",
    )
    masses = [own(model, term) for term in series.lost_mass_terms(order + 1)]
    names = sp.symbols(f"u_:{len(masses)}", real=True)
    sizes = [example.value(mass) for mass in masses]
    for j in range(order):
        name, text = TERMS[j] if j < len(TERMS) else (f"correction {j}", CORRECTION)
        yield example.step(
            name=name,
            text=text,
            symbol=names[j],
            expression=masses[j],
            method="asymptotic",
            equation=None if j else "Eq. 20",
            assumptions=() if j else LARGE_RANK,
            reference=example.u - mp.fsum(sizes[:j]),
            against=example.route + (", less the earlier terms" if j else ""),
            tolerance=2 * (abs(sizes[j + 1]) + abs(sizes[j + 2])),
        )
    terms = [series.error_terms(names, n, total) for total in range(1, order + 3)]
    at = dict(zip(names, sizes, strict=True))
    omitted = (substitute(term, at | {n: example.n}) for group in terms[order:] for term in group)
    yield example.step(
        name="error series",
        text="Expand $1 - (1 - u)^n$. A product of $i$ terms whose indices add up to $j$ falls as "
        rf"$x^{{-(i a + j)/(1+a)}}$, and those with $i + j \le {order}$ are kept.",
        symbol=sp.Symbol("varepsilon"),
        expression=in_order([term for group in terms[:order] for term in group]),
        paper=n * power(x, -law.a / law.sigma),
        method="asymptotic",
        equation="Eqs. 7 and 21 to 23",
        assumptions=(*LARGE_RANK, r"$n u \ll 1$"),
        reference=example.error(example.u),
        tolerance=2 * mp.fsum(abs(real(term)) for term in omitted),
        at=at,
    )
    lower, upper = (own(model, bound) for bound in series.lost_mass_bounds())
    for side, bound, start in (("lower", lower, r"\kappa + 1"), ("upper", upper, r"\kappa")):
        yield example.step(
            name=f"{side} bound",
            text=f"Start the sum at ${start}$, and give the remainder its worst value.",
            symbol=sp.Symbol(f"u_{side}"),
            expression=bound,
            method="exact",
            assumptions=IN_RANGE,
            reference=example.u,
            tolerance=example.value(upper - lower),
            bound="lower" if bound is lower else "upper",
        )
    yield from power_law_steps(model, example)


def power_law_steps(model: Model, example: Example) -> Iterator[Step]:
    amplitude, alpha = (own(model, part) for part in series.power_law())
    slope = mp.log(example.zeta(FAR_RANK) / example.zeta(2 * FAR_RANK), 2) / example.sigma
    yield example.step(
        name="exponent",
        text=r"The leading term is $n c x^{-\alpha}$, with the paper's exponent.",
        symbol=sp.Symbol("alpha"),
        expression=alpha,
        method="exact",
        equation="Eq. 25",
        reference=slope,
        against="the slope of the unending sum near rank $10^{12}$",
        tolerance=mp.one / FAR_RANK,
    )
    yield example.step(
        name="amplitude",
        text=r"The paper leaves this constant open in Eq. 20 and sets it to 1 in Eq. 7. At infinite $m$, "
        r"$H$ is $\zeta(1+a)$.",
        symbol=sp.Symbol("c"),
        expression=substitute(amplitude, {H: model.zipf.H}),
        paper=sp.S.One,
        method="exact",
        equation="Eq. 20",
        reference=example.c,
        against="the unending sum at rank $10^{12}$",
        tolerance=example.c * example.sigma / FAR_RANK,
    )


def slope_steps(model: Model, example: Example) -> Iterator[Step]:
    cutoff, saturation = series.slope_factors()
    trend = sp.Symbol("U", positive=True)
    M = example.m + 0.5

    def mass(log_x: Any) -> Any:
        rank = (mp.exp(log_x) / example.H) ** (1 / example.sigma)
        return (rank**-example.a - M**-example.a) / (example.a * example.H)

    def slope(function: Any, point: Any) -> Any:
        return mp.diff(lambda y: mp.log(function(y)), point)

    here = mp.log(example.x)
    yield example.step(
        name="trend",
        text="Without its sawtooth, the lost mass is the integral from the real rank to $m + 1/2$.",
        symbol=trend,
        expression=own(model, series.trend()),
        method="asymptotic",
        assumptions=LARGE_RANK,
        reference=example.u,
        tolerance=(1 + example.sigma / example.kappa) / example.x,
    )
    yield example.step(
        name="local exponent",
        text=r"The slope of the trend's error on logarithmic axes is $\alpha$ times two factors. Finite $m$ "
        "steepens the curve and saturation flattens it, so a slope near the paper's "
        "may be the two cancelling.",
        symbol=sp.Symbol("alpha_eff"),
        expression=own(model, series.power_law()[1] * cutoff * saturation.subs(u, trend)),
        paper=model.zipf.a / model.zipf.sigma,
        method="exact",
        reference=-slope(lambda y: example.error(mass(y)), here),
        against="a numerical derivative",
        at={trend: mass(here)},
    )
    start, end = series.window_ends()
    share = mp.mpf("1e-6")
    if example.n > 1:
        guess = 2 * share / example.n
        ratio = mp.findroot(
            lambda t: slope(lambda y: example.error(mp.exp(y)), mp.log(t * guess)) - 1 + share, (1, 1.5)
        )
        reference = (example.c / (ratio * guess)) ** (example.sigma / example.a)
        yield example.step(
            name="window start",
            text="From this size on, saturation changes the slope by less than a share $d$.",
            symbol=sp.Symbol("x_low"),
            expression=own(model, start),
            method="asymptotic",
            assumptions=(r"$d \ll 1$", r"$\delta \ll u$"),
            reference=reference,
            against="a numerical root",
            tolerance=reference * mp.expm1(2 * share * example.sigma / example.a),
            at={d: share},
        )
    if model.m is not sp.oo:
        late = mp.log(example.H) + example.sigma * mp.log(M) - 1
        concrete = not (model.scale.free_symbols | model.choices().free_symbols | model.law.free_symbols)
        yield example.step(
            name="window end",
            text="Up to this size, finite $m$ changes the slope by less than a share $d$. The power law "
            "holds only from the start of the window to here, which is often nowhere."
            + (f" {window(model, sp.Rational(1, 10))}" if concrete else ""),
            symbol=sp.Symbol("x_high"),
            expression=own(model, end),
            method="exact",
            reference=mp.exp(late),
            against="the size at which a numerical derivative gave this $d$",
            at={d: -slope(mass, late) * example.sigma / example.a - 1},
        )


def softened_steps(model: Model, example: Example) -> Iterator[Step]:
    softened = example.n * example.damping() * example.c
    pooled = softened * mp.power(example.n, -example.a / example.sigma)
    for name, reference, text, assumption in (
        (
            "softened",
            softened,
            r"Averaging the power law over the soft threshold keeps the exponent, and multiplies the "
            r"amplitude by $\Gamma(1+\alpha)$. With guessing, the error is $(1 - 1/n_c) A x^{-\alpha}$.",
            "a rule stays unresolved with probability $e^{-x f_k}$",
        ),
        (
            "smooth",
            pooled,
            "Pooling multiplies $x$ by $n$, so the amplitude grows more slowly than $n$. The uniform layers "
            "die off exponentially and leave no trace in the tail.",
            "the $n$ positions that share weights pool their data",
        ),
    ):
        yield example.step(
            name=f"{name} amplitude",
            text=text,
            symbol=sp.Symbol(f"A_{name}"),
            expression=own(model, series.tail_amplitudes()[name][0]),
            paper=n,
            method="heuristic",
            assumptions=(assumption, *LARGE_RANK),
            reference=reference,
            against="the direct sum at infinite $m$",
            tolerance=reference / 10**5,
        )

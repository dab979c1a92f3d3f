"""The asymptotic formulas, each derived once in the symbols a, H, kappa, theta, delta, u and n.

kappa = (x/H)^(1/(1+a)) is the rank whose threshold is P, theta = ceil(kappa) - kappa, and
delta = zeta(1+a, m+1)/H is the mass that an infinite Zipf law would have beyond rank m.
"""

from collections.abc import Callable
from functools import cache

import sympy as sp
from sympy.utilities.iterables import partitions

from zipf_rhm.theory.symbolic.euler_maclaurin import euler_maclaurin, tail_expansion, tidy
from zipf_rhm.theory.symbolic.nodes import AnyFails
from zipf_rhm.theory.symbolic.symbols import H, a, d, delta, k, kappa, m, n, theta, u, x

weight = k ** -(1 + a)


@cache
def rank() -> sp.Expr:
    """kappa in terms of x, from P_k = P at a real rank. Eq. 10 omits H."""
    return (x / H) ** (1 / (1 + a))


@cache
def tail_integral() -> sp.Expr:
    """The integral of the Zipf weight from kappa on."""
    return euler_maclaurin(weight, (k, kappa, sp.oo), 0).integral


def in_x(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The coefficient and the exponent e of a power of kappa, written as coefficient * x^-e."""
    coefficient, powers = term.as_independent(kappa, H, as_Add=False)
    powers = sp.powsimp(sp.expand_power_base(powers.subs(kappa, rank())), combine="exp")
    slope, normalisation = (sp.factor(sp.expand_log(sp.log(powers)).diff(y) * y) for y in (x, H))
    return coefficient * H**normalisation, -slope


@cache
def power_law() -> tuple[sp.Expr, sp.Expr]:
    """The amplitude c and the exponent alpha of the leading term c x^-alpha of the lost mass."""
    return in_x(tail_integral() / H)


@cache
def lost_mass_terms(corrections: int) -> tuple[sp.Expr, ...]:
    """u_0, ..., u_corrections in terms of x. The finite-m term goes with the power law, which it cuts off."""
    if not corrections:
        amplitude, alpha = power_law()
        return (amplitude * x**-alpha - delta,)
    terms = map(in_x, (term / H for term in tail_expansion(weight, k, kappa, theta, corrections)[1:]))
    return (*lost_mass_terms(0), *(sp.factor(coefficient) * x**-exponent for coefficient, exponent in terms))


def error_terms(masses: tuple[sp.Expr, ...], choices: sp.Expr, order: int) -> list[sp.Expr]:
    """The terms of exactly this order in 1 - (1 - u_0 - u_1 - ...)^choices, where u_j has order 1 + j."""
    terms = []
    for parts in partitions(order):
        # The binomial coefficient times the multinomial one is a falling factorial over the repeats.
        falling = sp.Mul(*(choices - i for i in range(sum(parts.values()))))
        factors = [(-masses[size - 1]) ** times / sp.factorial(times) for size, times in parts.items()]
        terms.append(sp.Mul(-1, falling, *factors))
    return [term for term in terms if term != 0]


@cache
def lost_mass_bounds() -> tuple[sp.Expr, sp.Expr]:
    """Elementary bounds on u. The first unresolved rank lies in [kappa, kappa + 1)."""
    expansion = euler_maclaurin(weight, (k, kappa, sp.oo), 0)
    least = (expansion.integral + expansion.boundary) / H - delta
    return least - weight.subs(k, kappa) / H, least + expansion.next_correction / H


@cache
def trend() -> sp.Expr:
    """u without its sawtooth: the integral up to m + 1/2, which is the midpoint rule's end of the sum."""
    return (tail_integral() - tail_integral().subs(kappa, m + sp.S.Half)) / H


@cache
def slope_factors() -> tuple[sp.Expr, sp.Expr]:
    """The factors by which finite m and saturation multiply alpha in -d ln(error) / d ln(P)."""
    _, alpha = power_law()
    per_rank = x * rank().diff(x) / rank()
    cutoff = tidy(-kappa * tail_integral().diff(kappa) * per_rank / alpha) / (H * trend())
    return 1 / sp.expand_mul(1 / cutoff), u * AnyFails(u, n).diff(u) / AnyFails(u, n)


@cache
def window_ends() -> tuple[sp.Expr, sp.Expr]:
    """The x at which each slope factor is a share d away from 1. The first is to first order in d."""
    amplitude, alpha = power_law()
    first, second = (sp.Add(*error_terms((u, sp.S.Zero), n, order)) for order in (1, 2))
    # The slope of first + second is that of the first, times 1 + second / first + ...
    saturated = d / sp.factor(-(second / first).diff(u))
    # The cutoff factor is 1 / (1 - (kappa / M)^a), and x = H kappa^(1+a).
    return (amplitude / saturated) ** (1 / alpha), H * (m + sp.S.Half) ** (1 + a) * (d / (1 + d)) ** (
        1 / alpha
    )


def trend_inverse() -> sp.Expr:
    """The x at which the trend equals u."""
    return H * (a * H * u + (m + sp.S.Half) ** -a) ** (-(1 + a) / a)


@cache
def damping(unresolved: Callable[[sp.Expr], sp.Expr] = lambda z: sp.exp(-z)) -> sp.Expr:
    """The factor on the amplitude when a rule stays unresolved with probability unresolved(z), z = x f_k."""
    z = sp.Symbol("z", positive=True)
    _, alpha = power_law()
    # The mass of the rules with x f_k < z is c (x/z)^-alpha, which is z^alpha in units of the sharp cutoff's.
    exponent = sp.Dummy(positive=True)
    average = sp.integrate(z**exponent * -unresolved(z).diff(z), (z, 0, sp.oo), conds="none")
    return average.subs(exponent, alpha)


def local_exponent() -> sp.Expr:
    return power_law()[1] * sp.Mul(*slope_factors()).xreplace({u: trend()})


@cache
def tail_amplitudes() -> dict[str, tuple[sp.Expr, bool]]:
    """For each curve with a power-law tail, its amplitude, and whether the chance error multiplies it."""
    amplitude, alpha = power_law()
    (sharp,) = error_terms((amplitude,), n, 1)
    softened = damping() * sharp
    # The smooth curve pools n positions, so it is the softened one at n x.
    smooth = softened / n * n ** sp.factor(1 - alpha)
    sharp_curves = dict.fromkeys(("staircase", "asymptotic"), (sharp, False))
    return sharp_curves | {"softened": (softened, True), "smooth": (smooth, True)}


def memorisation_tail() -> sp.Expr:
    """The mass of unseen rank combinations, where x is P over the number of sentences per combination.

    The product of n ranks is j in about log(j)^(n-1) / (n-1)! ways. So the sum is that of the softened curve
    with H^n for H, times this number at the product j ~ x^(1/(1+a)) that is just being seen.
    """
    amplitude, alpha = power_law()
    ways = (sp.log(x) / (1 + a)) ** (n - 1) / sp.factorial(n - 1)
    return damping() * amplitude.subs(H, H**n) * ways * x**-alpha

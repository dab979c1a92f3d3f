"""The series u = u_0 + u_1 + ... of the lost mass, bounds on it, and the series of the error."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.asymptotics.decay import Decay
from zipf_rhm.theory.curves.asymptotics.variables import H, K, delta, theta
from zipf_rhm.theory.symbolic.derivatives import Derivatives
from zipf_rhm.theory.symbolic.forms import exponential, logarithm, merged
from zipf_rhm.theory.symbolic.symbols import k

MAX_TERMS = 1100  # of one order; a single layer stays below this


@lru_cache(maxsize=512)
def derivative(function: sp.Expr, j: int) -> sp.Expr:
    return Derivatives(function, k, j)[j]


def relative_derivative(function: sp.Expr, j: int) -> sp.Expr:
    """The j-th derivative over the function itself."""
    if function.is_Add:
        return derivative(function, j) / function
    return sp.Add(
        *(merged(term / function, sums=False) for term in sp.Add.make_args(derivative(function, j)))
    )


def beside_exponential(decay: Decay) -> sp.Expr:
    """g, in w(k) = exp(-lambda k) g(k)."""
    others = [factor for factor in sp.Mul.make_args(decay.weight) if logarithm(factor).diff(k).has(k)]
    # Leaving the factor out is safer than dividing by it, as SymPy may not see that the two cancel.
    if decay.regime.is_zero(logarithm(decay.weight / sp.Mul(*others)).diff(k) + decay.rate):
        return sp.Mul(*others)
    terms = sp.Add.make_args(decay.weight)
    return sp.Add(*(merged(term * exponential(decay.rate * k), sums=False) for term in terms))


@lru_cache(maxsize=64)
def geometric_moment(j: int, ratio: sp.Expr) -> sp.Expr:
    """The sum of (theta + i)^j ratio^i over i >= 0."""
    z = sp.Dummy("z")
    numerator = sp.Poly(1, z, theta)
    for power in range(1, j + 1):
        # Apply theta + z d/dz to numerator / (1 - z)^power.
        numerator = (numerator * theta + numerator.diff(z) * z) * (1 - z) + numerator * z * power
    in_theta = sp.Poly(numerator.as_expr(), theta).terms()
    gap = sp.Dummy()
    terms = (sp.factor(c / (1 - z) ** (j + 1)).xreplace({z - 1: -gap}) * theta**i for (i,), c in in_theta)
    return sp.Add(*terms).xreplace({z: ratio, gap: 1 - ratio})


@lru_cache(maxsize=512)
def mass_term(decay: Decay, j: int) -> sp.Expr:
    """u_j. Each is smaller than the one before by a factor that vanishes as kappa grows.

    For a slow decay these are the Euler-Maclaurin terms, moved from the first lost rank back to kappa.
    Under a factor exp(-lambda k) those do not shrink, so they are summed over the powers of lambda, and the
    series is in the derivatives of the other factor. For a faster decay, the series is the sum itself.
    """
    if decay.pace == "fast":
        term = decay.weight.xreplace({k: K + 1 + j}) / H
    elif decay.pace == "geometric":
        rate, ratio = decay.rate, exponential(-decay.rate)
        size = decay.cut * relative_derivative(beside_exponential(decay), j)
        parts = (ratio**theta * geometric_moment(j, ratio) / sp.factorial(j), -(rate ** -(j + 1)))
        term = (
            decay.in_x(size * sp.Add(*parts)) if j else decay.trend + sp.Add(*(size * part for part in parts))
        )
    elif j:
        phase = sp.factor(-sp.bernoulli(j, theta) / sp.factorial(j)) if j > 1 else sp.S.Half - theta
        term = decay.in_x(phase * decay.cut * relative_derivative(decay.weight, j - 1))
    else:
        term = decay.trend
    return term if j else term - delta


def is_completely_monotone(decay: Decay) -> bool:
    """Whether the weight's derivatives are known to alternate in sign.

    They do for sums and products of (k + q)^-p, and of exp(-b k^p) with p <= 1.
    """

    def holds(part: sp.Expr) -> bool:
        base, exponent = part.as_base_exp()
        if not part.has(k):
            return decay.regime.sign(part) > 0
        if part.is_Add or part.is_Mul:
            return all(map(holds, part.args))
        if not exponent.has(k):
            return is_concave_power(base, linear=True) and decay.regime.sign(exponent, state=False) < 0
        return not base.has(k) and is_concave_power(-exponent * sp.log(base), linear=False)

    def is_concave_power(part: sp.Expr, linear: bool) -> bool:
        coefficient, power = part.as_independent(k, as_Add=False)
        base, p = power.as_base_exp()
        concave = p == 1 or (not linear and not p.has(k) and 0 < decay.regime.value(p) < 1)
        slope = (coefficient * base).diff(k)
        return bool(concave and not slope.has(k) and decay.regime.value(slope) > 0)

    return holds(decay.weight)


def mass_bounds(decay: Decay) -> tuple[sp.Expr, sp.Expr]:
    """Elementary bounds on u, for kappa up to m. The first lost rank lies in [kappa, kappa + 1)."""
    middle, f = decay.trend - delta, decay.cut
    if not is_completely_monotone(decay):
        return middle - f, middle + f
    return middle - f / 2, middle + f / 2 + decay.in_x(f * -decay.slope / 12)


def success_terms(masses: Sequence[sp.Expr], choices: sp.Expr, order: int) -> Iterator[sp.Expr]:
    """The terms of exactly this order in (1 - u_0 - u_1 - ...)^choices, where u_j has order 1 + j."""
    for parts in sp.utilities.iterables.partitions(order):
        # The binomial coefficient times the multinomial one is a falling factorial over the repeats.
        falling = sp.Mul(*(choices - i for i in range(sum(parts.values()))))
        if falling != 0:
            sign = (-1) ** sum(parts.values())
            repeats = sp.Mul(*map(sp.factorial, parts.values()))
            yield sp.Mul(
                sign / repeats, falling, *(masses[size - 1] ** times for size, times in parts.items())
            )


def error_terms(layers: Sequence[tuple[Sequence[sp.Expr], sp.Expr]], order: int) -> list[sp.Expr]:
    """The terms of exactly this order in 1 - the product of (1 - u)^n, given each layer's u_j and n."""
    terms = []
    for chosen in itertools.combinations_with_replacement(range(len(layers)), order):
        factors = (success_terms(*layer, chosen.count(i)) for i, layer in enumerate(layers) if i in chosen)
        terms += [sp.Mul(-1, *product) for product in itertools.product(*factors)]
        if len(terms) > MAX_TERMS:
            raise InputError(
                f"order {order} of the series has over {MAX_TERMS} terms: ask for a lower order."
            )
    return [term for term in terms if term != 0]

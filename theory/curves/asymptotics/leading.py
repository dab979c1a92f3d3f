"""The leading behaviour of one layer's lost mass, and the crossover that may come before it."""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.asymptotics.decay import Decay
from zipf_rhm.theory.curves.asymptotics.variables import x
from zipf_rhm.theory.symbolic.expansions import Expander, NoExpansion
from zipf_rhm.theory.symbolic.forms import distributed, merged, short_exponent
from zipf_rhm.theory.symbolic.scales import ONE, Monomial, iterated_log, log_of, times, written
from zipf_rhm.theory.symbolic.symbols import k


@dataclass(frozen=True)
class Leading:
    """The trend tends to amplitude * x^-exponent * factor. `slow` is that factor, as a monomial."""

    amplitude: sp.Expr
    exponent: sp.Expr
    slow: Monomial

    @property
    def factor(self) -> sp.Expr:
        return written(self.slow, x)

    @property
    def term(self) -> sp.Expr:
        return self.amplitude * self.factor * (1 if self.exponent is sp.oo else x**-self.exponent)


@lru_cache(maxsize=64)
def leading(decay: Decay) -> Leading:
    """If the mass falls faster than any power, as under the threshold ln(1/f), the factor holds it all."""
    try:
        monomial, coefficient = decay.leading_mass
    except NoExpansion as reason:
        raise InputError(
            f"no exponent can be derived for the weight {decay.plain(decay.weight)}, as {reason}: "
            "use local_exponent() or asymptotic()."
        ) from None
    amplitude, expander = decay.oriented(merged(coefficient)), Expander(decay.regime, 1, state=False)
    if monomial != ONE and expander.compare(log_of(expander.dominant(monomial)[0]), iterated_log(1)) > 0:
        return Leading(amplitude, sp.oo, monomial)
    exponent = -dict(monomial).get(0, sp.S.Zero)
    return Leading(amplitude, short_exponent(exponent), times(monomial, iterated_log(0), exponent))


def positive_terms(expression: sp.Expr) -> tuple[sp.Expr, ...]:
    terms = sp.Add.make_args(distributed(expression))
    return (expression,) if any(term.could_extract_minus_sign() for term in terms) else terms


def unconditional_exponent(decay: Decay) -> sp.Expr:
    """The exponent, whichever term of k^-a + k^-b or of 1/(k^a + k^b) leads."""
    exponent = decay.plain(leading(decay).exponent)
    base, power = decay.weight.as_independent(k, as_Add=False)[1].as_base_exp()
    if not decay.plain(decay.weight).free_symbols - {k} or decay.shift is not None or decay.ripples:
        return exponent
    if len(terms := positive_terms(decay.weight)) > 1:
        choose, parts = sp.Min, list(terms)
    elif base.is_Add and not power.has(k):
        choose, parts = sp.Max, [term**power for term in positive_terms(base) if term.has(k)]
    else:
        return exponent
    decays = [part for part in map(decay.of_part, parts) if part.converges]
    exponents = {exponent, *(part.plain(leading(part).exponent) for part in decays)}
    return extreme(choose, exponents)


def extreme(choose: type[sp.Min] | type[sp.Max], values: set[sp.Expr]) -> sp.Expr:
    """Min or Max, without the values that are known to lose."""
    sign = 1 if choose is sp.Min else -1
    return choose(
        *(y for y in values if not any((sign * sp.factor(y - other)).is_positive for other in values))
    )


@dataclass(frozen=True)
class Crossover:
    """Up to `rank`, at which `ratio` reaches 1, the law is close to the `early` one."""

    early: Decay
    ratio: sp.Expr
    rank: sp.Expr


@lru_cache(maxsize=64)
def crossover(decay: Decay) -> Crossover | None:
    """For a power times a falling exponential, and for a sum of two terms."""
    if not decay.is_expandable or not decay.converges or decay.ripples:
        return None
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(decay.weight)]
    cutoff = [
        (base, power)
        for base, power in factors
        if power.has(k) and not power.has(sp.log(k)) and not base.has(k)
    ]
    if len(terms := positive_terms(decay.weight)) == 2:
        expander = Expander(decay.regime, 3)
        first, second = (expander.lead(expander.of(term, k))[0] for term in terms)
        if not (order := expander.compare(first, second)):
            return None
        late, early = terms[::order]
        ratio = merged(late / early, sums=False)
    elif len(cutoff) == 1 and decay.pace != "fast":
        ((base, power),) = cutoff
        early, ratio = merged(decay.weight / base**power, sums=False), -power * sp.log(base)
        if not early.has(k) or decay.regime.value(ratio.xreplace({k: 100})) < 0:
            return None
    else:
        return None
    rank = merged(decay.solved(ratio, sp.S.One, 1), sums=False)
    if (number := decay.plain(rank)).is_number and number.evalf() < 2:
        return None
    try:
        return Crossover(decay.of_part(early), ratio, rank)
    except InputError:
        return None


def ruling(decay: Decay) -> Decay:
    """The law whose exponent the curve shows: the early one, if the rules end before the crossover."""
    if decay.last.is_Integer and (found := crossover(decay)):
        rank = decay.plain(found.rank)
        if rank.is_number and decay.last <= rank.evalf():
            return found.early
    return decay

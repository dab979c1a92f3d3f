"""Closed-form inverses of growing functions, by a fixed list of patterns. `sympy.solve` need not return."""

from collections.abc import Iterator, Sequence

import sympy as sp

from zipf_rhm.theory.symbolic.forms import by_part, exponential, joined, logarithm, merged, shifted, shifts
from zipf_rhm.theory.symbolic.regime import Regime

INVERSES = {sp.log: exponential, sp.cosh: sp.acosh, sp.sinh: sp.asinh}
AGREEMENT = 1e-20


def candidates(function: sp.Expr, k: sp.Symbol, y: sp.Expr, regime: Regime) -> Iterator[sp.Expr]:
    """Solutions of function = y on various branches."""
    offset, rest = function.as_independent(k, as_Add=True)
    factor, core = function.as_independent(k, as_Add=False)
    base, exponent = function.as_base_exp()
    if function == k:
        yield y
    elif offset != 0:
        yield from candidates(rest, k, y - offset, regime)
    elif factor != 1:
        yield from candidates(core, k, y / factor, regime)
    elif exponent != 1 and not exponent.has(k):
        yield from candidates(base, k, y ** merged(1 / exponent), regime)
    elif not base.has(k):
        yield from candidates(exponent, k, sp.log(y) / sp.log(base), regime)
    elif function.func in INVERSES:
        yield from candidates(function.args[0], k, INVERSES[function.func](y), regime)
    elif function.is_Add:
        yield from sum_candidates(by_part(function, k), k, y, regime)
    elif function.is_Mul or function.is_Pow:
        common = sp.Mul.make_args(function)[0].as_base_exp()[1]
        if not common.has(k) and (root := merged(function ** (1 / common), sums=False)).is_polynomial(k):
            yield from sum_candidates(by_part(root, k), k, y ** (1 / common), regime)
        logs = by_part(logarithm(function), k)
        if len(logs) > 1 or not next(iter(logs)).has(sp.log(function)):
            yield from candidates(joined(logs), k, sp.log(y), regime)


def sum_candidates(
    parts: dict[sp.Expr, sp.Expr], k: sp.Symbol, y: sp.Expr, regime: Regime
) -> Iterator[sp.Expr]:
    """Solutions of A z + B z^2 = y, and by Lambert's W of A ln(z) + B z^p = y, for any z(k)."""
    y -= parts.pop(sp.S.One, 0)
    if len(parts) == 1:
        yield from candidates(joined(parts), k, y, regime)
    if len(parts) != 2:
        return
    for (first, A), (second, B) in (parts.items(), reversed(parts.items())):
        base, p = second.as_base_exp()
        if merged(first**2, sums=False) == second:
            half = merged(A / (2 * B))
            root = sp.sqrt(half**2 + y / B)
            # The second form is the first, for a small y at which that cancels.
            for value in (root - half, y / (B * (root + half)), -root - half):
                yield from candidates(first, k, value, regime)
        elif first == sp.log(base):
            ratio = merged(p * B / A)
            branch = 0 if regime.sign(ratio) > 0 else -1
            power = sp.LambertW(ratio * exponential(p * y / A), branch) / ratio
            yield from candidates(base, k, power ** (1 / p), regime)


def solution(
    function: sp.Expr, k: sp.Symbol, y: sp.Symbol, regime: Regime, at: Sequence[sp.Expr]
) -> sp.Expr | None:
    """The k at which `function` is y, on the branch through the points `at`; None if no pattern fits."""

    def passes(candidate: sp.Expr, point: sp.Expr) -> bool:
        there = regime.value(function.xreplace({k: regime.value(point)}))
        found = regime.value(candidate.xreplace({y: there}))
        return bool(found.is_comparable and abs(found - point) < AGREEMENT * point)

    for q in shifts(function, k):
        for candidate in candidates(shifted(function, k, q), k, y, regime):
            if all(passes(candidate - q, point) for point in at):
                return candidate - q
    return None

"""Sample values for a law's symbols, and the part of the law that matters at large ranks."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import sympy as sp

from zipf_rhm.theory.symbolic.regime import Regime
from zipf_rhm.theory.symbolic.symbols import k

# No two are in a simple ratio, so that different exponents do not coincide by accident.
FRACTIONS = list(map(sp.Rational, ("5/7", "7/11", "9/13", "10/17", "14/19", "12/23", "19/29", "18/31")))
WHOLE_NUMBERS = (2, 3, 5, 1, 0, -2)
MAX_SAMPLES = 300
MAX_PLAIN = 12  # SymPy tries to extract the roots of numbers, which takes unbounded time beyond this
FAR = 10**30
PIECES = (sp.Piecewise, sp.Min, sp.Max, sp.Abs)


def with_stand_ins(expressions: Sequence[sp.Expr]) -> tuple[list[sp.Expr], dict[sp.Symbol, sp.Expr]]:
    """The expressions with a symbol for each awkward exponent, such as 1.0123, and what each stands for."""
    exponents = {
        abs(power.exp) for each in expressions for power in each.atoms(sp.Pow) if power.exp.is_Rational
    }
    names = {e: sp.Dummy("p", positive=True) for e in sorted(exponents) if max(e.p, e.q) > MAX_PLAIN}
    replaced = [
        each.replace(
            lambda node: node.is_Pow and node.exp.is_Rational and abs(node.exp) in names,
            lambda node: node.base ** (sp.sign(node.exp) * names[abs(node.exp)]),
        )
        for each in expressions
    ]
    return replaced, {name: e for e, name in names.items()}


def candidate_samples(symbols: Sequence[sp.Symbol], used: int) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Values that respect each symbol's assumptions, the smallest positive ones first.

    The first `used` fractions are left to other layers.
    """

    def options(symbol: sp.Symbol, fraction: sp.Expr) -> list[sp.Expr]:
        values = (
            map(sp.Integer, WHOLE_NUMBERS) if symbol.is_integer else (fraction + j for j in (0, 1, 3, 10, -2))
        )
        facts = symbol.assumptions0.items()
        fitting = [x for x in values if all(getattr(x, f"is_{name}") == holds for name, holds in facts)]
        return fitting or [fraction]

    unused = itertools.islice(itertools.cycle(FRACTIONS), used, None)
    choices = [list(enumerate(options(*pair))) for pair in zip(symbols, unused, strict=False)]
    combinations = itertools.islice(itertools.product(*choices), 100 * MAX_SAMPLES)
    for combination in sorted(combinations, key=lambda chosen: sum(j for j, _ in chosen))[:MAX_SAMPLES]:
        yield dict(zip(symbols, (value for _, value in combination), strict=True))


def values_at(expression: sp.Expr, regime: Regime, points: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """The expression at these k, if it is a positive number at all of them."""
    try:
        values = [regime.value(expression.xreplace({k: regime.value(sp.sympify(point))})) for point in points]
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return values if all(value.is_Float and value > 0 for value in values) else None


def falls(expression: sp.Expr, regime: Regime, points: Sequence[sp.Expr]) -> bool:
    values = values_at(expression, regime, points)
    return values is not None and all(first > second for first, second in itertools.pairwise(values))


def last_piece(weight: sp.Expr, samples: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The weight with each case distinction settled as it is at large ranks."""
    far = {**samples, k: sp.Float(FAR, 50)}

    def settled(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.Piecewise):
            return next((piece for piece, condition in node.args if condition.xreplace(far)), sp.S.Zero)
        if isinstance(node, sp.Abs):
            return node.args[0] * sp.sign(node.args[0].xreplace(far).evalf())
        return (min if isinstance(node, sp.Min) else max)(
            node.args, key=lambda piece: piece.xreplace(far).evalf()
        )

    return weight.replace(lambda node: isinstance(node, PIECES) and node.has(k), settled)


def without_ripple(weight: sp.Expr, samples: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The weight without factors such as 3 + sin(ln k), which stay between two positive numbers."""

    def is_ripple(factor: sp.Expr) -> bool:
        waves = {
            wave: sp.AccumBounds(-1, 1)
            for wave in factor.atoms(sp.sin, sp.cos)
            if wave.args[0].has(sp.log(k))
        }
        extent = factor.xreplace({**waves, **samples})
        return isinstance(extent, sp.AccumBounds) and bool(extent.min > 0)

    return sp.Mul(*(factor for factor in sp.Mul.make_args(weight) if not is_ripple(factor)))

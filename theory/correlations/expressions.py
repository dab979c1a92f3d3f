"""The closed forms as SymPy expressions, and their limits for large n_c and v."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction, as_integer
from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.observable import UNITS
from zipf_rhm.theory.grammar.hierarchy import SIZES

SQUARE_SUMS = sp.IndexedBase("F", positive=True)


def moment_formulas(
    *,
    n_c: Any = None,
    v: Any = None,
    m: Any = None,
    s: Any = None,
    L: Any = None,
    F: Sequence[Any] | None = None,
    f_k: Any = None,
    uniform_above: bool = False,
    unit: str = "tuple",
    level: int = 0,
    leading_order: bool = False,
) -> dict[str, sp.Expr]:
    """The moments of `moments` that have a general closed form, by name. Sizes left out are symbols.

    `F` lists the sums of squared probabilities from layer 1 up; left out, they are the symbols F[1], F[2] and
    so on, or 1/m above layer 1 if `uniform_above`. With `f_k`, mu is a rule of that probability. A symbolic L
    counts as above level + 1. `leading_order` keeps the first term as n_c and v grow together at fixed F and
    s > 1. The entry "linearised_posterior_variance" is an approximation, good if P(mu) varies little.
    """
    require_choice("unit", unit, UNITS)
    level, is_tuple = as_integer("level", level, 0), unit == "tuple"
    n_c, v, m, s = _size("n_c", n_c), _size("v", v), _size("m", m), _size("s", s)
    L = _size("L", len(F) if L is None and F is not None else L, above=level)
    if F is not None and (len(F) != L or uniform_above):
        raise InputError(
            f"F has {len(F)} entries: give one for each of L = {L} layers, without uniform_above."
        )
    if f_k is not None and not is_tuple:
        raise InputError("a single symbol has no rule probability: leave out f_k, or choose the unit tuple.")
    if leading_order and s == 1:
        raise InputError("s = 1 has no large-size limit of this form: give s > 1.")

    def square_sum(layer: Any) -> sp.Expr:
        if F is not None:
            return _number("an entry of F", F[layer - 1])
        return 1 / m if uniform_above and layer != 1 else SQUARE_SUMS[layer]

    # The formulas are built in placeholders, which a limit can scale even where the sizes are numbers.
    classes, vocabulary, N, D, B, F_l, rule, t = sp.symbols("n v N D B F f t", cls=sp.Dummy, positive=True)
    node = level + is_tuple
    symbols = classes if node == L else vocabulary
    if not is_tuple:
        e = w = 1 / symbols
    elif f_k is None:
        e, w = 1 / N, rule / N
    else:
        e, w = rule / symbols, rule**2 / symbols
    results = closed_forms.linear_moments(n_c=classes, e=e, w=w, D=D, B=0 if node == L else B)
    results["posterior_mean"] = 1 / classes
    results["linearised_posterior_variance"] = closed_forms.linearised_posterior_variance(
        n_c=classes, symbols=symbols, D=D
    )
    factor = closed_forms.overlap_factor(F_l, v=vocabulary, N=N)
    offset = closed_forms.overlap_offset(v=vocabulary, N=N)
    if leading_order:
        # N = v^s grows at least as v^2, and B as the offset does, like 1/v.
        growth = {classes: classes / t, vocabulary: vocabulary / t, N: N / t**2, B: B * t}

        def leading(expression: sp.Expr) -> sp.Expr:
            return sp.expand(sp.together(expression.xreplace(growth)).as_leading_term(t).subs(t, 1))

        factor, offset = leading(factor), leading(offset)
        results = {name: leading(expression) for name, expression in results.items()}

    excess, shared = _overlaps(lambda l: factor.subs(F_l, square_sum(l)), offset, node + 1, L)
    sizes = {classes: n_c, vocabulary: v, N: v**s}
    inner = {D: excess, B: shared}
    if is_tuple:
        inner[rule] = square_sum(node) if f_k is None else _number("f_k", f_k)
    return {name: expression.xreplace(inner).xreplace(sizes) for name, expression in results.items()}


def _overlaps(
    factor: Callable[[Any], sp.Expr], offset: sp.Expr, low: int, L: sp.Expr
) -> tuple[sp.Expr, sp.Expr]:
    """D and B below the layers `low` to L."""
    if L.is_Integer:
        D, B = closed_forms.overlaps(map(factor, range(L, low - 1, -1)), offset)
        return sp.sympify(D), sp.sympify(B)
    l, j = sp.symbols("l j", integer=True, positive=True)

    def product(top: sp.Expr) -> sp.Expr:
        return sp.Product(factor(l), (l, low, top)) if factor(l).has(l) else factor(l) ** (top - low + 1)

    # Each layer adds the offset, which the layers below it then multiply.
    return product(L), offset * sp.Sum(product(j - 1), (j, low, L))


def _size(name: str, value: Any, above: int = 0) -> sp.Expr:
    if value is None:
        return sp.Symbol(name, positive=True, integer=True)
    return (
        value
        if getattr(value, "free_symbols", None)
        else sp.Integer(as_integer(name, value, SIZES[name] + above))
    )


def _number(name: str, value: Any) -> sp.Expr:
    return value if isinstance(value, sp.Expr) else sp.Rational(as_fraction(name, value))

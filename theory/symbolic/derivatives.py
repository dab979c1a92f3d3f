"""Repeated derivatives as flat sums of products, which stay short where SymPy's nested ones explode."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import sympy as sp

from zipf_rhm.errors import InputError

MAX_TERMS = 1000

Product = frozenset[tuple[sp.Expr, sp.Expr]]  # bases with their constant exponents
Terms = dict[Product, sp.Expr]  # products with their numerical coefficients


def tidy(expression: sp.Expr) -> sp.Expr:
    """An expression with its common factors in front, and its powers of one base merged."""
    return sp.powsimp(sp.factor_terms(expression), combine="exp")


class Derivatives:
    """The derivatives of f in t, from order 0 to `highest`."""

    def __init__(self, f: sp.Expr, t: sp.Symbol, highest: int) -> None:
        self.t = t
        self._slope = cache(lambda base: self._terms(base.diff(t)))
        self._orders = [self._terms(f)]
        while len(self._orders) <= highest:
            self._orders.append(_collect(self._by_product_rule(self._orders[-1])))
            if len(self._orders[-1]) > MAX_TERMS:
                raise InputError(
                    f"derivative {len(self._orders) - 1} of the summand has over {MAX_TERMS} terms: "
                    "lower the order, and start the sum later instead."
                )

    def __getitem__(self, order: int) -> sp.Expr:
        terms = self._orders[order].items()
        return sp.Add(*(sp.Mul(number, *(b**e for b, e in product)) for product, number in terms))

    def share_a_sign(self, orders: tuple[int, ...], sign: Callable[[sp.Expr], int | None]) -> bool:
        """Whether all terms of these derivatives are >= 0, or all <= 0, given the `sign` of each base."""
        signs = set()
        for order in orders:
            for product, number in self._orders[order].items():
                total = 1 if number > 0 else -1
                for base, exponent in product:
                    if (own := sign(base)) is None and not (exponent.is_even and base.is_extended_real):
                        return False
                    if own == -1 and not exponent.is_Integer:
                        return False
                    total *= -1 if own == -1 and exponent.is_odd else 1
                signs.add(total)
        return len(signs) <= 1

    def _factors(self, term: sp.Expr) -> tuple[sp.Expr, Product]:
        number, factors = sp.S.One, []
        for factor in sp.Mul.make_args(term):
            if factor.is_Number:
                number *= factor
            elif factor.is_Pow and not factor.exp.has(self.t):
                factors.append(factor.args)
            elif factor.is_Add and factor.could_extract_minus_sign():
                number = -number
                factors.append((-factor, sp.S.One))
            else:
                factors.append((factor, sp.S.One))
        return number, _product(*factors)

    def _terms(self, expression: sp.Expr) -> Terms:
        return _collect(map(self._factors, sp.Add.make_args(expression)))

    def _by_product_rule(self, terms: Terms) -> Iterator[tuple[sp.Expr, Product]]:
        for product, number in terms.items():
            for base, exponent in product:
                if slope := self._slope(base):
                    scale, front = self._factors(exponent)
                    for inner, factor in slope.items():
                        lowered = (base, sp.S.NegativeOne)
                        yield number * scale * factor, _product(*product, lowered, *front, *inner)


def _collect(terms: Iterable[tuple[sp.Expr, Product]]) -> Terms:
    totals: Terms = defaultdict(int)
    for number, product in terms:
        totals[product] += number
    return {product: number for product, number in totals.items() if number}


def _product(*factors: tuple[sp.Expr, sp.Expr]) -> Product:
    exponents: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in factors:
        exponents[base] = exponents[base] + exponent if base in exponents else exponent
    return frozenset((base, exponent) for base, exponent in exponents.items() if exponent != 0)

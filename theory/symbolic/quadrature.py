"""Definite integrals of smooth expressions, to any precision and within bounded work.

`mpmath.quad` alone returns a wrong value without a word at a distant peak, a slow tail or a kink. Here
panels start narrow near the roots of the expression's own polynomials, and are halved until they agree.
"""

import heapq
import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp
from mpmath.calculus.quadrature import GaussLegendre

from zipf_rhm.errors import InputError

MAX_BITS, GUARD_BITS, MAX_CANCELLED_BITS = 700, 16, 100
MAX_OPERATIONS, MIN_EVALUATIONS = 1_500_000, 6000
MAX_FEATURE_DEGREE = 20
FAR_BITS = 1500  # the most extra precision spent on terms that cancel at large t
FAR_COST = 20  # the evaluations that one beyond 2^FAR_BITS counts as


class Panel(NamedTuple):
    """A stretch of t, or with a `scale` a stretch of u, where t = scale * exp(u)."""

    low: Any
    high: Any
    scale: Any = None


def integrate(f: sp.Expr, t: sp.Symbol, low: Any, high: Any, bits: int, kernel: int | None = None) -> Any:
    """The integral of f from `low` to `high`, which are mpmath numbers and may be infinite.

    With a `kernel` q, f is multiplied by (B_q - B_q(t - floor t)) / q!, and the limits must be integers.
    """
    if bits > MAX_BITS:
        raise InputError(f"quadrature gives at most {int(MAX_BITS * 0.3)} digits: ask for fewer.")
    if low >= high:
        return -integrate(f, t, high, low, bits, kernel) if low > high else mp.zero
    for spare in (GUARD_BITS, GUARD_BITS + MAX_CANCELLED_BITS):
        with mp.workprec(bits + spare + GUARD_BITS):
            total, size = Quadrature(f, t, bits + spare, kernel).run(low, high)
        if abs(total) >= mp.ldexp(size, -spare):
            return total
    return total if abs(total) > mp.ldexp(size, -bits - MAX_CANCELLED_BITS) else mp.zero


class Quadrature:
    def __init__(self, f: sp.Expr, t: sp.Symbol, bits: int, kernel: int | None) -> None:
        self.bits, self.kernel = bits, kernel
        self.f = sp.lambdify(t, f, "mpmath", cse=True)
        self.kinks = [
            sp.lambdify(t, g.args[0], "mpmath", cse=True) for g in f.atoms(sp.Abs, sp.sign) if g.has(t)
        ]
        self.features = list(_features(f, t))
        self.degree = 4 if bits <= 120 else 5 if bits <= 300 else 6
        functions = {g.func for g in f.atoms(sp.Function) if g.has(t)}
        cost = (
            f.count_ops()
            + 8
            + 100 * any(g.__module__.startswith("sympy.functions.special") for g in functions)
        )
        self.evaluations = max(MIN_EVALUATIONS, MAX_OPERATIONS // cost)
        # Only these can be evaluated at a t with millions of digits.
        self.algebraic = functions <= {sp.log, sp.atan, sp.Abs} and not any(
            p.exp.has(t) for p in f.atoms(sp.Pow)
        )
        self.size = mp.zero  # the largest integral of |f| over one panel
        self.heap: list[tuple[Any, int, list[tuple[Panel, Any]]]] = []
        self.serial = itertools.count()

    def run(self, low: Any, high: Any) -> tuple[Any, Any]:
        """The integral, and the size of its largest part."""
        ends = [abs(end) for end in (low, high) if mp.isfinite(end)]
        reach = mp.ldexp(1, mp.mag(max([1, *ends, *(abs(z) for z, _ in self.features)])) + 1)
        for panel in self._first_panels(Panel(max(low, -reach), min(high, reach))):
            self._add(panel, self._estimate(panel))
        self._refine()
        for start in (start for end, start in ((low, -reach), (high, reach)) if mp.isinf(end)):
            for panel in self._tail(start):
                self._add(panel, value := self._estimate(panel))
                rough = len(self.heap)
                self._refine()
                if rough == len(self.heap) and self._negligible(value):
                    break
        return mp.fsum(value for *_, parts in self.heap for _, value in parts), self.size

    def _first_panels(self, whole: Panel) -> Iterator[Panel]:
        panels = [whole]
        while panels:
            low, high, _ = panel = panels.pop()
            room = (abs(z - min(max(z.real, low), high)) + width for z, width in self.features)
            if high - low > 4 * min(room, default=mp.inf):
                panels += self._halves(panel)
            else:
                yield panel

    def _tail(self, start: Any) -> Iterator[Panel]:
        for j in itertools.count():
            if self.kernel:
                yield Panel(*sorted((start * 2**j, start * 2 ** (j + 1))))
            else:
                yield Panel(mp.mpf(2**j // 2), mp.mpf(2**j), start)

    def _negligible(self, value: Any) -> bool:
        return bool(abs(value) <= mp.ldexp(self.size, -self.bits))

    def _add(self, panel: Panel, value: Any) -> None:
        parts = [(part, self._estimate(part)) for part in self._at_kink(panel) or self._halves(panel)]
        heapq.heappush(self.heap, (-abs(value - sum(x for _, x in parts)), next(self.serial), parts))

    def _refine(self) -> None:
        while not self._negligible(self.heap[0][0]):
            for part in heapq.heappop(self.heap)[2]:
                self._add(*part)

    def _halves(self, panel: Panel) -> list[Panel]:
        with mp.extraprec(_far_bits(panel.low, panel.high)):
            middle = (panel.low + panel.high) / 2
            if self.kernel and panel.high - panel.low > 1:
                middle = mp.floor(middle)
        return [panel._replace(high=middle), panel._replace(low=middle)]

    def _at_kink(self, panel: Panel) -> list[Panel] | None:
        """The panel cut where an absolute value turns, since halving would close in on that point slowly."""
        margin = mp.ldexp(panel.high - panel.low, -self.bits // 2)
        points = mp.linspace(panel.low + margin, panel.high - margin, 6)
        for kink in self.kinks:

            def inner(x: Any, kink: Any = kink) -> Any:
                return mp.re(self._call(kink, x if panel.scale is None else panel.scale * mp.exp(x)))

            for (left, first), (right, second) in itertools.pairwise((x, inner(x)) for x in points):
                if first * second < 0:
                    # Bisection is safe where the values span many decades; a kink needs half the digits.
                    for _ in range(self.bits // 2 + GUARD_BITS):
                        middle = (left + right) / 2
                        left, right = (middle, right) if inner(middle) * first > 0 else (left, middle)
                    return [panel._replace(high=left), panel._replace(low=left)]
        return None

    def _call(self, function: Any, t: Any) -> Any:
        far = mp.mag(t) > FAR_BITS
        self.evaluations -= FAR_COST if far else 1
        if self.evaluations >= 0 and (self.algebraic or not far):
            value = function(t)
            # So far out, 0 means that terms cancelled beyond the precision.
            if mp.isfinite(value) and (value or not far):
                return value
        raise InputError(
            "quadrature did not converge: the integral diverges, converges too slowly or oscillates too "
            "often. Use a shorter range, or ask for fewer digits."
        )

    def _estimate(self, panel: Panel) -> Any:
        low, high, scale = panel
        nodes, weights = _rule(self.degree, mp.prec)
        if self.kernel and high - low >= 1:
            weights = _kernel_weights(self.degree, mp.prec, self.kernel, high - low)
        with mp.extraprec(_far_bits(low, high) if scale is None else _far_bits(scale * mp.exp(high))):
            half = (high - low) / 2
            points = [low + half * (1 + x) for x in nodes]
            if scale is not None:
                points = [scale * mp.exp(u) for u in points]
            values = [self._call(self.f, t) for t in points]
            if scale is not None:
                values = [value * abs(t) for value, t in zip(values, points, strict=True)]
            elif self.kernel and high - low < 1:
                values = [y * kernel_value(self.kernel, t) for y, t in zip(values, points, strict=True)]
        self.size = max(self.size, half * mp.fdot(map(abs, weights), map(abs, values)))
        return half * mp.fdot(weights, values)


def _far_bits(*points: Any) -> int:
    return int(min(FAR_BITS, 3 * max(0, *map(mp.mag, points))))


def _features(f: sp.Expr, t: sp.Symbol) -> Iterator[tuple[Any, Any]]:
    """Complex points at which a polynomial inside f is 0, 1 or -1, each with the width of its effect."""
    inner = {x for g in f.atoms(sp.Function, sp.Pow) if not isinstance(g, sp.Abs | sp.sign) for x in g.args}
    for g in inner:
        if g.has(t) and g.is_polynomial(t) and all(p.exp <= MAX_FEATURE_DEGREE for p in g.atoms(sp.Pow)):
            coefficients = np.array([complex(c) for c in sp.Poly(g, t).all_coeffs()])
            if len(coefficients) > 1 and np.isfinite(coefficients).all():
                zeros, *others = (np.roots(np.polysub(coefficients, [level])) for level in (0, 1, -1))
                for z in zeros:
                    width = max(np.abs(np.concatenate(others) - z).min(), 1e-12 * abs(z), 1e-30)
                    yield mp.mpc(z), mp.mpf(width)


def kernel_value(q: int, t: Any) -> Any:
    return (mp.bernoulli(q) - mp.bernpoly(q, mp.frac(t))) / mp.factorial(q)


@lru_cache(maxsize=16)
def _rule(degree: int, bits: int) -> tuple[tuple[Any, ...], ...]:
    """The 3 * 2^(degree - 1) Gauss-Legendre nodes on [-1, 1], and their weights."""
    return tuple(zip(*GaussLegendre(mp).calc_nodes(degree, 2 * bits), strict=True))


@lru_cache(maxsize=16)
def _legendre_values(degree: int, bits: int) -> list[list[Any]]:
    """(2n + 1) w P_n(x) at each node x of weight w, for the even n below the number of nodes."""
    nodes, weights = _rule(degree, bits)
    with mp.workprec(2 * bits):
        return [
            [(2 * n + 1) * w * mp.legendre(n, x) for n in range(0, len(nodes), 2)]
            for x, w in zip(nodes, weights, strict=True)
        ]


@lru_cache(maxsize=1024)
def _kernel_weights(degree: int, bits: int, q: int, length: Any) -> tuple[Any, ...]:
    """Weights that integrate the kernel times any polynomial through the nodes, over whole periods.

    Integration by parts gives the kernel's mean against each Legendre polynomial, in a finite number of
    terms. The kernel is symmetric, so the odd ones vanish.
    """
    table = _legendre_values(degree, bits)
    with mp.workprec(2 * bits):
        factors = {
            j: mp.bernoulli(q + j + 1) / mp.factorial(q + j + 1) * (2 / length) ** (j + 1)
            for j in range(1, len(table), 2)
        }
        means = [mp.bernoulli(q) / mp.factorial(q)] + [
            # The j-th derivative of P_n at 1 is (n + j)! / (2^j j! (n - j)!).
            mp.fsum(mp.ldexp(factors[j] * math.comb(n, j) * math.perm(n + j, j), -j) for j in range(1, n, 2))
            for n in range(2, len(table), 2)
        ]
        return tuple(mp.fdot(row, means) for row in table)

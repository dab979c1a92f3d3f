"""A model with numbers for its symbols, on which the steps are checked, and the notation of each layer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp
from mpmath import mp

from zipf_rhm.theory.curves.asymptotics import variables
from zipf_rhm.theory.curves.asymptotics.decay import GENERIC, SAMPLE_M, Decay
from zipf_rhm.theory.curves.asymptotics.route import Route, routes
from zipf_rhm.theory.curves.layers import RareLayer
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.direct_sums import DirectSums, ListedSums, decay_length
from zipf_rhm.theory.derivation.printing import latex
from zipf_rhm.theory.derivation.steps import Step
from zipf_rhm.theory.symbolic.evaluation import as_mpf
from zipf_rhm.theory.symbolic.implicit import compiled
from zipf_rhm.theory.symbolic.nodes import substitute
from zipf_rhm.theory.symbolic.symbols import k

SUMS = "direct sums"
QUADRATURE = "quadrature"
MIDDLE_RANK = {"slow": 20, "geometric": 7, "fast": 2}
MAX_LAST_RANK = 10**15
# Limits are checked at the first of these ranks at which the numbers have settled.
FAR_RANKS = {
    "slow": [10**j for j in (12, 50, 200, 1000, 4000)],
    "geometric": [10**j for j in (6, 12, 50, 200, 1000, 4000)],
    "fast": [10, 30, *(10**j for j in (3, 12, 50, 200, 1000, 4000))],
}
SETTLED = 0.02
LIMIT_DIGITS = 12


def sample_values(model: SymbolicRHM) -> dict[sp.Symbol, sp.Expr]:
    """A value for each symbol of the model."""
    indices = [layer.index for layer in model.layers]
    usual = dict.fromkeys(indices, min(2, model.L) if model.L.is_number else 2)
    usual |= {model.n_c: 10, model.s: 2, model.L: max(l if l.is_number else 2 for l in indices) + 1}
    values = dict.fromkeys(sp.Tuple(model.n_c, model.s, model.L, *indices).free_symbols, sp.Integer(3))
    values |= {symbol: sp.S(value) for symbol, value in usual.items() if symbol.is_Symbol}
    values |= dict.fromkeys(model.m.free_symbols, sp.Integer(SAMPLE_M))
    for route in routes(model):
        values |= route.decay.samples if route else {}
    listed = set().union(*(layer.ranks.free_symbols for layer in model.layers)) - values.keys()
    values |= {symbol: 1 / (model.m + index) for index, symbol in enumerate(sp.ordered(listed), 1)}
    return dict.fromkeys(model.threshold_rule.free_symbols, 1 + GENERIC) | values


def number(value: Any) -> sp.Expr:
    """An mpmath number with all its digits, and anything else as it is."""
    if isinstance(value, mp.mpf) and mp.isfinite(value):
        return sp.Float(value, precision=max(mp.prec, value.bc))
    return sp.sympify(value)


@dataclass(frozen=True)
class Point:
    """A real rank of one layer. At an `unending` one the law is continued past m, so that delta is 0."""

    kappa: Any
    where: str = ""
    unending: bool = False

    @property
    def K(self) -> int:
        whole = int(self.kappa)  # mp.ceil would round to the working precision
        return whole - 1 if whole == self.kappa else whole


@dataclass(frozen=True)
class Example:
    """Build and use it at one precision of mpmath."""

    model: SymbolicRHM
    values: Mapping[sp.Symbol, sp.Expr] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", sample_values(self.model))

    @cached_property
    def layers(self) -> list["LayerExample"]:
        pairs = zip(self.model.layers, routes(self.model), strict=True)
        return [LawExample(self, route) if route else LayerExample(self, layer) for layer, route in pairs]

    def symbol(self, name: str, layer: sp.Expr | None = None, **assumptions: bool) -> sp.Symbol:
        """A symbol of the derivation. It gets a prime if the user has taken its name."""
        name += "'" * (name in {symbol.name for symbol in self.values})
        return sp.Symbol(
            name if layer is None else f"{name}^({layer})", **(assumptions or {"positive": True})
        )

    def real(self, expression: sp.Expr, more: Mapping[sp.Symbol, Any] | None = None) -> Any:
        values = {**self.values, **{symbol: number(value) for symbol, value in (more or {}).items()}}
        return as_mpf(substitute(sp.sympify(expression), values))

    def function(self, expression: sp.Expr) -> Callable[[Any], Any]:
        """An expression in k, for mpmath."""
        return compiled(sp.Lambda(k, substitute(expression, self.values)))

    def step(self, *, checks: Iterable[Check], **fields: Any) -> Step:
        """A step whose checks get the sample values, and keep only the symbols that they need."""
        paper = fields.pop("paper", None)
        paper = None if paper == fields["expression"] else paper
        used = sp.Tuple(fields["expression"], paper or 0).free_symbols

        def completed(check: Check) -> Check:
            at = {
                symbol: number(value)
                for symbol, value in {**self.values, **check.at}.items()
                if symbol in used
            }
            return replace(check, at=at, reference=number(check.reference), tolerance=number(check.tolerance))

        return Step(checks=tuple(map(completed, checks)), paper=paper, **fields)


class LayerExample:
    """One non-uniform layer. Where there are several, its symbols and steps carry its index."""

    def __init__(self, example: Example, layer: RareLayer) -> None:
        self.example, self.model, self.layer = example, example.model, layer
        self.index = layer.index if len(self.model.layers) > 1 else None
        self.x, self.u, self.unit, self.F = map(self.symbol, ("x", "u", "P_0", "F"))
        self.n = self.symbol("n", positive=True, integer=True)
        self.rarity = example.function(self.model.threshold_rule(1 / k))

    def symbol(self, name: str, **assumptions: bool) -> sp.Symbol:
        return self.example.symbol(name, self.index, **assumptions)

    def name(self, name: str) -> str:
        return name if self.index is None else f"{name} (layer {self.index})"

    def step(self, *, name: str, rests_on: Sequence[str] = (), **fields: Any) -> Step:
        """`rests_on` names steps of this layer."""
        return self.example.step(name=self.name(name), rests_on=tuple(map(self.name, rests_on)), **fields)

    @cached_property
    def sums(self) -> DirectSums | ListedSums:
        kinds = [tuple(map(self.example.real, kind)) for kind in self.layer.ranks.kinds()]
        return ListedSums([(f, count) for f, count in sorted(kinds, reverse=True)], self.rarity)

    @cached_property
    def ties(self) -> list[tuple[int, str]]:
        """Whole ranks, at whose thresholds a rule must still be unresolved."""
        last = int(self.example.real(self.layer.ranks.support))
        return list({(last + 1) // 2: "a tie", last: "the last step", 1: "the first step"}.items())

    @cached_property
    def choices(self) -> int:
        """Counted down the tree."""
        count = 1
        for _ in range(int(self.example.real(self.model.L - self.layer.index))):
            count *= int(self.example.real(self.model.s))
        return count

    def scale(self, sizes: Mapping[sp.Symbol, Any] | None = None) -> Any:
        """P0: n_c over the purity of each other layer in turn, in the units of the model."""
        model, others = self.model, [layer for layer in self.example.layers if layer is not self]
        uniform = int(self.example.real(model.L, sizes)) - len(self.example.layers)
        scale = mp.one
        if not model.in_units_of_scale:
            scale = self.example.real(model.n_c, sizes) / mp.fprod(
                [1 / self.example.real(model.m, sizes)] * uniform
            )
        return scale / mp.fprod(layer.sums.purity for layer in others)


class LawExample(LayerExample):
    """A layer whose law has a formula."""

    def __init__(self, example: Example, route: Route) -> None:
        super().__init__(example, route.layer)
        self.route, self.decay = route, route.decay
        self.H, self.kappa, self.f = map(self.symbol, ("H", "kappa", "f_*"))
        self.theta, self.delta = (self.symbol(name, nonnegative=True) for name in ("theta", "delta"))
        self.K = self.symbol("K", nonnegative=True, integer=True)
        self.m = example.real(self.model.m)
        self.is_papers = self.model.a is not None and self.model.threshold_rule == PAPERS_RULE

    def __call__(self, template: sp.Expr, decay: Decay | None = None) -> sp.Expr:
        """A formula of the route, in this layer's symbols."""
        names = {
            getattr(variables, name): getattr(self, name) for name in ("x", "H", "kappa", "K", "theta", "u")
        }
        names[variables.delta] = sp.S.Zero if self.model.m is sp.oo else self.delta
        return substitute(sp.sympify(template), names | (decay or self.decay).stand_ins)

    def w(self, rank: Any, derivative: int = 0) -> sp.Expr:
        """The weight or its derivative, by name."""
        return sp.Function("w" + ("'" * derivative if derivative < 3 else f"^({derivative})"))(rank)

    def math(self, expression: sp.Basic) -> str:
        return f"${latex(expression)}$"

    @cached_property
    def sums(self) -> DirectSums:
        return self.sums_of(self.decay)

    def sums_of(self, decay: Decay) -> DirectSums:
        return DirectSums(self.example.function(decay.plain(decay.whole)), self.rarity, self.m, decay.first)

    @cached_property
    def middle(self) -> int:
        return max(self.decay.first, int(min(self.m / 3, MIDDLE_RANK[self.decay.pace])))

    @cached_property
    def ties(self) -> list[tuple[int, str]]:
        last = self.m <= (100 if self.decay.pace == "fast" else MAX_LAST_RANK)
        ranks = {
            self.middle: "a tie",
            **({int(self.m): "the last step"} if last else {}),
            1: "the first step",
        }
        return list(ranks.items())

    @cached_property
    def points(self) -> list[Point]:
        """A rank between two steps, and the ties from which on the law is smooth."""
        ties = [Point(mp.mpf(rank), where) for rank, where in self.ties if rank >= self.decay.first]
        return [Point(self.middle + as_mpf(GENERIC)), *ties][self.middle >= self.m :]

    def around(self, rank: int) -> list[Point]:
        """Three places on one step of the unending law."""
        offsets = {"": as_mpf(GENERIC), "a tie": mp.zero, "just past a tie": mp.mpf(2) ** -20}
        return [Point(rank + offset, where, unending=True) for where, offset in offsets.items()]

    def lost(self, point: Point) -> Any:
        return self.sums.total(point.K + 1, mp.inf if point.unending else self.m) / self.sums.H

    @cached_property
    def beyond(self) -> Any:
        return mp.zero if self.m == mp.inf else self.sums.total(self.m + 1, mp.inf) / self.sums.H

    def at(self, point: Point) -> dict[sp.Symbol, Any]:
        """The symbols that the size fixes."""
        values = {self.x: self.sums.size(point.kappa), self.H: self.sums.H, self.K: point.K}
        values |= {self.kappa: point.kappa, self.theta: point.K + 1 - point.kappa}
        if self.decay.converges:
            values[self.delta] = 0 if point.unending else self.beyond
        return values

    def check(self, against: str, reference: Any, point: Point, **fields: Any) -> Check:
        return Check(against, reference, self.at(point) | fields.pop("at", {}), where=point.where, **fields)

    def value(self, expression: sp.Expr, point: Point) -> Any:
        return self.example.real(expression, self.at(point))

    def length(self, rank: Any) -> Any:
        return decay_length(self.sums.weight, rank)

    def settled(self, measure: Callable[[int], Any], floor: float = 0) -> int:
        """The first far rank at which a measure with a limit is close to its value at the one before."""
        before = None
        for rank in FAR_RANKS[self.decay.pace]:
            now = measure(rank)
            # At moderate ranks, two corrections can cancel by chance.
            allowed = SETTLED if rank > 10**12 else SETTLED / 20
            steady = before is not None and abs(now - before) <= allowed * max(abs(now), floor)
            # The next weight of a tower of exponentials would not fit in memory.
            if steady or mp.mag(mp.log(self.sums.weight(rank))) > 20 * mp.mag(rank) + 50:
                break
            before = now
        return rank

    def far_precision(self, rank: int) -> Any:
        """Enough bits to tell ranks apart, and to take powers of the size there."""
        return mp.extraprec(mp.mag(rank) + max(mp.mag(mp.log(self.sums.weight(rank))), 0))

    def far_trend(self, rank: int, sums: DirectSums | None = None) -> Any:
        with mp.workdps(LIMIT_DIGITS):
            return (sums or self.sums).integral(rank) / (sums or self.sums).H

"""The parameters of a learning curve. Unlike those of an `RHM`, they may be symbolic, huge or infinite."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import sympy as sp

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_distribution, as_integer, is_infinite
from zipf_rhm.theory.curves.laws import Law, Table, Zipf
from zipf_rhm.theory.grammar import laws as rule_laws
from zipf_rhm.theory.grammar.hierarchy import MAX_LAYERS
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import exact_number

MAX_EXPONENT = 1000


def is_expression(value: Any) -> bool:
    return isinstance(value, sp.Expr) and not value.is_Number


def size(symbol: sp.Symbol, value: Any, minimum: int, name: str = "", unbounded: bool = False) -> sp.Expr:
    if value is None or (is_expression(value) and value.free_symbols):
        return symbol if value is None else value
    if unbounded and is_infinite(value):
        return sp.oo
    return sp.Integer(as_integer(name or symbol.name, value, minimum))


def zipf_exponent(value: Any) -> sp.Expr:
    if value is None:
        return symbols.a
    a = value if is_expression(value) else sp.sympify(rule_laws.Zipf(value).a)
    if a.is_number and a is not sp.oo and not (a.is_real and -1 <= a <= MAX_EXPONENT):
        raise InputError(f"a = {value} is outside -1 to {MAX_EXPONENT}: use a = inf for a single rule.")
    return a


def distribution(name: str, values: Any) -> list[Any]:
    if isinstance(values, list) and any(map(is_expression, values)):
        f = [exact_number(f"a probability in {name}", value) for value in values]
        if (total := sp.cancel(sp.Add(*f))).is_number and total != 1:
            raise InputError(f"the probabilities of {name} sum to {total}, not 1: rescale them.")
        return f
    return list[Fraction](as_distribution(name, values))


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


@dataclass(frozen=True, init=False, repr=False)
class Model:
    """`laws` pairs each non-uniform layer with its law; if all layers are uniform, it holds one of them."""

    n_c: sp.Expr
    v: sp.Expr
    m: sp.Expr
    s: sp.Expr
    L: sp.Expr
    a: sp.Expr | None
    laws: tuple[tuple[sp.Expr, Law], ...]

    def __init__(
        self,
        *,
        n_c: Any = None,
        v: Any = None,
        m: Any = None,
        s: Any = None,
        L: Any = None,
        a: Any = None,
        layer: Any = None,
        probabilities: Iterable[Any] | None = None,
    ) -> None:
        given = {}
        if probabilities is not None:
            rows = list(probabilities) if is_list(probabilities) else []
            every_layer = bool(rows) and is_list(rows[0])
            if not rows or a is not None or (every_layer and layer is not None):
                raise InputError(
                    "probabilities replace a: give one list per layer, or a single list and its layer."
                )
            if every_layer:
                for l, row in enumerate(rows, 1):
                    given[sp.Integer(l)] = distribution(f"layer {l}", list(row) if is_list(row) else row)
                L = len(rows) if L is None else L
            else:
                given[size(symbols.layer, layer, 1, "layer")] = distribution("the list", rows)
            lengths = [len(f) for f in given.values()]
            m = lengths[0] if m is None else m
            if set(lengths) != {size(symbols.m, m, 1)} or (
                every_layer and size(symbols.L, L, 1) != len(rows)
            ):
                raise InputError(
                    f"the lists of probabilities have lengths {lengths}: give L lists of m = {m} each."
                )
        vars(self).update(
            m=size(symbols.m, m, 1, unbounded=True),
            n_c=size(symbols.n_c, n_c, 2, unbounded=True),
            v=size(symbols.v, v, 2, unbounded=True),
            s=size(symbols.s, s, 1),
            L=size(symbols.L, L, 1),
            a=None if given else zipf_exponent(a),
        )
        if given:
            tables = [(l, Table.of(f)) for l, f in given.items()]
            laws = [(l, table) for l, table in tables if table != Table.uniform(self.m)] or tables[:1]
        else:
            laws = [(size(symbols.layer, layer, 1, "layer"), self._zipf_law())]
        vars(self).update(laws=tuple(laws))
        self._check()

    @classmethod
    def of(cls, rhm: RHM) -> Self:
        return cls(
            **{name: getattr(rhm, name) for name in ("n_c", "v", "m", "s", "L", "a", "layer")},
            probabilities=None if rhm.a is not None else rhm.exact_probabilities or rhm.probabilities,
        )

    def _zipf_law(self) -> Law:
        if self.a is sp.oo or self.m == 1:
            return Table.of([1])
        if self.m is sp.oo and sp.sympify(self.a).is_nonpositive:
            raise InputError(
                f"at m = inf, a = {self.a} has no finite normalisation: give a > 0 or a finite m."
            )
        return Table.uniform(self.m) if self.a == -1 else Zipf(self.a, self.m)

    def _check(self) -> None:
        if self.L.is_number and self.L > MAX_LAYERS:
            raise InputError(f"L = {self.L} is above the limit of {MAX_LAYERS}: use fewer layers.")
        if ((layer := self.laws[-1][0]) - self.L).is_positive:
            raise InputError(f"layer = {layer} is above L = {self.L}: choose one from 1 to {self.L}.")
        parents = [self.n_c, self.v] if (self.L - 1).is_positive else [self.n_c]
        if self.v.is_Integer and self.s.is_Integer and self.m.is_number:
            tuples = self.v ** min(self.s, 2100)  # beyond any count of rules that can be typed
            for count in parents:
                if count.is_number and count * self.m > tuples:
                    raise InputError(
                        f"a layer needs {count} x {self.m} rules, but there are only v^s = {tuples} tuples: "
                        "lower m, or raise v or s."
                    )

    def _only_layer(self) -> tuple[sp.Expr, Law]:
        if len(self.laws) > 1:
            raise InputError(
                f"layers {', '.join(str(l) for l, _ in self.laws)} are not uniform, but this formula allows "
                "only one such layer: use the smooth or the memorisation curve."
            )
        return self.laws[0]

    @property
    def layer(self) -> sp.Expr:
        """The layer whose rules are not uniform."""
        return self._only_layer()[0]

    @property
    def law(self) -> Law:
        """The rule probabilities of `layer`."""
        return self._only_layer()[1]

    @property
    def zipf(self) -> Zipf:
        """`law`, if it gives a power law."""
        if not isinstance(law := self.law, Zipf) or law.a.is_nonpositive:
            found = "a list of probabilities" if self.a is None else f"a = {self.a}, m = {self.m}"
            raise InputError(
                f"there is no power law for {found}: it needs 0 < a < inf and m > 1. "
                "Use the staircase or smooth curve."
            )
        return law

    def choices(self, layer: Any = None) -> sp.Expr:
        """s^(L - layer), the rules of a layer in one sentence. Eq. 6 has s^(L-1) for every layer."""
        return self.s ** (self.L - (self.layer if layer is None else layer))

    @property
    def in_units_of_scale(self) -> bool:
        """Whether P0 is infinite, so that every size, given or returned, is counted in units of it."""
        return self.n_c is sp.oo or (self.m is sp.oo and self.L != 1)

    @property
    def scale(self) -> sp.Expr:
        """P0 = n_c m^(L-1), or 1 where sizes are `in_units_of_scale`."""
        return sp.S.One if self.in_units_of_scale else self.n_c * self.m ** (self.L - 1)

    @property
    def chance(self) -> sp.Expr:
        """The error of guessing."""
        return 1 - 1 / self.n_c

    def __repr__(self) -> str:
        fields = {name: getattr(self, name) for name in ("n_c", "v", "m", "s", "L")}
        fields |= {"laws": self.laws} if self.a is None else {"a": self.a, "layer": self.layer}
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in fields.items())})"

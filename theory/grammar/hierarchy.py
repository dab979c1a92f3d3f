"""The model's fields and their checks, shared by `RHM` (whole numbers) and `LearningCurve` (symbols too)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np

from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import certainly, is_expression, is_list
from zipf_rhm.theory.grammar.laws import Listed, RuleLaw, Uniform, Zipf
from zipf_rhm.theory.grammar.laws.listed import read_probabilities
from zipf_rhm.theory.grammar.laws.stored import restored

Number = int | float | str | Fraction | np.integer[Any] | np.floating[Any]
LawsByLayer = Mapping[Any, RuleLaw | str] | Iterable[str] | str
Count = TypeVar("Count")

# Each size, with its least value.
SIZES = {"n_c": 2, "v": 2, "m": 1, "s": 1, "L": 1}
FIELDS = (*SIZES, "a", "layer", "probabilities", "laws")
MAX_LAYERS = 1000
# With this many slots, v^s exceeds any count of rules that can be typed.
ENOUGH_SLOTS = 2100


@dataclass(frozen=True, init=False, repr=False)
class Hierarchy(Generic[Count]):
    """Sizes, and the rule law of each layer. A subclass says what a size may be, and what is assumed."""

    n_c: Count
    v: Count
    m: Count
    s: Count
    L: Count
    _laws: tuple[tuple[Count, RuleLaw], ...]

    def __init__(
        self,
        *,
        n_c: Number | None = None,
        v: Number | None = None,
        m: Number | None = None,
        s: Number | None = None,
        L: Number | None = None,
        a: Number | None = None,
        layer: Number | None = None,
        probabilities: Iterable[Any] | None = None,
        laws: LawsByLayer | None = None,
    ) -> None:
        if laws is not None:
            if not (a is None and layer is None and probabilities is None):
                raise InputError("laws replace a, layer and probabilities: give one or the other.")
            placed = _read_laws(laws)
        elif probabilities is not None:
            placed, depth = _read_lists(probabilities, a, layer)
            if not depth and layer is None and not is_expression(self._default("layer")):
                raise InputError("probabilities is a single list: give one list per layer, or its layer.")
            L = depth if L is None else L
            if depth and depth != self._size("L", L, 1):
                raise InputError(f"there are {depth} lists of probabilities: give L = {L} lists.")
        else:
            placed = [(layer, Zipf(self._default("a") if a is None else a))]
        lists = [law.values for _, law in placed if isinstance(law, Listed)]
        given = {"m": len(lists[0]) if m is None and lists else m, "n_c": n_c, "v": v, "s": s, "L": L}
        for name, value in given.items():
            vars(self)[name] = self._size(name, value, SIZES[name])
        if any(len(f) != self.m for f in lists):
            raise InputError(
                f"the lists of probabilities have lengths {list(map(len, lists))}: give m = {self.m} each."
            )
        placed = [(self._size("layer", l, 1), law) for l, law in placed]
        self._check([l for l, _ in placed])
        kept = [(l, self._admitted(law)) for l, law in placed if not isinstance(law, Uniform)]
        kept.sort(key=lambda item: (len(str(item[0])), str(item[0])))  # layers may be symbols
        vars(self)["_laws"] = tuple(kept) or ((self._size("layer", 1, 1), Zipf(-1)),)

    def _default(self, name: str) -> Any:
        """What a field is when it is left out."""
        raise NotImplementedError

    def _size(self, name: str, value: Any, minimum: int) -> Count:
        raise NotImplementedError

    def _admitted(self, law: RuleLaw) -> RuleLaw:
        """The law as this kind of model keeps it, or a refusal."""
        return law

    def _check(self: Hierarchy[Any], layers: list[Any]) -> None:
        if certainly(self.L > MAX_LAYERS):
            raise InputError(f"L = {self.L} is above the limit of {MAX_LAYERS}: use fewer layers.")
        for l in layers:
            if certainly(l > self.L):
                raise InputError(f"layer = {l} is above L = {self.L}: choose one from 1 to {self.L}.")
            if layers.count(l) > 1:
                raise InputError(f"layer {l} has more than one law: give each layer once.")
        if is_expression(self.v) or is_expression(self.s):
            return
        tuples = self.v ** (min(self.s, ENOUGH_SLOTS))
        for l in (1, self.L) if certainly(self.L > 1) else (self.L,):
            if certainly((rules := self.parents(l) * self.m) > tuples):
                raise InputError(
                    f"layer {l} needs {self.parents(l)} x {self.m} = {rules} rules, but there are only "
                    f"v^s = {tuples} tuples: lower m to {tuples // self.parents(l)}, or raise v or s."
                )

    @property
    def laws(self) -> dict[Count, RuleLaw]:
        """The laws that were given, by layer. The other layers are uniform."""
        return dict(self._laws)

    def law(self, layer: Any) -> RuleLaw:
        return self.laws.get(layer, Uniform())

    @property
    def a(self) -> Any:
        """The exponent of the paper's model, with one Zipf layer. None for any other model."""
        (_, law), *others = self._laws
        return law.a if type(law) is Zipf and not others else None

    @property
    def law_label(self) -> str:
        """The laws that are not uniform, in short."""
        labels = [f"{law.label} in layer {l}" for l, law in self._laws if not law.is_uniform]
        return ", ".join(labels) or "uniform rules"

    def parents(self, layer: Any) -> Count:
        """Symbols that have rules in `layer`."""
        return self.n_c if layer == self.L else self.v

    def choices(self: Hierarchy[Any], layer: Any) -> Count:
        """s^(L - layer), the rules of `layer` that a sentence applies."""
        count: Count = self.s ** (self.L - layer)
        return count


def _read_laws(laws: LawsByLayer) -> list[tuple[Any, RuleLaw]]:
    """From {layer: law}, or from texts such as `1:zipf:a=2`, in a list or between semicolons."""
    pairs: list[tuple[Any, Any]] = []
    if isinstance(laws, Mapping):
        pairs += laws.items()
    else:
        for entry in laws if is_list(laws) else [laws]:
            for text in filter(str.strip, str(entry).split(";")):
                layer, _, spec = text.partition(":")
                if not (layer.strip().isdigit() and spec):
                    raise InputError(
                        f"the law {text!r} does not begin with its layer: write 1:mandelbrot:a=1:q=3, "
                        "or in Python laws={1: law}."
                    )
                pairs.append((layer, spec))
    return [(layer, restored(law)) for layer, law in pairs]


def _read_lists(probabilities: Any, a: Any, layer: Any) -> tuple[list[tuple[Any, RuleLaw]], int | None]:
    """From one list per layer, whose number is returned too, or from the one list of `layer`."""
    rows = list(probabilities) if is_list(probabilities) else []
    if not rows:
        raise InputError("probabilities is empty or no list: give one list per layer.")
    if a is not None or (is_list(rows[0]) and layer is not None):
        raise InputError("probabilities replace a and layer: give one or the other.")
    if not is_list(rows[0]):
        return [(layer, Listed(rows))], None
    return [(l, Listed(read_probabilities(f"layer {l}", f))) for l, f in enumerate(rows, 1)], len(rows)

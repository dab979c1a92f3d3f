"""The ensemble of grammars: its sizes and its rule probabilities (Section 2)."""

from __future__ import annotations

import random
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.theory.grammar.hierarchy import FIELDS, SIZES, Hierarchy
from zipf_rhm.theory.grammar.hierarchy import Number as Number
from zipf_rhm.theory.grammar.laws import Listed, RuleLaw
from zipf_rhm.theory.grammar.laws.stored import stored

if TYPE_CHECKING:
    from zipf_rhm.theory.grammar.grammar import Grammar

MAX_RULES = 20_000_000
DEFAULTS = {"s": 2, "L": 2, "a": 1, "layer": 1}
BLANKS = ("", "None", "nan", "<NA>")


def default(name: str, m: Any = None) -> Any:
    """The value of a field that is left out."""
    if name == "m":
        raise InputError("m, the number of rules per symbol, is missing: give m or probabilities.")
    return DEFAULTS.get(name, m)


class RHM(Hierarchy[int]):
    """A Random Hierarchy Model. Layer 1 emits tokens and layer L expands the label.

    Rules are uniform except in `layer`, where rank k has probability proportional to k^-(1+a): a = -1 is
    uniform and a = inf leaves one rule. `laws={layer: law}`, or `probabilities` with one list per layer from
    layer 1 up, replaces `a` and `layer`. `v` and `n_c` default to `m`, and s = L = 2, a = layer = 1.
    """

    COLUMNS = FIELDS

    def _default(self, name: str) -> Any:
        return default(name, vars(self).get("m"))

    def _size(self, name: str, value: Any, minimum: int) -> int:
        if value is None:
            return as_integer(
                name if name in DEFAULTS else f"{name} (by default m)", self._default(name), minimum
            )
        return as_integer(name, value, minimum)

    def _admitted(self, law: RuleLaw) -> RuleLaw:
        if law.is_symbolic:
            raise InputError(f"{law!r} is symbolic: give it plain numbers, or use theory.LearningCurve.")
        return law.storable(self.m)

    def _check(self, layers: list[Any]) -> None:
        if self.s >= 63 or self.tuples >= 2**63:
            raise InputError(
                f"v^s = {self.v}^{self.s} is not below 2^63: lower v or s, "
                "or use theory.LearningCurve for the theory alone."
            )
        super()._check(layers)

    @property
    def layer(self) -> int | None:
        """The Zipf layer of the paper's model. None, like `a`, for any other model."""
        return None if self.a is None else self._laws[0][0]

    @property
    def rare_layers(self) -> list[int]:
        """The layers whose rules are not uniform."""
        return [l for l, law in self._laws if not law.is_uniform and self.m > 1]

    @property
    def rare_layer(self) -> int:
        """The layer whose rare rules limit learning: the one with the smallest exponent, and the lowest."""
        varied = [l for l in self.rare_layers if self.law(l).support(self.m) > 1] or self.rare_layers
        if len(varied) > 1:
            return min(varied, key=lambda l: self.law(l).alpha(self.m) or 0)
        return varied[0] if varied else self.layer or 1

    @property
    def alpha(self) -> float | None:
        """The theory's exponent, a/(1+a) for a Zipf law, or None where it predicts no power law."""
        return self.law(self.rare_layer).alpha(self.m)

    @property
    def tuples(self) -> int:
        """N = v^s, the number of possible right-hand sides."""
        return int(self.v**self.s)

    @property
    def length(self) -> int:
        """Tokens in a sentence."""
        return self.choices(0)

    @property
    def nodes(self) -> int:
        """Rules applied in a sentence."""
        return sum(self.choices(l) for l in range(1, self.L + 1))

    @property
    def scale(self) -> int:
        """P0 = n_c m^(L-1), the unit of x = P / P0."""
        return int(self.n_c * self.m ** (self.L - 1))

    @cached_property
    def probabilities(self) -> tuple[FloatArray, ...]:
        """`probabilities[l - 1][k - 1]` is the probability of the rule of rank k in layer l."""
        if self.m > MAX_RULES:
            raise InputError(f"m = {self.m} is above {MAX_RULES:.0e}: use theory.LearningCurve.")
        laws = [self.law(l) for l in range(1, self.L + 1)]
        arrays = {law: law.probabilities(self.m) for law in set(laws)}
        for f in arrays.values():
            f.flags.writeable = False
        return tuple(arrays[law] for law in laws)

    @cached_property
    def exact_probabilities(self) -> tuple[tuple[Fraction, ...], ...] | None:
        """`probabilities` as fractions, or None where they are irrational."""
        if self.m > 1 and not all(law.is_rational for law in self.laws.values()):
            return None
        laws = [self.law(l) for l in range(1, self.L + 1)]
        fractions = {law: law.fractions(self.m) for law in set(laws)}
        return tuple(fractions[law] for law in laws)

    def grammar(self, seed: int = 0) -> Grammar:
        """Draw a grammar uniformly. It is the one that the authors' code draws for `seed_rules = seed`."""
        from zipf_rhm.theory.grammar.grammar import Grammar

        if (count := sum(self.parents(l) * self.m for l in range(1, self.L + 1))) > MAX_RULES:
            raise InputError(f"a grammar of {count:.3g} rules is above {MAX_RULES:.0e}: lower v, m or L.")
        rng = random.Random(as_integer("seed", seed, 0))
        root_first = []
        for l in range(self.L, 0, -1):
            codes = np.array(rng.sample(range(self.tuples), self.parents(l) * self.m))
            digits = codes[:, None] // self.v ** np.arange(self.s - 1, -1, -1) % self.v
            root_first.append(digits.reshape(-1, self.m, self.s))
        return Grammar(self, root_first[::-1])

    def _arguments(self) -> dict[str, Any]:
        """The shortest keyword arguments that give this model."""
        sizes = {name: getattr(self, name) for name in SIZES}
        if self.a is not None:
            return sizes | {"a": str(self.a), "layer": self.layer}
        if len(lists := [law.values for _, law in self._laws if isinstance(law, Listed)]) == self.L:
            return sizes | {"probabilities": [[str(f_k) for f_k in f] for f in lists]}
        return sizes | {"laws": self.laws}

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready keyword arguments that rebuild this model exactly: `RHM(**rhm.to_dict())`."""
        if "laws" in (fields := self._arguments()):
            fields["laws"] = {str(l): stored(law, self.m) for l, law in self._laws}
        return fields

    def to_row(self) -> dict[str, Any]:
        """The `COLUMNS` of a table, each a number, a text or None."""
        fields = self._arguments()
        texts = {
            "a": None if self.a is None else float(self.a),
            "probabilities": ";".join(map(",".join, fields.get("probabilities", ()))) or None,
            "laws": ";".join(f"{l}:{law.spec}" for l, law in fields.get("laws", {}).items()) or None,
        }
        return dict.fromkeys(FIELDS) | fields | texts

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """The model of a table's row. Other columns and blank cells are passed over."""
        given = {name: row[name] for name in FIELDS if str(row.get(name)).strip() not in BLANKS}
        if "probabilities" in given:
            given["probabilities"] = [f.split(",") for f in str(given["probabilities"]).split(";")]
        return cls(**given)

    def replace(self, **changes: Any) -> Self:
        """This model with some fields changed. New laws take the place of all the old ones."""
        fields = self._arguments()
        if changes.keys() & {"probabilities", "laws"} or ("a" in changes and self.a is None):
            fields = {name: fields[name] for name in SIZES}
        return type(self)(**fields | changes)

    def __repr__(self) -> str:
        return f"RHM({', '.join(f'{name}={value}' for name, value in self._arguments().items())})"

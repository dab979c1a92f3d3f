"""The ensemble of grammars: its sizes and its rule probabilities (Section 2)."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import as_distribution, as_integer, as_zipf_exponent

if TYPE_CHECKING:
    from zipf_rhm.theory.grammar.grammar import Grammar

Number = int | float | str | Fraction | np.integer[Any] | np.floating[Any]

MAX_LAYERS = 1000
MAX_RULES = 20_000_000
MAX_EXACT_BITS = 2_000_000_000


@dataclass(frozen=True, init=False, repr=False)
class RHM:
    """A Random Hierarchy Model. Layer 1 emits tokens and layer L expands the label.

    Rules are uniform except in `layer`, where rank k has probability proportional to k^-(1+a): a = -1 is
    uniform and a = inf leaves one rule. `probabilities`, one list per layer from layer 1 up, replaces
    `a` and `layer`, which are then None. `v` and `n_c` default to `m`, and s = L = 2, a = layer = 1.
    """

    n_c: int
    v: int
    m: int
    s: int
    L: int
    a: Fraction | float | None
    layer: int | None
    given_probabilities: tuple[tuple[Fraction, ...], ...] | None

    def __init__(
        self,
        *,
        n_c: Number | None = None,
        v: Number | None = None,
        m: Number | None = None,
        s: Number = 2,
        L: Number | None = None,
        a: Number | None = None,
        layer: Number | None = None,
        probabilities: Iterable[Iterable[Number]] | None = None,
    ) -> None:
        given = None
        if probabilities is not None:
            if a is not None or layer is not None:
                raise InputError("probabilities replace a and layer: give one or the other.")
            given = tuple(as_distribution(f"layer {l}", f) for l, f in enumerate(probabilities, 1))
            if not given:
                raise InputError("probabilities is empty: give one list per layer.")
            m = len(given[0]) if m is None else m
            L = len(given) if L is None else L
        if m is None:
            raise InputError("m, the number of rules per symbol, is missing: give m or probabilities.")
        fields = {
            "m": as_integer("m", m, 1),
            "n_c": as_integer("n_c (by default m)" if n_c is None else "n_c", m if n_c is None else n_c, 2),
            "v": as_integer("v (by default m)" if v is None else "v", m if v is None else v, 2),
            "s": as_integer("s", s, 1),
            "L": as_integer("L", 2 if L is None else L, 1),
            "a": None if given else as_zipf_exponent(1 if a is None else a),
            "layer": None if given else as_integer("layer", 1 if layer is None else layer, 1),
            "given_probabilities": given,
        }
        vars(self).update(fields)
        self._check()

    def _check(self) -> None:
        if self.L > MAX_LAYERS:
            raise InputError(f"L = {self.L} is above the limit of {MAX_LAYERS}: use fewer layers.")
        if self.layer is not None and self.layer > self.L:
            raise InputError(f"layer = {self.layer} is above L = {self.L}: choose one from 1 to {self.L}.")
        if self.s >= 63 or self.tuples >= 2**63:
            raise InputError(
                f"v^s = {self.v}^{self.s} is not below 2^63: lower v or s, "
                "or use theory.LearningCurve for the theory alone."
            )
        for l in (1, self.L):
            if (rules := self.parents(l) * self.m) > self.tuples:
                raise InputError(
                    f"layer {l} needs {self.parents(l)} x {self.m} = {rules} rules, but there are only "
                    f"v^s = {self.tuples} tuples: lower m to {self.tuples // self.parents(l)}, "
                    "or raise v or s."
                )
        if (given := self.given_probabilities) and [len(f) for f in given] != [self.m] * self.L:
            raise InputError(
                f"the lists of probabilities have lengths {[len(f) for f in given]}: "
                f"give L = {self.L} lists of m = {self.m} each."
            )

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

    @property
    def alpha(self) -> float | None:
        """The paper's exponent a/(1+a), or None where it predicts no power law."""
        return float(self.a / (1 + self.a)) if self.a is not None and 0 < self.a < math.inf else None

    def parents(self, layer: int) -> int:
        """Symbols that have rules in `layer`."""
        return self.n_c if layer == self.L else self.v

    def choices(self, layer: int) -> int:
        """Rules of `layer` applied in a sentence."""
        return int(self.s ** (self.L - layer))

    @cached_property
    def probabilities(self) -> tuple[FloatArray, ...]:
        """`probabilities[l - 1][k - 1]` is the probability of the rule of rank k in layer l."""
        if self.m > MAX_RULES:
            raise InputError(f"m = {self.m} is above {MAX_RULES:.0e}: use theory.LearningCurve.")
        if self.a is None:
            layers = [np.array(f, dtype=float) for f in self.given_probabilities or ()]
        else:
            zipf = np.arange(1.0, self.m + 1) ** -float(1 + self.a)
            uniform = np.full(self.m, 1 / self.m)
            layers = [zipf / zipf.sum() if l == self.layer else uniform for l in range(1, self.L + 1)]
        for f in layers:
            f.flags.writeable = False
        return tuple(layers)

    @cached_property
    def exact_probabilities(self) -> tuple[tuple[Fraction, ...], ...] | None:
        """`probabilities` as fractions, or None where they are irrational."""
        if self.a is None:
            return self.given_probabilities
        if self.a == math.inf or self.m == 1:
            weights = [Fraction(k == 0) for k in range(self.m)]
        elif self.a != int(self.a):
            return None
        elif self.m * (64 + 3 * self.m * (1 + self.a)) > MAX_EXACT_BITS:
            raise InputError(f"exact probabilities at m = {self.m}, a = {self.a} are too long: use floats.")
        else:
            weights = [Fraction(1, k ** int(1 + self.a)) for k in range(1, self.m + 1)]
        total = sum(weights)
        zipf, uniform = tuple(w / total for w in weights), (Fraction(1, self.m),) * self.m
        return tuple(zipf if l == self.layer else uniform for l in range(1, self.L + 1))

    def grammar(self, seed: int = 0) -> "Grammar":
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

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready keyword arguments that rebuild this model exactly: `RHM(**rhm.to_dict())`."""
        sizes = {"n_c": self.n_c, "v": self.v, "m": self.m, "s": self.s, "L": self.L}
        if self.given_probabilities:
            return sizes | {"probabilities": [[str(f_k) for f_k in f] for f in self.given_probabilities]}
        return sizes | {"a": str(self.a), "layer": self.layer}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.to_dict() | changes)

    def __repr__(self) -> str:
        return f"RHM({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"

"""The built-in laws that have a formula."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.exact_numbers import certainly, is_infinite
from zipf_rhm.theory.grammar.laws.base import Parameter, RuleLaw

MAX_EXPONENT = 1000


def check_exponent(a: Parameter, limit: float = MAX_EXPONENT) -> None:
    if certainly(a < -1):
        raise InputError(f"a = {a} is below -1, where rules are uniform: give a >= -1.")
    if certainly(a > limit):
        raise InputError(f"a = {a} is above the limit of {limit}: use Zipf's a = inf for a single rule.")


def zipf_alpha(a: Parameter) -> float | None:
    """The paper's exponent a/(1+a), where it predicts a power law."""
    return float(a / (1 + a)) if 0 < a < math.inf else None


@dataclass(frozen=True)
class Uniform(RuleLaw):
    """All rules are equally probable."""

    def weight(self, k: Any, lib: Any) -> Any:
        return 1

    @property
    def is_uniform(self) -> bool:
        return True

    def alpha(self, m: float = math.inf) -> None:
        return None


@dataclass(frozen=True)
class Zipf(RuleLaw):
    """The paper's law, k^-(1+a). a = -1 is uniform, and a = inf leaves one rule."""

    a: Parameter

    def read(self, name: str, value: Any) -> Parameter:
        return math.inf if is_infinite(value) else super().read(name, value)

    def check(self) -> None:
        check_exponent(self.a, math.inf)

    def weight(self, k: Any, lib: Any) -> Any:
        return k ** -(1 + self.a)

    @property
    def is_uniform(self) -> bool:
        return bool(self.a == -1)

    def alpha(self, m: float = math.inf) -> float | None:
        return zipf_alpha(self.a)

    def support(self, m: int) -> int:
        return 1 if self.a == math.inf else m

    def weights(self, m: int) -> FloatArray:
        # Rounding 1 + a once, rather than a and then the sum, is what stored samples were drawn with.
        return np.arange(1.0, m + 1) ** -float(1 + self.a)

    @property
    def is_rational(self) -> bool:
        return self.a == math.inf or super().is_rational

    def fraction_size(self, m: int) -> float:
        return 0 if self.a == math.inf else m * float(1 + self.a)

    def exact_weights(self, m: int) -> list[Fraction]:
        return [Fraction(k == 0) for k in range(m)] if self.a == math.inf else super().exact_weights(m)


@dataclass(frozen=True)
class Mandelbrot(RuleLaw):
    """(k + q)^-(1+a): Zipf's tail under a flatter head."""

    a: Parameter
    q: Parameter

    def check(self) -> None:
        check_exponent(self.a)
        if certainly(self.q <= -1):
            raise InputError(f"q = {self.q} leaves the first rule no finite weight: give q > -1.")

    def weight(self, k: Any, lib: Any) -> Any:
        return (k + self.q) ** -(1 + self.a)

    @property
    def is_uniform(self) -> bool:
        return bool(self.a == -1)

    def alpha(self, m: float = math.inf) -> float | None:
        return zipf_alpha(self.a)

    def fraction_size(self, m: int) -> float:
        return m * float(1 + self.a) * max(1, math.log10((1 + self.q / m).numerator) / 2)


@dataclass(frozen=True)
class Geometric(RuleLaw):
    """r^k: each rule is r times as probable as the one before."""

    r: Parameter

    def check(self) -> None:
        if certainly(self.r <= 0) or certainly(self.r > 1):
            raise InputError(f"r = {self.r} is not allowed: give a ratio above 0 and at most 1.")

    def weight(self, k: Any, lib: Any) -> Any:
        return self.r**k

    @property
    def is_uniform(self) -> bool:
        return bool(self.r == 1)

    def alpha(self, m: float = math.inf) -> float | None:
        return None if self.is_uniform else 1.0

    def fraction_size(self, m: int) -> float:
        return m * math.log10(self.r.denominator)


@dataclass(frozen=True)
class CutOffZipf(RuleLaw):
    """k^-(1+a) exp(-k/K): Zipf's law up to about rank K, and a geometric one beyond."""

    name = "cutoff"

    a: Parameter
    K: Parameter

    def check(self) -> None:
        check_exponent(self.a)
        if certainly(self.K <= 0):
            raise InputError(f"K = {self.K} is not allowed: give a positive rank for the cut-off.")

    def weight(self, k: Any, lib: Any) -> Any:
        return k ** -(1 + self.a) * lib.exp(-k / self.K)

    def alpha(self, m: float = math.inf) -> float | None:
        """1 beyond the cut-off, and Zipf's exponent if the rules end before it."""
        return 1.0 if m > self.K else zipf_alpha(self.a)

"""A number with its 95% interval."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, repr=False)
class Estimate:
    """`low` and `high` are None where the data leave nothing to measure an interval from."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def around(cls, value: float, half_width: float) -> Self:
        return cls(float(value), float(value - half_width), float(value + half_width))

    @property
    def half_width(self) -> float | None:
        return None if self.low is None or self.high is None else (self.high - self.low) / 2

    def contains(self, value: float) -> bool:
        return self.low is not None and self.high is not None and self.low <= value <= self.high

    def meets(self, other: "Estimate") -> bool:
        """Whether the two intervals have a value in common."""
        return any(a.low is not None and b.contains(a.low) for a, b in ((self, other), (other, self)))

    def __format__(self, spec: str) -> str:
        spec = spec or "z.3f"
        interval = "" if self.half_width is None else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{interval}"

    def __repr__(self) -> str:
        return format(self)

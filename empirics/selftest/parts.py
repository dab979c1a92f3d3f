"""What a self-test consists of, and what each part finds."""

from dataclasses import dataclass

# Each is a function of `checks` or of `contenders`. The likeliest to fail on a new GPU come first.
CHECKS = (
    "kernels",
    "graphs",
    "engine",
    "batches",
    "chunks",
    "minibatches",
    "module",
    "precisions",
    "sharing",
)
CONTENDERS = ("conv", "dense", "ours")


class Unavailable(Exception):
    """The part does not apply to this machine."""


@dataclass(frozen=True)
class Check:
    """A fast path beside the plain one: their relative distance, and the milliseconds that each takes."""

    name: str
    gap: float
    tolerance: float
    ms: float
    plain_ms: float

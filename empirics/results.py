"""What a worker hands back for one run. It holds no tensors, so that storing it needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from zipf_rhm.empirics.outcome import Outcome

History = Mapping[str, list[float | None]]
Weights = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Keep:
    """What to record beside the outcome. It changes no outcome, and so is no part of a run's name."""

    history: bool = False
    weights: bool = False


@dataclass(frozen=True, eq=False)
class Result:
    """`history` holds columns of equal length, and `weights` the network's `state_dict` as arrays."""

    outcome: Outcome
    history: History | None = None
    weights: Weights | None = None

"""What a run measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

ValidEnd = Literal["loss_target", "schedule_end", "best_held_out", "step_budget", "sentences_seen"]
StoppedBy = Literal[ValidEnd, "underfitted", "step_limit", "divergence"]
VALID_ENDS: tuple[str, ...] = get_args(ValidEnd)


def judged(stopped_by: StoppedBy, train_error: float | None) -> StoppedBy:
    """A run that gets training sentences wrong when the paper's schedule ends has not fitted its data."""
    return "underfitted" if stopped_by == "schedule_end" and (train_error or 0) > 0 else stopped_by


@dataclass(frozen=True)
class Outcome:
    """After a divergence nothing is measured, and the values are None.

    A field with a default is absent from the records of earlier releases. `error_by_rank` is the test error
    on sentences whose rarest rule has each rank, as `ranks_as_text` writes it. `test_loss` is the
    cross-entropy in nats, and `bayes_loss` that of the best possible predictor on the same sentences.
    `device` also names the precision that was used, which `auto` leaves to the hardware.
    """

    steps: int
    stopped_by: StoppedBy
    train_loss: float | None
    train_error: float | None
    error: float | None
    error_se: float | None
    error_unseen: float | None
    unseen_share: float | None
    train_seconds: float
    device: str
    error_by_rank: str | None = None
    test_loss: float | None = None
    bayes_loss: float | None = None


def ranks_as_text(errors: Mapping[int, float]) -> str:
    """Errors by rank as one cell of a table: "1:0.0012 2:0.031"."""
    return " ".join(f"{rank}:{error:.3g}" for rank, error in errors.items())


def ranks_from_text(text: str) -> dict[int, float]:
    return {int(rank): float(error) for rank, error in (pair.split(":") for pair in text.split())}

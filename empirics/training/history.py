"""Losses and errors over the steps of a training."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from torch import nn

from zipf_rhm.empirics.networks.inspection import undisturbed
from zipf_rhm.empirics.results import History
from zipf_rhm.empirics.training.scoring import Evaluation
from zipf_rhm.empirics.training.stepper import Stepper


class Point(NamedTuple):
    train_loss: float | None
    test: Evaluation | None


class Recorder:
    """Tests each network at step 0, and then twice for each doubling of the steps. It changes no training.

    `test(i)` tests network i. The runs of an online training all share network 0.
    """

    def __init__(self, networks: Sequence[nn.Module], test: Callable[[int], Evaluation | None]) -> None:
        self.networks, self.test, self.next_step = networks, test, 0
        self._steps = (round(2 ** (half_octaves / 2)) for half_octaves in count(1))
        self._points: list[dict[int, Point]] = [{} for _ in networks]

    def record(self, stepper: Stepper, waiting: Sequence[int]) -> None:
        with undisturbed(self.networks[0], training=False):
            losses = stepper.learner.losses(stepper.latest).tolist()
        for i in waiting if len(self.networks) > 1 else [0]:
            stepper.learner.export(i)
            self._points[i][stepper.steps] = Point(losses[i], self.test(i))
        self.next_step = next(self._steps)

    def history(self, i: int, steps: int, final: Point, seen: Callable[[int], int]) -> History:
        """Of network i so far, with the point at which its run ended. `seen(step)` counts sentences."""
        points = dict(sorted((self._points[i] | {steps: final}).items()))
        columns: dict[str, list[float | None]] = {
            "step": list(points),
            "sentences_seen": list(map(seen, points)),
            "train_loss": [point.train_loss for point in points.values()],
        }
        for name in ("test_loss", "error", "bayes_loss"):
            columns[name] = [getattr(point.test, name, None) for point in points.values()]
        return columns

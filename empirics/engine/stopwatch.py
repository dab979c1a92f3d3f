"""Timing work that a GPU does asynchronously."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch


def seconds_of(action: Callable[[], object], device: torch.device) -> float:
    module = torch.get_device_module(device)
    module.synchronize(device)
    start = time.perf_counter()
    action()
    module.synchronize(device)
    return time.perf_counter() - start


def seconds_per_call(action: Callable[[], object], device: torch.device, budget: float) -> float:
    """The median of at least three calls, and of as many more as fit in `budget` seconds."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        times.append(seconds_of(action, device))
    return statistics.median(times)


def fastest(actions: Sequence[Callable[[], object]], device: torch.device, rounds: int) -> int:
    """Its index. Another process may use the GPU, so the actions take turns, and their best times count."""
    times = [[seconds_of(action, device) for action in actions] for _ in range(rounds)]
    best = [min(column) for column in zip(*times, strict=True)]
    return best.index(min(best))

"""Timing work that a GPU does asynchronously."""

import statistics
import time
from collections.abc import Callable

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

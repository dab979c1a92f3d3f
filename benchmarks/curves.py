"""CPU time of the learning curves and their derivation: python benchmarks/curves.py"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from zipf_rhm import InputError, theory

SETTING = {"n_c": 10, "s": 2, "L": 2, "layer": 1}
Row = tuple[str, float, str]


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def fresh_process(*arguments: str) -> float:
    """The best of three runs, start-up included."""

    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(3))


def refusal(curve: theory.LearningCurve, P: int) -> None:
    with suppress(InputError):
        curve.fraction(P)
        raise SystemExit("an astronomically long fraction was not refused")


def rows() -> Iterator[Row]:
    theory.LearningCurve(m=10, a=1, **SETTING).predict([1000], "asymptotic")  # imports are timed below
    curve = theory.LearningCurve(m=10**6, v=10**6, a=1, **SETTING)
    sizes = np.geomspace(1e6, 1e20, 10**6)
    for name in theory.CURVES:
        yield f"1e6 sizes at m = 1e6, `{name}`", seconds(partial(curve.predict, sizes, name)), "1"
    for law in (theory.Mandelbrot(1, 3), theory.Geometric("999/1000"), theory.CutOffZipf(1, 1000)):
        other = theory.LearningCurve(n_c=10, m=10**6, s=2, L=2, laws={1: law})
        for name in ("staircase", "smooth"):
            yield f"1e6 sizes, {law.label}, `{name}`", seconds(partial(other.predict, sizes, name)), "1"
    for a in ("1", "1/100"):
        huge = theory.LearningCurve(m=10**12, a=a, **SETTING)
        P = 3 * 10**24
        yield f"one float at m = 1e12, a = {a}", seconds(partial(huge.predict, P)), "0.05"
        yield f"30 digits at m = 1e12, a = {a}", seconds(partial(huge.precise, P + 1)), "0.05"
    huge = theory.LearningCurve(m=10**12, a=2, **SETTING)
    yield "one float at m = 1e12, `smooth`", seconds(partial(huge.predict, 10**30, "smooth")), "0.05"
    yield "30 digits at m = 1e12, `smooth`", seconds(partial(huge.precise, 10**30, "smooth")), ""
    yield "refusing the fraction at m = 1e12", seconds(partial(refusal, huge, 10**30)), ""
    yield "exact size for an error of 1e-12, m = 1e12", seconds(partial(huge.sample_size, 1e-12)), ""
    deep = theory.LearningCurve(n_c=100, m=100, s=2, L=4, a=1, layer=1)
    many = np.geomspace(1e10, 1e50, 100)
    yield (
        "`memorisation` at m = 100, L = 4, 100 sizes",
        seconds(partial(deep.predict, many, "memorisation")),
        "",
    )
    for command, goal in (
        ("predict --m 100", "1.5"),
        ("predict --m 1e12 --a 1/2 --curve smooth --json", "1.5"),
        ("predict --m 100 --law 1:cutoff:a=1:K=20 --target 0.01", "1.5"),
        ("derive --order 6", "5"),
    ):
        yield f"`zipf-rhm {command}`", fresh_process("-m", "zipf_rhm", *command.split()), goal


if __name__ == "__main__":
    print("| Task | CPU seconds | Goal |\n|---|---|---|")
    for task, taken, goal in rows():
        print(f"| {task} | {taken:.2g} | {goal} |", flush=True)

"""Heuristic estimates of a run's work, counted before it starts and without torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.empirics.settings import Settings
from zipf_rhm.theory.grammar.rhm import RHM

TYPICAL_STEPS, TYPICAL_FLOPS_PER_CORE = 150, 6e10
# The grid of -ln(probability) on which subtrees are counted. Rarer ones are never drawn twice.
SURPRISES = np.arange(0, 40, 0.1)
# t threads are t^0.8 times faster than one, on the work that they can share.
THREAD_POWER = 0.8


@dataclass(frozen=True)
class Work:
    """Seconds on one core: those that threads cannot share, and those that they can."""

    serial: float
    parallel: float

    def seconds(self, threads: int = 1) -> float:
        return self.serial + self.parallel / math.pow(threads, THREAD_POWER)


def _on_grid(probabilities: FloatArray) -> FloatArray:
    """The total probability at each of `SURPRISES`, shared between the two nearest."""
    p = probabilities[probabilities > math.exp(-SURPRISES[-2])]
    above, below = np.modf(-np.log(p) / SURPRISES[1])
    places = below.astype(int)
    return np.bincount(np.r_[places, places + 1], np.r_[p * (1 - above), p * above], len(SURPRISES))


@lru_cache(maxsize=256)
def _subtree_spectra(rhm: RHM) -> list[FloatArray]:
    """For each height, the law of a subtree's surprise given its root. It is a sum over the rules used."""
    spectra = [_on_grid(np.ones(1))]
    for f in rhm.probabilities:
        spectrum = _on_grid(f)
        for _ in range(rhm.s):
            spectrum = np.convolve(spectrum, spectra[-1])[: len(SURPRISES)]
        spectra.append(spectrum)
    return spectra[1:]


@lru_cache(maxsize=4096)
def distinct_subtrees(rhm: RHM, P: float) -> tuple[float, ...]:
    """How many different subtrees of each height from 1 to L are expected in P sentences."""
    counts = []
    for l, spectrum in enumerate(_subtree_spectra(rhm), 1):
        draws = P * rhm.choices(l)
        sightings = draws / rhm.parents(l) * np.exp(-SURPRISES)
        repeated = spectrum @ (1 + np.expm1(-sightings) / sightings)
        counts.append(max(1.0, draws * float(1 - repeated)))
    return tuple(counts)


def weight_count(settings: Settings) -> float:
    rhm, width = settings.rhm, float(settings.recipe.width)
    fan = rhm.s if settings.recipe.network == "cnn" else 1
    first = rhm.v * (rhm.s if settings.recipe.network == "cnn" else rhm.length)
    return width * (first + (rhm.L - 1) * fan * width + rhm.n_c)


def _products(run: Settings, P: float) -> float:
    rhm, width = run.rhm, run.recipe.width
    *hidden, sentences = distinct_subtrees(rhm, P)
    if run.recipe.on_subtrees:
        return width * (rhm.s * sum(hidden) * width + sentences * (rhm.n_c + 20))
    return sentences * weight_count(run)


def work_of(batch: Sequence[Settings], *, gpu: bool) -> Work:
    products = 0.0
    for run in batch[-1:] if batch[0].recipe.protocol == "online" else batch:
        products += 3 * TYPICAL_STEPS * _products(run, min(run.P, run.recipe.batch_size or run.P))
        products += _products(run, run.recipe.test_size or 1e5)
    return Work(0.1, 2 * products / TYPICAL_FLOPS_PER_CORE / (100 if gpu else 1))

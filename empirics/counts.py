"""How many different subtrees a training set holds, which is what the engine's work and memory grow with."""

import math
from functools import lru_cache

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.grammar.rhm import RHM

# The grid of -ln(probability) on which subtrees are counted. Rarer ones are never drawn twice.
SURPRISES = np.arange(0, 40, 0.1)


def _on_grid(probabilities: FloatArray) -> FloatArray:
    """The total probability at each of `SURPRISES`, shared between the two nearest."""
    p = probabilities[probabilities > math.exp(-SURPRISES[-2])]
    above, below = np.modf(-np.log(p) / SURPRISES[1])
    places = below.astype(int)
    shares = np.bincount(np.r_[places, places + 1], np.r_[p * (1 - above), p * above], len(SURPRISES))
    return shares.astype(float)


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

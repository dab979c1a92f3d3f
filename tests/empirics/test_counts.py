import numpy as np
import pytest

from zipf_rhm import RHM, theory
from zipf_rhm.empirics.counts import distinct_subtrees


@pytest.mark.parametrize(
    ("rhm", "P"),
    [
        (RHM(m=20, a=1), 20_000),
        (RHM(m=6, L=4, a=2), 3000),
        (RHM(m=8, v=10, n_c=3, s=3, a=0.5, layer=2), 5000),
        (RHM(m=12, L=3, laws={1: theory.Geometric(r="1/2"), 3: theory.Zipf(a=2)}), 4000),
    ],
)
def test_distinct_subtrees_are_those_of_a_sample(rhm, P):
    tokens = rhm.grammar(0).sample(P, 0).tokens
    counted = [len(np.unique(tokens.reshape(-1, rhm.s**l), axis=0)) for l in range(1, rhm.L + 1)]
    assert distinct_subtrees(rhm, P) == pytest.approx(counted, rel=0.2)

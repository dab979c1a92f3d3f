import numpy as np
import pandas as pd

from zipf_rhm import RHM, validation


def test_a_planted_learning_size_is_recovered():
    rhm, rows = RHM(m=4), []
    for rank, f in enumerate(rhm.probabilities[0], 1):
        rows += [(P, rank, 0.75 / (1 + 3 * P * f / rhm.scale)) for P in np.geomspace(1, 50, 30)]
    sizes = validation.learning_sizes(pd.DataFrame(rows, columns=["P", "rank", "error"]), rhm)
    np.testing.assert_allclose(sizes.learnt_at / sizes.P_k, [1 / 3] * 2 + [np.nan] * 2, rtol=1e-2)

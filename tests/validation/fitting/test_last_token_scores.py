import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, validation
from zipf_rhm.theory.correlations.last_token_loss import last_token_curve


def test_a_last_token_curve_is_scored_against_the_predicted_loss():
    rhm, sizes = RHM(n_c=16, v=16, m=4, L=3), np.geomspace(100, 10_000, 7).round()
    excess = 1.5 * last_token_curve(rhm, sizes, "softened")
    table = pd.DataFrame({"P": sizes, "test_loss": 0.2 + excess, "bayes_loss": 0.2, "task": "last_token"})
    (found,) = validation.fit(table.assign(**rhm.to_dict())).curves
    assert list(found.theory) == ["staircase", "softened"]
    assert (found.theory["softened"].bias, found.theory["softened"].rms) == pytest.approx(
        np.log([1 / 1.5, 1.5])
    )

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def softened():
    """Runs on the softened curve of any weights, by a direct sum. Rule k is learnt at `c` / (n f_k^gamma)."""

    def runs(rhm, x=(3, 10, 30, 100, 300, 1000), *, c=1.2, gamma=1, seeds=3, noise=0.03):
        f, n, rows = rhm.probabilities[0], rhm.choices(1), []
        rng, chance = np.random.default_rng(rhm.m), 1 - 1 / rhm.n_c
        for size, seed in np.ndindex(len(x), seeds):
            unlearnt = np.exp(-n * x[size] * f**gamma / c * rng.lognormal(0, noise))
            ranks = " ".join(f"{k}:{chance * share:.3g}" for k, share in enumerate(unlearnt, 1))
            error = chance * (1 - (1 - f @ unlearnt) ** n)
            run = {"P": round(x[size] * rhm.scale), "seed": seed, "error": error, "error_by_rank": ranks}
            rows.append(rhm.to_row() | run | {"stopped_by": "loss_target"})
        return pd.DataFrame(rows)

    return runs

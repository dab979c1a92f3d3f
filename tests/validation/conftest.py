import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def planted():
    """Runs on a curve of known exponent, by a direct sum over the rules. `unlearnt` takes P / P_k."""

    def runs(
        m=50, a=1.0, *, L=2, seeds=4, noise=0.03, points=10, scale=1, unlearnt=lambda z: np.exp(-z), rng=0
    ):
        weights = [k ** -(1 + a) for k in range(1, m + 1)]
        f, rows, generator = np.array(weights) / sum(weights), [], np.random.default_rng([rng, m])
        for x in np.geomspace(1.3 / f[0], min(0.7 / f[-1], 1000), points):
            error = 1 - (1 - f @ unlearnt(x * f)) ** 2 ** (L - 1)
            rows += [
                {"m": m, "L": L, "a": a, "P": scale * x * m**L, "seed": seed, "error": error * factor}
                for seed, factor in enumerate(generator.lognormal(0, noise, seeds))
            ]
        return pd.DataFrame(rows)

    return runs


@pytest.fixture
def table(tmp_path):
    """Write text to a file, byte for byte."""

    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write

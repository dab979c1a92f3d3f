import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """The curve 0.05 + 3 P^-0.5."""
    sizes = np.array([100, 300, 1000, 3000, 10_000, 30_000, 100_000])
    return pd.DataFrame({"P": sizes, "error": (0.05 + 3 / np.sqrt(sizes)).round(4)})

import numpy as np
import pytest

from zipf_rhm.validation.measured import Family, MeasuredCurve


@pytest.fixture
def planted():
    """A curve of four seeds, which scatter about the given errors."""

    def curve(rhm, sizes, errors, scatter=0.02, **fields):
        noise = np.random.default_rng([rhm.m, rhm.layer or 0, abs(int(rhm.a or 0))]).normal(
            0, scatter, (4, len(sizes))
        )
        family = Family((rhm.L, rhm.law_label), f"{rhm.L}, {rhm.law_label}")
        failures = np.zeros(len(sizes), int)
        return MeasuredCurve(sizes, errors * np.exp(noise), failures, rhm=rhm, family=family, **fields)

    return curve

import pytest

from zipf_rhm.validation import Estimate
from zipf_rhm.validation.fitting.verdict import compare


@pytest.mark.parametrize(
    ("low", "high", "agrees", "status"),
    [
        (0.41, 0.59, True, "agrees"),
        (0.55, 0.59, True, "agrees"),
        (0.45, 0.61, None, "undecided"),
        (0.2, 0.8, None, "undecided"),
        (0.61, 0.9, False, "disagrees"),
        (0.1, 0.39, False, "disagrees"),
    ],
)
def test_the_whole_interval_decides(low, high, agrees, status):
    found = compare("model", Estimate((low + high) / 2, low, high), 0.5, "a/(1+a) =")
    assert (found.agrees, found.status) == (agrees, status)
    assert status in found.statement

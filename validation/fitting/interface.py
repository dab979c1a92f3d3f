"""What every fit of a learning curve offers. Reports know a fit only through this."""

from collections.abc import Mapping
from typing import Protocol

from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.scatter import Goodness


class Fit(Protocol):
    @property
    def label(self) -> str:
        """Its name in a table or a legend."""

    @property
    def exponent(self) -> Estimate | None:
        """None where the search ended on a bound, which is no result."""

    @property
    def doubt(self) -> str | None:
        """Why the data do not identify the exponent; None if they do."""

    @property
    def goodness(self) -> Goodness: ...

    @property
    def parameters(self) -> Mapping[str, float]:
        """What was fitted beside the exponent, by name."""

    def error(self, sizes: ArrayLike) -> FloatArray:
        """The fitted error at each size."""

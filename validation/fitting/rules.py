"""The paper's assumption, tested rule by rule: is rule k learnt at P_k = n_c m^(L-1) / f_k?"""

from dataclasses import dataclass

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.measured import Curve


@dataclass(frozen=True, eq=False)
class RankErrors:
    """One curve's errors by the rarest rank of a sentence, averaged over seeds."""

    curve: Curve
    ranks: IntArray  # (ranks,)
    probabilities: FloatArray  # (ranks,): f_k
    sightings: FloatArray  # (sizes, ranks): n x f_k
    errors: FloatArray  # (sizes, ranks): the error over chance; NaN where it was not measured
    learnt_at: FloatArray  # (ranks,): the measured P_k; NaN where the sizes do not bracket it


@dataclass(frozen=True, eq=False)
class RuleByRule:
    """The measured law P_k = constant n_c m^z / (n f_k^gamma). The paper has gamma = 1 and z = L - 1.

    `overlap` is the RMS gap in error over chance between the ranks and their common curve in n x f_k.
    """

    curves: tuple[RankErrors, ...]
    gamma: Estimate | None
    z: Estimate | None
    expected_z: int
    constant: float | None
    overlap: float | None
    agrees: bool | None
    statement: str

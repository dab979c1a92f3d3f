"""The tail fit: the exponent from the theory's own curve, for one m or jointly for several.

The first ranks put a ripple on the curve, so with few sizes the least-squares cost has side minima of nearly
equal depth, and the deepest is often wrong. So nothing is searched: every exponent on a grid is weighed by
its likelihood, summed over the other parameters, and the estimate is the median.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves.tail import TAIL_START
from zipf_rhm.validation.fitting import tail_shape
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.fitting.evidence import FEWEST_POINTS, Evidence, Member, too_few
from zipf_rhm.validation.fitting.scatter import LEVEL, Goodness
from zipf_rhm.validation.measured import MeasuredCurve

FLATTEST = 0.05  # a smaller estimate is that of uniform rules, which have a cliff and no exponent
WIDEST = 0.4  # a wider half-width spans all that a Zipf law can give
MISFIT, BAD_MISFIT = 0.1, 0.3  # RMS of ln(error), beyond the noise; CNN curves mostly stay within the first


@dataclass(frozen=True, eq=False, repr=False)
class TailFit:
    """The fit of one curve, or of several that share the exponent and the form."""

    exponent: Estimate | None
    doubt: str | None
    members: tuple[Member, ...]
    log_scales: FloatArray  # (curves,): rule k is learnt near P = scale / (n f_k)
    scale_covariance: FloatArray  # (curves, curves), of `log_scales`

    label: ClassVar = "tail fit"

    @property
    def centre(self) -> float:
        """The exponent of the fitted curves, which is no result if `exponent` is None."""
        return self.members[0].exponent

    @property
    def misfit(self) -> float:
        return max(member.misfit for member in self.members)

    @property
    def goodness(self) -> Goodness:
        """A misfit is judged by its size: with many seeds, any formula would fail a test of significance."""
        residuals = np.concatenate([member.residuals(member.fitted) for member in self.members])
        rms = float(np.sqrt(np.mean(residuals**2)))
        return Goodness("misfit" if self.misfit > MISFIT else "consistent", rms, None)

    @property
    def parameters(self) -> dict[str, float]:
        """Those of the first curve; none where the fit has no exponent."""
        return {"c": float(np.exp(self.members[0].log_scale))} if self.exponent else {}

    def error(self, sizes: ArrayLike, curve: int = 0) -> FloatArray:
        """The fitted error at `sizes`, for the given one of the curves."""
        return self.members[curve].error(sizes)

    def of(self, curve: MeasuredCurve) -> Self:
        """The part of a joint fit that concerns one of its curves."""
        own = [[member.curve for member in self.members].index(curve)]
        return replace(
            self,
            members=(self.members[own[0]],),
            log_scales=self.log_scales[own],
            scale_covariance=self.scale_covariance[np.ix_(own, own)],
        )

    def __repr__(self) -> str:
        return f"TailFit(exponent={self.exponent}, curves={len(self.members)})"


def weigh(evidence: Sequence[Evidence]) -> TailFit:
    """The joint fit of curves that are of one family."""
    if (points := max(int(part.fitted.sum()) for part in evidence)) < FEWEST_POINTS:
        raise too_few(points)
    exponents = evidence[0].shape.exponents
    if len({(part.shape.varies_a, part.shape.is_endless(tail_shape.NETWORK)) for part in evidence}) > 1:
        raise InputError(
            "these curves have different kinds of law, so they share no exponent: fit each alone."
        )
    logs, means, variances = map(np.array, zip(*(part.summed for part in evidence), strict=True))
    total = logs.sum(0) + np.log([[form.odds] for form in tail_shape.FORMS])
    weights = np.exp(total - total.max())
    weights /= weights.sum()

    density, step = weights.sum(0), exponents[1] - exponents[0]
    edges, below = np.append(exponents - step / 2, exponents[-1] + step / 2), np.append(0, density.cumsum())
    low, value, high = np.interp([(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2], below, edges).tolist()
    models = [part.shape.rhm for part in evidence]
    reach = np.hypot([value - low, high - value], tail_shape.method_error(value, models))
    low, high = value - float(reach[0]), value + float(reach[1])
    row = int(weights.sum(1).argmax())
    column = int(weights[row].argmax())
    members = tuple(part.member(row, column) for part in evidence)

    log_scales = np.tensordot(means, weights, 2)
    offsets = (means - log_scales[:, None, None]).reshape(len(evidence), -1)
    covariance = offsets * weights.ravel() @ offsets.T + np.diag(np.tensordot(variances, weights, 2))
    # A seed shifts its whole curve, and the transition changes with m: neither averages out along a curve.
    transition = evidence[0].shape.transition(np.array(TAIL_START), tail_shape.NETWORK)
    covariance += np.diag([member.noise + (transition / 2) ** 2 for member in members])

    doubt = None
    if (misfit := max(member.misfit for member in members)) > BAD_MISFIT:
        doubt = (
            f"the theory's curve misses the points by a factor of {np.exp(misfit):.2g}, whatever its exponent"
        )
    elif high - low > 2 * WIDEST:
        doubt = "the points allow almost any exponent"
    elif density[-1] > (1 - LEVEL) / 2:  # the interval ends where the grid does
        doubt = "the tail is steeper than any that this law can give"
    elif value < FLATTEST:  # 0 is a true limit, so an interval may end there
        doubt = "the rules run out before a power law sets in"
    units = np.log([part.shape.unit for part in evidence])
    return TailFit(
        None if doubt else Estimate(value, low, high), doubt, members, log_scales + units, covariance
    )


def fit_model(*curves: MeasuredCurve) -> TailFit:
    """Fit the theory's tail to one curve, or jointly to several that differ in m. Their a is never read."""
    if not curves:
        raise InputError("fit_model takes one curve or more: give those of read_curves(data).curves.")
    return weigh([Evidence(curve) for curve in curves])

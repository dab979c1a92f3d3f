"""Every theory curve against a measured one, with nothing fitted."""

from dataclasses import dataclass

import numpy as np

from zipf_rhm import theory
from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations.last_token_loss import LAST_TOKEN_CURVES, excess_loss
from zipf_rhm.theory.correlations.last_token_range import entropies
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import MeasuredCurve

# Below this a network's error depends on when its training stopped, which no theory curve describes.
SMALLEST_ERROR = 0.01
# The trainers that the refined curve has been compared with. A table from elsewhere names none.
CALIBRATED_TRAINERS = (None, 1, 2, 3)


@dataclass(frozen=True)
class Score:
    """`rms` and `bias` are of ln(predicted / measured), over `points` with a measured error above 0.01.

    Where the theory predicts 0 there is no logarithm: those points are counted in `zeros` instead.
    """

    rms: float | None
    bias: float | None
    points: int
    zeros: int
    undefined: str | None = None  # why the curve does not exist for this model


def score(errors: FloatArray, measured: FloatArray) -> Score:
    if not np.isfinite(errors).all():
        return Score(None, None, 0, 0, "the curve leaves the range of floats at these sizes.")
    positive = errors > 0
    gaps, zeros = np.log(errors[positive] / measured[positive]), int((~positive).sum())
    if not len(gaps):
        return Score(None, None, 0, zeros)
    return Score(float(np.sqrt(np.mean(gaps**2))), float(gaps.mean()), len(gaps), zeros)


def predicted_loss(curve: MeasuredCurve, rhm: RHM, sizes: FloatArray, name: str) -> FloatArray:
    """The last token's loss above the Bayes loss, for the runs' own grammars where they are known."""
    return excess_loss(rhm, entropies(rhm, curve.grammar_seeds), sizes, name)


def require_calibration(curve: MeasuredCurve, rhm: RHM) -> None:
    from zipf_rhm.theory.curves.refined import outside_calibration  # it loads SymPy

    if not (curve.default_training and curve.trainer_version in CALIBRATED_TRAINERS):
        raise InputError("the refined curve is calibrated for the default CNN and its training: use smooth.")
    if reason := outside_calibration(rhm):
        raise InputError(reason)


def predicted(curve: MeasuredCurve, rhm: RHM, sizes: FloatArray, name: str) -> FloatArray:
    """A theory curve for this curve's task, or a refusal where it does not apply."""
    if curve.task == "last_token":
        return predicted_loss(curve, rhm, sizes, name)
    if name == "refined":
        require_calibration(curve, rhm)
    return theory.predict(rhm, sizes, name)


def compare_theory(curve: MeasuredCurve) -> dict[str, Score]:
    """The score of each theory curve of the task. Empty if the model is unknown or no point counts."""
    curve = curve.coarsened(100)
    rhm = curve.known_rhm
    if rhm is None or not (counted := curve.usable & (curve.mean > SMALLEST_ERROR)).any():
        return {}
    scores = {}
    for name in LAST_TOKEN_CURVES if curve.task == "last_token" else theory.CURVES:
        try:
            scores[name] = score(predicted(curve, rhm, curve.sizes[counted], name), curve.mean[counted])
        except InputError as error:
            scores[name] = Score(None, None, 0, 0, str(error))
    return scores


def closest(scores: dict[str, Score]) -> str | None:
    """The theory curve of least RMS, among those that have a value at every point."""
    complete = {
        name: found.rms for name, found in scores.items() if found.rms is not None and not found.zeros
    }
    return min(complete, key=complete.__getitem__, default=None)

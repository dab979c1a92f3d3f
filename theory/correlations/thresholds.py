"""Signal, sampling noise and the sample size at which they meet, for one model."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from zipf_rhm.theory.correlations import closed_forms
from zipf_rhm.theory.correlations.closed import factor_moments, overlaps
from zipf_rhm.theory.correlations.ensemble import as_json
from zipf_rhm.theory.correlations.last_token_moments import signal_and_floor
from zipf_rhm.theory.correlations.last_token_pair import Pair
from zipf_rhm.theory.correlations.observable import Observable
from zipf_rhm.theory.correlations.weights import Weights
from zipf_rhm.theory.grammar.rhm import RHM, Number


@dataclass(frozen=True, kw_only=True)
class Detectability:
    """How visible C = P(y, mu) - P(y) P(mu) is in a training set. Divide each noise by P.

    `signal` is the variance of C over grammars. `noise` is that of its estimate over training sets, averaged
    over grammars, and `noise_floor` the same with shuffled labels. `threshold` is the P at which the floor
    meets the signal, or None where there is no signal. These are exact; that a network learns the rule
    there is a heuristic.

    `linearised` has the signal and the floor in the units of p(y|mu), as if P(mu) were its mean: an
    approximation. `paper` has what the paper prints, which concerns level 0 only. Both are empty for the
    last token.
    """

    signal: Any
    noise: Any
    noise_floor: Any
    threshold: Any | None
    linearised: dict[str, Any]
    paper: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready fields, with exact values as strings."""
        return {
            name: {key: as_json(x) for key, x in value.items()} if isinstance(value, dict) else as_json(value)
            for name, value in vars(self).items()
        }


def detectability(
    rhm: RHM,
    rank: Number | None = None,
    *,
    unit: str = "tuple",
    level: Number = 0,
    task: str = "class",
    position: Number | None = None,
    ancestor: Number | None = None,
) -> Detectability:
    """Signal and noise for the rules of `rank`, whose threshold is P_k.

    Without a rank they are averaged over all mu, and the threshold is P* if the rules are uniform. The
    other arguments are as in `moments`.
    """
    observable, weights = Observable.checked(rhm, unit, level, rank), Weights(rhm)
    if pair := Pair.for_task(task, observable, position, ancestor):
        signal, floor = signal_and_floor(pair, weights)
        return Detectability(
            signal=weights.result(signal),
            noise=weights.result(floor - signal),
            noise_floor=weights.result(floor),
            threshold=weights.result(floor / signal) if signal > 0 else None,
            linearised={},
            paper={},
        )
    n_c, symbols = Fraction(rhm.n_c), Fraction(observable.node_symbols)
    (e, w), (D, _) = factor_moments(observable, weights), overlaps(observable, weights)
    # Without a rank, the linearised noise is that of a rule of average probability.
    f_k = Fraction(1, rhm.m) if observable.rank is None else e * symbols
    linearised, paper = {}, {}
    if f_k:
        typical = (f_k if observable.is_tuple else 1) / symbols
        linearised = {
            "posterior_variance": closed_forms.linearised_posterior_variance(n_c=n_c, symbols=symbols, D=D),
            "posterior_noise": closed_forms.noise_floor(1, n_c=n_c, e=typical) / typical**2,
        }
        if observable.level == 0:
            paper = {"posterior_mean": 1 / n_c, "posterior_variance": rhm.v / (n_c**2 * rhm.m**rhm.L)}
            if observable.rank is not None:
                paper |= {"posterior_noise": rhm.v / (n_c * f_k), "threshold": rhm.scale / f_k}
            elif weights.is_uniform(1):
                paper |= {"posterior_noise": rhm.v / n_c, "threshold": rhm.scale / f_k}
    return Detectability(
        signal=weights.result(closed_forms.signal(n_c=n_c, w=w, D=D)),
        noise=weights.result(closed_forms.noise(1, n_c=n_c, e=e, w=w, D=D)),
        noise_floor=weights.result(closed_forms.noise_floor(1, n_c=n_c, e=e)),
        threshold=weights.result(closed_forms.crossing(n_c=n_c, e=e, w=w, D=D)) if f_k else None,
        linearised={name: weights.result(value) for name, value in linearised.items()},
        paper={name: weights.result(value) for name, value in paper.items()},
    )

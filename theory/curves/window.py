"""The range of P over which the power law holds."""

from dataclasses import dataclass

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.stopgap import Model, filled_in
from zipf_rhm.theory.symbolic import symbols
from zipf_rhm.theory.symbolic.evaluation import as_mpf, require_numbers
from zipf_rhm.theory.symbolic.nodes import substitute


@dataclass(frozen=True)
class Window:
    """From `low` to `high`, neither saturation nor finite m moves the slope by more than `tolerance`.

    Where there is no such range the window is false, its ends are None, and `summary` says why.
    """

    low: float | None
    high: float | None
    tolerance: float
    summary: str

    def __bool__(self) -> bool:
        return self.low is not None

    def __str__(self) -> str:
        return self.summary


def saturated_mass(choices: sp.Expr, tolerance: sp.Expr) -> sp.Expr:
    """The lost mass at which the saturation factor of the slope has fallen to 1 - tolerance."""
    factor = sp.lambdify((symbols.u, symbols.n), series.slope_factors()[1].doit(), "mpmath")
    with mp.workprec(200 + (choices * tolerance.q).p.bit_length()):
        n, share = as_mpf(choices), as_mpf(tolerance)
        ends = [share / n, min(1, 1000 / n)]
        for _ in range(64):
            middle = mp.sqrt(mp.fprod(ends))
            ends[factor(middle, n) < 1 - share] = middle
        return sp.Float(ends[0], 17)


def window(model: Model, tolerance: sp.Expr) -> Window:
    if not (tolerance.is_Rational and 0 < tolerance < 1):
        raise InputError(
            f"tolerance = {tolerance} is not allowed: give a share between 0 and 1, such as 0.1."
        )
    share, opening = float(tolerance), f"The slope is within {float(tolerance) * 100:g}% of a/(1+a)"
    try:
        law = model.zipf
    except InputError as reason:
        return Window(None, None, share, f"No window, as {str(reason).split(':')[0]}.")
    require_numbers(law, model.choices(), model.scale)
    low = law.H
    if model.choices() != 1:
        mass = {symbols.u: saturated_mass(model.choices(), tolerance)}
        low = max(low.evalf(), filled_in(substitute(series.trend_inverse(), mass), model, symbols.P).evalf())
    high = sp.oo
    if law.m is not sp.oo:
        high = substitute(filled_in(series.window_ends()[1], model, symbols.P), {symbols.d: tolerance})
    low, high = ((end * model.scale).evalf() for end in (low, high))
    name = "P/P0" if model.in_units_of_scale else "P"
    start, stop = ("infinity" if end is sp.oo else f"{end:.4g}" for end in (low, high))
    if low < high:
        return Window(float(low), float(high), share, f"{opening} from {name} = {start} to {stop}.")
    return Window(
        None,
        None,
        share,
        f"No window at {share * 100:g}%: saturation lasts until {name} = {start}, "
        f"but finite m steepens the curve from {stop} on.",
    )

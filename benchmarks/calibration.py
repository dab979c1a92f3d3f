"""Fit the three constants of the refined curve, by least squares on ln(mean error) above 0.01.

    python benchmarks/calibration.py

calibration_runs.csv holds default training runs on randomly drawn grammars, none with the sizes of a held-out
one. They were tested on 2e4 or 4e4 sentences, and each curve ends once its error is low.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import sympy as sp
from scipy.optimize import least_squares

from zipf_rhm import RHM, theory
from zipf_rhm.theory.curves.refined import Constants, refined_error
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR

MODEL = ["n_c", "v", "m", "s", "L", "a", "layer"]


def main():
    runs = pd.read_csv(Path(__file__).with_name("calibration_runs.csv"))
    means = runs.groupby([*MODEL, "P"], as_index=False).error.mean().query(f"error > {SMALLEST_ERROR}")
    curves = [
        (theory.LearningCurve.of(RHM(**dict(zip(MODEL, model, strict=True)))), rows)
        for model, rows in means.groupby(MODEL)
    ]

    def residuals(values):
        constants = Constants(*map(sp.Rational, values))
        ratios = [
            theory.evaluate(refined_error(curve, curve.P, constants), rows.P) / rows.error
            for curve, rows in curves
        ]
        return np.log(np.concatenate(ratios))

    fit = least_squares(residuals, [1, 1, 0.1], diff_step=1e-5, xtol=1e-3)
    print(f"{len(curves)} grammars, {len(means)} points, RMS {np.sqrt(np.mean(fit.fun**2)):.3f}")
    print(", ".join(f"{name} = {value:.2f}" for name, value in zip(Constants._fields, fit.x, strict=True)))


if __name__ == "__main__":
    main()

"""The symbols that stand for parameters which are left out, and for the quantities of the derivation."""

import sympy as sp

n_c, v, m, s, L, k, n = sp.symbols("n_c v m s L k n", positive=True, integer=True)
layer = sp.Symbol("l", positive=True, integer=True)
a, d, P, P_0, x, H, kappa, u = sp.symbols("a d P P_0 x H kappa u", positive=True)
theta, delta = sp.symbols("theta delta", nonnegative=True)
K = sp.Symbol("K", nonnegative=True, integer=True)

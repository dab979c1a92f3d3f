"""The quantities in which the route writes its results. As dummies, they cannot clash with a user's."""

import sympy as sp

x = sp.Dummy("x", positive=True)  # the size in the layer's unit
H = sp.Dummy("H", positive=True)  # the sum of the weights
kappa = sp.Dummy("kappa", positive=True)  # the real rank whose threshold is x
K = sp.Dummy("K", nonnegative=True, integer=True)  # the resolved ranks
theta = sp.Dummy("theta", nonnegative=True)  # K + 1 - kappa
delta = sp.Dummy("delta", nonnegative=True)  # the mass that the unending law has beyond rank m
u = sp.Dummy("u", positive=True)  # the lost mass

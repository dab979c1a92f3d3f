"""The grammars on which theory curves are scored. None of them may be used to choose or calibrate a curve."""

from zipf_rhm.theory.grammar.rhm import RHM

HELD_OUT_X = (1, 3, 10, 30, 100)
HELD_OUT_SEEDS = 3
HELD_OUT = tuple(
    RHM(n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=layer)
    for n_c, v, m, s, L, a, layer in [
        (12, 12, 12, 2, 2, "3/2", 1),
        (16, 16, 16, 2, 2, "1", 2),
        (6, 18, 9, 2, 2, "3/4", 1),
        (20, 14, 7, 2, 2, "2", 2),
        (5, 5, 8, 3, 2, "1", 1),
        (4, 6, 12, 3, 2, "3/2", 2),
        (7, 7, 7, 2, 3, "3/2", 1),
        (7, 7, 7, 2, 3, "1", 2),
        (8, 8, 8, 2, 3, "3/2", 3),
        (4, 10, 5, 2, 3, "1", 1),
        (3, 3, 4, 3, 3, "2", 2),
        (4, 4, 4, 2, 4, "3/2", 1),
        (3, 5, 4, 2, 4, "1", 2),
        (4, 4, 4, 2, 4, "2", 3),
        (3, 4, 4, 2, 4, "1", 4),
    ]
)

"""A law in a file. One of the user's own classes is stored with its probabilities.

So an edit of the class gives its runs new names, and the old files still open, with or without the class.
"""

import contextlib
from typing import Any

import numpy as np

from zipf_rhm.errors import InputError
from zipf_rhm.theory.grammar.laws.base import RuleLaw
from zipf_rhm.theory.grammar.laws.listed import Listed

SMALLEST = 1e-300
DIGITS = 10  # fewer than floats have, so that every machine writes the same ones


def stored(law: RuleLaw, m: int) -> str | dict[str, str]:
    if type(law).__module__.startswith(f"{__package__}."):
        return law.spec
    f = law.probabilities(m)
    return {"law": law.spec, "probabilities": ",".join(f"{f_k:.{DIGITS}g}" for f_k in f * (f > SMALLEST))}


def restored(law: Any) -> RuleLaw:
    """From a law, its `spec`, or its `stored` form."""
    if isinstance(law, RuleLaw | str):
        return RuleLaw.parse(law) if isinstance(law, str) else law
    if not (isinstance(law, dict) and law.keys() == {"law", "probabilities"}):
        raise InputError(f"{law!r} is not a rule law: give one such as theory.Zipf(a=1).")
    listed = Listed(str(law["probabilities"]).split(","))
    m = len(listed.values)
    with contextlib.suppress(InputError):
        named = RuleLaw.parse(str(law["law"]))
        if np.allclose(named.probabilities(m), listed.probabilities(m), 10.0 ** (2 - DIGITS), 2 * SMALLEST):
            return named
    return listed

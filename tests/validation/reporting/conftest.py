import matplotlib.pyplot as plt
import pandas as pd
import pytest

from zipf_rhm import validation


@pytest.fixture(scope="package")
def sweep(planted):
    runs = pd.concat([planted(m, a=2, points=8) for m in (12, 18, 27)], ignore_index=True)
    return runs.assign(stopped_by="loss_target")


@pytest.fixture(scope="package")
def report(sweep):
    return validation.fit(sweep)


@pytest.fixture(scope="package")
def hostile():
    """A report on a table whose every name means something to HTML, LaTeX, mathtext or a terminal."""
    frame = pd.DataFrame({"$n^": [1, 10, 100, 1000], "<b>": [0.5, 0.2, 0.1, 0.07]})
    models = [frame.assign(model=name) for name in (r"_<script>$\bad{x}$ & 5%", "\x1b[2J[x] $a_0$")]
    return validation.fit(pd.concat(models), size="$n^", error="<b>")


@pytest.fixture(autouse=True)
def no_figures_left_open():
    yield
    plt.close("all")

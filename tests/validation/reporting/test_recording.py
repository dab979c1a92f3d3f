import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread

from zipf_rhm.validation.reporting.recording import Recording


def test_a_recording_gives_the_picture_that_matplotlib_draws():
    figure = Figure((3, 2), layout="constrained")
    ax = figure.subplots()
    ax.plot([0, 1, 2], [0, 5, 1], "o--", linewidth=3, markersize=9)
    ax.fill_between([0, 2], 0.5, 1.5, alpha=0.3)
    ax.vlines([0.5, 1.5], 0, 3, color=["red", "green"], linewidth=4)
    ax.set(ylim=(0, 2), xticks=[], yticks=[])
    figure.savefig(direct := io.BytesIO(), format="png", dpi=150)
    recorded = Recording(figure).saved(format="png", dpi=150)
    expected, found = (imread(io.BytesIO(png)) for png in (direct.getvalue(), recorded))
    assert np.abs(found - expected).mean() < 0.002

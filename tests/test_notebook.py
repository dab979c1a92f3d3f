import json
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parent.parent / "examples" / "change_an_assumption.ipynb"


def test_the_cnns_of_the_notebook_show_the_exponent_that_it_derives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "notebook"}
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    verdict = names["report"].curves[0].verdict
    assert verdict.expected == float(names["geometric"].exponent) == 1
    assert verdict.agrees is not False
    assert verdict.exponent.value == pytest.approx(1, abs=0.2)

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["correlations.md", "testing.md"])
def test_the_examples_run(page):
    text = (Path(__file__).parents[3] / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "example"})

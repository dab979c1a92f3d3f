import doctest
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("page", ["correlations.md", "last_token_theory.md", "testing.md"])
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "example"})


def test_the_sums_print_what_the_page_shows():
    failed, tried = doctest.testfile(str(DOCS / "sums.md"), module_relative=False, encoding="utf-8")
    assert (failed, tried > 0) == (0, True)

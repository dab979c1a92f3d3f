"""The manual's examples run, its links lead somewhere, and its reference names everything public."""

import re
from pathlib import Path

import pytest

import zipf_rhm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{name}.md"
            for name in (
                "tutorial",
                "reports",
                "grammar",
                "training",
                "last_token",
                "sweeps",
                "fitting",
                "refined",
            )
        ),
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("package", ["theory", "empirics", "validation"])
def test_every_public_name_imports_and_is_in_the_reference(package):
    module, reference = getattr(zipf_rhm, package), (ROOT / "docs" / "api.md").read_text()
    assert all(callable(getattr(module, name)) or name.isupper() for name in module.__all__)
    assert [name for name in module.__all__ if not re.search(rf"`{name}\b", reference)] == []

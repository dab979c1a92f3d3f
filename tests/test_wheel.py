"""An unlisted package or data file is silently left out of a wheel, so the built one is checked."""

import shutil
import zipfile
from pathlib import Path

from build import ProjectBuilder

ROOT = Path(__file__).parent.parent
FOLDERS = ("theory", "empirics", "validation")


def test_the_wheel_holds_every_source_file_even_without_symlinks(tmp_path):
    source = tmp_path / "source"
    for folder in (*FOLDERS, "zipf_rhm"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", *FOLDERS)
        )
    files = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    with zipfile.ZipFile(ProjectBuilder(source).build("wheel", tmp_path)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {name if name.startswith("zipf_rhm/") else f"zipf_rhm/{name}" for name in files}

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from zipf_rhm.output_folder import OutputFolder


def visible(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".zipf-rhm" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def output(tmp_path):
    return OutputFolder(tmp_path, "report")


def test_our_own_files_are_replaced_and_removed_in_silence(output, capsys):
    output.write({"a.txt": "1", "figures/b.txt": "1"})
    OutputFolder(output.path, "other").write({"figures/c.txt": "1"})
    output.write({"a.txt": "2"}, remove_others=True)
    assert visible(output.path) == {"a.txt": "2", "figures/c.txt": "1"}
    assert capsys.readouterr().err == ""


def test_foreign_and_edited_files_are_kept(output, capsys):
    (output.path / "a.txt").write_text("mine")
    (output.path / "figures").write_text("a file")
    output.write({"a.txt": "1", "figures/b.txt": "1"})
    assert "kept-1: figures, a.txt" in capsys.readouterr().err
    for name in ("a.txt", "figures/b.txt"):
        (output.path / name).write_text("edited")
    output.write({"a.txt": "2"}, remove_others=True)
    assert visible(output.path) == {
        "a.txt": "2",
        "kept-1/a.txt": "mine",
        "kept-2/a.txt": "edited",
        "kept-1/figures": "a file",
        "figures/b.txt": "edited",
    }


def test_a_link_is_kept_and_never_written_through(output, tmp_path_factory):
    output.write({"a.txt": "1"})
    moved = (output.path / "a.txt").rename(tmp_path_factory.mktemp("paper") / "a.txt")
    (output.path / "a.txt").symlink_to(moved)
    output.write({"a.txt": "2"})
    assert (moved.read_text(), (output.path / "kept-1/a.txt").is_symlink()) == ("1", True)


@pytest.mark.parametrize("damage", ["", "[]", '{"a.txt": 1}', '{"a.txt": {}}'])
def test_a_damaged_ledger_loses_nothing(output, damage):
    output.write({"a.txt": "1"})
    output.ledger.write_text(damage)
    output.write({"a.txt": "2"})
    assert visible(output.path) == {"a.txt": "2", "kept-1/a.txt": "1"}


@pytest.mark.parametrize("survived", range(4))
def test_a_kill_at_any_step_leaves_our_files_known_and_never_stale(output, monkeypatch, survived):
    output.write({"a": "1", "b": "1"}, made_from={"a": "old"})
    replace, steps = Path.replace, iter(range(survived))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *paths: (next(steps), replace(*paths)))
        with pytest.raises((StopIteration, RuntimeError)):
            output.write({"a": "2", "b": "2"}, made_from={"a": "new"})
    assert output.unchanged("a", "old") in (b"1", None)
    assert output.unchanged("a", "new") in (b"2", None)
    output.write({"a": "3", "b": "3"})
    assert visible(output.path) == {"a": "3", "b": "3"}


def test_a_file_is_unchanged_only_with_the_same_inputs_and_contents(output):
    assert not output.intact()
    output.write({"a": "1"}, made_from={"a": "inputs"})
    assert output.intact()
    assert (output.unchanged("a", "inputs"), output.unchanged("a", "others")) == (b"1", None)
    (output.path / "a").write_text("edited")
    assert (output.unchanged("a", "inputs"), output.intact()) == (None, False)


def test_two_processes_never_take_each_others_files_for_the_users(tmp_path):
    script = (
        "import sys; from zipf_rhm.output_folder import OutputFolder\n"
        "for i in range(40): OutputFolder(sys.argv[1], 'w').write(dict.fromkeys('ab', f'{sys.argv[2]}{i}'))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name]) for name in "xy"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert visible(tmp_path) in ({"a": "x39", "b": "x39"}, {"a": "y39", "b": "y39"})


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("fit table.csv", ["report.html", "report.json", "exponents.tex", "figures/curves.png"]),
        ("reproduce 1A --shipped", ["verdicts.md", "verdicts.json", "figures/figure_1A.pdf"]),
    ],
)
def test_commands_keep_the_users_files(command, names, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text("m,L,P,error\n5,2,100,0.5\n")
    Path("out/figures").mkdir(parents=True)
    for name in names:
        Path("out", name).write_text(f"my {name}")
    outcome = cli(*command.split(), "--out", "out")
    assert (outcome.code, outcome.err.count("moved aside")) == (0, 1)
    for name in names:
        assert Path("out", "kept-1", name).read_text() == f"my {name}"
        assert Path("out", name).read_bytes() != f"my {name}".encode()
    assert "moved aside" not in cli(*command.split(), "--out", "out").err


def test_a_folder_of_release_0_1_0_is_extended_and_keeps_its_report(cli, tmp_path):
    old = Path(__file__).parent / "released" / "0.1.0" / "folder"
    shutil.copytree(old, tmp_path, dirs_exist_ok=True)
    stored = ["run", "--m", 4, "--a", 2, "--P", 40, "--seeds", 1, "--protocol", "paper", "--out", tmp_path]
    assert cli(*stored).code == 0
    kept = {path.name: path.read_bytes() for path in tmp_path.glob("kept-*/*")}
    assert kept == {name: (old / name).read_bytes() for name in ("report.json", "exponents.tex")}
    assert len(json.loads((tmp_path / "report.json").read_text())["curves"]) == 3
    assert "moved aside" not in cli(*stored).err

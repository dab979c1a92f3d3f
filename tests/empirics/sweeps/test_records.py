import json
import shutil
from dataclasses import asdict, field, make_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, InputError, validation
from zipf_rhm.empirics import load_run_grammar, load_run_history, load_run_weights, load_runs
from zipf_rhm.empirics.outcome import Outcome
from zipf_rhm.empirics.results import Keep, Result
from zipf_rhm.empirics.settings import Recipe, Settings
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.records import read_record
from zipf_rhm.empirics.sweeps.storage import RunFolder

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "folder"
OUTCOME = Outcome(30, "loss_target", 1e-4, 0.0, 0.25, 0.0, 0.5, 0.5, 0.1, "cpu")
(RUN,) = plan_sweep(RHM(m=3), 10, 1)


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def record(request, tmp_path):
    folder = RunFolder(tmp_path)
    folder.create()
    if request.param == 1:
        return Path(shutil.copy(RELEASED / "records" / "bf8c9ff313d2d350530b2266.json", folder.records))
    folder.store(RUN, Result(OUTCOME))
    return folder.file(RUN)


def edit(record, path, value):
    document = part = json.loads(record.read_text())
    *parents, name = path.split(".")
    for parent in parents:
        part = part[parent]
    part[name] = value
    record.write_text(json.dumps(document))


def test_a_record_gives_back_what_its_file_says(record):
    text = record.read_text()
    stored, found = json.loads(text), read_record(record)
    assert asdict(found.outcome).items() >= stored["outcome"].items()
    assert (found.settings.P, found.history) == (stored["settings"]["P"], None)
    assert load_run_grammar(record) == found.settings.rhm.grammar(found.settings.seed)
    assert record.read_text() == text


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("outcome.error", 50),
        ("outcome.error", "0,5"),
        ("outcome.error", -0.1),
        ("outcome.error", float("nan")),
        ("outcome.error", True),
        ("outcome.error", None),
        ("outcome.train_loss", float("inf")),
        ("outcome.steps", 1.5),
        ("outcome.stopped_by", "hand"),
        ("outcome.error_by_rank", "high"),
        ("outcome.colour", 1),
        ("outcome", {}),
        ("outcome", None),
        ("settings.P", 11),
        ("settings.seed", 1),
        ("settings.trainer_version", 7),
        ("settings.rhm.a", "3"),
        ("settings.recipe.width", 8),
        ("settings", []),
        ("format_version", 99),
        ("format_version", 1.0),
        ("format", "notes"),
    ],
)
def test_an_edited_record_is_refused_by_name(record, path, value):
    edit(record, path, value)
    with pytest.raises(InputError, match=record.name):
        load_runs(record.parents[1])


def test_a_truncated_or_copied_record_is_refused_by_name(record):
    copy = Path(shutil.copy(record, record.with_name("copy.json")))
    with pytest.raises(InputError, match=r"copy\.json"):
        load_runs(record.parents[1])
    copy.unlink()
    record.write_text(record.read_text()[:50])
    with pytest.raises(InputError, match=f"{record.name} is not valid JSON"):
        load_runs(record.parents[1])


@pytest.mark.parametrize("record", [2], indirect=True)
def test_checksums_catch_edits_that_look_possible(record):
    edit(record, "grammar.rules", RUN.rhm.grammar(1).to_dict()["rules"])
    with pytest.raises(InputError, match="checksum of its grammar"):
        load_run_grammar(record)
    edit(record, "outcome.error", 0.24)
    with pytest.raises(InputError, match="checksum of its outcome"):
        read_record(record)


def test_a_new_setting_at_its_default_leaves_names_as_they_are():
    grown = make_dataclass("Grown", [("novelty", float, field(default=0.0))], bases=(Recipe,), frozen=True)
    keys = [replace(RUN, recipe=grown(**asdict(RUN.recipe), novelty=value)).key for value in (0.0, 0.1)]
    assert keys[0] == RUN.key != keys[1]


def test_runs_of_another_trainer_are_kept_but_neither_reused_nor_averaged_in(tmp_path, monkeypatch):
    folder, today = RunFolder(tmp_path), Settings.to_dict
    with monkeypatch.context() as patch:
        patch.setattr(Settings, "to_dict", lambda run: today(run) | {"trainer_version": 0})
        for run in plan_sweep(RHM(m=3), [10, 30, 100], [0, 1]):
            folder.store(run, Result(OUTCOME))
    for run in plan_sweep(RHM(m=3), [10, 30, 100], [1, 2]):
        assert not folder.holds(run, Keep())
        folder.store(run, Result(replace(OUTCOME, error=0.5)))
    assert sorted(load_runs(tmp_path).groupby("trainer_version").error.mean()) == [0.25, 0.5]
    assert len(validation.fit(tmp_path).curves) == 2


def test_history_and_weights_are_stored_without_pickles(tmp_path):
    folder, weights = RunFolder(tmp_path), {"file": np.arange(3.0), "layers.0.weight": np.eye(2, dtype="f4")}
    folder.store(RUN, Result(OUTCOME))
    assert not folder.holds(RUN, Keep(history=True))
    assert not folder.holds(RUN, Keep(weights=True))
    folder.store(RUN, Result(OUTCOME, {"step": [0, 10], "train_loss": [1.0, float("nan")]}, weights))
    assert folder.holds(RUN, both := Keep(history=True, weights=True))
    assert folder.keep_for([RUN], Keep()) == both
    history = load_run_history(tmp_path / load_runs(tmp_path).record[0])
    np.testing.assert_equal(history.to_dict("list"), {"step": [0, 10], "train_loss": [1.0, np.nan]})
    np.testing.assert_equal(load_run_weights(folder.file(RUN)), weights)
    np.savez(folder.file(RUN).with_suffix(".npz"), weight=np.array([print], dtype=object))
    with pytest.raises(InputError, match="damaged"):
        load_run_weights(folder.file(RUN))


def test_a_users_table_is_moved_aside_and_ours_is_replaced(tmp_path, capsys):
    folder = RunFolder(tmp_path)
    (tmp_path / "runs.csv").write_text("mine")
    for run in plan_sweep(RHM(m=3), [10, 30], 1):
        folder.store(run, Result(OUTCOME))
        folder.write_table()
    assert [path.read_text() for path in tmp_path.glob("kept-*/runs.csv")] == ["mine"]
    assert "kept-1: runs.csv" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "runs.csv").P.tolist() == [10, 30]


@pytest.mark.parametrize(
    "edit",
    [lambda rows: rows, lambda rows: rows[:-1], lambda rows: [*rows, "# rerun\n"]],
    ids=["none", "cut", "note"],
)
def test_the_table_of_release_0_1_0_is_kept_only_if_it_was_edited(tmp_path, edit):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    before = (RELEASED / "runs.csv").read_text()
    (tmp_path / "runs.csv").write_bytes((after := "".join(edit(before.splitlines(keepends=True)))).encode())
    (folder := RunFolder(tmp_path)).store(RUN, Result(OUTCOME))
    folder.write_table()
    assert [path.read_text() for path in tmp_path.glob("kept-*/runs.csv")] == [after] * (after != before)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 5

"""Programs from the manual of release 0.1.0 still run, and the files that it wrote open whole."""

import doctest
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, Grammar, empirics, validation

RELEASED = Path(__file__).with_name("0.1.0")


@pytest.fixture
def copied(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", sorted((RELEASED / "manual").iterdir()), ids=lambda page: page.stem)
def test_the_manuals_examples_run_unchanged(page, copied):
    text = page.read_text(encoding="utf-8")
    if text.startswith(">>>"):
        examples = doctest.DocTestParser().get_doctest(text, {}, page.stem, None, None)
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
    else:
        exec(text, {"__name__": "example"})


@pytest.mark.parametrize(
    ("name", "rhm", "seed"),
    [
        ("grammar.json", RHM(m=3, v=4, n_c=2, L=3, a="1/2", layer=2), 5),
        ("listed_grammar.json", RHM(probabilities=[["4/5", "1/5"], ["1/3", "2/3"]]), 1),
    ],
)
def test_a_grammar_opens_and_its_seed_gives_it_again(name, rhm, seed):
    assert Grammar.load(RELEASED / name) == rhm.grammar(seed)


@pytest.mark.parametrize("ending", ["npz", "json", "csv"])
def test_a_sample_opens_and_its_seed_gives_it_again(ending, copied, cli):
    source = f"sample.{ending}"
    assert cli("sample", "--grammar", source, "--P", 12, "--seed", 4, "--out", "again.npz").code == 0
    with np.load("sample.npz") as before, np.load("again.npz") as after:
        assert all(np.array_equal(before[name], after[name]) for name in before)


def test_a_run_folder_opens_whole(copied):
    before, after = pd.read_csv("folder/runs.csv"), empirics.load_runs("folder")
    before, after = (table.sort_values("P", ignore_index=True)[before.columns] for table in (before, after))
    pd.testing.assert_frame_equal(before, after.astype(before.dtypes))
    for record in Path("folder/records").glob("*.json"):
        stored = json.loads(record.read_text())["grammar"]["rules"]
        assert [table.tolist() for table in empirics.load_run_grammar(record).rules] == stored
    assert len(validation.fit("folder").curves) == 3


def test_the_paper_protocol_keeps_its_name_and_its_error(copied):
    stored = empirics.sweep(RHM(m=4, a=2), [40], seeds=1, out="folder", protocol="paper").iloc[0]
    assert len(empirics.load_runs("folder")) == 4
    again = empirics.train(RHM(m=4, a=2), 40, protocol="paper").outcome
    assert (again.steps, again.error) == (stored.steps, pytest.approx(stored.error, rel=1e-9))

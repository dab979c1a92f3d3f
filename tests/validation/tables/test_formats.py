import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import InputError, validation
from zipf_rhm.validation.tables import refusals


def same(reading, frame):
    (curve,) = reading.curves
    return curve.sizes.tolist() == frame.P.tolist() and np.allclose(curve.mean, frame.error, rtol=1e-12)


def dump(data):
    return lambda frame, path: path.write_text(json.dumps(data(frame)))


WRITERS = {
    **{f"t.csv{end}": pd.DataFrame.to_csv for end in (".gz", ".bz2", ".xz", ".zip")},
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists.json": dump(lambda frame: frame.to_dict("list")),
    "trainer_state.json": dump(
        lambda frame: {"epoch": 3, "log_history": [{"step": P, "eval_loss": e} for P, e in frame.to_numpy()]}
    ),
    "nested.json": dump(
        lambda frame: [
            {"config": {"n": P, "shape": [4, 4]}, "summary": {"val": {"loss": e}}}
            for P, e in frame.to_numpy()
        ]
    ),
    "by_size.json": dump(lambda frame: dict(zip(frame.P.tolist(), frame.error, strict=True))),
    "described.json": dump(lambda frame: {"about": {"who": "me"}} | frame.to_dict("list")),
    "lines.json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "tensorboard.json": dump(lambda frame: [[1.7e9 + P, P, e] for P, e in frame.to_numpy()]),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda frame, path: frame.to_excel(path, startrow=3, startcol=2),
    "t.dta": pd.DataFrame.to_stata,
    "t.xml": lambda frame, path: frame.to_xml(path, parser="etree"),
    "commas.dat": lambda frame, path: np.savetxt(path, frame, header="P error", delimiter=","),
    "spaces.dat": lambda frame, path: np.savetxt(path, frame, header="train size, test error"),
    "aligned.txt": lambda frame, path: path.write_text(frame.to_string(index=False)),
    "unicode.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "big_endian.csv": lambda frame, path: path.write_text("\ufeff" + frame.to_csv(), encoding="utf-16-be"),
    "agg.tsv": lambda frame, path: (
        pd.concat([frame] * 2).groupby("P").agg(["mean", "std"]).to_csv(path, sep="\t")
    ),
    "t.parquet": lambda frame, path: frame.set_index("P").to_parquet(path),
    "t.feather": pd.DataFrame.to_feather,
    "t.ods": pd.DataFrame.to_excel,
    # No library that is still kept writes this format, so the file is one that xlwt made from `frame`.
    "t.xls": lambda frame, path: shutil.copy(Path(__file__).with_name("curve.xls"), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_curve(frame, tmp_path, name):
    if name == "t.feather":
        pytest.importorskip("pyarrow")
    WRITERS[name](frame, tmp_path / name)
    assert same(validation.read_curves(tmp_path / name), frame)


def test_sheets_with_one_header_are_curves_and_the_others_are_named(frame, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["runs of May"]}).to_excel(book, sheet_name="notes")
        pd.concat([frame, pd.DataFrame({"P": ["Total"], "error": [1.0]})]).to_excel(book, sheet_name="cnn")
        frame.assign(error=2 * frame.error).to_excel(book, sheet_name="mlp")
    reading = validation.read_curves(path)
    assert [(curve.label, curve.mean[0]) for curve in reading.curves] == [("cnn", 0.35), ("mlp", 0.7)]
    assert "other columns: notes" in reading.notes[0]
    assert "row cnn!9" in reading.notes[1]
    assert same(validation.read_curves(path, where="sheet=cnn"), frame)


def test_a_pickle_is_never_loaded(frame, tmp_path, monkeypatch):
    frame.to_pickle(path := tmp_path / "t.pkl.gz")
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
    with pytest.raises(InputError, match="can run code"):
        validation.read_curves(path)


def test_a_missing_package_is_named(table, monkeypatch):
    for package in ("pyarrow", "fastparquet"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        validation.read_curves(table("PAR1", "t.parquet"))


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.xlsx", "t.csv.gz", "t.zip", "t.xml"])
def test_a_damaged_file_is_refused_by_name(table, name):
    with pytest.raises(InputError, match=f"{name} is not a valid"):
        validation.read_curves(table('[{"P": 1, ', name))


def test_the_limit_on_bytes_applies_after_unpacking(frame, tmp_path, monkeypatch):
    pd.concat([frame] * 100).to_csv(path := tmp_path / "t.csv.gz")
    monkeypatch.setitem(refusals.LIMITS, "bytes", 1000)
    assert path.stat().st_size < 1000
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        validation.read_curves(path)


def test_a_square_array_needs_its_axis():
    sizes, by_size = [10, 20, 40], np.array([[0.4, 0.5, 0.6], [0.2, 0.3, 0.4], [0.1, 0.1, 0.1]])
    with pytest.raises(InputError, match="size_axis=0 if each row is one size"):
        validation.read_curves(sizes, by_size)
    for errors, options in (
        (by_size, {"size_axis": 0}),
        (by_size.T, {"size_axis": 1}),
        (by_size[:, [0, 2]], {}),
        (1 - by_size, {"size_axis": 0, "accuracy": True}),
        (-by_size, {"size_axis": 0, "accuracy": True}),
    ):
        assert validation.read_curves(sizes, errors, **options).curves[0].mean == pytest.approx(
            [0.5, 0.3, 0.1]
        )


def test_masked_entries_are_named_and_left_out():
    errors = np.ma.masked_greater([[0.4, 9, 0.1], [0.6, 0.3, 0.1]], 1)
    reading = validation.read_curves([10, 20, 40], errors)
    assert reading.curves[0].mean == pytest.approx([0.5, 0.3, 0.1])
    assert "entry (0, 1)" in reading.notes[0]
    reading = validation.read_curves(np.ma.masked_equal([10, 20, 40], 20), [0.4, 9, 0.1])
    assert reading.curves[0].sizes.tolist() == [10, 40]
    assert "entry 1" in reading.notes[0]


def test_merged_cells_name_every_row_of_their_block(frame, tmp_path):
    runs = pd.concat(
        frame.assign(model=name, error=n * frame.error) for n, name in enumerate(["cnn", "mlp"], 1)
    )
    runs.set_index(["model", "P"]).to_excel(path := tmp_path / "t.xlsx")
    assert [(c.label, len(c.sizes)) for c in validation.read_curves(path).curves] == [("cnn", 7), ("mlp", 7)]
    assert same(validation.read_curves(path, where="model=cnn"), frame)


def test_a_folder_gives_its_table_if_it_holds_no_records(frame, tmp_path):
    (tmp_path / "records").mkdir()
    frame.to_csv(tmp_path / "runs.csv")
    assert same(validation.read_curves(tmp_path), frame)


def test_an_empty_name_between_equal_ones_is_no_merged_cell(table):
    text = "method,P,error\naug,1,.4\n,1,.5\naug,2,.2\n,2,.3\n"
    assert [c.mean.tolist() for c in validation.read_curves(table(text)).curves] == [[0.4, 0.2], [0.5, 0.3]]
    text = "method,P,error\naug,1,.4\n,2,.2\nplain,1,.5\n,2,.3\nTotal,,1.4\n"
    assert [c.label for c in validation.read_curves(table(text)).curves] == ["aug", "plain"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: ["Results,,", ",,", *lines],
        lambda lines: [*lines[:2], ",,", *lines[2:]],
        lambda lines: [f"{line}," for line in lines],
        lambda lines: [line.replace(",", ", ") for line in lines],
        lambda lines: [",".join(line.split(",")[::-1]) for line in lines],
    ],
    ids=["title", "empty row", "last separator", "spaces", "reordered"],
)
def test_the_three_header_lines_of_pandas_survive_an_edit(edit, tmp_path):
    frame = pd.DataFrame({"P": [10, 100, 1000], "error": [0.5, 0.25, 0.125]})
    lines = pd.concat([frame] * 2).groupby("P").agg(["mean", "std"]).to_csv().splitlines()
    (path := tmp_path / "t.csv").write_text("\n".join(edit(lines)))
    assert same(validation.read_curves(path), frame)


@pytest.mark.parametrize(
    "text",
    [
        "Results,,/model,P,error/a,10,0.5/b,,/a,100,0.25/a,1000,0.125",
        "P,error/10,.5/100,.25/1000,.125/Total,",
        "P,error/10,.5/100,.25/# a note,/1000,.125",
        "P,wobble/10,.5/100,.25/# a note,/1000,.125",
    ],
)
def test_a_row_with_only_a_label_is_not_taken_for_the_header_of_pandas(text, tmp_path):
    (path := tmp_path / "t.csv").write_text(text.replace("/", "\n"))
    assert validation.read_curves(path).curves[0].sizes.tolist() == [10, 100, 1000]


def test_a_label_in_two_spellings_is_named():
    table = {
        "model": ["ResNet"] * 3 + ["resnet."] * 3,
        "P": [10, 100, 1000] * 2,
        "error": [0.5, 0.3, 0.2] * 2,
    }
    reading = validation.read_curves(table)
    assert len(reading.curves) == 2
    assert any("'ResNet', 'resnet.'" in note for note in reading.notes)

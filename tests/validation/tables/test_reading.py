import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zipf_rhm import RHM, InputError, validation
from zipf_rhm.validation.tables import refusals
from zipf_rhm.validation.tables.cells import parse_column

SIZES, ERRORS = [100, 2500, 10_000, 1_500_000], [0.5, 0.125, 0.07, 0.004]
CLEAN = "P,error\n100,0.5\n2500,0.125\n10000,0.07\n1500000,0.004\n"

SAME_TABLE = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "titles": "Error, by size\nsize;error (see notes)\n,\n\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n2500", "\n\n,\n2500") + ",,\n\n",
    "trailing separators": CLEAN.replace("5\n", "5,,\n"),
    "padding": CLEAN.replace(",", " ,  ").replace("\n", " \n "),
    "capitals and units": CLEAN.replace("P,error", "Train Size (sentences),TEST_ERROR"),
    "n and loss": CLEAN.replace("P,error", "n,loss"),
    "suffixes": "samples,err\n1e2,5e-1\n2.5k,.125\n10K,7E-2\n1.5M,0.004\n",
    "powers": "samples,err\n10^2,1/2\n2.5 x 10^3,1/8\n10**4,0.07\n1.5e+06,0.004\n",
    "superscripts": "n,error\n10\u00b2,0.5\n\uff12500,2\u207b\u00b3\n10\u2074,0.07\n1.5M,0.004\n",
    "percent signs": "n,error\n100,50%\n2500,12.5 %\n10000,7%\n1500000,0.4%\n",
    "percent in the header": "n,Error (%)\n100,50\n2500,12.5\n10000,7\n1500000,0.4\n",
    "accuracy": "n,accuracy\n100,0.5\n2500,0.875\n10000,0.93\n1500000,0.996\n",
    "accuracy in percent": "n,val_acc\n100,50\n2500,87.5\n10000,93\n1500000,99.6\n",
    "thousands commas": 'n,error\n100,0.5\n"2,500",0.125\n"10,000",0.07\n"1,500,000",0.004\n',
    "thousands points": "n;error\n100;0,5\n2.500;0,125\n10.000;0,07\n1.500.000;0,004\n",
    "thousands spaces": "n;error\n100;0,5\n2 500;0,125\n10\u00a0000;0,07\n1'500'000;0,004\n",
    "pandas index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "savetxt": "# " + CLEAN.replace(",", "   "),
    "markdown": "```\n| P | error |\n|---|---:|\n"
    + "".join(f"| {P} | {e} |\n" for P, e in zip(SIZES, ERRORS, strict=True))
    + "```\n",
    "unsorted": "P,error\n10000,0.07\n100,0.5\n1500000,0.004\n2500,0.125",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(table, form):
    (curve,) = validation.read_curves(table(SAME_TABLE[form])).curves
    assert curve.sizes.tolist() == SIZES
    assert curve.mean == pytest.approx(ERRORS, rel=1e-12)


@pytest.mark.parametrize(
    ("extra", "note"),
    [
        ("7000,\n", "no 'error': line 6"),
        ("7000,n/a\n", "no 'error': line 6"),
        ("\n0,0.9\n", "size of 0: line 7"),
        ("# rerun later\n", "comment: line 6"),
        ("P,error\n", "repeat of the header: line 6"),
        ("Total,0.699\n", "summary of other rows: line 6"),
    ],
)
def test_every_row_left_out_is_named(table, extra, note):
    reading = validation.read_curves(table(CLEAN + extra))
    assert reading.curves[0].sizes.tolist() == SIZES
    assert note in " ".join(reading.notes)


def test_conversions_are_reported(table):
    notes = " ".join(validation.read_curves(table(SAME_TABLE["accuracy in percent"])).notes)
    assert "percentage" in notes
    assert "error = 1 - accuracy" in notes
    reading = validation.read_curves(table("P;loss\n10;3,125\n20;2,741\n"))
    assert reading.curves[0].mean.tolist() == [3.125, 2.741]
    assert "decimal marks" in reading.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("P,error\n", "no rows"),
        ("100,0.5\n1000,0.2\n", "add a header"),
        ("P,remark\n1,good\n", "'P', 'remark'.*--error"),
        ("P,error,loss\n1,2,3\n", "'error', 'loss'.*--error"),
        ("log_tokens,loss\n2,3\n", "'log_tokens' seems to hold logarithms"),
        ("n,log10(error)\n2,3\n", "seems to hold logarithms.*--error"),
        ("n,P,error\n1,2,3\n", "'n', 'P'.*--size"),
        ("P,error,error\n1,2,3\n", r"'error', 'error \(2\)'"),
        (CLEAN + "7000,about 0.1\n", "'about 0.1' in column 'error', line 6"),
        (CLEAN + "7000,0,1\n", "line 6 has more cells"),
        (CLEAN + "7000,-0.1\n", "line 6, is negative"),
        (CLEAN + "7000,inf\n", "line 6, is not between"),
        (CLEAN + ",0.1\n", "line 6, has no 'P'"),
        (CLEAN + "7000,10%\n", "no % sign"),
        (CLEAN + '"7000,0.1\n', "quotes"),
        ("P,error\n100,0.5\n1.000,0.2\n", "'1.000' in column 'P', line 3.*thousands"),
        ("P;mse\n100;1,234\n200;987\n", "'1,234' in column 'mse', line 2.*thousands"),
        ("P,accuracy\n100,50\n200,120\n", "line 3, is an accuracy above"),
        ("P,seed,error\n1,0,0.5\n1,0,0.4\n", "lines 2, 3 have the same size and seed"),
        ("lr,P,error\n1,1,.5\n1,2,.4\n2,1,.3\n2,2,.2\n", "lines 2, 4 .* differ in 'lr'.*--by"),
        ("m,P,error\n8,1,.5\n8,2,.4\n#REF!,4,.3\n", "'#REF!' in column 'm', line 4"),
        ("P,error,stopped_by\n1,0.5,boredom\n", "'boredom' in column 'stopped_by', line 2"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        validation.read_curves(table(text))


def test_other_encodings_and_missing_files_get_a_remedy(table, tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        validation.read_curves(table("Größe" + CLEAN, encoding="cp1252"))
    with pytest.raises(InputError, match=r"runs\.csv does not exist"):
        validation.read_curves(tmp_path)


@pytest.mark.parametrize(("limit", "value"), [("rows", 3), ("bytes", 20), ("columns", 1), ("cells", 7)])
def test_limits_are_enforced(table, monkeypatch, limit, value):
    monkeypatch.setitem(refusals.LIMITS, limit, value)
    with pytest.raises(InputError, match="limit"):
        validation.read_curves(table(CLEAN))


@given(st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=5), st.booleans())
def test_numbers_survive_grouping_in_either_convention(values, european):
    texts = [f"{value:,.12f}".translate(str.maketrans(".,", ",." if european else ".,")) for value in values]
    assert parse_column(pd.Series(texts)).tolist() == [float(f"{value:.12f}") for value in values]


def test_arrays_frames_and_files_agree(table):
    frame = pd.DataFrame({"P": SIZES, "error": ERRORS})
    single = frame.astype("float32")
    for arguments in ((SIZES, ERRORS), (frame,), (frame.set_index("P"),), (dict(frame),), (single,)):
        assert validation.fit(*arguments).to_dict() == validation.fit(table(CLEAN)).to_dict()


def test_seeds_are_averaged_arithmetically():
    (curve,) = validation.read_curves([10, 20], [[0.1, 0.01], [0.5, np.nan], [0.3, 0.03]]).curves
    assert curve.mean == pytest.approx([0.3, 0.02])
    assert curve.standard_error == pytest.approx([0.2 / 3**0.5, 0.01])
    with pytest.raises(InputError, match=r"\(seeds, n\)"):
        validation.read_curves([10, 20], [0.1, 0.2, 0.3])


def labels(source, **options):
    return [curve.label for curve in validation.read_curves(source, **options).curves]


def test_columns_separate_curves_unless_they_follow_the_size(table):
    two = "Model,P,error\nbig net,1,.5\nbig\u00a0net,2,.4\n007,1,.3\n007,2,.2\n"
    assert labels(table(two)) == ["007", "big net"]
    assert labels(table("model,P,error\n\u00e9,1,.5\ne\u0301,2,.4\n")) == ["curve"]
    assert labels(table(two.replace("Model", "tag")), by="TAG") == ["007", "big net"]
    growing = validation.read_curves(table("model,width,P,error\nS,1,1,.5\nM,2,2,.4\nL,3,4,.3\n"))
    assert len(growing.curves) == 1
    assert growing.curves[0].confounders == ("width", "model")


def test_named_rows_of_one_size_are_never_pooled(table):
    assert labels(table("model,P,error\nnet,1,.5\nnet,2,.4\nchance,2,.9\nhuman,2,.1\n")) == [
        "chance",
        "human",
        "net",
    ]


def test_a_column_that_may_separate_curves_is_pointed_out(table):
    text = "lr,seed,P,error\n1,0,1,.5\n1,0,2,.4\n2,1,1,.3\n2,1,2,.2\n"
    assert "differ in 'lr'" in validation.read_curves(table(text)).notes[0]


def test_defaults_that_follow_the_grammar_stay_out_of_labels(planted):
    runs = pd.concat(planted(m).assign(n_c=m, v=m, width=10 * m, max_steps=m * m) for m in (10, 20))
    assert labels(runs) == ["m = 10", "m = 20"]
    assert labels(pd.concat([runs, runs.assign(width=7)]))[:2] == ["m = 10, width = 7", "m = 10, width = 100"]


def test_the_grammar_comes_from_columns_or_options(table):
    (curve,) = validation.read_curves(table("M;L;l;a;P;error\n8;3;2;1/2;1;0,5\n8;3;2;0,5;2;0,4\n")).curves
    assert curve.rhm == RHM(m=8, L=3, layer=2, a="1/2")
    (curve,) = validation.read_curves(table(CLEAN), m=8, L=3).curves
    assert (curve.rhm.m, curve.rhm.L, curve.known_rhm) == (8, 3, None)
    with pytest.raises(InputError, match="contradicts"):
        validation.read_curves(table("m,P,error\n8,1,0.5\n"), m=9)
    with pytest.raises(InputError, match="without m"):
        validation.read_curves(table(CLEAN), L=3)
    with pytest.raises(InputError, match="layer = 3 is above L = 2"):
        validation.read_curves(table(CLEAN), m=8, layer=3)

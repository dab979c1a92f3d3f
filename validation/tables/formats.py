"""One reader for each ending of a file. None of them loads a pickle."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from zipf_rhm.errors import InputError
from zipf_rhm.validation.tables.names import size_rank
from zipf_rhm.validation.tables.refusals import LIMITS, require_within
from zipf_rhm.validation.tables.text import HeaderScore, from_sheets, from_text

NOT_BLANK = re.compile(r"\S")
PICKLES = (".pkl", ".pickle", ".h5", ".hdf", ".hdf5", ".pt", ".pth", ".joblib")


def open_zipped(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    # Finder adds a hidden twin of each file.
    files = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files: unpack it, and give the table.")
    return archive.open(files[0])


COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": open_zipped,
}


def read_text(path: Path) -> str:
    opener = COMPRESSED.get(path.suffix.lower(), partial(open, mode="rb"))
    with opener(path) as file:
        # Excel's "Unicode Text" and PowerShell's > write UTF-16, and declare it in the first two bytes.
        wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig").read(LIMITS["bytes"] + 1)
    require_within("bytes", len(text))
    return text


def json_documents(text: str) -> Iterator[Any]:
    """One document, or one on each line: people save both under either ending."""
    decode, end = json.JSONDecoder().raw_decode, 0
    while start := NOT_BLANK.search(text, end):
        document, end = decode(text, start.start())
        yield document


def read_json(path: Path) -> pd.DataFrame:
    """Records, columns, pandas' other orientations, or an object around one list of records."""
    documents = list(json_documents(read_text(path)))
    data = documents[0] if len(documents) == 1 else documents
    if isinstance(data, dict) and {"columns", "data"} <= data.keys():
        return pd.DataFrame(data["data"], columns=data["columns"])
    if isinstance(data, dict):
        return from_object(data)
    if not isinstance(data, list) or not data or isinstance(data[0], dict):
        return pd.DataFrame(data)
    if isinstance(data[0], list) and all(isinstance(cell, str) for cell in data[0]):
        return pd.DataFrame(data[1:], columns=data[0])
    # TensorBoard's download has no names. Its first column is the time, in seconds since 1970.
    if (table := pd.DataFrame(data)).shape[1] == 3 and table[0].between(1e9, 1e10).all():
        return table.set_axis(["Wall time", "Step", "Value"], axis=1)
    raise ValueError("its rows have no names")


def from_object(data: dict[str, Any]) -> pd.DataFrame:
    lists = {name: value for name, value in data.items() if isinstance(value, list) and value}
    records = {name: pd.DataFrame(value) for name, value in lists.items() if isinstance(value[0], dict)}
    if records:
        table = pd.concat(records, names=["series", None])
        return table if len(records) > 1 else table.reset_index(drop=True)
    if all(name.isdigit() for name in data):
        table = pd.DataFrame.from_dict(data, orient="index")
    else:
        table = pd.DataFrame(lists or data)
    # The keys of {"100": 0.5, "1000": 0.2} are sizes. Those that pandas writes number the rows.
    keys = pd.to_numeric(table.index.to_series(), errors="coerce")
    has_sizes = any(dtype.kind == "i" for dtype in table.dtypes) or any(size_rank(str(c)) == 0 for c in table)
    return (
        table.rename_axis("size")
        if not has_sizes and keys.min() > 0 and keys.max() > 10 * len(keys)
        else table
    )


def read_sheets(path: Path, engine: Any = "openpyxl") -> dict[Any, pd.DataFrame]:
    return pd.read_excel(
        path, None, engine=engine, header=None, dtype=object, keep_default_na=False, na_values=[""]
    )


# The reader, and the package that it needs.
READERS: dict[str, tuple[Callable[[Path], Any], str]] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), (read_json, "")),
    **dict.fromkeys((".xlsx", ".xlsm"), (read_sheets, "openpyxl")),
    **dict.fromkeys((".xls", ".ods"), (partial(read_sheets, engine="calamine"), "python-calamine")),
    **dict.fromkeys((".parquet", ".pq"), (pd.read_parquet, "pyarrow")),
    ".feather": (pd.read_feather, "pyarrow"),
    ".dta": (pd.read_stata, ""),
    ".xml": (partial(pd.read_xml, parser="etree"), ""),
}


def read_file(path: Path, score: HeaderScore, notes: list[str]) -> pd.DataFrame:
    """A file of any unknown ending is taken for delimited text."""
    if not path.exists():
        raise InputError(f"{path} does not exist: give a table, or a folder that a sweep wrote.")
    require_within("bytes", path.stat().st_size)
    compressed = path.suffix.lower() in COMPRESSED
    ending = (path.with_suffix("") if compressed else path).suffix.lower()
    if ending in PICKLES:
        raise InputError(
            f"{path} is not opened, since a {ending} file can run code: save the table as CSV or Parquet."
        )
    read, package = READERS.get(ending, (read_text, ""))
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a workbook's styles
            content = read(path)
    except (InputError, PermissionError, MemoryError):
        raise
    except ImportError:
        raise InputError(
            f"reading {path.name} needs the package {package}: pip install {package}, or save it as CSV."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text: save it as 'CSV UTF-8', or as one of {', '.join(READERS)}."
        ) from None
    except Exception as error:  # each library has its own exceptions for a damaged file
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"{path} is not a valid {ending or 'text'} file ({reason}): export it again."
        ) from None
    if isinstance(content, str):
        return from_text(content, score, notes)
    return from_sheets(content, score, notes) if isinstance(content, dict) else numbered(content, 1)


def numbered(frame: pd.DataFrame, start: int) -> pd.DataFrame:
    """`frame` with a named index as columns, and its rows numbered."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return frame.set_axis(pd.RangeIndex(start, start + len(frame), name="row"))

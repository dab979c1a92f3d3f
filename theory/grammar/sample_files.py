"""Samples in formats that other programs read."""

import json
import shutil
from decimal import Decimal
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from zipf_rhm.arrays import IntArray
from zipf_rhm.errors import InputError, require_choice, require_memory
from zipf_rhm.files import StrPath, atomic_writer
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.trees import Trees

MAX_LENGTH = 2**18  # a row of the CSV file then has 786,430 columns


def _named_arrays(trees: Trees) -> dict[str, IntArray]:
    hidden = {f"symbols_{l}": level for l, level in enumerate(trees.symbols[1:-1], 1)}
    ranks = {f"ranks_{l}": level for l, level in enumerate(trees.ranks, 1)}
    return {"tokens": trees.tokens, "labels": trees.labels} | hidden | ranks


def _write_npz(file: IO[bytes], grammar: Grammar, P: int, seed: int) -> None:
    arrays: dict[str, Any] = {f"rules_{l}": table for l, table in enumerate(grammar.rules, 1)}
    arrays |= _named_arrays(grammar.sample(P, seed))
    np.savez(
        file, **arrays, probabilities=grammar.rhm.probabilities, grammar=grammar.to_json(), seed=str(seed)
    )


def _write_json(file: IO[bytes], grammar: Grammar, P: int, seed: int) -> None:
    arrays = {name: array.tolist() for name, array in _named_arrays(grammar.sample(P, seed)).items()}
    # A grammar document with more fields, so that Grammar.load reads it.
    file.write(json.dumps(json.loads(grammar.to_json()) | {"seed": seed} | arrays).encode())


def _write_csv(file: IO[bytes], grammar: Grammar, P: int, seed: int) -> None:
    for number, trees in enumerate(grammar.sample_blocks(P, seed)):
        arrays = _named_arrays(trees)
        if number == 0:
            names = (
                [name] if array.ndim == 1 else [f"{name}_{place}" for place in range(array.shape[1])]
                for name, array in arrays.items()
            )
            file.write(",".join(name for group in names for name in group).encode() + b"\n")
        # One format for the whole block is several times faster than np.savetxt.
        cells = np.column_stack(list(arrays.values()))
        file.write((b",".join([b"%d"] * cells.shape[1]) + b"\n") * len(cells) % tuple(cells.ravel().tolist()))


def load_sampled_grammar(path: StrPath) -> Grammar:
    """The grammar of a file that `export_sample` or `Grammar.save` wrote."""
    match Path(path).suffix.lower():
        case ".npz":
            try:
                with np.load(path) as arrays:
                    return Grammar.from_dict(json.loads(str(arrays["grammar"])))
            except (KeyError, ValueError, TypeError, EOFError, BadZipFile):
                raise InputError(
                    f"{path} holds no grammar: give a file that zipf-rhm sample wrote."
                ) from None
        case ".csv":
            return Grammar.load(Path(path).with_suffix(".grammar.json"))
        case _:
            return Grammar.load(path)


WRITERS = {".npz": _write_npz, ".json": _write_json, ".csv": _write_csv}


def _require_room(rhm: RHM, P: int, path: Path) -> None:
    """Refuse, before anything is written, a sample that the memory or the disk would not hold."""
    if rhm.length > MAX_LENGTH:
        raise InputError(
            f"sentences of {rhm.s}^{rhm.L} tokens are above the limit of {MAX_LENGTH}: lower s or L."
        )
    what, ending = f"a sample of P = {Decimal(P):.3g}", path.suffix.lower()
    # Each kind of number, by how many a sentence has and how many values it takes.
    kinds = ((rhm.length + rhm.nodes - 1, rhm.v), (1, rhm.n_c), (rhm.nodes, rhm.m))
    numbers, digits = sum(n for n, _ in kinds), sum(n * len(str(values - 1)) for n, values in kinds)
    disk, memory = {
        ".npz": (8 * numbers, 8 * numbers),
        ".json": (digits + 2 * numbers + 4 * (2 * rhm.L + 1), 60 * numbers + 80 * (2 * rhm.L + 1)),
        ".csv": (digits + numbers, 0),
    }[ending]
    free = shutil.disk_usage(next(folder for folder in path.resolve().parents if folder.exists())).free
    if P * disk > free:
        raise InputError(
            f"{what} takes up to {Decimal(P * disk) / 10**9:.3g} GB as {ending}, but {free / 1e9:.3g} GB of "
            "the disk are free: lower P, or stream sentences with Grammar.sample_blocks."
        )
    require_memory(f"{what} as {ending}", P * memory, "lower P, or write .csv")


def export_sample(
    grammar: Grammar, P: int, seed: int, path: StrPath, *, overwrite: bool = False
) -> list[Path]:
    """Write `grammar.sample(P, seed)` and the grammar, in the format that `path` ends in. Return the files.

    A CSV file has the grammar beside it, as NAME.grammar.json.
    """
    files = [Path(path)]
    require_choice("the file ending", ending := files[0].suffix.lower(), WRITERS)
    _require_room(grammar.rhm, P, files[0])
    if ending == ".csv":
        files.append(beside := files[0].with_suffix(".grammar.json"))
        # Checked first, so that a refusal never leaves sentences beside another grammar.
        if not overwrite and beside.exists() and Grammar.load(beside) != grammar:
            raise InputError(f"{beside} holds another grammar: choose another name, or pass --overwrite.")
    with atomic_writer(files[0], overwrite=overwrite) as file:
        WRITERS[ending](file, grammar, P, seed)
    if ending == ".csv":
        grammar.save(files[1])
    return files

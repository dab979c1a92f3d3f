"""CPU time to read large tables into curves, beside plain `pandas.read_csv`.

python benchmarks/tables.py [--rows N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from zipf_rhm import validation


def runs(rows: int) -> pd.DataFrame:
    """20 models at 50 sizes, with as many seeds as make up `rows`."""
    levels = [[f"net {i}" for i in range(20)], np.geomspace(100, 1e7, 50).astype(int), range(rows // 1000)]
    table = pd.MultiIndex.from_product(levels, names=["model", "P", "seed"]).to_frame(index=False)
    return table.assign(error=table["P"] ** -0.5 * np.random.default_rng(0).lognormal(0, 0.05, len(table)))


def log(rows: int) -> pd.DataFrame:
    """A tracker's log of one run: every row has a size of its own."""
    step, noise = np.arange(1, rows + 1), np.random.default_rng(0).lognormal(0, 0.05, rows)
    return pd.DataFrame(
        {"Wall time": 1.7e9 + step / 3, "Step": step, "lr": 1 / step, "loss": noise / step**0.3}
    )


def seconds(work: Callable[..., object], source: object) -> float:
    start = time.process_time()
    work(source)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    table = runs(rows := parser.parse_args().rows)
    validation.read_curves(runs(1000))
    print(f"DataFrame: {seconds(validation.read_curves, table):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame, separator, mark in (
            ("CSV", table, ",", "."),
            ("CSV with decimal commas", table, ";", ","),
            ("log of one run", log(rows), ",", "."),
        ):
            frame.to_csv(path, sep=separator, decimal=mark, index=False)
            ours = seconds(validation.read_curves, path)
            start = time.process_time()
            pd.read_csv(path, sep=separator, decimal=mark)
            print(f"{name}: {ours:.2f} s (pandas.read_csv: {time.process_time() - start:.2f} s)")


if __name__ == "__main__":
    main()

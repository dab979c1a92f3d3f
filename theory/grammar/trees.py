"""Sentences with their derivations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from zipf_rhm.arrays import BoolArray, IntArray


@dataclass(frozen=True, eq=False)
class Trees:
    """P sentences, with every hidden symbol and rule.

    `symbols[l]` is (P, s^(L-l)): level 0 holds the tokens and level L the label. `ranks[l - 1]` has the same
    shape and gives the rule applied to each symbol of level l, counted from 0 (the paper's k - 1).
    After parsing, both are -1 at and above a tuple that is no rule.
    """

    symbols: tuple[IntArray, ...]
    ranks: tuple[IntArray, ...]

    @property
    def tokens(self) -> IntArray:
        return self.symbols[0]

    @property
    def labels(self) -> IntArray:
        return self.symbols[-1][:, 0]

    @property
    def valid(self) -> BoolArray:
        """Which sentences the rules can derive."""
        return self.labels >= 0

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: Any) -> Trees:
        rows = [rows] if isinstance(rows, int) else rows
        return Trees(tuple(level[rows] for level in self.symbols), tuple(k[rows] for k in self.ranks))

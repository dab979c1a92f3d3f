"""One grammar: sampling, enumerating and parsing its sentences."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.errors import InputError, require_memory
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.files import StrPath, read_document, stamp, write_text
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.trees import Trees

FORMAT_VERSION = 1
# Part of a stored run's name: raise it whenever a seed starts to give other sentences.
SAMPLER_VERSION = 1
MAX_LENGTH = 2**24
BLOCK_TOKENS = 2**18

Seed = int | np.integer[Any] | np.random.SeedSequence


class Grammar:
    """Rule tables for an `RHM`: `rules[l - 1][parent, rank]` is an s-tuple of symbols of level l - 1."""

    def __init__(self, rhm: RHM, rules: Sequence[ArrayLike]) -> None:
        if len(rules) != rhm.L:
            raise InputError(f"there are {len(rules)} rule tables: give one for each of {rhm.L} layers.")
        self.rhm = rhm
        self.rules = tuple(self._symbols(f"layer {l}", table).copy() for l, table in enumerate(rules, 1))
        for l, table in enumerate(self.rules, 1):
            if table.shape != (shape := (rhm.parents(l), rhm.m, rhm.s)):
                raise InputError(f"the rules of layer {l} have shape {table.shape}: give {shape}.")
            if (np.diff(np.sort(self.encode(table), axis=None)) == 0).any():
                raise InputError(f"two rules of layer {l} produce the same tuple: make them distinct.")
            table.flags.writeable = False

    def _symbols(self, name: str, values: ArrayLike) -> IntArray:
        try:
            array = np.asarray(values)
        except ValueError:
            raise InputError(f"the rows of {name} differ in length: give a rectangular array.") from None
        if array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= self.rhm.v):
            raise InputError(f"{name} must hold integers from 0 to v - 1 = {self.rhm.v - 1}.")
        return array.astype(np.int64, copy=False)

    def encode(self, tuples: IntArray) -> IntArray:
        """Number the s-tuples along the last axis as base-v integers, most significant digit first."""
        codes = tuples[..., 0]
        for slot in range(1, self.rhm.s):
            codes = codes * self.rhm.v + tuples[..., slot]
        return codes

    def expand(self, parents: IntArray, ranks: Sequence[IntArray]) -> Trees:
        """Apply the rules `ranks` (shaped as `Trees.ranks`) to labels, or to symbols of level len(ranks)."""
        m, s = self.rhm.m, self.rhm.s
        symbols: list[IntArray] = [parents.reshape(ranks[-1].shape)]
        for table, k in zip(self.rules[: len(ranks)][::-1], ranks[::-1], strict=True):
            children = table.reshape(-1, s).take(symbols[-1] * m + k, axis=0)
            symbols.append(children.reshape(len(k), k.shape[1] * s))
        return Trees(tuple(symbols[::-1]), tuple(ranks))

    def sample(self, P: int, seed: Seed = 0) -> Trees:
        """Draw P sentences with replacement. They are the start of any larger sample with this seed."""
        P, rhm = as_integer("P", P, 0), self.rhm
        blocks = self.sample_blocks(P, seed)
        require_memory(
            f"a sample of P = {P:.3g}", 8.0 * P * (rhm.length + 2 * rhm.nodes), "lower P or use sample_blocks"
        )
        symbols = tuple(np.empty((P, rhm.choices(l)), np.int64) for l in range(rhm.L + 1))
        ranks = tuple(np.empty_like(level) for level in symbols[1:])
        start = 0
        for block in blocks:
            for whole, part in zip(symbols + ranks, block.symbols + block.ranks, strict=True):
                whole[start : start + len(block)] = part
            start += len(block)
        return Trees(symbols, ranks)

    def sample_blocks(self, P: int, seed: Seed = 0, rows: int | None = None) -> Iterator[Trees]:
        """`sample(P, seed)`, in blocks of `rows` sentences."""
        P, step = as_integer("P", P, 0), self._block_rows(rows)
        stream = seed if isinstance(seed, np.random.SeedSequence) else as_integer("seed", seed, 0)
        rng = np.random.default_rng(stream)
        return (self._draw(min(step, P - start), rng) for start in range(0, P, step))

    def _block_rows(self, rows: int | None) -> int:
        if self.rhm.length > MAX_LENGTH:
            raise InputError(
                f"sentences of {self.rhm.s}^{self.rhm.L} tokens are longer than {MAX_LENGTH}: lower s or L."
            )
        return rows or max(1, BLOCK_TOKENS // self.rhm.length)

    def _by_layer(self, nodes: NDArray[Any]) -> list[NDArray[Any]]:
        """Split (P, nodes) into one array per layer, from layer 1 up."""
        return np.split(nodes, np.cumsum([self.rhm.choices(l) for l in range(1, self.rhm.L)], dtype=int), 1)

    def _draw(self, P: int, rng: np.random.Generator) -> Trees:
        # One row of uniform numbers per sentence, so that a sentence does not depend on P or the blocks.
        u = rng.random((P, 1 + self.rhm.nodes))
        ranks = [
            _invert(f, part) for f, part in zip(self.rhm.probabilities, self._by_layer(u[:, 1:]), strict=True)
        ]
        return self.expand((u[:, 0] * self.rhm.n_c).astype(np.int64), ranks)

    @cached_property
    def sentence_count(self) -> int:
        """The number of sentences with a positive probability."""
        self._block_rows(None)
        used = [int(np.count_nonzero(f)) for f in self.rhm.probabilities]
        return self.rhm.n_c * math.prod(int(m ** self.rhm.choices(l)) for l, m in enumerate(used, 1))

    def sentence_blocks(self, rows: int | None = None) -> Iterator[Trees]:
        """Every sentence with a positive probability, once, in blocks of `rows`."""
        rhm, step = self.rhm, self._block_rows(rows)
        if self.sentence_count >= 2**63:
            raise InputError(f"{rhm} has over 2^63 sentences, too many to list: sample it instead.")
        used = [np.flatnonzero(f) for f in rhm.probabilities]
        radices = [len(k) for l, k in enumerate(used, 1) for _ in range(rhm.choices(l))]
        for start in range(0, self.sentence_count, step):
            number = np.arange(start, min(start + step, self.sentence_count))
            digits = np.empty((len(number), rhm.nodes), np.int64)
            for node, radix in enumerate(radices):
                number, digits[:, node] = np.divmod(number, radix)
            yield self.expand(number, [k[d] for k, d in zip(used, self._by_layer(digits), strict=True)])

    def parse(self, tokens: ArrayLike) -> Trees:
        """Recover the hidden symbols and ranks of (P, s^L) tokens, or of one sentence."""
        level = np.atleast_2d(self._symbols("tokens", tokens))
        if level.ndim != 2 or level.shape[1] != self.rhm.length:
            raise InputError(f"tokens have shape {level.shape}: give (P, {self.rhm.length}).")
        symbols, ranks = [level], []
        for table in self.rules:
            codes = self.encode(table).ravel()
            order = codes.argsort()
            tuples = level.reshape(len(level), level.shape[1] // self.rhm.s, self.rhm.s)
            wanted = self.encode(tuples)
            rule = order[np.minimum(codes[order].searchsorted(wanted), len(codes) - 1)]
            found = (codes[rule] == wanted) & (tuples >= 0).all(axis=2)
            level, rank = (np.where(found, part, -1) for part in np.divmod(rule, self.rhm.m))
            symbols.append(level)
            ranks.append(rank)
        return Trees(tuple(symbols), tuple(ranks))

    def probability(self, sentences: Trees | ArrayLike, *, exact: bool = False) -> NDArray[Any]:
        """The probability of each sentence (0 if the rules cannot derive it); fractions if `exact`."""
        trees = sentences if isinstance(sentences, Trees) else self.parse(sentences)
        layers = self.rhm.exact_probabilities if exact else self.rhm.probabilities
        if layers is None:
            raise InputError(f"{self.rhm.law_label} gives irrational probabilities: leave out exact=True.")
        result: NDArray[Any] = trees.valid * np.array(
            Fraction(1, self.rhm.n_c) if exact else 1 / self.rhm.n_c
        )
        for f, k in zip(layers, trees.ranks, strict=True):
            result = result * np.asarray(f)[k].prod(axis=1)
        return result

    def to_root_first(self) -> dict[int, IntArray]:
        """The tables as the authors' code keeps them: key 0 expands the label."""
        return {depth: table.copy() for depth, table in enumerate(self.rules[::-1])}

    @classmethod
    def from_root_first(cls, rhm: RHM, rules: Mapping[int, ArrayLike] | Sequence[ArrayLike]) -> Self:
        """The inverse of `to_root_first`; it also takes a list, and tensors."""
        return cls(rhm, [rules[depth] for depth in reversed(range(len(rules)))])

    def to_dict(self) -> dict[str, Any]:
        return {"rhm": self.rhm.to_dict(), "rules": [table.tolist() for table in self.rules]}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls(RHM(**fields["rhm"]), fields["rules"])
        except (KeyError, TypeError) as error:
            raise InputError(f"the stored grammar is damaged ({error}): restore its file.") from None

    def to_json(self) -> str:
        return json.dumps(stamp("grammar", FORMAT_VERSION) | self.to_dict())

    def save(self, path: StrPath) -> None:
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls.from_dict(read_document(path, "grammar", FORMAT_VERSION))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Grammar)
            and self.rhm == other.rhm
            and all(map(np.array_equal, self.rules, other.rules))
        )

    def __repr__(self) -> str:
        return f"<Grammar of {self.rhm}>"


def _invert(f: FloatArray, u: FloatArray) -> IntArray:
    """Ranks of law `f` from uniform numbers."""
    if f.min() == f.max():
        return (u * len(f)).astype(np.int64)
    cumulative = f.cumsum()
    return np.searchsorted(cumulative / cumulative[-1], u, side="right")

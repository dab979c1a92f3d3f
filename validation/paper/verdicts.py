"""What a reproduction found, as text, Markdown and JSON."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from zipf_rhm.files import stamp
from zipf_rhm.validation.fitting.comparison import Score
from zipf_rhm.validation.paper.criteria import Finding, combined


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def _tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.outcome for finding in findings)
    words = {"holds": "hold", "fails": "fail", "undecided": "undecided", "not testable": "not testable"}
    return ", ".join(
        f"{count} {outcome if count == 1 else plural}"
        for outcome, plural in words.items()
        if (count := counts[outcome])  # type: ignore[index]
    )


def _row(test: Finding) -> tuple[str, ...]:
    claimed = f"{test.low:.3g} to {test.high:.3g}" if math.isfinite(test.high) else f"above {test.low:.3g}"
    estimate = str(test.estimate or "none")
    return f"L = {test.L}; {test.case}", test.quantity, estimate, claimed, test.outcome, test.note


def _as_json(test: Finding) -> dict[str, Any]:
    fields = asdict(test) | {"high": None if math.isinf(test.high) else test.high}
    return {"verdict": fields.pop("outcome")} | fields


@dataclass(frozen=True, repr=False)
class Reproduction:
    """`print` it for the verdicts. `scores` is empty unless the figure `scores` was asked for."""

    scale: str
    remark: str
    figures: dict[str, Path]
    captions: dict[str, str]
    claims: dict[str, list[Finding]]
    scores: dict[str, Score]
    notes: list[str]

    def verdict_table(self) -> str:
        """Of the claims that the chosen figures test."""
        tested = {claim: tests for claim, tests in self.claims.items() if tests}
        depths = sorted({test.L for tests in tested.values() for test in tests})
        rows = (
            (claim, combined(tests), *(_tally([test for test in tests if test.L == L]) for L in depths))
            for claim, tests in tested.items()
        )
        return markdown_table(("Claim", "Verdict", *(f"Tests at L = {L}" for L in depths)), rows)

    def score_table(self) -> str:
        rows = (
            (f"`{name}`", f"{found.rms:.3f}", f"{found.bias:+.2f}", found.points, found.zeros)
            for name, found in sorted(self.scores.items(), key=lambda item: item[1].rms or 0)
        )
        return markdown_table(
            ("Curve", "RMS of ln(predicted / measured)", "Mean", "Points", "Predicts 0"), rows
        )

    def to_markdown(self) -> str:
        parts = ["# Reproduction", repr(self)]
        parts += [
            f"## Figure {name}\n\n![Figure {name}](figures/{path.name})\n\n{self.captions[name]}"
            for name, path in self.figures.items()
        ]
        header = ("Case", "Quantity", "Estimate [95%]", "Claimed", "Test", "Note")
        parts += [
            f"## {claim}\n\n{markdown_table(header, map(_row, tests))}"
            for claim, tests in self.claims.items()
            if tests
        ]
        return "\n\n".join(parts) + "\n"

    def to_dict(self) -> dict[str, Any]:
        return stamp("reproduction", 1) | {
            "scale": self.scale,
            "remark": self.remark,
            "notes": self.notes,
            "figures": {name: str(path) for name, path in self.figures.items()},
            "claims": [
                {
                    "claim": claim,
                    "verdict": combined(tests) if tests else None,
                    "tests": list(map(_as_json, tests)),
                }
                for claim, tests in self.claims.items()
            ],
            "scores": {name: asdict(found) for name, found in self.scores.items()},
        }

    def __repr__(self) -> str:
        verdicts = [self.verdict_table()] if any(self.claims.values()) else []
        scores = [self.score_table()] if self.scores else []
        return "\n\n".join([*verdicts, *scores, self.remark, *self.notes])

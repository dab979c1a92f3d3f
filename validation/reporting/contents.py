"""What a report holds."""

from dataclasses import dataclass
from pathlib import Path

from zipf_rhm.validation.fitting.findings import Findings
from zipf_rhm.validation.tables.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class Contents(Findings):
    """The findings, with how their table was read and where it came from."""

    reading: Reading
    source: Path | None

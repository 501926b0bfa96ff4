"""Which sequences have which challenge, such as fast motion, as the benchmarks' authors labelled them.

The labels are those of LaSOT's and TNL2K's toolkits, and for OTB those that pytracking has.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple


class Attribute(NamedTuple):
    """`members` are places in the list of sequences that was asked about."""

    code: str
    name: str
    members: list[int]


def attributes(benchmark: str, sequences: list[str]) -> list[Attribute]:
    """Those that some of the sequences have, in the toolkit's order."""
    path = Path(__file__).with_name(f"{benchmark}.json")
    if not path.exists():
        return []
    facts = json.loads(path.read_bytes())
    codes = [facts["sequences"].get(re.sub("[ &]", "", name), "").split() for name in sequences]  # as in TNL2K's list
    found = (
        Attribute(code, name, [at for at, own in enumerate(codes) if code in own])
        for code, name in facts["names"].items()
    )
    return [each for each in found if each.members]

"""What each result that we wrote was made from, so that none is stale, and none is mixed with another tracker's."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from builders.common.files import write_atomically

FOLDER = ".inputs"


@dataclass(frozen=True)
class Receipt:
    """Attributes:
    text: The granularity or control.
    updates: Each frame at which the tracker was given a text, with that text.
    boxes: The digest of the sequence's true boxes.
    files: The tracker's code and weights, with a digest of each.
    """

    text: str = ""
    oracle_assisted: bool = False
    updates: list[list[Any]] = field(default_factory=list)
    boxes: str = ""
    files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Path) -> "Receipt | None":
        """None for another program's result. One of 0.2 or earlier is blank."""
        try:
            return cls(**json.loads(_path(result).read_bytes()))
        except OSError:
            return None
        except (ValueError, TypeError):
            return cls()

    def write(self, result: Path) -> None:
        write_atomically(_path(result), json.dumps(asdict(self)))


def _path(result: Path) -> Path:
    return result.parent / FOLDER / result.stem

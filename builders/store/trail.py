"""The boxes that a model followed one sequence's target to. They can be made again, so they have no format version."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from builders.common.files import write_atomically
from builders.media.geometry import Box


@dataclass
class Trail:
    """Attributes:
    inputs: The digest of the given boxes, some frames and the recipe's part.
    look: Of those frames' files. While it holds, they are not read again.
    boxes: By frame, as the sequence's own are; None where the target is lost or absent.
    """

    inputs: str = ""
    look: str = ""
    boxes: dict[int, Box | None] = field(default_factory=dict)
    done: bool = False

    @classmethod
    def read(cls, path: Path) -> "Trail":
        """Empty if the file is missing or damaged."""
        try:
            stored = json.loads(path.read_bytes())
            return cls(**stored | {"boxes": {int(frame): box and tuple(box) for frame, box in stored["boxes"].items()}})
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self), separators=(",", ":")))

"""Notes of the sequences that generation has set out to do, so that a build can tell a whole run from a part."""

import json
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from builders.store.record import Record


class Pending(NamedTuple):
    """One such note.

    Attributes:
        root, footage, target: Where the sequence was found, if that is known.
        outdated: The `look` of the record that was found wanting, if there was one.
        boxes: Format 1 noted only the digest of the boxes that were to be described.
    """

    name: str
    root: str = ""
    footage: str = ""
    outdated: str | None = None
    boxes: str = ""
    target: str = ""

    @classmethod
    def read(cls, path: Path) -> "Pending":
        content = path.read_text(errors="replace")
        try:
            return cls(**json.loads(content))
        except (ValueError, TypeError):
            return cls(unquote(path.stem), boxes=content)

    def encode(self) -> str:
        return json.dumps(self._asdict())

    def done_in(self, record: Record | None) -> bool:
        """A copied shard's notes also name what other shards have since finished."""
        if record is None or not record.header.complete:
            return False
        return record.header.look != self.outdated and self.boxes in ("", record.header.digest)

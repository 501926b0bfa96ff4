"""People's decisions about a run. Files are only ever added, and named by their content, so runs merge in any order."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from more_itertools import chunked
from pydantic import AwareDatetime, BaseModel

from builders.benchmarks.sequence import Key
from builders.common.files import children, write_atomically
from builders.store.corrections import Verdict, parse

FOLDER = "_history"  # no benchmark's name begins with an underscore
VERDICTS_A_FILE = 5000

Membership = Literal["removed", "kept", "auto"]


class Birth(BaseModel):
    """A run's identity. A merged run has those of all its parts."""

    run: str
    time: AwareDatetime


class Threshold(BaseModel):
    """A `value` of None is the default."""

    name: str
    value: float | None
    time: AwareDatetime


class CardSetting(BaseModel):
    """One of `cards.owner`'s. An empty `value` clears it."""

    name: str
    value: str
    time: AwareDatetime


class MembershipChange(BaseModel):
    """Whether a sequence is published. With `auto`, it is while its footage is there."""

    key: Key
    membership: Membership
    time: AwareDatetime


class History(BaseModel):
    births: list[Birth] = []
    thresholds: list[Threshold] = []
    choices: list[MembershipChange] = []
    verdicts: list[Verdict] = []
    card: list[CardSetting] = []

    @classmethod
    def read(cls, run: Path) -> "History":
        return cls.joined(parse(cls, path, "history file") for path in children(run / FOLDER) if path.suffix == ".json")

    @classmethod
    def joined(cls, parts: Iterable["History"]) -> "History":
        whole = cls()
        for part in parts:
            for name in cls.model_fields:
                getattr(whole, name).extend(getattr(part, name))
        return whole.model_copy(update={"verdicts": list(dict.fromkeys(whole.verdicts))})

    def add_to(self, run: Path) -> None:
        parts = [History(verdicts=some) for some in chunked(self.verdicts, VERDICTS_A_FILE)]
        for part in (*parts, self.model_copy(update={"verdicts": []})):
            if (content := part.model_dump_json(indent=1, exclude_defaults=True)) != "{}":
                name = hashlib.sha256(content.encode()).hexdigest()[:16]
                write_atomically(run / FOLDER / f"{name}.json", content + "\n")

    def now(self) -> datetime:
        """Later than every setting so far, even if another machine's clock was ahead."""
        times = [each.time for settings in (self.thresholds, self.choices, self.card) for each in settings]
        return max([datetime.now(UTC), *(time + timedelta(microseconds=1) for time in times)])

    @property
    def identities(self) -> list[str]:
        """The oldest first."""
        return [birth.run for birth in sorted(self.births, key=lambda birth: (birth.time, birth.run))]

    @property
    def threshold_values(self) -> dict[str, float]:
        newest = {each.name: each.value for each in sorted(self.thresholds, key=lambda e: (e.time, str(e.value)))}
        return {name: value for name, value in newest.items() if value is not None}

    @property
    def card_values(self) -> dict[str, str]:
        return {each.name: each.value for each in sorted(self.card, key=lambda e: (e.time, e.value))}

    @property
    def memberships(self) -> dict[Key, Membership]:
        return {each.key: each.membership for each in sorted(self.choices, key=lambda e: (e.time, e.membership))}

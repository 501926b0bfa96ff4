"""The text in force at each frame of a sequence. One file, no dependencies, Python 3.8 or later.

`python -m builders export` puts a copy beside the text. Import it from there:

    from dtllm_texts import load

    texts = load("lasot", "test", "dense_concise")
    texts.text_at("airplane-1", 250)    # the text of frame 200
    texts.updates("airplane-1")         # [(0, "..."), (100, "..."), ...]

Frames count from 0 within the annotated range.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from pathlib import Path


def squeeze(name: str) -> str:
    """Toolkits differ in case and punctuation: `Skating2_1`, `skating2-1`."""
    return re.sub(r"[-_. &]", "", name).lower()


class Texts:
    """One granularity of one split. `aliases` maps other names, squeezed, to those of `timelines`.

    `exact` is for names that no toolkit respells: of your own footage, `cam_11` is not `cam_1_1`.
    """

    def __init__(
        self, timelines: dict[str, list[tuple[int, str]]], aliases: dict[str, str] | None = None, exact: bool = False
    ) -> None:
        self._timelines = {name: sorted((frame, text) for frame, text in pairs) for name, pairs in timelines.items()}
        self._frames = {name: [frame for frame, _ in pairs] for name, pairs in self._timelines.items()}
        squeezed: dict[str, list[str]] = {}
        for name in () if exact else timelines:
            squeezed.setdefault(squeeze(name), []).append(name)
        self._names = {short: names[0] for short, names in squeezed.items() if len(names) == 1}
        self._names.update(aliases or {})
        self._names = {short: name for short, name in self._names.items() if name in timelines}

    def __contains__(self, sequence: str) -> bool:
        return sequence in self._timelines or squeeze(sequence) in self._names

    def sequences(self) -> list[str]:
        return list(self._timelines)

    def updates(self, sequence: str) -> list[tuple[int, str]]:
        """Each (frame, text) at which the text changes, in order."""
        return list(self._timelines[self.name(sequence)])

    def text_at(self, sequence: str, frame: int) -> str | None:
        """The latest text at or before `frame`; None if there is none yet. Never a later frame's."""
        name = self.name(sequence)
        count = bisect_right(self._frames[name], frame)
        return self._timelines[name][count - 1][1] if count else None

    def name(self, sequence: str) -> str:
        """The dataset's own spelling of a name."""
        if sequence not in self:
            raise KeyError(f"there is no text for the sequence {sequence!r}")
        return sequence if sequence in self._timelines else self._names[squeeze(sequence)]


def load(benchmark: str, split: str, granularity: str, folder: str | Path | None = None) -> Texts:
    """Read from an export: by default, the one that this file is in."""
    timelines = Path(folder or Path(__file__).parent) / "timelines"
    path = timelines / f"{benchmark}_{split}_{granularity}.json"
    if not path.exists():
        held = ", ".join(sorted(each.stem for each in timelines.glob("*.json"))) or "nothing"
        raise FileNotFoundError(f"{timelines} has no {path.stem}; it has {held}")
    return Texts(**json.loads(path.read_bytes()))

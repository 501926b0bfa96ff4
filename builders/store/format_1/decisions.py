"""Format 1's verdicts and thresholds, each kept in one file that the last writer replaced."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from builders.benchmarks.sequence import Key
from builders.store import corrections
from builders.store.corrections import EPOCH, Output, Verdict
from builders.store.format_1.cleanup import clean
from builders.store.history import History, Threshold
from builders.store.record import Record, Text

FILES = CORRECTIONS, LAST_BUILD = "corrections.json", ".built.json"


def read(run: Path, get: Callable[[Key], Record | None]) -> History:
    """They count as older than any other decision."""
    verdicts = corrections.read(run / CORRECTIONS) if (run / CORRECTIONS).exists() else []
    thresholds = []
    with suppress(OSError, ValueError, LookupError, TypeError):  # it was a cache
        for name, value in json.loads((run / LAST_BUILD).read_bytes())["thresholds"].items():
            thresholds.append(Threshold(name=name, value=value, time=EPOCH))
    return History(verdicts=tied(verdicts, get, clean), thresholds=thresholds)


def tied(
    verdicts: list[Verdict], get: Callable[[Key], Record | None], *cleanups: Callable[[Text], str]
) -> list[Verdict]:
    """Each verdict that names its text only by the cleaned string, tied to the model's output if that is found."""

    @cache
    def texts(key: Key) -> dict[tuple[int, str], list[Text]]:
        record, places = get(key), dict[tuple[int, str], list[Text]]()
        for text in (*record.described, *record.retired) if record else ():
            places.setdefault((text.frame, text.kind), []).append(text)
        return places

    def tie(verdict: Verdict) -> Verdict:
        for text in texts(verdict.key).get((verdict.frame, verdict.style), ()):
            if any(cleanup(text) == verdict.original for cleanup in cleanups):
                return verdict.model_copy(update={"output": Output.of(text)})
        return verdict

    return [verdict if verdict.output else tie(verdict) for verdict in verdicts]

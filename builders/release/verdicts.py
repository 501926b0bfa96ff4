"""Which verdict holds for which text."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem, warning
from builders.release.cleanup import clean
from builders.store import corrections
from builders.store.corrections import EPOCH, Output, Verdict
from builders.store.format_1 import cleanup as format_1
from builders.store.format_1.decisions import tied
from builders.store.history import History
from builders.store.record import Record, Text
from builders.store.run import Run

Place = tuple[Key, int, str]  # sequence, frame, style


class Verdicts:
    """A verdict holds for the output that it was given on. If that has left its place, it follows it.

    `problems` has the conflicts among the verdicts on the texts that were asked about.
    """

    def __init__(self, run: Run, history: History) -> None:
        self.problems: list[Problem] = []
        self._placed: dict[Place, list[Verdict]] = defaultdict(list)
        self._moved: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
        self._unused: dict[Verdict, None] = {}
        by_key = defaultdict(list)
        for verdict in history.verdicts:
            by_key[verdict.key].append(verdict)
        for key, verdicts in by_key.items():
            self._place(verdicts, run.get(key))

    def on(self, key: Key, text: Text) -> Verdict | None:
        """The newest verdict on a published text, which may be `withdrawn`."""
        found = self._placed.get((key, text.frame, text.kind), [])
        if self._moved:
            output = Output.of(text)
            found = found + [each for each in self._moved.get((output.words, output.box), ()) if _follows(each, text)]
        if not found:
            return None
        for verdict in found:
            self._unused.pop(verdict, None)
        *earlier, newest = _in_order(found)
        for rival in {verdict.author: verdict for verdict in earlier if verdict.author != newest.author}.values():
            unseen = rival.time > newest.seen if newest.seen else newest.verdict != "withdrawn"
            if unseen and rival.verdict != "withdrawn" and rival.effect != newest.effect:
                message = f"the {text.kind} text of frame {text.frame}: {_words(newest)} wins over {_words(rival)}"
                remedy = "The newest verdict applies. To settle it, review that text again."
                self.problems.append(warning("conflicting verdicts", key, message, remedy))
        return newest

    def holding(self, key: Key, text: Text) -> Verdict | None:
        verdict = self.on(key, text)
        return verdict if verdict and verdict.verdict != "withdrawn" else None

    def stale(self) -> list[Problem]:
        """After all published texts were asked about: the verdicts that found none."""
        newest = {(each.key, each.frame, each.style, each.original): each for each in sorted(self._unused, key=_age)}
        remedy = "These verdicts are kept, and apply if their text comes back. Review the new text."
        return [
            warning("stale correction", key, f"the {style} text of frame {frame} is no longer {original!r}", remedy)
            for (key, frame, style, original), verdict in newest.items()
            if verdict.verdict != "withdrawn"
        ]

    def _place(self, verdicts: list[Verdict], record: Record | None) -> None:
        """Footage that has gone may be kept under its name, or be back under another."""
        texts, left = (record.by_frame, record.header.left) if record else ({}, None)
        for verdict in tied(verdicts, lambda _: record, format_1.clean, clean):
            text, output = texts.get(verdict.frame, {}).get(verdict.style), verdict.output
            in_place = text and output and _same_output(output, Output.of(text))
            if in_place:
                self._placed[verdict.key, verdict.frame, verdict.style].append(verdict)
            else:
                self._unused[verdict] = None
            if output and (left or not in_place):
                self._moved[output.words, output.box].append(verdict)


def add_corrections(run: Run, paths: list[Path]) -> None:
    """Add the verdicts of these files to the run's history. If one of them is invalid, nothing is added."""
    verdicts = []
    for path in paths:
        given, time = corrections.read(path), datetime.fromtimestamp(path.stat().st_mtime, UTC)
        dated = {"time": time, "author": time.isoformat(), "dated_by_file": True}
        verdicts += [each.model_copy(update=dated) if each.time == EPOCH else each for each in given]
    if verdicts:
        known = set(run.history().verdicts)
        run.decide(History(verdicts=[v for v in tied(verdicts, run.get, format_1.clean, clean) if v not in known]))


def _in_order(verdicts: list[Verdict]) -> list[Verdict]:
    """Oldest first. A file without times repeats the verdicts that its page began with, which makes them no newer."""
    ordered, given = [], set[tuple[str, str]]()
    for verdict in sorted(verdicts, key=_age):
        if verdict.verdict == "withdrawn":
            given.clear()
        if not (verdict.dated_by_file and verdict.effect in given):
            ordered.append(verdict)
        given.add(verdict.effect)
    return ordered


def _same_output(first: Output, second: Output) -> bool:
    """A box may be nudged: the same words about the same frame are still the same output."""
    return first.words == second.words and (first.content == second.content or not first.content or not second.content)


def _follows(verdict: Verdict, text: Text) -> bool:
    assert verdict.output
    return verdict.output.content == text.content if verdict.output.content else verdict.frame == text.frame


def _age(verdict: Verdict) -> tuple[datetime, tuple[str, str], str]:
    return verdict.time, verdict.effect, verdict.author


def _words(verdict: Verdict) -> str:
    return f"the edit {verdict.text!r}" if verdict.verdict == "edit" else f"`{verdict.verdict}`"

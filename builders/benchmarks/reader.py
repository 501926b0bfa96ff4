"""What a reader is, and the parts that readers share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from builders.benchmarks.sequence import SPLITS, Key, Official, Sequence
from builders.common.errors import DataError, Problem, warning
from builders.common.files import read_text

MAX_SENTENCE_BYTES = 2**16


@dataclass(frozen=True)
class Entry:
    """A sequence that was found on disk. Nothing is read until `read`, which may raise DataError.

    `downloaded` is False where annotations come as one download for all, and this sequence's frames do not.
    Own footage, which has no identity but its place, also gives that place, and its `target` if there are several.
    """

    key: Key
    root: Path
    read: Callable[[], Sequence]
    downloaded: bool = True
    footage: Path | None = None
    target: str = ""


# Given a folder, a reader yields its benchmark's sequences in it, and nothing for another benchmark's.
Reader = Callable[[Path], Iterable[Entry | Problem]]


@cache
def split_list(benchmark: str, split: str) -> frozenset[str]:
    """The names in an official split. Empty where no list is shipped."""
    path = Path(__file__).with_name("splits") / f"{benchmark}_{split}.txt"
    return frozenset(read_text(path).split() if path.exists() else ())


@cache
def split_lists(benchmark: str) -> dict[str, str]:
    """The official split of each sequence name."""
    return {name: split for split in SPLITS for name in split_list(benchmark, split)}


def split_named(word: str) -> str | None:
    word = word.casefold()
    return "validation" if word == "val" else word if word in SPLITS else None


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def read_sentence(path: Path | None) -> tuple[tuple[Official, ...], tuple[Problem, ...]]:
    """The text of a sentence file, if any. No fault in it stops the sequence from being described."""
    if path is None:
        return (), ()
    try:
        text = one_line(read_text(path, MAX_SENTENCE_BYTES))
        cause = "the file is empty"
    except DataError as error:
        text, cause = "", error.problem.message
    if not text:
        return (), (warning("no official text", path, cause, "The sequence gets no official row."),)
    if "\ufffd" in text:
        problem = warning("undecodable text", path, "not valid UTF-8", "Save it as UTF-8; its row is flagged.")
        return (Official(text),), (problem,)
    return (Official(text),), ()

"""The run folder: everything that was made, one file a sequence. docs/formats.md describes it."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from builders.benchmarks.discovery import order
from builders.benchmarks.sequence import SPLITS, Key
from builders.common.errors import DataError, Refusal
from builders.common.files import children, locked, subfolders, write_atomically
from builders.store.encoding import Summary, decode, encode, summarise
from builders.store.format_1 import decisions as format_1_decisions
from builders.store.format_1 import recipe as format_1_recipe
from builders.store.format_1 import record as format_1_record
from builders.store.history import FOLDER as HISTORY
from builders.store.history import Birth, History, Membership, MembershipChange
from builders.store.pending import Pending
from builders.store.recipe import Recipe
from builders.store.record import IMPORTED, Record, digest

FORMAT = 3
MANIFEST = "manifest.json"
_LONGEST_STEM = 255 - len(".parquet")  # bytes
_SHORTENED = "="  # ends a file's stem that does not hold the whole name


@dataclass(frozen=True)
class Run:
    """Files of earlier formats are read as they are, and rewritten one by one when they change."""

    folder: Path

    @classmethod
    def open(cls, folder: Path) -> "Run":
        if not (folder / MANIFEST).is_file():
            raise Refusal(f"{folder} is not a run folder. Name one with --run, or make one with `generate`.")
        if (version := _format(folder / MANIFEST)) > FORMAT:
            raise Refusal(f"{folder} has format {version} and this release reads {FORMAT}. Upgrade dtllm-vlt.")
        return cls(folder)

    @classmethod
    def at(cls, folder: Path) -> "Run":
        """The run in `folder`, or an empty one that reaches the disk with `create`."""
        if not folder.is_file() and not children(folder):
            return cls(folder)
        if not (folder / MANIFEST).is_file():
            raise Refusal(f"{folder} exists and is not a run folder. Choose another place with --run.")
        return cls.open(folder)

    def create(self) -> None:
        """Make the folder, or bring it to this format. Each step is atomic, and any of them may be repeated."""
        manifest = self.folder / MANIFEST
        try:
            if not manifest.exists() or _format(manifest) < FORMAT:
                write_atomically(manifest, json.dumps({"dtllm_vlt_run": FORMAT}) + "\n")
            with self._exclusively():
                if not children(self.folder / HISTORY):
                    History(births=[Birth(run=uuid.uuid4().hex, time=History().now())]).add_to(self.folder)
                format_1_decisions.read(self.folder, self.get).add_to(self.folder)
                for name in format_1_decisions.FILES:
                    (self.folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot write in {self.folder}: {error.strerror}. Choose another --run.") from None

    def claim(self, job: str = "all") -> AbstractContextManager[None]:
        """Keep out a second command that would do the same `job`."""
        self.create()
        busy = f"Another command is at work in {self.folder}. Wait for it, or share the work with --shard."
        return locked(self.folder / f".{job}.lock", busy)

    def history(self) -> History:
        older = format_1_decisions.read(self.folder, self.get)  # first, since another command may be moving them
        return History.joined([History.read(self.folder), older])

    def decide(self, decisions: History) -> None:
        self.create()
        decisions.add_to(self.folder)

    def choose(self, keys: Iterable[Key], membership: Membership) -> None:
        time = self.history().now()
        self.decide(History(choices=[MembershipChange(key=key, membership=membership, time=time) for key in keys]))

    def benchmarks(self) -> list[str]:
        return [folder.name for folder in subfolders(self.folder) if folder.name != HISTORY]

    def recipe(self, benchmark: str) -> Recipe | None:
        path = self._recipe_path(benchmark)
        try:
            return _parse_recipe(path.read_bytes())
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            raise Refusal(f"{path} is damaged. Delete it and run the same `generate` command again.") from None

    def adopt(self, benchmark: str, recipe: Recipe) -> None:
        """Store a new recipe, or one that only adds to the stored one."""
        with self._exclusively():
            self.require(benchmark, recipe)
            stored = self.recipe(benchmark)
            recipe = recipe.changed(checker=recipe.checker or (stored and stored.checker))
            if recipe != stored:
                write_atomically(self._recipe_path(benchmark), recipe.model_dump_json(indent=2) + "\n")

    def require(self, benchmark: str, recipe: Recipe | None = None) -> None:
        """Refuse a recipe that contradicts the one that made this benchmark's text, or a name too like another."""
        for other in self.benchmarks():
            if other != benchmark and other.casefold() == benchmark.casefold():
                raise Refusal(f"{self.folder} has the benchmark {other}, which {benchmark} differs from only in case.")
        stored = self.recipe(benchmark)
        if stored and recipe and (conflicts := stored.conflicts(recipe)):
            raise Refusal(
                f"{self.folder} holds {benchmark} text from another recipe, which has\n  "
                + "\n  ".join(conflicts[:12])
                + "\nUse the same options, or another --out and --run."
            )

    def require_made_with(self, recipe: Recipe | None, record: Record) -> None:
        digests, key = recipe.digests if recipe else {}, record.header.key
        if any(text.source != IMPORTED and text.recipe != digests.get(text.kind) for text in record.described):
            raise Refusal(
                f"{self._path(key, '.parquet')} was not made with {self._recipe_path(key.benchmark)}. "
                "Only runs with the same options can be merged: move the other run's files out."
            )

    def get(self, key: Key) -> Record | None:
        """None also for a damaged file, whose sequence is simply made again."""
        with suppress(FileNotFoundError, DataError):
            record = self._read(self._path(key, ".parquet"))
            return record if record.header.key == key else None  # some file systems ignore case
        return None

    def summary(self, key: Key) -> Summary | None:
        """Like `get`, but quicker."""
        with suppress(FileNotFoundError, DataError):
            if summary := summarise(self._path(key, ".parquet")):
                return summary if summary.header.key == key else None
        record = self.get(key)
        return Summary(record.header, record.needs_checks, bool(record.retired)) if record else None

    def put(self, record: Record) -> None:
        write_atomically(self._path(record.header.key, ".parquet"), encode(record))
        if record.header.complete:
            self.clear_pending(record.header.key)

    def sequences(self, benchmark: str | None = None) -> list[Key]:
        """Of the stored sequences, in the dataset's order."""
        keys = []
        for name, split, path in self._files(".parquet", benchmark):
            with suppress(DataError):
                shortened = path.stem.endswith(_SHORTENED)
                keys.append(self._read(path).header.key if shortened else Key(name, split, unquote(path.stem)))
        return sorted(keys, key=order)

    def records(self) -> Iterator[Record]:
        return (self._read(self._path(key, ".parquet")) for key in self.sequences())

    def trail_path(self, key: Key) -> Path:
        return self._path(key, ".trail")

    def mark_pending(self, key: Key, note: Pending) -> None:
        write_atomically(self._path(key, ".todo"), note.encode(), sync=False)

    def clear_pending(self, key: Key) -> None:
        self._path(key, ".todo").unlink(missing_ok=True)

    def pending(self, benchmark: str | None = None) -> dict[Key, Pending]:
        notes = {}
        for name, split, path in self._files(".todo", benchmark):
            with suppress(FileNotFoundError):  # another shard has just finished it
                note = Pending.read(path)
                notes[Key(name, split, note.name)] = note
        return notes

    def unfinished(self) -> list[Key]:
        """Sequences that generation set out to do and has not done, unless they were removed."""
        owed = [key for key, note in self.pending().items() if not note.done_in(self.get(key))]
        memberships = self.history().memberships if owed else {}
        return sorted((key for key in owed if memberships.get(key) != "removed"), key=order)

    def _exclusively(self) -> AbstractContextManager[None]:
        """For the few files that shards share."""
        return locked(self.folder / ".recipe.lock", f"{self.folder} stays locked by another command.", wait=60)

    def _read(self, path: Path) -> Record:
        record, made_with = decode(path)
        if made_with is None:
            return record
        return format_1_record.upgrade(record, made_with, self.recipe(record.header.key.benchmark))

    def _recipe_path(self, benchmark: str) -> Path:
        return self.folder / benchmark / "recipe.json"

    def _path(self, key: Key, suffix: str) -> Path:
        return self.folder / key.benchmark / key.split / (_stem(key.name) + suffix)

    def _files(self, suffix: str, benchmark: str | None) -> Iterator[tuple[str, str, Path]]:
        for name in [benchmark] if benchmark else self.benchmarks():
            for split in SPLITS:
                yield from (
                    (name, split, path) for path in children(self.folder / name / split) if path.suffix == suffix
                )


def _format(manifest: Path) -> int:
    try:
        return int(json.loads(manifest.read_bytes())["dtllm_vlt_run"])
    except (ValueError, KeyError, TypeError):
        raise Refusal(
            f"{manifest} is damaged, or another program's. If this is a run folder, "
            f'make the file read {{"dtllm_vlt_run": {FORMAT}}}; otherwise choose another --run.'
        ) from None


@lru_cache(16)
def _parse_recipe(content: bytes) -> Recipe:
    stored = json.loads(content)
    return Recipe.model_validate(stored) if "styles" in stored else format_1_recipe.upgrade(stored)


def _stem(name: str) -> str:
    """A sequence's name as one path component on any system. Letters of any script stay as they are."""
    stem = "".join(char if char.isalnum() or char in " &" else quote(char, safe="") for char in name)
    return stem if len(stem.encode()) <= _LONGEST_STEM else f"{stem[:40]}-{digest(name)}{_SHORTENED}"

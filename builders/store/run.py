"""The run folder: everything that was made, one file a sequence. docs/formats.md describes it."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from builders.benchmarks.discovery import order
from builders.benchmarks.sequence import SPLITS, Key
from builders.common.errors import DataError, Refusal
from builders.common.files import children, locked, subfolders, write_atomically
from builders.store.format_1 import recipe as format_1_recipe
from builders.store.recipe import Recipe
from builders.store.record import IMPORTED, Header, Record, decode, encode

FORMAT = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Run:
    """No file is shared between sequences but the unchanging recipes, so runs merge by copying."""

    folder: Path

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / MANIFEST
        if not path.is_file():
            raise Refusal(f"{folder} is not a run folder. Name one with --run, or make one with `generate`.")
        try:
            version = int(json.loads(path.read_bytes())["dtllm_vlt_run"])
        except (ValueError, KeyError, TypeError):
            raise Refusal(
                f"{path} is damaged, or another program's. If this is a run folder, "
                f'make the file read {{"dtllm_vlt_run": {FORMAT}}}; otherwise choose another --run.'
            ) from None
        if version > FORMAT:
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
        if not (self.folder / MANIFEST).exists():
            try:
                write_atomically(self.folder / MANIFEST, json.dumps({"dtllm_vlt_run": FORMAT}) + "\n")
            except OSError as error:
                raise Refusal(f"Cannot write in {self.folder}: {error.strerror}. Choose another --run.") from None

    def claim(self, job: str = "all") -> AbstractContextManager[None]:
        """Keep out a second command that would do the same `job`."""
        self.create()
        busy = f"Another command is at work in {self.folder}. Wait for it, or share the work with --shard."
        return locked(self.folder / f".{job}.lock", busy)

    def recipe(self, benchmark: str) -> Recipe | None:
        path = self._recipe_path(benchmark)
        try:
            stored = json.loads(path.read_bytes())
            return Recipe.model_validate(stored) if "styles" in stored else format_1_recipe.upgrade(stored)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            raise Refusal(f"{path} is damaged. Delete it and run the same `generate` command again.") from None

    def adopt(self, benchmark: str, recipe: Recipe) -> None:
        """Store a new recipe, or one that only adds to the stored one."""
        with locked(self.folder / ".recipe.lock", f"{self.folder} stays locked by another command.", wait=60):
            self.require(benchmark, recipe)
            stored = self.recipe(benchmark)
            recipe = recipe.changed(checker=recipe.checker or (stored and stored.checker))
            if stored is None or recipe.model_dump() != stored.model_dump():
                write_atomically(self._recipe_path(benchmark), recipe.model_dump_json(indent=2) + "\n")

    def require(self, benchmark: str, recipe: Recipe) -> None:
        """Refuse a recipe that contradicts the one that made this benchmark's text."""
        stored = self.recipe(benchmark)
        if stored and (conflicts := stored.conflicts(recipe)):
            raise Refusal(
                f"{self.folder} holds {benchmark} text from another recipe, which has\n  "
                + "\n  ".join(conflicts[:12])
                + "\nUse the same options, or another --out and --run."
            )

    def require_made_with(self, recipe: Recipe | None, record: Record) -> None:
        for text in record.described:
            if text.source != IMPORTED:
                made = (text.recipe, recipe.digests.get(text.kind)) if recipe else (1, 0)
                if made[0] != made[1] and not (
                    recipe and not text.recipe and record.header.recipe == format_1_recipe.digest(recipe)
                ):
                    raise Refusal(self.mixed_recipes(record.header.key))

    def mixed_recipes(self, key: Key) -> str:
        return (
            f"{self._path(key, '.parquet')} was not made with {self._recipe_path(key.benchmark)}. "
            "Only runs with the same options can be merged: move the other run's files out."
        )

    def get(self, key: Key) -> Record | None:
        """None also for a damaged file, whose sequence is simply made again."""
        with suppress(FileNotFoundError, DataError):
            return decode(self._path(key, ".parquet"))
        return None

    def put(self, record: Record) -> None:
        header = record.header
        write_atomically(self._path(header.key, ".parquet"), encode(record))
        if header.recipe and not header.failed:
            self.clear_pending(header.key)

    def records(self) -> Iterator[Record]:
        for key in self._keys(".parquet"):
            yield decode(self._path(key, ".parquet"))

    def mark_pending(self, key: Key, digest: str) -> None:
        """Note that generation owes this sequence, so that a build can tell a whole run from a part."""
        path = self._path(key, ".todo")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(digest)

    def clear_pending(self, key: Key) -> None:
        self._path(key, ".todo").unlink(missing_ok=True)

    def unfinished(self) -> list[Key]:
        """Sequences that generation set out to do and has not done."""
        return [key for key in self._keys(".todo") if self._owed(key)]

    def _owed(self, key: Key) -> bool:
        record = self.get(key)  # a copied shard's notes also name what other shards have since finished
        try:
            digest = self._path(key, ".todo").read_text()
        except FileNotFoundError:
            return False
        return not (record and _finished(record.header, digest))

    def _recipe_path(self, benchmark: str) -> Path:
        return self.folder / benchmark / "recipe.json"

    def _path(self, key: Key, suffix: str) -> Path:
        return self.folder / key.benchmark / key.split / (file_name(key.name) + suffix)

    def _keys(self, suffix: str) -> list[Key]:
        keys = (
            Key(benchmark.name, split, unquote(path.stem))
            for benchmark in subfolders(self.folder)
            for split in SPLITS
            for path in children(benchmark / split)
            if path.suffix == suffix
        )
        return sorted(keys, key=order)


def file_name(name: str) -> str:
    """A sequence's name as one path component on any system. Letters of any script stay as they are."""
    return "".join(char if char.isalnum() or char in " &" else quote(char, safe="") for char in name)


def _finished(header: Header, digest: str) -> bool:
    return header.recipe is not None and not header.failed and digest in ("", header.digest)

"""A `datasets` builder that joins the published text to the user's own frames."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from more_itertools import constrained_batches

from builders.benchmarks.discovery import READERS
from builders.benchmarks.granularities import GRANULARITIES
from builders.common.errors import Refusal
from builders.media.frames import Frame, is_video, loaders
from builders.media.images import is_deep
from builders.release.dataset import Dataset
from builders.release.joining import find_frames
from builders.release.tables import SCHEMA

BATCH_BYTES = 2**26
MAX_SHARDS = 64  # a DataLoader's workers each take whole shards of a stream


@dataclass
class TextConfig(datasets.BuilderConfig):
    """One benchmark and granularity, such as `lasot_dense_detailed`."""


class DtllmVlt(datasets.ArrowBasedBuilder):
    """The text of one config, with an `image` column that is decoded when a row is read."""

    BUILDER_CONFIG_CLASS = TextConfig
    BUILDER_CONFIGS = [TextConfig(f"{name}_{text}") for name in READERS for text in GRANULARITIES]  # noqa: RUF012

    def __init__(
        self, dataset: Dataset, config: str, frames: Path, splits: set[str] | None = None, **options: Any
    ) -> None:
        held = [part.split for part in dataset.parts(config)]
        if unknown := sorted((splits or set()).difference(held)):
            raise Refusal(f"{config} has no split {unknown[0]!r}: {held}.")
        parts = [part for part in dataset.parts(config) if not splits or part.split in splits]
        self.tables = {part.split: table for part in parts if len(table := dataset.table(part))}
        if not (parts := [part for part in parts if part.split in self.tables]):
            raise Refusal(f"Every row of {config} is flagged, so skip_flagged leaves none.")
        self.frames = {part.split: find_frames(dataset, part, frames) for part in parts}
        if parts[0].benchmark not in READERS or parts[0].granularity not in GRANULARITIES:
            self.BUILDER_CONFIGS = []  # so that the library makes a config for the user's own benchmark or style
        # The library caches by name alone, so the name must cover the rows and the frames.
        super().__init__(config_name=config, hash=self._digest(), **options)

    def _digest(self) -> str:
        files = {frame.path for frames in self.frames.values() for frame in frames}
        copied = {path for path in files if path.suffix.lower() not in (".jpg", ".jpeg")}
        content = (
            {split: table.to_pydict() for split, table in self.tables.items()},
            self.frames,
            [(path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(copied)],
        )
        return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]

    def _info(self) -> datasets.DatasetInfo:
        features = datasets.Features.from_arrow_schema(SCHEMA)
        features["image"] = datasets.Image(mode="RGB")
        return datasets.DatasetInfo(features=features)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        generators = []
        for split in self.tables:
            spans = _spans(self.frames[split])
            generators.append(datasets.SplitGenerator(split, gen_kwargs={"split": split, "spans": spans}))
        return generators

    def _generate_tables(self, split: str, spans: list[tuple[int, int]]) -> Iterator[tuple[Any, pa.Table]]:
        for shard, (start, stop) in enumerate(spans):
            for batch, cells in enumerate(
                constrained_batches(_cells(self.frames[split][start:stop]), BATCH_BYTES, 64, _bytes, strict=False)
            ):
                key = getattr(datasets.builder, "Key", lambda *key: key)(shard, batch)  # a class since datasets 4.5
                images = pa.array(cells, datasets.Image.pa_type)
                yield key, self.tables[split].slice(start, len(cells)).append_column("image", images)
                start += len(cells)


def load(
    dataset: str | Path,
    config: str,
    *,
    frames: str | Path,
    split: Any = None,
    token: str | bool | None = None,
    revision: str | None = None,
    streaming: bool = False,
    skip_flagged: bool = False,
    **options: Any,
) -> Any:
    """Like `datasets.load_dataset`, with each row's frame as `image`.

    Args:
        dataset: A dataset folder, or `OWNER/NAME` on the Hub.
        frames: Your copy of the benchmark, in any layout that `python -m builders check` accepts.
        split: A name, a slice such as `test[:10%]`, a sum such as `train+test`, or a list of those.
        token, revision: For a dataset on the Hub.
        skip_flagged: Leave out flagged rows. The dense text before each stays in force.
        options: For `datasets.DatasetBuilder`, such as `cache_dir`.

    Raises:
        FileNotFoundError: Naming the frames that are missing, before any row is read.
        builders.Refusal: For an unknown dataset, config or split, or frames that are not those the text is about.
    """
    opened = Dataset.open(dataset, skip_flagged=skip_flagged, token=token, revision=revision)
    asked = "+".join(map(str, split)) if isinstance(split, list | tuple) else str(split or "")
    splits = set(re.findall(r"\w+", re.sub(r"\[.*?\]|\(\w+\)", "", asked))) - {"all"}
    builder = DtllmVlt(opened, config, Path(frames).expanduser().absolute(), splits, **options)
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def _spans(frames: list[Frame]) -> list[tuple[int, int]]:
    """The rows of each shard. A video stays in one, so that it is read once."""
    size, starts = -(-len(frames) // MAX_SHARDS), [0]
    for row in range(1, len(frames)):
        if row - starts[-1] >= size and frames[row].path != frames[row - 1].path:
            starts.append(row)
    return list(pairwise([*starts, len(frames)]))


def _cells(frames: list[Frame]) -> Iterator[dict[str, Any]]:
    """A path for an image file. A video's frame has no file, and `datasets` clips deep images: those become PNG."""
    for frame, load_frame in zip(frames, loaders(frames), strict=True):
        if is_video(frame.path) or is_deep(frame.path):
            load_frame().save(buffer := io.BytesIO(), "PNG", compress_level=1)
            yield {"bytes": buffer.getvalue(), "path": None}
        else:
            yield {"bytes": None, "path": str(frame.path)}


def _bytes(cell: dict[str, Any]) -> int:
    return len(cell["bytes"] or b"")

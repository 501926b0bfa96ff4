"""What a run stores for one sequence, and its form as one Parquet file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from builders.benchmarks.sequence import Key
from builders.common.errors import DataError
from builders.media.geometry import Box

IMPORTED = "imported"


@dataclass(frozen=True, slots=True)
class Text:
    """One text as it was made. Clean-up and flags are derived from these fields when a dataset is built.

    Attributes:
        kind: "official", or a style.
        source: "official", "imported" or the describing model's id.
        end_frame: Only official text brings its own.
        cut_off: The model was stopped, at its token limit or because it had begun to repeat itself.
        mask: COCO RLE as JSON, at the frame's size. One text of a keyframe keeps it for all.
        mask_source: SAM's "single" mask, its best "alternative", or the "box" itself.
        mask_iou: Between the box and the extent of SAM's best mask.
        view: What the model saw: the whole "frame"; a "crop" around the box; an "outline" drawn on it;
            a "zoom" for Osprey's second try; or a "rescue" crop, where its mask would have vanished.
        fit, drift: Scores of the image-text check; see docs/quality.md.
        retry: After a second try from a closer view, which text won: "first" or "closer".
        passed_over: The raw text that lost.
        recipe: The digest of its style's recipe, if it was generated.
    """

    kind: str
    frame: int
    raw: str
    source: str
    box: Box | None = None
    frame_file: str | None = None
    end_frame: int | None = None
    level: str | None = None
    cut_off: bool = False
    mask: str | None = None
    mask_source: str | None = None
    mask_iou: float | None = None
    view: str | None = None
    fit: float | None = None
    drift: float | None = None
    retry: str | None = None
    passed_over: str | None = None
    recipe: str | None = None


@dataclass(frozen=True)
class Header:
    """Facts about a sequence.

    Attributes:
        root: Where the benchmark was, so that review can find its frames. Never published.
        digest: Of the boxes and absence flags from which the texts were made.
        first: The first frame with a visible target: the frame of the initial text.
        absent_keyframes: How many keyframes have no target.
        withheld: Only the first box is known, so there is no dense text.
        recipe: Set once generation has been through this sequence. In format 1, the recipe's digest.
        failed: Keyframes that could not be read, to be tried again.
    """

    key: Key
    root: str
    length: int
    origin: int
    digest: str
    first: int | None
    absent_keyframes: int
    withheld: bool = False
    recipe: str | None = None
    failed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Record:
    header: Header
    texts: tuple[Text, ...]

    @property
    def official(self) -> tuple[Text, ...]:
        return tuple(text for text in self.texts if text.kind == "official")

    @property
    def described(self) -> tuple[Text, ...]:
        """The generated or imported texts."""
        return tuple(text for text in self.texts if text.kind != "official")

    @property
    def by_frame(self) -> dict[int, dict[str, Text]]:
        """The described texts by frame and style."""
        frames: dict[int, dict[str, Text]] = {}
        for text in self.described:
            frames.setdefault(text.frame, {})[text.kind] = text
        return frames

    def with_texts(self, texts: Iterable[Text]) -> "Record":
        """Each takes the place of any described text of its frame and style."""
        described = {(text.frame, text.kind): text for text in (*self.described, *texts)}
        return replace(self, texts=(*self.official, *(described[place] for place in sorted(described))))

    @property
    def has_imported_text(self) -> bool:
        return any(text.source == IMPORTED for text in self.texts)


_TYPES = {
    "frame": pa.int32(),
    "end_frame": pa.int32(),
    "box": pa.list_(pa.float64()),
    "cut_off": pa.bool_(),
    **dict.fromkeys(("mask_iou", "fit", "drift"), pa.float64()),
}
_SCHEMA = pa.schema((field.name, _TYPES.get(field.name, pa.string())) for field in fields(Text))


def encode(record: Record) -> bytes:
    texts = sorted(record.texts, key=lambda text: (text.kind != "official", text.frame, text.kind))
    columns = {name: [getattr(text, name) for text in texts] for name in _SCHEMA.names}
    schema = _SCHEMA.with_metadata({"header": json.dumps(asdict(record.header))})
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=schema), sink, compression="zstd", use_dictionary=False, write_page_checksum=True
    )
    return sink.getvalue().to_pybytes()


def decode(path: Path) -> Record:
    data = path.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True, pre_buffer=False)
        stored = json.loads(file.metadata.metadata[b"header"])
        header = Header(**stored | {"key": Key(*stored["key"]), "failed": tuple(stored["failed"])})
        columns = file.read(use_threads=False).to_pydict()
        columns["box"] = [box and tuple(box) for box in columns["box"]]
        return Record(header, tuple(map(Text, *(columns[name] for name in _SCHEMA.names if name in columns))))
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        remedy = "Run the command that made it (generate or import) again: it redoes only this sequence."
        raise DataError("damaged run file", path, "cut short or damaged", remedy) from None

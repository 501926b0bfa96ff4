"""A record as one Parquet file: a row for each text, and the header in its metadata."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from builders.benchmarks.sequence import Key
from builders.common.errors import DataError
from builders.store.record import FrameId, Header, Record, Text

_COLUMNS = [field.name for field in fields(Text)]
_BOXES = ("box", "first_box")
_TYPES = {
    "frame": pa.int32(),
    "end_frame": pa.int32(),
    **dict.fromkeys(("cut_off", "tracked"), pa.bool_()),
    **dict.fromkeys(_BOXES, pa.list_(pa.float64())),
    **dict.fromkeys(("mask_iou", "fit", "drift", "name_certainty", "kind_gap"), pa.float64()),
}
_BLANK_CHECKSUM = b"crc32:--------"


class Summary(NamedTuple):
    """What can be known of a record without its texts."""

    header: Header
    needs_checks: bool
    has_retired: bool


def encode(record: Record) -> bytes:
    """Columns that are all null are left out. The checksum is of the whole file, with its own digits blank."""
    texts = [*sorted(record.texts, key=lambda text: (text.kind != "official", text.frame, text.kind)), *record.retired]
    columns = {name: [getattr(text, name) for text in texts] for name in _COLUMNS}
    used = [name for name, values in columns.items() if name == "kind" or values.count(None) < len(values)]
    table = pa.table({name: pa.array(columns[name], _TYPES.get(name, pa.string())) for name in used})
    header = json.dumps(vars(record.header), separators=(",", ":"))
    summary = json.dumps([record.needs_checks, bool(record.retired)])
    sink, lean = pa.BufferOutputStream(), dict.fromkeys(("use_dictionary", "write_statistics", "store_schema"), False)
    with pq.ParquetWriter(sink, table.schema, compression="zstd", **lean) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"header": header, "summary": summary, "checksum": _BLANK_CHECKSUM})
    blank = sink.getvalue().to_pybytes()
    return _checksum(blank).join(blank.rsplit(_BLANK_CHECKSUM, 1))


def decode(path: Path) -> tuple[Record, str | None]:
    """The record, and for a file of format 1 the digest that it gives its recipe, which is empty if it has none."""
    with _opened(path) as (file, metadata):
        columns = file.read(use_threads=False).to_pydict()
        for name in columns.keys() & _BOXES:
            columns[name] = [box and tuple(box) for box in columns[name]]
        texts = list(map(Text, *(columns.get(name, repeat(None)) for name in _COLUMNS)))
        stored = json.loads(metadata[b"header"])
        made_with = None if b"checksum" in metadata else stored.pop("recipe") or ""
        published, retired = ([text for text in texts if bool(text.retired) == wanted] for wanted in (False, True))
        return Record(_header(stored), tuple(published), tuple(retired)), made_with


def summarise(path: Path) -> Summary | None:
    """None for a file of format 1."""
    with _opened(path) as (_, metadata):
        if b"checksum" not in metadata:
            return None
        return Summary(_header(json.loads(metadata[b"header"])), *json.loads(metadata[b"summary"]))


def _header(stored: dict[str, Any]) -> Header:
    stored |= {name: tuple(stored.get(name, ())) for name in ("failed", "pending")}
    stored["frames"] = {int(index): FrameId(*each) for index, each in stored.get("frames", {}).items()}
    stored["key"] = Key(*stored["key"])
    return Header(**stored)


def _checksum(blank: bytes) -> bytes:
    return b"crc32:%08x" % zlib.crc32(blank)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[bytes, bytes]]]:
    """Format 1 has a checksum for each page instead."""
    data = path.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True, pre_buffer=False)
        metadata = file.metadata.metadata or {}
        if (stated := metadata.get(b"checksum")) and stated != _checksum(_BLANK_CHECKSUM.join(data.rsplit(stated, 1))):
            raise ValueError(stated)
        yield file, metadata
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        remedy = "Run the command that made it (generate or import) again: it redoes only this sequence."
        raise DataError("damaged run file", path, "cut short or damaged", remedy) from None

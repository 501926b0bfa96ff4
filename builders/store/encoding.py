"""A record as one Parquet file: a row for each text, and the header in its metadata."""

import json
from dataclasses import fields
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from builders.benchmarks.sequence import Key
from builders.common.errors import DataError
from builders.store.record import FrameId, Header, Record, Text

_TYPES = {
    "frame": pa.int32(),
    "end_frame": pa.int32(),
    **dict.fromkeys(("box", "first_box"), pa.list_(pa.float64())),
    "cut_off": pa.bool_(),
    **dict.fromkeys(("mask_iou", "fit", "drift"), pa.float64()),
}
_SCHEMA = pa.schema((field.name, _TYPES.get(field.name, pa.string())) for field in fields(Text))


def encode(record: Record) -> bytes:
    texts = [*sorted(record.texts, key=lambda text: (text.kind != "official", text.frame, text.kind)), *record.retired]
    columns = {name: [getattr(text, name) for text in texts] for name in _SCHEMA.names}
    sink = pa.BufferOutputStream()
    options = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(sink, _SCHEMA, compression="zstd", write_page_checksum=True, **options) as writer:
        writer.write_table(pa.table(columns, schema=_SCHEMA))
        writer.add_key_value_metadata({"header": json.dumps(vars(record.header), separators=(",", ":"))})
    return sink.getvalue().to_pybytes()


def decode(path: Path) -> tuple[Record, str | None]:
    """The record, and for a file of format 1 the digest that it gives its recipe, which is empty if it has none."""
    data = path.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True, pre_buffer=False)
        stored = json.loads(file.metadata.metadata[b"header"])
        format_1_recipe = stored.pop("recipe") or "" if "recipe" in stored else None
        stored |= {name: tuple(stored.get(name, ())) for name in ("failed", "pending")}
        stored["frames"] = {int(index): FrameId(*each) for index, each in stored.get("frames", {}).items()}
        header = Header(**stored | {"key": Key(*stored["key"])})
        columns = file.read(use_threads=False).to_pydict()
        for name in columns.keys() & {"box", "first_box"}:
            columns[name] = [box and tuple(box) for box in columns[name]]
        texts = list(map(Text, *(columns[name] for name in _SCHEMA.names if name in columns)))
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        remedy = "Run the command that made it (generate or import) again: it redoes only this sequence."
        raise DataError("damaged run file", path, "cut short or damaged", remedy) from None
    published, retired = (tuple(text for text in texts if bool(text.retired) == wanted) for wanted in (False, True))
    return Record(header, published, retired), format_1_recipe

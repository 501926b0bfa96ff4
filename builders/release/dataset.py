"""Read a built dataset, from a folder or from the Hub, without the `datasets` library."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from builders.benchmarks import granularities
from builders.benchmarks.sequence import SPLITS
from builders.common.errors import Refusal
from builders.common.files import read_text
from builders.release.tables import SCHEMA, Part

CARD = "README.md"
SIGNATURES = "frames.json"
_CONFIG = re.compile(rf"([\w-]+)_({granularities.PATTERN})")


def listed_files(card: str) -> dict[Part, str]:
    """The Parquet file of each part, as a card's front matter lists them. Empty for a card of another kind."""
    files = {}
    try:
        front_matter = card.replace("\r\n", "\n").removeprefix("---\n").partition("\n---\n")[0]
        for config in yaml.load(front_matter, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["configs"]:
            for file in config["data_files"] if (match := _CONFIG.fullmatch(config["config_name"])) else ():
                if match and file["split"] in SPLITS and re.fullmatch(r"data/[\w-]+/[\w-]+\.parquet", file["path"]):
                    files[Part(match[1], match[2], file["split"])] = file["path"]
    except (yaml.YAMLError, TypeError, KeyError):
        return {}
    return files


@dataclass(frozen=True)
class Dataset:
    """With `skip_flagged`, its tables lack the flagged rows, and the text before each stays in force."""

    folder: Path
    files: dict[Part, str]
    skip_flagged: bool = False

    @classmethod
    def open(
        cls,
        name: str | Path,
        *,
        skip_flagged: bool = False,
        token: str | bool | None = None,
        revision: str | None = None,
    ) -> "Dataset":
        """A folder, or `OWNER/NAME` or `OWNER/NAME@REVISION` on the Hub."""
        folder = Path(name).expanduser()
        if not folder.exists():
            folder = _download(str(name), token, revision)
        files = listed_files(read_text(folder / CARD)) if (folder / CARD).is_file() else {}
        if not files:
            raise Refusal(f"{name} is not a dtllm-vlt dataset. `python -m hub build` makes one from a run.")
        return cls(folder, files, skip_flagged)

    def parts(self, config: str) -> list[Part]:
        if parts := [part for part in self.files if part.config == config]:
            return parts
        configs = ", ".join(dict.fromkeys(part.config for part in self.files))
        raise Refusal(f"The dataset has no config {config!r}. It has: {configs}.")

    def signatures(self, part: Part) -> dict[str, dict[int, str]]:
        """By sequence and frame, tiny pictures by which to recognise the right footage. Format 1 has none."""
        path = self.folder / SIGNATURES
        try:
            sequences = json.loads(path.read_bytes()).get(f"{part.benchmark}/{part.split}", {}) if path.exists() else {}
            return {name: {int(index): each for index, each in frames.items()} for name, frames in sequences.items()}
        except (OSError, ValueError, AttributeError):
            raise Refusal(f"{path} is damaged. Build or download the dataset again.") from None

    def names(self, benchmark: str | None) -> frozenset[str]:
        """Of a benchmark's sequences."""
        tables = (self.table(part) for part in self.files if part.benchmark == benchmark)
        return frozenset(name for table in tables for name in table["sequence"].unique().to_pylist())

    def table(self, part: Part) -> pa.Table:
        path = self.folder / self.files[part]
        try:
            table = upgraded(pq.ParquetFile(path).read())
        except (OSError, pa.ArrowException, KeyError):
            raise Refusal(f"{path} is missing or damaged. Build or download the dataset again.") from None
        return _without_flagged(table, part.granularity.startswith("dense")) if self.skip_flagged else table


def upgraded(table: pa.Table) -> pa.Table:
    """Before format 3, `flags` was a list, `level` could be null, and no box was tracked."""
    if "tracked" in table.column_names:
        return table.select(SCHEMA.names)
    changed = {
        "flags": pc.binary_join(table["flags"], " "),
        "level": table["level"].fill_null(""),
        "tracked": pa.repeat(False, len(table)),
    }
    return pa.table([changed[name] if name in changed else table[name] for name in SCHEMA.names], schema=SCHEMA)


def _without_flagged(table: pa.Table, dense: bool) -> pa.Table:
    kept: list[dict[str, Any]] = []
    for row in table.to_pylist():
        if not row["flags"]:
            kept.append(row)
        elif dense and kept and kept[-1]["sequence"] == row["sequence"]:
            kept[-1]["end_frame"] = row["end_frame"]
    return pa.Table.from_pylist(kept, table.schema)


def _download(name: str, token: str | bool | None, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    repo, _, named = name.partition("@")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo) or Path(repo).parent.is_dir():
        raise Refusal(f"There is no folder {name!r}. Give a dataset's folder, or its Hub id as OWNER/NAME.")
    try:
        wanted = [CARD, SIGNATURES, "data/*"]
        return Path(
            snapshot_download(
                repo, repo_type="dataset", revision=revision or named or None, token=token, allow_patterns=wanted
            )
        )
    except Exception as error:  # the client's transport errors have no common base across its releases
        raise Refusal(
            f"There is no folder {name!r}, and downloading it from the Hub failed ({type(error).__name__}). "
            "Check the name, the network and `hf auth login`."
        ) from None

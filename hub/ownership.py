"""A dataset folder is replaced only if the run can make its text again."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from builders.common.errors import Refusal
from builders.common.files import inventory, write_atomically
from builders.release.cleanup import clean
from builders.release.dataset import Dataset
from builders.store.format_1 import cleanup as format_1
from builders.store.record import digest
from builders.store.run import Run

BUILDS = ".builds"  # a cache in the run: an empty file for each dataset that it has built


def note(run: Run, files: Iterable[str]) -> None:
    with suppress(OSError):  # a read-only run still builds
        write_atomically(_mark(run, files), "", sync=False)


def require_made_by(run: Run, out: Path) -> None:
    files = inventory(out)
    if files is None or _mark(run, files).exists():
        return
    try:
        lost = _text_not_in(run, Dataset.open(out))
    except Refusal:  # damaged, so there is no telling
        lost = "it cannot be read"
    if lost:
        raise Refusal(
            f"{out} was not built from {run.folder}, and replacing it would lose text: {lost}.\n"
            "Name its own run with --run, choose another --out, or add --overwrite."
        )


def _mark(run: Run, files: Iterable[str]) -> Path:
    """The name of each data file has a digest of its rows."""
    return run.folder / BUILDS / digest(sorted(name for name in files if name.startswith("data/")))


def _text_not_in(run: Run, dataset: Dataset) -> str | None:
    held = {verdict.text for verdict in run.history().verdicts}
    sequences = set()
    for record in filter(None, map(run.get, run.sequences())):
        sequences.add(record.header.key)
        held.update(
            cleanup(text) for text in (*record.described, *record.retired) for cleanup in (clean, format_1.clean)
        )
    for part in dataset.files:
        for row in dataset.table(part).select(["sequence", "text"]).to_pylist():
            known = (part.benchmark, part.split, row["sequence"]) in sequences
            if not known or (part.granularity != "official" and row["text"] not in held):
                return f"the run lacks its {part.config} text of {row['sequence']}"
    return None

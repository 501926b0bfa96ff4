"""What looks like a sequence in a benchmark's folder, and was not read as one."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from builders.common.errors import Problem, warning
from builders.common.files import LITTER

MAX_DEPTH = 6
_SIGNS = {"groundtruth.txt", "groundtruth_rect.txt"}
SENTENCES_APART = "Move OTB_query_train and OTB_query_test into the folder that holds the videos or OTB_videos."


def strays(root: Path, is_read: Callable[[str], bool]) -> Iterator[Problem]:
    """`is_read` knows a folder by its name."""
    for parent, folders, files in os.walk(root):
        if parent != str(root) and _SIGNS.intersection(files):
            remedy = "It is left out. docs/benchmarks.md has the layouts; for your own footage, add --benchmark NAME."
            yield warning(
                "stray folder", parent, "it has boxes, but is not where or what a benchmark's sequence is", remedy
            )
            folders.clear()
        deeper = len(Path(parent).parts) - len(root.parts) < MAX_DEPTH
        folders[:] = sorted(name for name in folders if deeper and not name.startswith(LITTER) and not is_read(name))


def has_sentences_only(folder: Path) -> bool:
    """For a folder with no sequences."""
    return any(os.path.isdir(folder / f"OTB_query_{split}") for split in ("train", "test"))  # noqa: PTH112

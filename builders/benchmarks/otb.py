"""OTB99_Lang, and plain OTB-100, which has the same videos without sentences."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from builders.benchmarks.boxes import read_boxes
from builders.benchmarks.reader import Entry, read_sentence, split_lists
from builders.benchmarks.sequence import Key, Sequence
from builders.common.dtllm_texts import squeeze
from builders.common.errors import DataError, Problem, warning
from builders.common.files import child, children, subfolders

FIRST_IMAGE = {"David": 300, "BlurCar1": 247, "BlurCar3": 3, "BlurCar4": 18}
TIGER1_SKIPPED, TIGER1_FRAMES = 5, 354  # trackers start Tiger1 at its sixth image

ALIASES = {"jogging": "Jogging-1", "skating2": "Skating2-1", "skating3": "Skating2-2", "human42": "Human4"}
_TARGET = {"Jogging-1": 1, "Jogging-2": 2, "Skating2-1": 1, "Skating2-2": 2, "Human4": 2}
_SECOND_TARGET_STARTS = {"Jogging": [180, 79, 37, 114], "Skating2": [347, 58, 103, 251]}


def canonical(name: str) -> str:
    """The one name that we use for any toolkit's spelling: `jogging.2` gives `Jogging-2`."""
    return _spellings().get(squeeze(name), name)


@cache
def _spellings() -> dict[str, str]:
    return {squeeze(name): name for name in split_lists("otb99")} | ALIASES


def find(root: Path) -> Iterator[Entry | Problem]:
    queries = {
        canonical(path.stem): (split, path)
        for split in ("train", "test")
        if (folder := child(root, f"OTB_query_{split}"))
        for path in children(folder)
        if path.suffix.lower() == ".txt"
    }
    videos = child(root, "OTB_videos") or root
    folders = {
        name: folder
        # A folder that is one target's own comes last, to win over a folder that twins share.
        for folder in sorted(subfolders(videos), key=lambda folder: len(folder.name))
        if videos != root or any(folder.glob("groundtruth_rect*"))
        for name in _targets(folder)
    }
    for name, folder in folders.items():
        split, query = queries.get(name) or (split_lists("otb99").get(name), child(folder, "nlp.txt"))
        if split is None:
            yield warning("stray folder", folder, "not a sequence of OTB99_Lang", "It is left out.")
            continue
        if queries and query is None:
            query = root / f"OTB_query_{split}" / f"{name}.txt"
        key = Key("otb99", split, name)
        yield Entry(key, root, partial(_read, key, root, folder, query))
    for name, (_, query) in queries.items():
        if name in _TARGET and name not in folders and name.partition("-")[0] in map(_video, folders):
            remedy = "Add groundtruth_rect.1.txt and .2.txt from OTB-100."
            yield warning("twin without boxes", query, "its video has boxes for the other target only", remedy)


def _video(name: str) -> str:
    return name.partition("-")[0]


def _targets(folder: Path) -> list[str]:
    """The sequences whose frames and boxes this folder holds."""
    name = canonical(folder.name)
    video = _video(name)
    if video not in _SECOND_TARGET_STARTS or squeeze(folder.name) != squeeze(video):
        return [name]
    if numbered := [f"{video}-{n}" for n in (1, 2) if (folder / f"groundtruth_rect.{n}.txt").exists()]:
        return numbered
    with suppress(DataError):  # one unnumbered file in the twins' folder may be either's
        if read_boxes(folder / "groundtruth_rect.txt")[0].tolist() == _SECOND_TARGET_STARTS[video]:
            return [f"{video}-2"]
    return [name]


def _read(key: Key, root: Path, folder: Path, query: Path | None) -> Sequence:
    numbered = folder / f"groundtruth_rect.{_TARGET.get(key.name, 1)}.txt"
    boxes = read_boxes(numbered if numbered.exists() else folder / "groundtruth_rect.txt")
    first = FIRST_IMAGE.get(key.name, 1)
    if key.name == "Tiger1" and len(boxes) == TIGER1_FRAMES - TIGER1_SKIPPED:
        first += TIGER1_SKIPPED
    official, problems = read_sentence(query)
    return Sequence(key, root, boxes, 1, folder / "img", first, official, problems=problems)

"""LaSOT and its extension, nested by class or flat."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from builders.benchmarks.boxes import read_boxes, read_labels
from builders.benchmarks.reader import Entry, read_sentence, split_lists
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import Problem, warning
from builders.common.files import read_text, subfolders

_NAME = re.compile(r"[A-Za-z]+-\d+")
# The classes whose folder is not the everyday name of what is tracked. "misc" has all kinds of things.
_CATEGORIES = {
    "atv": "quad bike",
    "badminton": "shuttlecock",
    "cattle": "cow",
    "cosplay": "person",
    "dancingshoe": "shoe",
    "electricfan": "electric fan",
    "gametarget": "game character",
    "jianzi": "shuttlecock",
    "licenseplate": "license plate",
    "misc": "",
    "pool": "pool ball",
    "racing": "race car",
    "rubiccube": "rubik's cube",
    "sepia": "cuttlefish",
    "skatingshoe": "skate",
    "wingsuit": "wingsuit flyer",
    "yoyo": "yo-yo",
}


def find(root: Path) -> Iterator[Entry | Problem]:
    listed = {
        name: split
        for split in ("train", "test")
        if (path := root / f"{split}ing_set.txt").is_file()
        for name in read_text(path).split()
    }
    for top in subfolders(root):
        nested = [folder for folder in subfolders(top) if folder.name.startswith(f"{top.name}-")]
        for folder in nested or [top]:
            if not _NAME.fullmatch(folder.name):
                continue
            benchmark = "lasot_ext" if folder.name in split_lists("lasot_ext") else "lasot"
            if split := listed.get(folder.name) or split_lists(benchmark).get(folder.name):
                key = Key(benchmark, split, folder.name)
                yield Entry(key, root, partial(_read, key, root, folder))
            elif (folder / "out_of_view.txt").exists():
                yield warning("stray folder", folder, "not in LaSOT's split lists", "It is left out.")


def _read(key: Key, root: Path, folder: Path) -> Sequence:
    boxes = read_boxes(folder / "groundtruth.txt")
    # Both files are needed: most absent targets keep a normal-looking box.
    occluded = read_labels(folder / "full_occlusion.txt", len(boxes)) > 0
    out_of_view = read_labels(folder / "out_of_view.txt", len(boxes)) > 0
    official, problems = read_sentence(folder / "nlp.txt")
    prefix = key.name.partition("-")[0].lower()
    absent, category = occluded | out_of_view, _CATEGORIES.get(prefix, prefix)
    return Sequence(key, root, boxes, 1, folder / "img", 1, official, absent, category=category, problems=problems)

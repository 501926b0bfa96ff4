import shutil
from pathlib import Path

import pytest

from builders.benchmarks.discovery import Selection, discover
from builders.common.errors import DataError
from tests import trees
from tests.trees import boxes, images, read, shown, write


@pytest.mark.parametrize(
    ("name", "count", "numbers", "first"),
    [
        ("David", 471, range(1, 771), 300),  # the official folder
        ("David", 471, range(300, 771), 300),  # trimmed
        ("David", 471, range(1, 472), 1),  # trimmed and renumbered
        ("David", 471, range(770), 299),  # whole, renumbered from 0
        ("BlurCar1", 5, range(247, 252), 247),
        ("BlurCar1", 5, range(1, 6), 1),
        ("Football1", 74, range(1, 82), 1),  # surplus images
        ("Tiger1", 354, range(1, 355), 1),
        ("Tiger1", 349, range(1, 355), 6),  # boxes from a toolkit that skips five frames
    ],
)
def test_which_image_goes_with_which_box(name, count, numbers, first):
    sequence = read(trees.otb(name=name, count=count, numbers=numbers))[name]
    assert shown(sequence, [0, 1, count - 1]) == [first, first + 1, first + count - 1]


def test_a_missing_image_shifts_nothing_even_beside_surplus_ones():
    sequence = read(trees.otb(name="Diving", count=5, numbers=[1, 3, 4, 5, 6]))["Diving"]
    assert shown(sequence, [0, 2, 4]) == [1, 3, 5]
    with pytest.raises(DataError, match="0002"):
        shown(sequence, [1])


def test_a_renumbered_david_with_a_gap_is_not_guessed():
    sequence = read(trees.otb(name="David", count=471, numbers=[*range(1, 9), *range(10, 472)]))["David"]
    with pytest.raises(DataError, match="numbered 1 to 471"):
        shown(sequence)


def test_five_digit_names_litter_and_a_last_row_of_zeros():
    root = trees.otb(name="Board", pattern="{:05d}.JPG")
    boxes(root / "OTB_videos/Board/groundtruth_rect.txt", 3, rows={2: "0,0,0,0"})
    for litter in ("img/._00001.JPG", "img/Thumbs.db", "img/00001 - Copy.jpg", "../__MACOSX/Board/img/00001.jpg"):
        write(root / "OTB_videos/Board" / litter, b"\0")
    (sequence,) = read(root).values()
    assert (shown(sequence), sequence.visible.tolist()) == ([1, 2, 3], [True, True, False])


PLAIN, ONE, TWO = "groundtruth_rect.txt", "groundtruth_rect.1.txt", "groundtruth_rect.2.txt"
NAMINGS = {
    "OTB-100": (
        ["Jogging-1", "Jogging-2", "Skating2-1", "Skating2-2", "Human4-2"],
        [("Jogging", ONE), ("Jogging", TWO), ("Skating2", ONE), ("Skating2", TWO), ("Human4", TWO)],
    ),
    "MMTrack": (
        ["Jogging-1", "Jogging-2", "Skating2-1", "Skating2-2", "Human4"],
        [("Jogging", ONE), ("Jogging", TWO), ("Skating2-1", ONE), ("Skating2-2", TWO), ("Human4", TWO)],
    ),
    "JointNLT": (
        ["Jogging1", "Jogging2", "Skating2", "Skating3", "Human4"],
        [("Jogging1", PLAIN), ("Jogging2", PLAIN), ("Skating2", PLAIN), ("Skating3", PLAIN), ("Human4", PLAIN)],
    ),
    "mixed, lower case": (
        ["jogging.1", "jogging.2", "skating2_1", "skating2_2", "human4"],
        [("Jogging1", PLAIN), ("Jogging2", PLAIN), ("Skating2-1", PLAIN), ("Skating2-2", PLAIN), ("human4", PLAIN)],
    ),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_every_naming_of_the_twins_gives_the_same_sequences(naming):
    for target, (query, (folder, file)) in enumerate(zip(*NAMINGS[naming], strict=True)):
        write(f"OTB/OTB_query_test/{query}.txt", f"target {target}")
        boxes(f"OTB/OTB_videos/{folder}/{file}", 2, y=target)
        images(f"OTB/OTB_videos/{folder}/img", [1, 2])
    write(f"OTB/OTB_videos/{folder}/{ONE}", "")  # Human4's first box file is empty
    found = {name: (each.official[0].text, each.boxes[0, 1], shown(each)) for name, each in read("OTB").items()}
    names = ["Jogging-1", "Jogging-2", "Skating2-1", "Skating2-2", "Human4"]
    assert found == {name: (f"target {target}", target, [1, 2]) for target, name in enumerate(names)}


@pytest.mark.parametrize(("first_box", "owner"), [("111,98,25,101", "Jogging-1"), ("180,79,37,114", "Jogging-2")])
def test_one_box_file_in_the_twins_folder_serves_one_twin_only(first_box, owner):
    for name in ("Jogging-1", "Jogging-2"):
        write(f"OTB/OTB_query_train/{name}.txt", name)
    write(f"OTB/OTB_videos/Jogging/{PLAIN}", first_box)
    entries, problems = discover(Selection((Path("OTB"),)))
    assert [entry.read().official[0].text for entry in entries] == [owner]
    assert [problem.kind for problem in problems] == ["twin without boxes"]


def test_plain_otb100_has_splits_and_no_sentences():
    for name in ("fleetface", "Biker", "ClifBar"):
        trees.otb(name=name)
    shutil.move("OTB/OTB_videos", "OTB100")
    found = {name: (each.key.split, each.official, shown(each)) for name, each in read("OTB100").items()}
    assert found == {"FleetFace": ("train", (), [1, 2, 3]), "Biker": ("test", (), [1, 2, 3])}

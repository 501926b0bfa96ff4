import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.benchmarks.discovery import Selection, discover
from builders.common.errors import DataError, Refusal
from builders.store.plan import keyframe_indices, locate, make_plan
from tests import trees
from tests.trees import boxes, flags, images, read, shown, write


def plan(root, every=1, **options):
    (sequence,) = read(root, **options).values()
    return make_plan(locate(sequence), every)


def frames(made):
    return [keyframe.index for keyframe in made.keyframes]


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(1, 9))
def test_keyframes_are_the_visible_grid_and_the_first_visible_frame(visible, every):
    import numpy as np

    indices, absent = keyframe_indices(np.array(visible), every)
    first = visible.index(True) if any(visible) else None
    assert indices == [n for n, seen in enumerate(visible) if seen and (n % every == 0 or n == first)]
    assert absent == visible[::every].count(False)


class TestLasot:
    @pytest.mark.parametrize("flat", [False, True])
    def test_layouts_without_lists_and_with_strays(self, flat):
        for name in ("airplane-1", "airplane-10", "atv-1"):
            trees.lasot(name=name, flat=flat)
        write("LaSOT/lasot_train_concise/airplane-10.txt", "0 a plane")
        images("LaSOT/" + "airplane/" * (not flat) + "airplane-1/img", [4], "{:08d}.jpg")  # a surplus image
        found = read("LaSOT")
        assert [each.key[:2] for each in found.values()] == [
            ("lasot", "train"),
            ("lasot", "test"),
            ("lasot_ext", "test"),
        ]
        assert all(shown(each) == [1, 2, 3] for each in found.values())

    def test_every_kind_of_absence(self):
        rows = {3: "0,0,0,0", 4: "1,1,-1,-1", 5: "131,46,1,1", 6: "900,5,30,20", 7: "-40,5,30,20", 8: "-9,-3,30,20"}
        trees.lasot(count=10, occluded=[0], out_of_view=[2], rows=rows)
        made = plan("LaSOT")
        assert (frames(made), made.header.first, made.header.absent_keyframes) == ([1, 8, 9], 1, 7)
        assert made.keyframes[1].box == (-9, -3, 30, 20)
        assert made.keyframes[1].file == "airplane/airplane-1/img/00000009.jpg"

    def test_no_sentence_costs_only_the_official_row(self):
        (trees.lasot() / "nlp.txt").unlink()
        made = plan("LaSOT")
        assert (made.official, frames(made), made.problems[0].kind) == ((), [0, 1, 2], "no official text")

    def test_absence_is_never_assumed(self):
        (trees.lasot() / "out_of_view.txt").unlink()
        with pytest.raises(DataError, match="out_of_view"):
            read("LaSOT")


class TestTnl2k:
    @pytest.mark.parametrize(
        "parent", ["TNL2K_train_subset/TNL2k_train_subset_p3", "train", "TNL2K_train", "TNL2K_train_subset_p1", "."]
    )
    def test_split_and_part_folders(self, parent):
        trees.tnl2k(f"root/{parent}/monitor_man & bag & bike")
        (sequence,) = read("root").values()
        assert sequence.key == ("tnl2k", "train", "monitor_man & bag & bike")
        assert (shown(sequence), sequence.official[0].text) == ([1, 2, 3], "the man")

    def test_irregular_names_sort_naturally(self):
        folder = trees.tnl2k(count=4)
        shutil.rmtree(folder / "imgs")
        for number, pattern in [(2, "v{}.jpg"), (9, "V{}.png"), (10, "v{}.png"), (100, "v{}.JPG")]:
            images(folder / "imgs", [number], pattern)
        assert shown(*read("TNL2K").values()) == [2, 9, 10, 100]

    def test_one_name_in_both_splits(self):
        trees.tnl2k("root/train/monitor_manypeople", count=2)
        trees.tnl2k("root/test/monitor_manypeople", count=3)
        entries = discover(Selection((Path("root"),)))[0]
        assert [(entry.key.split, shown(entry.read())) for entry in entries] == [("train", [1, 2]), ("test", [1, 2, 3])]

    def test_more_boxes_than_frames_waits_for_the_revised_file(self):
        folder = trees.tnl2k("root/train/maliao_4-Done")
        boxes(folder / "groundtruth.txt", 4)
        with pytest.raises(DataError, match=r"maliao_4-Done.*4 boxes for 3 frames.*revised"):
            plan("root")
        boxes("root/train/revised_annotations/maliao_4-Done/groundtruth.txt", 3, y=7)
        assert [keyframe.box[1] for keyframe in plan("root").keyframes] == [7, 7, 7]

    def test_surplus_images_only_at_the_end(self):
        folder = trees.tnl2k()
        images(folder / "imgs", [4], "{:05d}.jpg")
        assert shown(*read("TNL2K").values()) == [1, 2, 3]
        images(folder / "imgs", [1], "{:05d} (1).jpg")
        with pytest.raises(DataError, match="3 boxes for 5 frames"):
            plan("TNL2K")

    @pytest.mark.parametrize(
        ("sentence", "texts", "kinds"),
        [
            (" \n", [], ["no official text"]),
            (b"the \xa1\xa1 gril", ["the \ufffd\ufffd gril"], ["undecodable text"]),
            ("\ufeffthe  gril, left \r\n", ["the  gril, left"], []),
        ],
    )
    def test_sentences_as_written(self, sentence, texts, kinds):
        trees.tnl2k(sentence=sentence, rows={1: "0,0,0,0"})
        made = plan("TNL2K")
        assert ([text.raw for text in made.official], [each.kind for each in made.problems]) == (texts, kinds)
        assert frames(made) == [0, 2]


class TestMgit:
    @pytest.mark.parametrize(
        "layout",
        [{}, {"frames": "MGIT-Val", "info": "VideoCube-Info/attribute", "texts": "MGIT-Info/attribute/attribute"}],
    )
    def test_both_layouts(self, layout):
        made = plan(trees.mgit(absent=[2], **layout), every=2)
        assert (made.header.key, frames(made)) == (("mgit", "validation", "005"), [0, 4])
        assert shown(read("MGIT")["005"], [0, 4]) == [0, 4]
        assert [(text.level, text.frame, text.end_frame, text.box[0]) for text in made.official] == [
            ("action", 0, 2, 1),
            ("action", 3, 5, 4),
            ("activity", 0, 5, 1),
            ("story", 0, 5, 1),
        ]

    def test_a_spreadsheet_with_its_faults(self):
        book = openpyxl.Workbook()
        for row in [
            ["level", "number", "start_frame", "end_frame", "description", "Question"],
            ["action", 1, "0\xa0", "1\xa0", " first ", "why"],
            ["action", 2, 2, 1, "covers no frame"],
            [None, 3, 2, 99, "no level, past the end"],
            ["action", 4, 100, 120, "wholly past the end"],
            ["story", 1, None, None, "no range"],
            [None] * 6,
        ]:
            book.active.append(row)
        book.save(write("MGIT/mgit_nlp/005.xlsx", ""))
        made = plan(trees.mgit(texts=None))
        assert [(text.level, text.frame, text.end_frame, text.raw) for text in made.official] == [
            ("action", 0, 1, "first"),
            ("action", 2, 5, "no level, past the end"),
            ("story", 0, 5, "no range"),
        ]
        assert [problem.kind for problem in made.problems] == ["official range"] * 3

    @pytest.mark.parametrize("content", ["{", "[]", json.dumps({"action": [1]})])
    def test_a_broken_description_costs_only_the_official_rows(self, content):
        write(trees.mgit() / "attribute/description/005.json", content)
        made = plan("MGIT")
        assert (made.official, len(made.keyframes)) == ((), 6)

    def test_the_test_split_gets_its_first_frame_only(self):
        made = plan(trees.mgit(name="001", frames="data/test"))
        assert (made.header.withheld, made.header.length, frames(made)) == (True, 6, [0])
        assert [text.box for text in made.official if text.frame] == [None]

    def test_a_partial_download_and_videocubes_other_videos(self):
        for name in ("005", "029", "008"):
            trees.mgit(name=name)
        shutil.rmtree("MGIT/data/val/029")
        entries, problems = discover(Selection((Path("MGIT"),)))
        assert [entry.key.name for entry in entries] == ["005"]
        assert [(each.severity, each.kind) for each in problems] == [
            ("warning", "stray folder"),
            ("warning", "not downloaded"),
        ]


def test_got10k():
    for name, rows in [("val/GOT-10k_Val_000001", 4), ("test/GOT-10k_Test_000001", 1)]:
        images(f"got/{name}", range(1, 5), "{:08d}.jpg")
        boxes(f"got/{name}/groundtruth.txt", rows)
    write("got/val/GOT-10k_Val_000001/absence.label", flags(4, [1], "\n"))
    write("got/val/GOT-10k_Val_000001/cover.label", "8\n0\n0\n3\n")
    assert (frames(plan("got", split="val")), frames(plan("got", split="test"))) == ([0, 3], [0])
    assert all(shown(each) == [1, 2, 3, 4] for each in read("got").values())


class TestOwnFootage:
    def test_folders_and_videos_together(self):
        images("mine/train/a/img", [1, 2, 10], "f{}.png")
        boxes("mine/train/a/groundtruth.txt", 3)
        images("mine/b", [0, 1, 2])
        boxes("mine/b.csv", 3)
        trees.video("mine/c.MP4", 3)
        boxes("mine/c.txt", 3)
        write("mine/c.nlp.txt", "a cat")
        trees.video("mine/d/clip.mkv", 3)
        boxes("mine/d/boxes.txt", 3)
        found = read("mine", benchmark="pets")
        assert {name: (each.key.split, shown(each)) for name, each in found.items()} == {
            "a": ("train", [1, 2, 10]),
            **dict.fromkeys("bcd", ("test", [0, 1, 2])),
        }
        assert found["c"].official[0].text == "a cat"
        assert [list(read(root, benchmark="pets")) for root in ("mine/c.MP4", "mine/train/a")] == [["c"], ["a"]]

    def test_counts_must_agree_unless_there_is_one_box(self):
        images("clip", range(4))
        boxes("clip/groundtruth.txt", 3)
        with pytest.raises(DataError, match="3 boxes for 4 frames"):
            plan("clip", benchmark="pets")
        boxes("clip/groundtruth.txt", 1)
        assert plan("clip", benchmark="pets").header.length == 4

    def test_two_videos_with_one_name_need_long_names(self):
        for day in ("monday", "tuesday"):
            trees.video(f"mine/{day}/cam.mp4", 2)
            boxes(f"mine/{day}/cam.txt", 2)
        with pytest.raises(Refusal, match="--long-names"):
            read("mine", benchmark="pets")
        assert list(read("mine", benchmark="pets", long_names=True)) == ["monday_cam", "tuesday_cam"]

    def test_a_video_without_boxes_is_named(self):
        with pytest.raises(DataError, match=r"clip\.mp4: no boxes"):
            read(trees.video("mine/clip.mp4", 2).parent, benchmark="pets")


def test_a_root_one_level_too_high_and_linked_folders():
    trees.otb("elsewhere/OTB")
    trees.lasot("data/LaSOT")
    Path("data/otb").symlink_to(Path("elsewhere/OTB").absolute())
    assert {name: (str(each.root), shown(each)) for name, each in read("data").items()} == {
        "Biker": ("data/otb", [1, 2, 3]),
        "airplane-1": ("data/LaSOT", [1, 2, 3]),
    }


@pytest.mark.parametrize(
    ("root", "options", "cause"),
    [
        ("nowhere", {}, "does not exist"),
        ("OTB/OTB_query_test", {}, "add --benchmark"),
        ("OTB", {"sequences": "x*"}, "such as Biker"),
        ("OTB", {"split": "dev"}, "no split"),
        ("OTB", {"benchmark": "../up"}, "letters, digits"),
    ],
)
def test_refusals_name_the_remedy(root, options, cause):
    trees.otb()
    with pytest.raises(Refusal, match=cause):
        read(root, **options)

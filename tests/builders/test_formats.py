"""Own footage as annotation tools export it, and as people type it."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from builders.benchmarks.discovery import Selection, discover
from builders.common.errors import DataError
from builders.media.geometry import Rect
from builders.store.plan import locate, make_plan
from tests import trees
from tests.conftest import command
from tests.generate.test_command import rows
from tests.stand_ins import GENERATE
from tests.trees import SIZE, images, read, shown, write

BOX = (10, 20, 30, 15)


def plans(root="own", every=1, **options):
    return {name: make_plan(locate(each), every) for name, each in read(root, benchmark="pets", **options).items()}


def boxes_of(content, count=3, every=1, name="own/a.csv"):
    images("own/a", range(1, count + 1))
    write(name, content)
    return {key: {each.index: each.box for each in plan.keyframes} for key, plan in plans(every=every).items()}


def kinds(root="own", **options):
    problems = discover(Selection((Path(root),), **options))[1]
    return sorted(each.kind for each in [*problems, *(p for plan in plans(root).values() for p in plan.problems)])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("xtl,ytl,xbr,ybr", "10,20,40,35"),
        ("x0,y0,x1,y1", "10,20,40,35"),
        ("x1 y1 x2 y2", "10 20 40 35"),
        ("x1,y1,w,h", "10,20,30,15"),
        ("top_left_x,top_left_y,bottom_right_x,bottom_right_y", "10,20,40,35"),
        ("Center X,Center Y,Width,Height", "25,27.5,30,15"),
        ("Center X Center Y Width Height", "25 27.5 30 15"),
        ("xmid;ymid;w;h", "25;27,5;30;15"),
        ("ymin,xmin,height,width", "20,10,15,30"),
        ("# bb_left, bb_top, bb_width (px), bb_height (px)", "10, 20, 30, 15"),
        ('"label","x","y","w","h"', '"a cat, sitting",10,20,30,15'),
        ("Boxes of clip 7", "10,20,30,15"),
        ("Saved from a spreadsheet,,,", "10,20,30,15"),
        ("label,x,y,w,h", '"a; b|c",10,20,30,15'),
    ],
)
def test_a_header_is_understood(header, line):
    assert boxes_of(f"{header}\n{line}\n", count=1) == {"a": {0: BOX}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,c,d\n1,2,3,4\n", "its header"),
        ("x,y,size,angle\n1,2,3,4\n", "its header"),
        ("x,left,y,w,h\n1,1,2,3,4\n", "two columns"),
        ("x,y,w,h\n0,1,2,3,4\n", "5 cells"),
        ("0,cat,0,8,8,32,24\n", "DarkLabel"),
        ("ca. 1,5,30,20\n2,5,30,20\n3,5,30,20\n", "line 1 has 'ca.'"),
        ("frame,x,y,w,h\n0,1,2,30,20\n0,5,2,30,20\n", "frame 0 has 2 boxes"),
        ("frame,x,y,w,h\n0.04,1,2,30,20\n", "whole frame"),
        ("frame,x,y,w,h\n1e12,1,2,30,20\n", "below 5,000,000"),
        ("frame,x,y,w,h\n57,1,2,30,20\n", "frame 57"),
        ("1,-1,8,8,32,24,0.9,-1,-1,-1\n", "MOT"),
        ("m8,8,4,4,0,768\n", "line 1 is not a box"),
    ],
)
def test_what_would_be_a_guess_is_refused(content, cause):
    with pytest.raises(DataError, match=cause):
        boxes_of(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.dictionaries(st.integers(0, 29), st.booleans(), min_size=1, max_size=12), st.integers(1, 9))
def test_keyframes_fall_on_annotated_frames_and_unannotated_is_not_absent(outside, every):
    images("own/a", range(30))
    lines = "".join(f"{frame},{frame + 1},5,30,20,{int(gone)}\n" for frame, gone in outside.items())
    write("own/a.csv", f"frame,x,y,w,h,outside\n{lines}")
    firsts = {min(frame for frame in outside if frame // every == cell // every) for cell in outside}
    visible = sorted(frame for frame in outside if not outside[frame])
    plan = plans(every=every)["a"]
    assert [each.index for each in plan.keyframes] == sorted({*firsts.intersection(visible), *visible[:1]})
    assert all(each.box[0] == each.index + 1 for each in plan.keyframes)
    assert (plan.header.length, plan.header.absent_keyframes) == (30, len(firsts.difference(visible)))


def test_a_frame_column_that_only_counts_the_rows():
    assert list(boxes_of("frame,x,y,w,h\n1,10,20,30,15\n2,10,20,30,15\n3,,,,\n")["a"]) == [0, 1]


def test_blank_lines_and_pointed_ids_beside_a_frame_column():
    found = boxes_of("frame,id,x,y,w,h\n0,1.0,10,20,30,15\n,,,,,\n2,2.0,10,20,30,15\n")
    assert found == {"a-1": {0: BOX}, "a-2": {2: BOX}}


def test_eight_columns_of_mot_are_no_polygon():
    assert boxes_of("1,1,10,20,30,15,1,1\n3,1,10,20,30,15,1,1\n") == {"a": {0: BOX, 2: BOX}}


def test_one_box_on_a_later_frame():
    assert boxes_of("frame,x,y,w,h\n2,10,20,30,15\n") == {"a": {2: BOX}}
    assert plans()["a"].header.withheld


def test_absence_files_and_strange_columns():
    write("own/a.absence.label", "0\n1\n0\n")
    assert list(boxes_of("x,y,w,h,mood\n" + "10,20,30,15,1\n" * 3)["a"]) == [0, 2]
    assert kinds(benchmark="pets") == ["unused columns"]


def test_boxes_that_look_like_corners():
    boxes_of("200,20,230,35\n210,20,240,35\n220,20,250,35\n")
    assert kinds(benchmark="pets") == ["boxes like corners"]


def test_mot():
    images("own/street/img1", range(1, 5), "{:06d}.jpg")
    lines = ["1,1,10,20,30,15,1,1,1", "2,1,11,20,30,15,1,1,0.05", "2,7,90,5,9,9,1,1,1", "3,7,91,5,9,9,1,1,0.8"]
    write("own/street/gt/gt.txt", "\n".join([*lines, "1,9,5,5,9,9,0,7,1"]))
    found = plans()
    assert {name: [each.index for each in plan.keyframes] for name, plan in found.items()} == {
        "street-1": [0],
        "street-7": [1, 2],
    }
    assert found["street-7"].keyframes[0].file == "street/img1/000002.jpg" and found["street-1"].header.origin == 1
    assert kinds(benchmark="pets") == ["ignored targets"]


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
  <track id="0" label="cat">
    <box frame="1" outside="0" occluded="0" keyframe="1" xtl="10.00" ytl="20.00" xbr="40.00" ybr="35.00"/>
    <box frame="2" outside="1" occluded="0" keyframe="1" xtl="10.00" ytl="20.00" xbr="40.00" ybr="35.00"/>
  </track>
  <track id="1" label="dog">
    <box frame="0" outside="0" xtl="10" ytl="10" xbr="40" ybr="30" rotation="90"/>
    <polygon frame="2" outside="0" points="10,20;40,20;25,35"/>
  </track>
</annotations>"""


def test_cvat():
    found = boxes_of(CVAT, name="own/a/annotations.xml")
    assert found["a-0"] == {1: BOX} and found["a-1"] == {0: pytest.approx((15, 5, 20, 30)), 2: BOX}
    for content in (CVAT[:200], "<annotations><image/></annotations>"):
        with pytest.raises(DataError, match="CVAT for video"):
            boxes_of(content, name="own/a/annotations.xml")


def test_vot():
    found = boxes_of("10,20,40,25,35,35,12,30\nm10,20,30,15,1,29,420\n0\n", name="own/a/groundtruth.txt")
    assert found == {"a": {0: BOX, 1: BOX}}
    turned, masked = (each.mask for each in plans()["a"].keyframes)
    assert turned is None and Rect.of_mask(masked.on_frame(SIZE)) == (11, 20, 40, 21)


def davis():
    images("own/JPEGImages/480p/pair", [0, 5, 10], "{:05d}.jpg")
    for number in (0, 10):
        labels = np.zeros(SIZE[::-1], np.uint8)
        labels[20:35, 10:40], labels[5:25, 100 + number : 130 + number], labels[0] = 1, 2 * bool(number), 255
        labels[20, 10] = 0
        mask = Image.fromarray(labels).convert("P")
        mask.save(write(f"own/Annotations/480p/pair/{number:05d}.png", ""))


def test_mask_folders_give_their_masks_in_place_of_sams(models):
    from builders.media import masks
    from builders.store.run import Run

    davis()
    command(GENERATE, "own", "--benchmark", "pets")
    assert [(row["sequence"], row["frame"], row["box"]) for row in rows()["pets_dense_concise", "test"]] == [
        ("pair-1", 0, list(BOX)),
        ("pair-1", 2, list(BOX)),
        ("pair-2", 2, [110, 5, 30, 20]),
    ]
    text = next(Run(Path("dtllm-vlt-run")).records()).described[0]
    assert (text.mask_source, masks.decode(text.mask).sum()) == ("given", 30 * 15 - 1)
    assert "No model work" in command(GENERATE, "own", "--benchmark", "pets").stderr


def test_targets_come_and_go_with_their_rows(models):
    def sequences(*targets):
        lines = "".join(f"{frame},{n},{n * 50},5,30,20\n" for n in targets for frame in (0, 2))
        write("own/a.csv", f"frame,id,x,y,w,h\n{lines}")
        command(GENERATE, "own", "--benchmark", "pets")
        return [row["sequence"] for row in rows()["pets_initial_concise", "test"]]

    images("own/a", range(3))
    assert (sequences(1), sequences(1, 2, 3), sequences(1, 3)) == (["a"], ["a-1", "a-2", "a-3"], ["a-1", "a-3"])
    assert len(models.described) == 6


def test_the_real_exports(shared):
    exports = shared / "data/exports"
    campus = read(exports / "mot15", benchmark="pets", frames=False)
    assert len(campus) == 18 and campus["TUD-Campus-1"].boxes[0].tolist() == [399, 182, 121, 229]
    (swan,) = plans(exports / "davis2016").values()
    assert (swan.header.key.name, len(swan.keyframes)) == ("blackswan", 5)
    book = read(exports / "vot", benchmark="pets")["book"]
    assert (len(book), book.boxes[0].tolist()) == (175, [199, 49, 88, 64])


@pytest.mark.parametrize("stray", [False, True])
def test_a_missing_numbered_image_costs_only_itself(stray):
    images("own/a", [1, 2, 4, 5], "cam2_{:04d}.jpg")
    images("own/a", [9] * stray, "preview.jpg")
    trees.boxes("own/a/groundtruth.txt", 5)
    assert shown(read("own", benchmark="pets")["a"], [0, 1, 3, 4]) == [1, 2, 4, 5]
    assert kinds(benchmark="pets") == ["missing frames"] + ["stray images"] * stray


def test_timestamps_pair_by_their_value():
    for number, time in enumerate(["9.9", "10.125", "10.25", "10.5"]):
        images("own/a", [number], f"{time}.png")
    trees.boxes("own/a/groundtruth.txt", 4)
    assert shown(read("own", benchmark="pets")["a"]) == [0, 1, 2, 3]


def test_each_box_is_judged_by_its_own_frames_size():
    trees.boxes("own/a/groundtruth.txt", 3, rows=dict.fromkeys(range(3), "400,5,30,20"))
    for number, width in enumerate([320, 640, 320]):
        Image.new("RGB", (width, 48)).save(f"own/a/{number}.png")
    assert [each.index for each in plans()["a"].keyframes] == [1]


def test_boxes_at_another_frame_rate():
    trees.video("own/a.mp4", 10)
    trees.boxes("own/a.txt", 8)
    with pytest.raises(DataError, match="frame rate"):
        plans()


def test_another_name_for_a_benchmark_only_renames_it():
    trees.lasot(occluded=[1])
    trees.lasot(name="train-1")
    trees.lasot(name="train-2")
    real, renamed = read("LaSOT"), read("LaSOT", benchmark="lasot_v2")
    for sequence, twin in zip(real.values(), renamed.values(), strict=True):
        assert twin.key == sequence.key._replace(benchmark="lasot_v2")
        assert (twin.digest, twin.origin, twin.official) == (sequence.digest, 1, sequence.official)


def test_whatever_looks_like_a_sequence_is_read_or_named():
    trees.lasot("known")
    trees.lasot("known/bear", "bear-2")
    report = json.loads(command("builders check known --json").stdout)
    assert [Path(each["path"]).name for each in report["problems"]] == ["bear-2"]

    images("own/2026/05/01/day/dog", [1])
    trees.video("own/bird.ts", 1).rename("own/bird.m2ts")
    for name in ("2026/05/01/day/dog.txt", "bird.txt", "fish.txt", "fish.r3d"):
        trees.boxes(f"own/{name}", 1)
    Path("own/2026/loop").symlink_to("..")
    assert list(plans()) == ["bird", "dog"] and kinds(benchmark="pets") == ["unknown footage"]


def test_sentences_in_a_folder_of_their_own():
    trees.otb("data/OTB100")
    Path("data/OTB_sentences").mkdir()
    Path("data/OTB100/OTB_query_test").rename("data/OTB_sentences/OTB_query_test")
    assert "Move OTB_query" in command("builders check data").stderr
    assert "Move OTB_query" in command("builders check data/OTB100 data/OTB_sentences", status=2).stderr


def test_several_sequences_by_name():
    for number in (1, 2, 3, 10):
        trees.lasot(name=f"airplane-{number}")
    assert len(read("LaSOT", sequences=("airplane-1, airplane-2", "*-10"))) == 3
    assert "matches nothing" in command("builders check LaSOT --sequences airplane-1 --sequences bear-2").stderr

import shutil
from pathlib import Path

import pytest

import builders
import generate
from builders.media.geometry import Rect
from generate import demo
from tests import trees
from tests.conftest import command
from tests.generate.test_command import rows
from tests.stand_ins import GENERATE

FOLLOW = GENERATE.replace("--every 2", "--every 10 --follow")


def dense(benchmark="footage"):
    return [(row["frame"], row["box"][0], row["tracked"]) for row in rows()[f"{benchmark}_dense_concise", "test"]]


def test_one_box_is_enough(models):
    trees.video("clip.mp4", 45)
    assert "--follow" in command(FOLLOW.removesuffix(" --follow"), "clip.mp4", "--box", "1,5,30,20").stderr
    command(FOLLOW, "clip.mp4", "--box", "1,5,30,20")
    assert dense() == [(0, 1, False), (10, 11, True), (20, 21, True), (40, 41, True)]  # it is lost at 30
    assert models.followed == list(range(0, 41, 10)) and len(models.described) == 4
    assert "No model work" in command(FOLLOW, "clip.mp4", "--box", "1,5,30,20").stderr and len(models.followed) == 5
    loaded = builders.load("dtllm-vlt", "footage_dense_concise", frames="clip.mp4", split="test", cache_dir="cache")
    assert [trees.number_of(row["image"]) for row in loaded] == [0, 10, 20, 40]
    assert "follow = " in Path("dtllm-vlt/recipes/footage.toml").read_text()


def test_sparse_boxes_are_carried_only_to_the_keyframes_between_them(models):
    trees.images("own/a", range(45))
    trees.write("own/a.csv", "frame,x,y,w,h,outside\n3,4,5,30,20,0\n17,18,5,30,20,0\n22,0,0,0,0,1\n")
    command(FOLLOW, "own", "--benchmark", "pets")
    assert dense("pets") == [(3, 4, False), (10, 11, True), (20, 21, True)]
    assert models.followed == [3, 10, 17, 20]


def test_a_benchmarks_text_then_uses_no_later_true_box(models):
    trees.lasot(count=25, rows={10: "200,5,30,20"}, occluded=[20])
    command(FOLLOW, "LaSOT")
    assert dense("lasot") == [(0, 1, False), (10, 13, True), (20, 23, True)]
    command(FOLLOW.removesuffix(" --follow"), "LaSOT", "--out", "true")
    assert "another --out" in command(FOLLOW, "LaSOT", "--out", "true", status=2).stderr


def test_following_resumes_and_notices_other_footage(models):
    trees.video("clip.mp4", 45)
    models.interrupt_at = 30
    command(FOLLOW, "clip.mp4", "--box", "1,5,30,20", status=130)
    models.interrupt_at, models.followed = None, []
    command(FOLLOW, "clip.mp4", "--box", "1,5,30,20")
    assert models.followed == [0, 20, 30, 40] and len(dense()) == 4
    trees.video("clip.mp4", 45, first=100)
    command(FOLLOW, "clip.mp4", "--box", "1,5,30,20")
    assert dense()[1] == (10, 111, True)


@pytest.mark.parametrize("box", ["1,5,30", "a,b,c,d", "0.1,0.2,0.3,0.4", "1,5,-30,20", "nan,5,30,20"])
def test_a_mistyped_box_is_refused(models, box):
    assert "X,Y,WIDTH,HEIGHT" in command(FOLLOW, trees.video("clip.mp4", 2), "--box", box, status=2).stderr


@pytest.mark.models
def test_sam_2_holds_the_rabbit():
    shutil.copy(demo.FOLDER / "bunny.mp4", "clip.mp4")
    options = {"segmenter": "none", "checks": False, "describer": lambda *_: "a rabbit"}
    generate.run("clip.mp4", box=(235, 255, 295, 305), follow=True, **options)
    true = trees.read(demo.FOLDER, benchmark="pets")["bunny"].boxes[100]
    assert Rect.of_box(rows()["footage_dense_concise", "test"][1]["box"], 0).iou(Rect.of_box(true, 0)) > 0.6

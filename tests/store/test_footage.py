"""A text belongs to the frame, the box and the recipe that it was made from, and own footage follows its folder."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

import builders
from generate.survey.places import vanished
from tests import trees
from tests.conftest import command, finished, python
from tests.generate.test_command import column, rows
from tests.stand_ins import GENERATE
from tests.store.kit import RUN, clip, corrections, generate, texts, verdict

CAT, DOG = ["image 0", "image 2"], ["image 100", "image 102"]


@pytest.fixture
def pets(models):
    """Two described clips. Returns the list of keyframes that are described from here on."""
    clip("footage/test/cat")
    clip("footage/test/dog", 100)
    generate()
    models.described.clear()
    return models.described


def test_exactly_what_changed_is_redone_and_what_comes_back_is_not(pets):
    status = Path("footage/test/cat/0002.png").stat()
    os.utime(
        trees.write("footage/test/cat/0002.png", trees.encoded(7, "PNG")), ns=(status.st_atime_ns, status.st_mtime_ns)
    )
    clip("footage/test/dog", 100, boxes={0: "11,5,30,20", 3: "12,5,30,20"})
    generate()
    assert (pets, texts()["test/cat"]) == ([("cat", 2), ("dog", 0)], ["image 0", "image 7"])
    clip("footage/test/cat")
    clip("footage/test/dog", 100)
    assert "No model work" in generate()
    assert texts() == {"test/cat": CAT, "test/dog": DOG}


def test_an_unchanged_run_reads_no_frame(pets, monkeypatch):
    monkeypatch.setattr("builders.store.fingerprints.file_content", lambda *_: pytest.fail("read a frame"))
    generate()
    trees.write("footage/test/cat/../cat.nlp.txt", "a cat")
    generate()
    assert column("text", "pets_official") == ["a cat"]


def test_a_video_keeps_its_text_when_it_is_remuxed_and_loses_it_when_replaced(models):
    trees.boxes("footage/clip.txt", 4)
    trees.video("footage/clip.mp4", 4)
    generate()
    Path("footage/clip.mp4").unlink()
    trees.video("footage/clip.mkv", 4)
    assert "No model work" in generate()
    trees.video("footage/clip.mkv", 4, first=50)
    generate()
    assert texts() == {"test/clip": ["image 50", "image 52"]}


def test_moved_renamed_swapped_and_trimmed_footage_keeps_its_text_and_verdicts(pets):
    command("hub build --corrections", corrections("c.json", verdict("cat", 2, "edit", "my cat", minute=1)))
    os.renames("footage/test/cat", "footage/train/tom")
    assert "pets/test/cat: it is now pets/train/tom" in generate()
    assert texts() == {"train/tom": ["image 0", "my cat"], "test/dog": DOG}

    for source, destination in [("train/tom", "x"), ("test/dog", "train/tom"), ("x", "test/dog")]:
        os.renames(f"footage/{source}", f"footage/{destination}")
    os.renames("footage", "elsewhere/videos")
    assert "warning" not in generate("elsewhere/videos")
    assert texts() == {"train/tom": DOG, "test/dog": ["image 0", "my cat"]}

    shutil.rmtree("elsewhere/videos/test/dog")
    clip("elsewhere/videos/test/dog", 2, count=2)
    generate("elsewhere/videos")
    assert (texts()["test/dog"], pets) == (["my cat"], [])


def test_a_verdict_follows_footage_back_to_an_earlier_name(pets):
    os.renames("footage/test/cat", "footage/test/tom")
    generate()
    command("hub build --corrections", corrections("c.json", verdict("tom", 0, "reject", minute=1)))
    os.renames("footage/test/tom", "footage/test/cat")
    assert "pets/test/tom: it is now pets/test/cat" in generate()
    assert (texts(), pets) == ({"test/cat": ["image 2"], "test/dog": DOG}, [])


def test_what_has_gone_is_named_and_left_out_and_can_be_kept(pets):
    shutil.move("footage/test/cat", "attic")
    assert "pets/test/cat" in generate() and texts() == {"test/dog": DOG}
    command("builders keep cat")
    generate()
    assert texts() == {"test/cat": CAT, "test/dog": DOG}
    command("builders remove pets/test/*")
    command("builders keep test/dog")
    shutil.move("attic", "footage/test/tom")
    generate()
    assert (texts(), pets) == ({"test/dog": DOG}, [])
    assert "no sequence 'bird'" in command("builders keep bird", status=2).stderr


def test_a_narrowed_command_or_an_unplugged_disk_removes_nothing(pets):
    clip("disk/bird", 200)
    Path("footage/train").symlink_to(Path("disk").absolute())
    clip("other/fish", 300)
    generate("footage", "other")
    before = rows()
    Path("disk").rename("unplugged")
    shutil.rmtree("other")
    generate()
    generate("footage/test/dog")
    shutil.rmtree("footage/test/cat")
    generate("footage", "--sequences", "d*")
    generate("footage/test/dog")
    for picture in Path("footage/test/dog").glob("*.png"):
        picture.unlink()
    assert "text that was made from it is kept" in generate("footage", "--sequences", "dog")
    assert rows() == before
    Path("mount").mkdir()
    assert vanished(Path("mount/cat")) and not vanished(Path("mount/cat"), mounted=True)


def test_copying_one_clip_off_a_disk_that_is_then_unplugged_removes_nothing(pets):
    shutil.copytree("footage/test/cat", "laptop/cat")
    clip("laptop/other", 200)
    shutil.copy("footage/test/dog/0000.png", "laptop/other")  # one frame in common
    Path("footage").rename("unplugged")
    generate("laptop")
    assert texts() == {"test/cat": CAT, "test/dog": DOG, "test/other": ["image 100", "image 202"]}


def test_a_partial_copy_of_a_known_benchmark_removes_nothing(models):
    trees.lasot()
    trees.lasot(name="airplane-9")
    command(GENERATE, "LaSOT")
    before = rows()
    shutil.rmtree("LaSOT/airplane/airplane-9")
    Path("LaSOT/airplane/airplane-1/img/00000003.jpg").unlink()
    command(GENERATE, "LaSOT")
    assert rows() == before


def test_a_known_benchmarks_sequence_is_not_published_in_two_splits(models):
    trees.tnl2k("TNL2K/test/clip")
    command(GENERATE, "TNL2K")
    os.renames("TNL2K/test/clip", "TNL2K/train/clip")
    command(GENERATE, "TNL2K")
    assert {split for _, split in rows()} == {"train"} and len(models.described) == 2


def test_shards_with_their_own_copies_of_the_frames_finish_one_run(models):
    for number in range(2):
        for name in ("airplane-1", "airplane-9"):
            trees.lasot(f"node-{number}", name)
        command(GENERATE, f"node-{number}", "--shard", f"{number}/2")
    assert len(column("text")) == 4 and not RUN.unfinished()


def test_a_split_that_was_given_once_stays_and_is_never_published_twice(models):
    clip("footage/cat")
    generate("footage", "--split", "train")
    generate()
    assert texts() == {"train/cat": CAT}
    generate("footage", "--split", "val")
    assert (texts(), len(models.described)) == ({"validation/cat": CAT}, 2)


@pytest.mark.parametrize(
    ("second", "roots"), [("a/tuesday/cam", ["a"]), ("a/monday/CAM", ["a"]), ("b/cam", ["a", "b"])]
)
def test_a_clash_is_an_error_and_renames_nothing(models, second, roots):
    clip("a/monday/cam")
    clip("a/dog", 100)
    generate("a")
    clip(second, 200)
    assert "name clash" in generate(*roots, status=1)
    assert texts() == {"test/cam": CAT, "test/dog": DOG}
    assert "would be pets/test/" in command("builders check --benchmark pets", *roots, status=1).stderr


def test_long_names_are_asked_for_once(models):
    clip("footage/monday/cam")
    generate()
    clip("footage/tuesday/cam", 100)
    generate("footage", "--long-names")
    generate()
    assert (texts(), len(models.described)) == ({"test/monday_cam": CAT, "test/tuesday_cam": DOG}, 4)
    assert len(builders.load("dtllm-vlt", "pets_dense_concise", frames="footage", split="test", cache_dir="cache")) == 4


@pytest.mark.parametrize("name", ["cat", "Cat"])
def test_other_footage_of_the_same_name_takes_its_place_only_on_purpose(pets, name):
    clip(f"other/{name}", 200)
    Path("footage").rename("unplugged")
    assert "builders remove pets/test/cat" in generate("other", status=1)
    assert texts()["test/cat"] == CAT
    command("builders remove pets/test/cat")
    generate("other")
    assert texts() == {f"test/{name}": ["image 200", "image 202"], "test/dog": DOG}


def test_a_run_is_finished_again_once_a_fault_is_mended_or_deleted(pets):
    trees.boxes("footage/test/cat/groundtruth.txt", 3)
    trees.write("footage/bird/groundtruth.txt", "words")
    generate(status=1)
    command("hub build", status=2)
    clip("footage/test/cat")
    shutil.rmtree("footage/bird")
    generate()
    command("hub build")


def test_our_own_output_is_no_footage_and_a_long_name_is_no_trouble(models):
    name = "\uff0c".join(["一只猫在草地上跑"] * 8)
    clip(name)
    generate(".")
    command("cards review")
    command("builders export dtllm-vlt --out export")
    assert "No model work" in generate(".")
    clip("x" * 253, 100)
    assert "unusable name" in generate(".", status=1)
    assert texts() == {f"test/{name}": CAT}


def test_imported_text_follows_its_footage_and_its_boxes(models):
    clip("footage/cat")
    trees.write("concise/cat.txt", "0 a cat\n2 the cat again\n")
    command("builders import footage --benchmark pets --concise concise")
    for old, new in [("cat", "tom"), ("tom", "cat"), ("cat", "tom")]:
        Path(f"footage/{old}").rename(f"footage/{new}")
        generate()
    clip("footage/tom", boxes={2: "99,5,30,20"})
    trees.write("footage/tom/nlp.txt", "a new sentence")
    assert "the box has changed at 1 frames" in generate()
    assert column("flags", "pets_dense_concise") == ["", "box_changed"]
    trees.write("footage/tom/0002.png", trees.encoded(9, "PNG"))
    assert "imported text is stale" in generate(status=1)
    assert (texts(), column("text", "pets_official")) == ({"test/tom": ["a cat"]}, ["a new sentence"])
    clip("footage/tom")
    generate()
    assert (texts(), models.described) == ({"test/tom": ["a cat", "the cat again"]}, [])
    assert column("flags", "pets_dense_concise") == ["", ""]


def test_checks_never_score_text_against_other_frames(pets):
    clip("footage/test/cat", 200)
    assert "changed sequence" in generate("footage", "--checks-only", status=1, checks=True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_in_a_long_sequence_keeps_its_work(models, how):
    clip("footage/long", count=200)
    quick = "import generate.saving, runpy; generate.saving.SAVE_SECONDS = 0.1; "
    quick += "runpy.run_module('tests.stand_ins', run_name='__main__')"
    process = python(
        "-c", quick, *GENERATE.split()[1:], "footage", "--benchmark", "pets", env={"STAND_IN_SECONDS": "0.05"}
    )
    while not any(RUN.records()) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(how)
    finished(process, status=130 if how == signal.SIGINT else -how)
    kept = len(next(RUN.records()).by_frame)
    command("hub build", status=2)
    generate()
    assert kept > 0 and len(models.described) == 100 - kept and len(texts()["test/long"]) == 100


def test_stale_text_does_not_outlive_an_interruption(pets, models, monkeypatch):
    clip("footage/test/cat", 200)
    monkeypatch.setattr(models, "describe", lambda _: signal.raise_signal(signal.SIGINT))
    generate(status=130)
    command("hub build --partial")
    assert texts() == {"test/dog": DOG}


def test_the_review_page_shows_the_footage_that_was_described(pets):
    def picture():
        said = command("cards review").stderr
        data = json.loads(re.search('application/json">(.*?)</script>', Path("review.html").read_text())[1])
        return data["sequences"][0]["keyframes"][0]["picture"], said

    old = picture()[0]
    clip("footage/test/cat", 200)
    shutil.rmtree("review-frames")
    name, said = picture()
    assert name is None and "not the frame that was described" in said
    generate()
    assert picture()[0] not in (old, None)


def test_a_join_with_frames_takes_only_the_right_ones(pets):
    def load(root, config="pets_dense_concise"):
        return builders.load("dtllm-vlt", config, frames=root, split="test", cache_dir="cache")

    shutil.copytree("footage/test", "other/train")
    with pytest.raises(FileNotFoundError, match="pets/test/cat"):
        load("other")
    for name, first in (("cat", 0), ("dog", 100)):  # as JPEG, and in no split's folder
        trees.images(f"copy/{name}", range(first, first + 4))
        shutil.copy(f"footage/test/{name}/groundtruth.txt", f"copy/{name}")
    assert [trees.number_of(row["image"]) for row in load("copy")] == [0, 2, 100, 102]
    clip("footage/test/dog", 101)
    with pytest.raises(builders.Refusal, match="frame 0 of pets/test/dog shows something else"):
        load("footage")

    command("builders import --annotations-only --run second", trees.otb(name="Tiger1", count=354))
    command("hub build --run second --overwrite")
    boxes = Path("OTB/OTB_videos/Tiger1/groundtruth_rect.txt")
    boxes.write_text("".join(boxes.read_text().splitlines(keepends=True)[5:]))
    with pytest.raises(builders.Refusal, match="may start at another frame"):
        load("OTB", "otb99_official")

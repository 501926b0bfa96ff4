from pathlib import Path

import pytest

import builders
from builders.common.errors import Refusal
from tests import trees
from tests.conftest import command
from tests.generate.test_recipes import TRACKER
from tests.stand_ins import GENERATE


def pairs(rows):
    return sorted((row["text"], trees.number_of(row["image"])) for row in rows)


def load(root="LaSOT", config="lasot_dense_concise", **options):
    return builders.load("dtllm-vlt", config, frames=root, cache_dir="cache", **options)


def test_rows_meet_their_frames_in_any_layout_and_are_never_stale(models):
    from torch.utils.data import DataLoader

    trees.lasot(count=5)
    command(GENERATE, "LaSOT")
    expected = [("image 1", 1), ("image 3", 3), ("image 5", 5)]
    trees.lasot("flat", count=5, flat=True)
    assert pairs(load()["test"]) == pairs(load("flat", split="test")) == expected
    for streaming in (False, True):
        rows = load(split="test", streaming=streaming)
        assert pairs(DataLoader(rows, batch_size=None, num_workers=2, collate_fn=dict)) == expected

    trees.lasot(count=5, occluded=[2])
    command(GENERATE, "LaSOT")
    assert pairs(load(split="test")) == [expected[0], expected[2]]

    Path("LaSOT/airplane/airplane-1/img/00000005.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"00000005\.jpg"):
        load(streaming=True)
    with pytest.raises(Refusal, match="lasot_official"):
        load(config="lasot_dense")


def test_a_video_gives_its_frames(models):
    trees.video("mine/clip.mp4", 4)
    trees.boxes("mine/clip.txt", 4)
    command(GENERATE, "mine", "--benchmark", "pets", "--split", "train")
    assert pairs(load("mine", "pets_dense_concise", split="train")) == [("image 0", 0), ("image 2", 2)]


def test_flagged_rows_can_be_skipped_with_the_earlier_text_in_force(models):
    trees.lasot(count=8)
    trees.lasot(name="airplane-9", rows={0: "1,5,4,4"})  # its first target is too small
    command(GENERATE.replace("--no-checks", "--no-retry"), "LaSOT")
    rows = load(split="test", skip_flagged=True)
    assert [(row["text"], row["end_frame"]) for row in rows] == [("image 1", 5), ("image 7", 7)]
    command("builders export dtllm-vlt --out export --skip-flagged")
    assert Path("export/lasot_test_concise/airplane-1.txt").read_text() == "0 image 1\n6 image 7\n"
    tracker = f"{trees.write('t.py', TRACKER)}:T"
    said = command("evaluation run LaSOT --skip-flagged --text dense_concise --tracker", tracker).stderr
    assert Path("told").read_text() == "image 7;" and "airplane-9: it has none" in said


def test_torchs_default_loader_makes_batches(models):
    from torch.utils.data import DataLoader

    trees.lasot(count=5)
    command(GENERATE.replace("--no-checks", ""), "LaSOT")
    batch = next(iter(DataLoader(load(split="test").with_format("torch"), batch_size=3)))
    assert (batch["flags"], batch["image"].shape) == (["", "off_target", ""], (3, 3, 48, 320))

"""What earlier releases stored opens whole."""

import json
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from builders.common.files import files_under
from tests import trees
from tests.conftest import DATA, command
from tests.generate.test_command import column, rows
from tests.stand_ins import GENERATE
from tests.store.kit import RUN, clip, generate, texts

CORRECTED = ["a corrected text", "image 3", "image 5 up close"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_format_opens_whole(load, version):
    shutil.copytree(DATA / f"format-{version}", ".", dirs_exist_ok=True)
    command("hub build --run run --out rebuilt")
    assert rows("rebuilt") == (stored := rows("dataset"))
    assert load("dataset", "lasot_dense_concise", split="test")[0]["text"] == "a corrected text"
    command("builders export dataset --out export")
    command("cards review --run run")
    assert "image 5 up close" in Path("review.html").read_text()
    assert "warning" not in command("hub build --run run --out dataset --corrections corrections.json").stderr
    assert rows("dataset") == stored


@pytest.fixture
def format_1(models):
    shutil.copytree(DATA / "format-1/run", "dtllm-vlt-run")
    shutil.copytree(DATA / "format-1/dataset", "dtllm-vlt")
    return trees.lasot(count=7, occluded=[6])


def test_format_1_verdicts_outlive_a_change_to_clean_up(format_1, monkeypatch):
    for module in ("tables", "verdicts"):
        monkeypatch.setattr(f"builders.release.{module}.clean", lambda text: text.raw.upper())
    for line in ("hub build", f"{GENERATE} LaSOT", "hub build"):
        command(line)
        assert column("text")[:2] == ["a corrected text", "IMAGE 3"]


def test_format_1_text_is_tied_to_its_frames_by_the_first_resume(format_1, models):
    command(GENERATE, "LaSOT")
    trees.picture(99).save(format_1 / "img/00000003.jpg")
    command(GENERATE, "LaSOT")
    assert (column("text"), models.described) == ([CORRECTED[0], "image 99", CORRECTED[2]], [("airplane-1", 2)])


def test_an_unfinished_format_1_run_with_long_names_goes_on(models):
    shutil.copytree(DATA / "format-1-unfinished", "dtllm-vlt-run")
    assert "2 sequences are left" in command("hub build", status=2).stderr
    for folder, first in (("monday/cam", 0), ("tuesday/cam", 100), ("dog", 200)):
        clip(f"footage/{folder}", first)
    generate()
    command("hub build")
    assert models.described == [("dog", 0), ("dog", 2), ("tuesday_cam", 2)]
    assert texts()["test/monday_cam"] == ["image 2"] and column("flags", "pets_dense_concise")[0] == "small_target"
    os.renames("footage/monday/cam", "footage/cat")
    generate()
    assert texts()["test/cat"] == ["image 2"] and len(models.described) == 3


class Killed(BaseException):
    pass


def test_a_kill_at_any_step_of_the_migration_loses_nothing(format_1, models, monkeypatch):
    """Every change to the run is a rename or a deletion. From the nth on, none of them happens."""
    trees.write("dtllm-vlt-run/.built.json", json.dumps({"state": "", "thresholds": {"min_target_side": 99}}))
    shutil.copytree("dtllm-vlt-run", "pristine")
    for steps in count():
        shutil.rmtree("dtllm-vlt-run")
        shutil.copytree("pristine", "dtllm-vlt-run")
        done = count()

        def dying(change, done=done, steps=steps):
            def call(path, *arguments, **options):
                if "dtllm-vlt-run" in str(path) and next(done) >= steps:
                    raise Killed
                return change(path, *arguments, **options)

            return call

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", dying(os.replace))
            patch.setattr(os, "unlink", dying(os.unlink))
            command(GENERATE, "LaSOT")
            break
        for line in ("hub build --partial", f"{GENERATE} LaSOT"):
            command(line)
            assert (column("text"), "small_target" in column("flags")[1]) == (CORRECTED, True)
    assert steps > 8 and models.described == [] and "corrections.json" not in files_under(RUN.folder)

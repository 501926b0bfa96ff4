"""Verdicts and settings are a history that only grows, and nothing is replaced that cannot be made again."""

import os
import shutil
from itertools import permutations
from pathlib import Path

import pytest

from builders.store.run import Run
from tests.conftest import command
from tests.generate.test_command import column, rows
from tests.store.kit import RUN, clip, corrections, generate, texts, verdict


@pytest.fixture(autouse=True)
def footage(models):
    clip("footage/cat")
    clip("footage/dog", 100)


def test_files_merge_in_any_order_and_a_conflict_is_reported():
    generate()
    first = verdict("cat", 0, "edit", "Ann's cat", minute=1)
    files = [
        corrections("a.json", first, verdict("dog", 0, "reject", minute=1)),
        corrections("b.json", first, verdict("cat", 0, "edit", "Bo's cat", minute=2, author="bo", seen=first)),
        corrections("c.json", verdict("dog", 0, "edit", "Cy's dog", minute=3, author="cy")),
    ]
    for number, order in enumerate(permutations(files)):
        shutil.copytree("dtllm-vlt-run", f"run-{number}")
        for file in order:
            said = command(f"hub build --run run-{number} --out out-{number} --corrections", file).stderr
        assert texts(f"out-{number}") == {"test/cat": ["Bo's cat", "image 2"], "test/dog": ["Cy's dog", "image 102"]}
        assert "conflicting verdicts (1)" in said and """the edit "Cy's dog" wins over `reject`""" in said


def test_an_old_pages_file_does_not_undo_a_newer_edit():
    generate()
    place = {
        "benchmark": "pets",
        "split": "test",
        "sequence": "cat",
        "frame": 0,
        "style": "concise",
        "original": "image 0",
    }
    files = []
    for second, text in enumerate(["first", "second", "first"], 1):
        files.append(corrections(f"{second}.json", place | {"verdict": "edit", "text": text}, version=1))
        os.utime(files[-1], (second, second))
    shutil.copytree("dtllm-vlt-run", "copy")
    for run, order in (("dtllm-vlt-run", files), ("copy", files[::-1])):
        for file in order:
            said = command(f"hub build --run {run} --out {run}-out --corrections", file).stderr
        assert texts(f"{run}-out")["test/cat"][0] == "second" and "wins over the edit 'first'" in said


def test_a_change_to_clean_up_republishes_nothing(monkeypatch):
    generate()
    command("hub build --corrections", corrections("c.json", verdict("cat", 0, "reject", minute=1)))
    monkeypatch.setattr("builders.release.tables.clean", lambda text: text.raw.upper())
    command("hub build")
    assert texts()["test/cat"] == ["IMAGE 2"]


def test_a_verdict_on_one_of_two_identical_clips_stays_there():
    clip("footage/twin")
    generate()
    command("hub build --corrections", corrections("c.json", verdict("twin", 0, "reject", minute=1)))
    assert (texts()["test/cat"], texts()["test/twin"]) == (["image 0", "image 2"], ["image 2"])


@pytest.mark.parametrize("order", [("cat", "dog"), ("dog", "cat")])
def test_runs_merge_by_copying_with_all_their_verdicts(order):
    for name in order:
        generate("footage", "--sequences", name, "--out", name)
        file = corrections("c.json", verdict(name, 0, "edit", f"my {name}", minute=1, run=Run(Path(f"{name}-run"))))
        command(f"hub build --run {name}-run --out {name} --corrections", file)
        shutil.copytree(f"{name}-run", "dtllm-vlt-run", dirs_exist_ok=True)
    command("hub build --out cat")
    assert [each[0] for each in texts("cat").values()] == ["my cat", "my dog"]
    assert len(RUN.history().identities) == 2


def test_the_merge_command_takes_the_newest_of_each_sequence_in_any_order():
    generate("footage", "--out", "old", checks=True)
    clip("footage/cat", 200)
    generate("footage", "--out", "new")
    for order in permutations(["old-run", "new-run"]):
        command(f"builders merge --run from-{order[0]}", *order)
        command(f"hub build --run from-{order[0]} --out out-{order[0]}")
    assert rows("out-old-run") == rows("out-new-run") and texts("out-old-run")["test/cat"] == ["image 200", "image 202"]
    assert [row["flags"] for row in rows("out-old-run")["pets_dense_concise", "test"]] == ["", "", "", "off_target"]
    generate("footage", "--out", "other", "--seed", "1")
    assert "seed" in command("builders merge old-run other-run", status=2).stderr and not RUN.folder.exists()


def test_every_command_reads_the_runs_thresholds(models):
    generate(checks=True)
    command("hub build --threshold min_target_side=100 --threshold min_fit=-2")
    command("hub build --corrections", corrections("c.json", verdict("cat", 0, "accept", minute=1)))
    assert column("flags", "pets_dense_concise") == ["", *["small_target"] * 3]
    command("cards review")
    assert '"flags":["small_target"]' in Path("review.html").read_text()
    assert "No model work" in generate("footage", "--retry-flagged", checks=True)
    assert "min_fit, max_drift" in command("hub build --threshold fit=1", status=2).stderr


def test_another_runs_dataset_is_not_replaced(models):
    generate("footage", "--run", "scratch")
    shutil.rmtree("scratch")
    clip("cars/van", 200)
    models.loads = 0
    assert "would lose text" in generate("cars", status=2)
    generate("cars", "--out", "elsewhere", "--run", "dtllm-vlt-run")
    assert "--overwrite" in command("hub build", status=2).stderr and len(texts()) == 2
    generate("footage", "--out", "elsewhere", "--run", "dtllm-vlt-run")
    command("hub build")  # now the run can make all of it
    assert len(texts()) == 3
    generate("cars", "--run", "third", "--overwrite")
    assert list(texts()) == ["test/van"]

"""The whole command, with stand-ins for the models."""

import json
import shutil
from pathlib import Path

import pytest

from builders.release.dataset import Dataset
from builders.store.run import Run
from tests import trees
from tests.conftest import command, finished, python
from tests.stand_ins import GENERATE


def rows(folder="dtllm-vlt"):
    dataset = Dataset.open(folder)
    return {(part.config, part.split): dataset.table(part).to_pylist() for part in dataset.files}


def column(name, config="lasot_dense_concise"):
    return [row[name] for row in rows()[config, "test"]]


def test_four_benchmarks_give_twenty_configs(models, load):
    assert 'load_dataset("dtllm-vlt", "mgit_dense_detailed")' in command(GENERATE, *trees.all_four()).stdout
    assert len({config for config, _ in rows()}) == 20
    first = {
        "sequence": "airplane-1",
        "frame": 0,
        "end_frame": 3,
        "frame_file": "airplane/airplane-1/img/00000001.jpg",
        "box": [1, 5, 30, 20],
        "text": "It is image 1, at x = 0.",
        "words": 8,
        "level": "",
        "tracked": False,
        "source": "stand-in",
        "flags": "",
    }
    dense = load("dtllm-vlt", "lasot_dense_detailed", split="test")
    assert (dense[0], list(dense["frame"]), list(dense["end_frame"])) == (first, [0, 4], [3, 4])
    assert list(load("dtllm-vlt", "lasot_initial_detailed", split="test")) == [first | {"end_frame": 4}]
    assert ("airplane-1", 2) not in models.described
    assert column("text", "tnl2k_initial_detailed") == ["It is image 1, at x = 1."]  # its pixels count from 0


def test_running_again_redoes_only_what_changed(models, load):
    trees.lasot()
    folder = trees.lasot(name="airplane-9")
    command(GENERATE, "LaSOT")
    assert len(load("dtllm-vlt", "lasot_dense_concise", split="test")) == 4
    models.described.clear()
    loads = models.loads

    built = Path("dtllm-vlt/README.md").stat().st_mtime_ns
    assert "No model work" in command(GENERATE, "LaSOT").stderr
    assert Path("dtllm-vlt/README.md").stat().st_mtime_ns == built
    trees.write(folder / "nlp.txt", "a new sentence")
    command(GENERATE, "LaSOT")
    assert (models.loads, load("dtllm-vlt", "lasot_official", split="test")[1]["text"]) == (loads, "a new sentence")

    trees.lasot(name="airplane-9", occluded=[0])
    command(GENERATE, "LaSOT")
    assert models.described == [("airplane-9", 1)]
    assert list(load("dtllm-vlt", "lasot_dense_concise", split="test")["text"]) == [
        "image 1",
        "image 3",
        "image 2",
        "image 3",
    ]

    command(GENERATE, trees.otb())
    assert len(rows()) == 10


def test_a_fault_costs_only_what_it_touches(models):
    broken = trees.write(trees.lasot(count=5) / "img/00000001.jpg", "rubbish")
    trees.write(trees.lasot(name="airplane-9") / "groundtruth.txt", "words")
    assert str(broken) in command(GENERATE, "LaSOT", status=1).stderr
    assert column("frame") == [2, 4]
    assert ("lasot_initial_concise", "test") not in rows()
    assert "incomplete" in Path("dtllm-vlt/README.md").read_text()
    assert "--partial" in command("hub build", status=2).stderr

    models.described.clear()
    trees.lasot(count=5)
    trees.lasot(name="airplane-9")
    command(GENERATE, "LaSOT")
    assert models.described == [("airplane-1", 0), ("airplane-9", 0), ("airplane-9", 2)]
    command(GENERATE, "LaSOT", "--out", "clean")
    assert Path("dtllm-vlt/README.md").read_text() == Path("clean/README.md").read_text()


def test_a_frame_that_fails_only_when_decoded_is_tried_again(models):
    folder = trees.lasot(count=3, rows={2: "200,5,30,20"})
    trees.picture(3).crop((0, 0, 50, 48)).save(folder / "img/00000003.jpg")
    assert "outside its 50x48 image" in command(GENERATE, "LaSOT", status=1).stderr
    trees.lasot(count=3, rows={2: "200,5,30,20"})
    command(GENERATE, "LaSOT")
    assert (column("frame"), models.described) == ([0, 2], [("airplane-1", 0), ("airplane-1", 2)])


def test_another_video_with_the_same_name_replaces_nothing(models):
    for day, y in (("monday", 5), ("tuesday", 6)):
        trees.video(f"{day}/cam.mp4", 3)
        trees.boxes(f"{day}/cam.txt", 3, y=y)
    command(GENERATE, "monday", "--benchmark", "pets")
    assert "name taken" in command(GENERATE, "tuesday", "--benchmark", "pets", status=1).stderr
    assert column("box", "pets_initial_concise") == [[1, 5, 30, 20]]
    trees.boxes("monday/cam.txt", 3, y=7)
    command(GENERATE, "monday/cam.mp4", "--benchmark", "pets")
    assert column("box", "pets_initial_concise") == [[1, 7, 30, 20]]


def test_another_recipe_is_refused_by_field(models):
    command(GENERATE, trees.otb())
    trees.write("vlm/weights.bin", "new weights")
    message = command(GENERATE, "OTB", "--every", "3", status=2).stderr
    assert "every: 2, not 3" in message and "describer.revision" in message and "seed" not in message


def test_runs_of_two_recipes_do_not_merge(models):
    command(GENERATE, trees.otb())
    command(GENERATE, trees.otb("other", "Man"), "--seed", "1", "--out", "second")
    shutil.copytree("second-run", "dtllm-vlt-run", dirs_exist_ok=True)
    assert "Biker.parquet was not made with" in command("hub build", status=2).stderr


@pytest.mark.parametrize("option", ["--out", "--run"])
def test_a_folder_that_is_not_ours_is_never_written(models, option):
    trees.write("checkout/README.md", "mine")
    command(GENERATE, trees.otb(), option, "checkout", status=2)
    assert ([path.name for path in Path("checkout").iterdir()], models.loads) == (["README.md"], 0)


def test_a_file_added_to_the_dataset_folder_is_not_discarded(models):
    command(GENERATE, trees.otb())
    notes = trees.write("dtllm-vlt/notes.txt", "mine")
    assert "notes.txt" in command("hub build", status=2).stderr
    assert notes.exists()


def test_shards_give_the_rows_of_one_process(models):
    roots = trees.all_four()
    command(GENERATE, *roots, "--out", "single")
    for number in range(3):  # in separate folders, merged by copying
        command(GENERATE, *roots, "--shard", f"{number}/3", "--run", f"part-{number}")
        shutil.copytree(f"part-{number}", "dtllm-vlt-run", dirs_exist_ok=True)
        command("hub build", status=0 if number == 2 else 2)
    assert rows() == rows("single")

    models.described.clear()
    for shard in ("1/3", "0/2", "1/2"):  # in one folder, with a change of count
        assert not Path("shared").exists()
        command(GENERATE, *roots, "--shard", shard, "--out", "shared")
    assert (rows("shared"), len(models.described)) == (rows("single"), 14)
    assert "from 0 to N-1" in command(GENERATE, *roots, "--shard", "3/3", status=2).stderr


def test_checks_run_later_and_a_retry_keeps_the_better_text(models):
    trees.lasot(count=5)
    command(GENERATE, "LaSOT")
    assert column("flags") == ["", "", ""]
    command("generate LaSOT --checks-only")
    assert column("flags") == ["", "off_target", "off_target"]
    command("hub build --threshold min_fit=-2")
    assert column("flags") == ["", "", ""]
    command("hub build --threshold min_fit=default")

    models.described.clear()
    for _ in range(2):
        command(GENERATE.replace("--no-checks", "--retry-flagged"), "LaSOT")
    assert models.described == [("airplane-1", 2), ("airplane-1", 4)]
    assert (column("text"), column("flags")) == (["image 1", "image 3", "image 5 up close"], ["", "off_target", ""])
    (record,) = Run.open(Path("dtllm-vlt-run")).records()
    assert [(text.retry, text.passed_over) for text in record.texts if text.kind == "concise"] == [
        (None, None),
        ("first", "image 3 up close"),
        ("closer", "image 5"),
    ]
    assert json.loads(Path("dtllm-vlt/statistics.json").read_text())["retried_texts"] == 2


@pytest.mark.parametrize("name", ["./osprey", "/models/osprey", "sam/typo", "sam_vit_b.pth", "osprey"])
def test_a_mistyped_path_is_not_a_network_error(models, name):
    assert "There is no file or folder" in command(GENERATE, trees.otb(), "--describer", name, status=2).stderr


@pytest.mark.parametrize("package", ["generate", "builders", "hub", "cards", "evaluation", "perf"])
def test_help_loads_nothing_heavy(package):
    output = finished(python("-X", "importtime", "-m", package, "--help"))
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "Usage:" in output and not imported & {"torch", "numpy", "pyarrow", "datasets"}


def test_resuming_a_finished_run_imports_no_torch(models):
    command(GENERATE, trees.otb())
    output = finished(python("-X", "importtime", "-m", *GENERATE.split(), "OTB"))
    assert "No model work" in output and "| torch" not in output.replace("  ", "")


def test_new_text_gets_its_second_look_by_default_even_after_an_interruption(models):
    trees.lasot(count=5)
    command(GENERATE, "LaSOT")  # as if it had stopped before the checks
    for _ in range(2):
        command(GENERATE.replace("--no-checks", ""), "LaSOT")
    assert (column("text"), len(models.described)) == (["image 1", "image 3", "image 5 up close"], 5)
    assert not next(Run.open(Path("dtllm-vlt-run")).records()).header.second_look


def test_the_hint_loads_the_benchmark_that_was_just_added(models):
    trees.lasot()
    trees.video("own/a.mp4", 3)
    trees.write("own/a.txt", "1,5,30,20\n" * 3)
    for name in ("zoo", "apes"):
        assert f'"dtllm-vlt", "{name}_dense_detailed")' in command(GENERATE, "own", "--benchmark", name).stdout
    assert '"dtllm-vlt", "lasot_dense_detailed")' in command(GENERATE, "LaSOT").stdout

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from builders.release.dataset import Dataset
from builders.store.run import Run
from tests import trees
from tests.conftest import command, finished, python
from tests.generate.test_command import column, rows
from tests.generate.test_faults import contents
from tests.stand_ins import GENERATE


def corrections(*verdicts, name="corrections.json"):
    place = {"benchmark": "lasot", "split": "test", "sequence": "airplane-1", "style": "concise"}
    listed = [place | dict(zip(("frame", "original", "verdict", "text"), each, strict=False)) for each in verdicts]
    return trees.write(name, json.dumps({"dtllm_vlt_corrections": 1, "corrections": listed}))


def test_the_same_run_builds_the_same_bytes_anywhere(models):
    command(GENERATE, *trees.all_four())
    for root in ("OTB", "LaSOT", "TNL2K", "MGIT"):
        shutil.rmtree(root)
    shutil.copytree("dtllm-vlt-run", "copy")
    finished(python("-m", "hub", "build", "--run", "copy", "--out", "again", env={"PYTHONHASHSEED": "7"}))
    assert contents("again") == contents("dtllm-vlt")


def test_the_folder_suits_the_viewer_and_other_readers(models, load):
    command(GENERATE, *trees.all_four())
    card, dataset = DatasetCard.load("dtllm-vlt/README.md").data, Dataset.open("dtllm-vlt")
    assert [each["config_name"] for each in card["configs"] if each.get("default")] == ["otb99_dense_concise"]
    assert (card["language"], card["size_categories"], card["license"]) == (["en"], ["n<1K"], "unknown")
    path = dataset.folder / dataset.files[dataset.parts("mgit_official")[0]]
    assert pq.read_metadata(path).row_group(0).column(0).has_offset_index
    assert pd.read_parquet(path)["level"].tolist() == ["action", "activity", "story", "action"]
    assert load("dtllm-vlt", "lasot_dense_concise", filters=[("frame", ">", 0)]).num_rows == {"train": 2, "test": 1}

    statistics = json.loads(Path("dtllm-vlt/statistics.json").read_text())
    texts = [row["text"] for (config, _), table in rows().items() if "initial" not in config for row in table]
    assert (statistics["texts"], statistics["words"]) == (len(texts), sum(len(text.split()) for text in texts))
    lasot = statistics["benchmarks"]["lasot"]["splits"]["test"]
    assert (lasot["videos"], lasot["official_videos"], lasot["absent_keyframes"]) == (1, 280, 1)


def test_corrections_apply_stay_with_the_run_and_notice_new_text(models):
    trees.lasot(count=7)
    command(GENERATE, "LaSOT")
    command("generate LaSOT --checks-only")
    file = corrections((0, "image 1", "edit", " a white\nplane "), (2, "image 3", "accept"), (4, "image 5", "reject"))
    command("hub build --corrections", file)
    file.unlink()
    command(GENERATE, trees.otb())
    assert (column("text"), column("end_frame")) == (["a white plane", "image 3", "image 7"], [1, 5, 6])
    assert (column("source"), column("flags")) == (["corrected", "stand-in", "stand-in"], ["", "", ""])
    assert column("text", "lasot_initial_concise") == ["a white plane"]

    command("hub build --corrections", corrections((0, "image 1", "withdrawn")))
    assert column("text")[0] == "image 1"
    command(GENERATE.replace("--no-checks", "--retry-flagged"), "LaSOT")  # leaves reviewed keyframes alone
    assert column("text") == ["image 1", "image 3", "image 7"]

    trees.picture(99).save(trees.lasot(count=7, rows={1: "9,9,9,9"}) / "img/00000005.jpg")
    assert "stale correction" in command(GENERATE, "LaSOT").stderr
    assert column("text") == ["image 1", "image 3", "image 99", "image 7"]


@pytest.mark.parametrize(
    "content", ["", "[]", '{"dtllm_vlt_corrections": 9}', '{"dtllm_vlt_corrections": 1, "corrections": [{}]}']
)
def test_a_bad_corrections_file_changes_nothing(content):
    command("builders import", trees.otb())
    assert "bad.json" in command("hub build --corrections", trees.write("bad.json", content), status=2).stderr
    assert not Run.open(Path("dtllm-vlt-run")).history().verdicts


def test_previews_only_on_request(models, load):
    trees.lasot()
    command(GENERATE, "LaSOT")
    shutil.move("LaSOT", "moved")
    assert "--frames" in command("hub build --previews", status=2).stderr
    command("hub build --previews --frames moved")
    preview = load("dtllm-vlt", "lasot_dense_concise", split="test")[1]["preview"]
    assert trees.number_of(preview.crop((200, 78, 210, 88))) == 3
    command(GENERATE, trees.otb())
    assert "preview" not in load("dtllm-vlt", "otb99_official", split="test").column_names

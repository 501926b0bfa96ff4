import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from builders.benchmarks.discovery import aliases
from builders.benchmarks.reader import split_lists
from builders.common import dtllm_texts
from evaluation.conditions import shuffled
from evaluation.results import CONDITIONS
from tests import trees
from tests.conftest import REPOSITORY, command
from tests.stand_ins import GENERATE

RUN = f"evaluation run LaSOT --tracker {__name__}:Recorder"
calls = []


class Recorder:
    def init(self, image, box, text):
        calls.append([(trees.number_of(image), box.tolist(), text)])

    def set_text(self, text):
        calls[-1].append(text)

    def update(self, image):
        calls[-1].append(trees.number_of(image))
        return 1, 5, 30, 20


class Broken(Recorder):
    def update(self, image):
        return 1 / 0


@pytest.fixture
def dataset(models):
    calls.clear()
    trees.lasot(count=4)
    trees.lasot(name="airplane-9", count=2)
    command(GENERATE, "LaSOT")


def test_each_text_arrives_at_its_frame_and_the_run_resumes(dataset):
    command(RUN)
    heard = dict(zip(CONDITIONS, calls, strict=False))
    assert heard["dense_concise"] == [(1, [1, 5, 30, 20], "image 1"), 2, "image 3", 3, 4]
    assert heard["initial_concise"] == [(1, [1, 5, 30, 20], "image 1"), 2, 3, 4]
    assert [heard[name][0][2] for name in ("official", "neutral", "shuffled")] == [
        "official words on airplane-1",
        "the object",
        "official words on airplane-9",
    ]
    rows = json.loads(command("evaluation score LaSOT results/Recorder/lasot_test --json").stdout)
    assert [(row["name"], row["oracle_assisted"]) for row in rows] == [(name, "dense" in name) for name in CONDITIONS]

    calls.clear()
    Path("results/Recorder/lasot_test/neutral/airplane-1.txt").unlink()
    trees.write("LaSOT/airplane/airplane-9/nlp.txt", "new")
    command(GENERATE, "LaSOT")
    command(RUN)
    assert [call[0][2] for call in calls] == ["the object", "new", "new"]

    command("evaluation draw LaSOT results --sequence airplane-1")
    assert Image.open("boxes.png").width > 1000


def test_a_got10k_tracker_works_unchanged(dataset):
    command("evaluation run LaSOT --tracker got10k.trackers:IdentityTracker")
    results = sorted(Path("results/IdentityTracker/lasot_test").glob("*/airplane-1.txt"))
    assert [path.read_text() for path in results] == ["1.000,5.000,30.000,20.000\n" * 4] * 7


def test_a_trackers_faults_are_explained(dataset):
    assert "ZeroDivisionError" in command(RUN.replace("Recorder", "Broken"), status=1).stderr
    for name in ("nowhere:Tracker", "Tracker", "missing.py:Tracker"):
        assert name in command("evaluation run LaSOT --tracker", name, status=2).stderr


def test_a_library_tracker_on_real_frames(shared):
    root = shared / "data/frames/OTB_sentences"
    command("builders import", root)
    command("hub build")
    command("evaluation run --sequences Man --tracker", f"{REPOSITORY}/examples/opencv_mil.py:MIL", root)
    rows = json.loads(command("evaluation score --sequences Man --json", root, "results").stdout)
    assert len(rows) == 3 and 10 < rows[0]["auc"] < 95


@given(
    st.lists(st.sampled_from("abcd"), min_size=2, max_size=12).filter(lambda each: len(set(each)) > 1),
    st.integers(0, 9),
)
def test_shuffling_never_leaves_a_sequence_its_own_text(texts, seed):
    own = {f"clip-{number}": text for number, text in enumerate(texts)}
    dealt = shuffled(own, [*own, "without"], seed)
    assert all(text in texts and text != own.get(name) for name, text in dealt.items())
    if 2 * max(map(texts.count, texts)) <= len(texts):
        assert sorted(dealt[name] for name in own) == sorted(texts)


def test_the_mmtrack_recipe(monkeypatch):
    monkeypatch.setitem(sys.modules, "dtllm_texts", dtllm_texts)
    recipe = SimpleNamespace(**runpy.run_path(REPOSITORY / "examples/mmtrack_text.py"))
    texts = dtllm_texts.Texts({"Man": [(0, "First"), (100, "Second")]})
    sequence = SimpleNamespace(name="Man", init_data={0: {"bbox": [1, 2, 3, 4]}})
    recipe.give_text(sequence, texts, str.lower)
    assert sequence.init_data == {
        0: {"bbox": [1, 2, 3, 4], "text_description": "first"},
        100: {"text_description": "second"},
    }

    class Base:
        network = SimpleNamespace(forward_text_encoder=lambda lines, _: (lines, None))
        z_dict1, text_features = SimpleNamespace(tensors=SimpleNamespace(device="cpu")), ["first"]

        def track(self, image, info):
            return self.text_features

    tracker = type("Tracker", (recipe.FollowsText, Base), {})()
    assert [tracker.track(None, info) for info in ({}, {"init_text_description": "second"}, {})] == [
        ["first"],
        ["second"],
        ["second"],
    ]

    videos = SimpleNamespace(sequence_list=[{"name": "Man"}], get_frames=lambda *_: ([], {}, {"exp_str": "official"}))
    wrapped = recipe.WithText(videos, texts, str.lower)
    assert [wrapped.get_frames(0, [frame])[2]["exp_str"] for frame in (99, 100)] == ["first", "second"]
    with pytest.raises(KeyError, match="Dog"):
        recipe.WithText(SimpleNamespace(sequence_list=["part/Dog"]), texts, str.lower)


SHIFTED = """
from helper import DOWN
class T:
    def init(self, image, box, text):
        self.box = box + [float(open("weights.txt").read()), DOWN, 0, 0]
        open("calls.log", "a").write("x")
    def update(self, image):
        return self.box
"""


def test_a_mended_tracker_leaves_no_stale_result(dataset, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def calls_after(*options, file="a/t.py"):
        sys.modules.pop("helper", None)
        trees.write("calls.log", "")
        command(f"evaluation run LaSOT --tracker {file}:T --text official", *options)
        return len(Path("calls.log").read_text())

    for name, content in {"a/t.py": SHIFTED, "b/t.py": SHIFTED, "a/helper.py": "DOWN = 0", "weights.txt": "0"}.items():
        trees.write(name, content)
    assert (calls_after("--text", "neutral"), calls_after()) == (4, 0)
    for name, content in {"weights.txt": "1", "a/helper.py": "DOWN = 1", "a/t.py": SHIFTED + "#"}.items():
        trees.write(name, content)
        assert (calls_after(), calls_after()) == (2, 0)
    assert not list(Path("results/T/lasot_test/neutral").glob("*.txt")) and calls_after("--redo") == 2
    assert len(list(Path("results/T/lasot_test/.earlier").glob("*/neutral/*.txt"))) == 2
    assert (calls_after(file="b/t.py"), calls_after()) == (2, 0) and Path("results/T-2/lasot_test").exists()


def test_own_sequences_are_known_by_their_exact_names(models):
    calls.clear()
    for name in ("cam_1_1", "cam_11"):
        trees.images(f"own/{name}", [len(name)])
        trees.images(f"own/{name}", [20])
        trees.boxes(f"own/{name}.txt", 2)
    command(GENERATE, "own", "--benchmark", "pets", "--sequences", "cam_1_1")
    said = command(RUN.replace("LaSOT", "own --benchmark pets --text initial_concise"), status=1).stderr
    assert "cam_11: the dataset has no" in said and len(calls) == 1
    assert "cam_11.txt: not found" in command("evaluation score own results --benchmark pets", status=1).stderr
    command("builders export dtllm-vlt --out export")
    assert "cam_11" not in dtllm_texts.load("pets", "test", "initial_concise", "export")


def test_results_record_their_text_wherever_they_are_moved(dataset, monkeypatch):
    command(RUN, "--text", "dense_concise", "--text", "shuffled")
    Path("results/Recorder/lasot_test/dense_concise").rename("official")
    assert json.loads(command("evaluation score LaSOT official --json").stdout)[0]["oracle_assisted"]
    drawn = []
    monkeypatch.setattr("evaluation.drawing.boxes_on_frames", lambda _, shown, __: drawn.extend(shown) or b"")
    command("evaluation draw LaSOT official results --sequence airplane-1 --dataset nowhere")
    assert [each.lines(3) for each in drawn] == [["image 3"], ["official words on airplane-9"]]


def test_text_that_is_followed_from_the_first_box_is_not_oracle_assisted(models):
    trees.lasot(count=4)
    command(GENERATE, "LaSOT", "--follow")
    command(RUN, "--text", "dense_concise")
    assert not json.loads(command("evaluation score LaSOT results --json").stdout)[0]["oracle_assisted"]


@pytest.mark.models
def test_the_example_trackers_choice_depends_on_its_text():
    example = runpy.run_path(f"{REPOSITORY}/examples/siglip_tracker.py")
    tracker, frame = example["SiglipTracker"](), Image.new("RGB", (200, 60), "white")
    first = frame.copy()
    ImageDraw.Draw(first).ellipse((85, 15, 115, 45), "gray")
    for left, colour in ((10, "red"), (160, "green")):
        ImageDraw.Draw(frame).ellipse((left, 15, left + 30, 45), colour)

    def left_after(text):
        tracker.init(first, np.array([80.0, 10, 40, 40]), text)
        tracker.age = example["LOOK_EVERY"] - 1
        return tracker.update(frame)[0]

    assert left_after("a red circle") < 50 < 120 < left_after("a green circle")


def test_tnl2ks_names_that_differ_only_in_punctuation_stay_apart():
    twins = sorted(name for name in split_lists("tnl2k") if dtllm_texts.squeeze(name) == "swimmingvideo01done")
    texts = dtllm_texts.Texts({twins[0]: [], "a & b": []}, aliases("tnl2k"))
    assert [name in texts for name in (*twins, "ab")] == [True, False, True]

import ast
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.common import dtllm_texts
from builders.store.run import Run
from tests import trees
from tests.conftest import command
from tests.stand_ins import GENERATE
from tests.trees import write


def stored(kind="concise"):
    return [
        (text.frame, text.raw)
        for record in Run.open(Path("dtllm-vlt-run")).records()
        for text in record.texts
        if text.kind == kind
    ]


def test_import_then_export_returns_the_same_lines(load):
    trees.lasot(count=5)
    lines = {"concise": "0 a plane, white: 10:30.\n3 In the image  <b>é</b>\n", "detailed": "0 It flies. It flies.\n"}
    for style, content in lines.items():
        write(f"{style}/airplane-1.txt", content)
    command("builders import LaSOT --concise concise --detailed detailed")
    command("hub build")
    rows = load("dtllm-vlt", "lasot_dense_concise", split="test")
    assert [(row["frame"], row["end_frame"], row["source"]) for row in rows] == [(0, 2, "imported"), (3, 4, "imported")]
    for _ in range(2):  # the second replaces the first
        command("builders export dtllm-vlt --out export")
        texts = runpy.run_path("export/dtllm_texts.py")["load"]("lasot", "test", "dense_concise")
    assert {style: Path(f"export/lasot_test_{style}/airplane-1.txt").read_text() for style in lines} == lines
    assert Path("export/lasot_test_initial_concise/airplane-1.txt").read_text() == "a plane, white: 10:30.\n"
    assert Path("export/lasot_test_official/airplane-1.txt").read_text() == "official words on airplane-1\n"
    assert texts.text_at("airplane-1", 2) == "a plane, white: 10:30."


def test_what_cannot_be_imported_is_reported():
    trees.lasot(count=5, occluded=[2])
    write("texts/airplane-1.txt", "\ufeffframe text\r\n0\tfirst\r\n\r\n2 absent\r\n3\r\n4 last\r\n5 too late\r\n")
    write("texts/unicorn-1.txt", "0 no such sequence")
    report = command("builders import LaSOT --concise texts", status=1).stderr
    assert stored() == [(0, "first"), (4, "last")]
    for kind in ("unknown sequence", "frame past the end", "text for an absent target", "empty text"):
        assert kind in report


def test_a_name_in_both_splits_goes_by_the_folders_name():
    for split in ("train", "test"):
        trees.tnl2k(f"root/{split}/monitor_manypeople")
    for folder in ("texts", "tnl2k_train_concise"):
        write(f"{folder}/monitor_manypeople.txt", "0 people")
    assert "Add --split" in command("builders import root --concise texts", status=1).stderr
    command("builders import root --concise tnl2k_train_concise")
    assert [len(record.described) for record in Run.open(Path("dtllm-vlt-run")).records()] == [1, 0]


def test_import_and_generate_never_overwrite_each_other_unasked(models):
    trees.lasot()
    command("builders import LaSOT --annotations-only")
    command(GENERATE, "LaSOT")
    generated = stored()
    write("texts/airplane-1.txt", "0 a plane")
    command("builders import LaSOT --annotations-only")
    assert "--overwrite" in command("builders import LaSOT --concise texts", status=1).stderr
    assert stored() == generated == [(0, "image 1"), (2, "image 3")]
    command("builders import LaSOT --concise texts --overwrite")
    assert "left as it is" in command(GENERATE, "LaSOT").stderr
    assert (stored(), len(stored("detailed"))) == ([(0, "a plane")], 2)


def test_mgit_exports_its_story_as_official_and_each_level_beside_it():
    command("builders import", trees.mgit())
    command("hub build")
    command("builders export dtllm-vlt --out export")
    assert Path("export/mgit_validation_official/005.txt").read_text() == "it walks, then runs\n"
    assert dtllm_texts.load("mgit", "validation", "official_action", "export").updates("005") == [
        (0, "it walks"),
        (3, "it runs"),
    ]
    assert "did not make it" in command("builders export dtllm-vlt --out MGIT", status=2).stderr


def test_the_real_annotations_give_the_official_rows(annotations, load):
    for root in ("LaSOT", "OTB_sentences"):
        command("builders import --annotations-only", annotations / root)
    command("hub build")
    assert load("dtllm-vlt", "lasot_official").num_rows == {"train": 1120, "test": 280}
    assert load("dtllm-vlt", "otb99_official").num_rows == {"train": 51, "test": 48}


@given(st.sets(st.integers(0, 50), min_size=1), st.integers(-1, 60))
def test_the_reader_never_returns_a_later_frames_text(frames, asked):
    texts = dtllm_texts.Texts({"clip": [(frame, str(frame)) for frame in frames]})
    latest = max((frame for frame in frames if frame <= asked), default=None)
    assert texts.text_at("clip", asked) == (None if latest is None else str(latest))


def test_the_reader_knows_other_spellings_but_never_guesses():
    texts = dtllm_texts.Texts(
        {"Skating2-2": [(0, "a")], "a_1": [(0, "b")], "a-1": [(0, "c")]}, {"skating3": "Skating2-2"}
    )
    assert [texts.text_at(name, 0) for name in ("skating2_2", "Skating3", "a-1")] == ["a", "a", "c"]
    with pytest.raises(KeyError):
        texts.updates("a1")


def test_the_reader_is_python_3_8_with_no_dependencies():
    tree = ast.parse(Path(dtllm_texts.__file__).read_text(), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {getattr(node, "module", node.names[0].name) for node in imports} == {
        "__future__",
        "json",
        "re",
        "bisect",
        "pathlib",
    }

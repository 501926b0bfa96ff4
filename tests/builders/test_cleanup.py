from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.common.errors import Refusal
from builders.release.cleanup import clean
from builders.release.flags import Thresholds, flags, set_thresholds
from builders.store.record import Text
from builders.store.run import Run


def cleaned(raw, style, view, cut_off):
    return clean(Text(style, 0, raw, "", cut_off=cut_off, view=view))


@pytest.mark.parametrize(
    ("raw", "published"),
    [
        ("The object outlined in red is a car. The red outline is thin.", "The object is a car."),
        ("A man, highlighted with a red outline, stands on the left.", "A man stands on the left."),
        ("A cat in a red box on the left of the image.", "A cat in a red box on the left of the image."),
    ],
)
def test_the_drawn_outline_is_not_published(raw, published):
    assert cleaned(raw, "detailed", "outline", False) == published


@pytest.mark.parametrize(
    "text",
    [
        "A clock showing 10:30 on a wall.",
        "Two things: a cat: black, and a dog.",
        "The sign says:",
        "Is it a dog?",
        'It says "STOP."',
        "Wait... a dog.",
        "The U.S. Army truck.",
        "It is 2.5 m tall and 2.5 m tall and 2.5 m wide.",
        "A bear on the left side of the image.",
    ],
)
def test_ospreys_text_loses_nothing(text):
    assert cleaned(f" {text}\n", "detailed", "frame", cut_off=False) == text


@pytest.mark.parametrize(
    ("raw", "cut_off", "expected"),
    [
        ("A dog. A dog. A dog. It runs.", False, "A dog. It runs."),
        ("A dog.\nIt runs. It is cut of", True, "A dog. It runs."),
        ("A dog that is cut of", True, "A dog that is cut of"),
        (" . </s>", False, ""),
        ("A tractor is harvesting the crop.", False, "A tractor is harvesting the crop."),
        ("A bicycle leans. The frame is red.", False, "A bicycle leans. The frame is red."),
        ("A black and white photo of a man. He smiles.", False, "A man. He smiles."),
        ("A man with a beard and a beard.", False, "A man with a beard."),
        ("A ball and a ball boy.", False, "A ball and a ball boy."),
        (
            "A cup is in the center of the image. The background of the image is red.",
            False,
            "A cup.",
        ),
        (
            "A car faces the left side of the image. Nobody is in the image.",
            False,
            "A car faces the left side of the image.",
        ),
        (
            "A man holds the picture frame by a picture of a cat.",
            False,
            "A man holds the picture frame by a picture of a cat.",
        ),
    ],
)
def test_detailed_text_of_a_crop(raw, cut_off, expected):
    assert cleaned(raw, "detailed", "crop", cut_off) == expected


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("A bear is swimming in the water. It is brown.", "a bear swimming in the water"),
        ("In the center of the image there is a bear in the water.", "a bear in the water"),
        ("A man with a beard and glasses is standing in front of a wall.", "a man with a beard and glasses"),
        ("A ball that is red.", "a ball that is red"),
        ("A ball is red.", "a ball is red"),
        ("A dog that is running.", "a dog that is running"),
        ("A car is parked in the center of the frame.", "a car parked"),
        (
            "A tall young man is walking down the long street in a blue and yellow shirt.",
            "a tall young man walking down the long street",
        ),
    ],
)
def test_concise_text_of_a_crop(raw, expected):
    assert cleaned(raw, "concise", "crop", cut_off=False) == expected


words = st.lists(
    st.sampled_from(["A", "dog", "is", "in", "the", "image", "and", "red,", "runs.", "\n", "\x1b", "standing", "."])
)


@given(words.map(" ".join) | st.text(), st.sampled_from(["frame", "crop", "zoom"]), st.booleans())
def test_any_output_becomes_one_trimmed_line(raw, view, cut_off):
    concise, detailed = (cleaned(raw, style, view, cut_off) for style in ("concise", "detailed"))
    assert all(line == " ".join(line.split()) and "\x1b" not in line for line in (concise, detailed))
    assert set(concise.lower().replace(".", " ").split()) <= set(detailed.lower().replace(".", " ").split()) | {"red"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"kind_gap": 0.2, "name_certainty": 0.01}, ["wrong_kind", "unsure"]),
        ({"raw": "It is a big brown dog. " * 5 + "It is", "cut_off": True, "view": "frame"}, []),
        ({"fit": -0.1, "drift": 0.3}, ["off_target", "drift"]),
        ({"raw": "it is a big dog " * 5, "cut_off": True}, ["repetitive", "cut_off", "too_long"]),
        ({"raw": "a large, ornate, ornate, ornate, ornate"}, ["repetitive"]),
        ({"mask_source": "box", "mask_iou": 0.2}, ["mask_fallback", "poor_mask"]),
        ({"mask_source": "box", "mask_iou": 0.2, "view": "crop"}, []),
        ({"box": (0, 0, 10, 16), "view": "rescue"}, ["small_target", "cropped"]),
    ],
)
def test_flags(change, expected):
    text = Text(**{"kind": "concise", "frame": 0, "raw": "a dog", "source": "model", "box": (0, 0, 40, 40)} | change)
    assert flags(text, clean(text), Thresholds()) == expected


@pytest.mark.parametrize("setting", ["min_fit", "fit=1", "min_fit=x", "min_fit=nan"])
def test_a_bad_threshold_lists_the_names(setting):
    with pytest.raises(Refusal, match="max_drift"):
        set_thresholds(Run(Path("run")), [setting])

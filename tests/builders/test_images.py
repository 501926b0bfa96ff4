from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import builders
from builders.common.errors import DataError
from builders.media.images import load_image, load_reduced
from tests import trees
from tests.conftest import command
from tests.stand_ins import GENERATE

GREY = Image.new("L", (8, 4), 100)


@pytest.mark.parametrize(
    "image",
    [
        GREY,
        GREY.convert("P"),
        GREY.convert("LA"),
        GREY.convert("RGBA"),
        Image.fromarray(np.full((4, 8), 25700, "uint16")),
    ],
)
def test_every_mode_becomes_the_same_rgb(image):
    image.save("frame.png")
    assert np.array_equal(load_image(Path("frame.png")), np.full((4, 8, 3), 100))


def test_a_phone_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    GREY.save("frame.jpg", exif=exif)
    assert load_image(Path("frame.jpg")).size == load_reduced(Path("frame.jpg"))[1] == (4, 8)


def test_damage_and_size_are_reported():
    Image.effect_noise((200, 200), 50).save("frame.jpg")
    with pytest.raises(DataError, match="truncated"):
        load_reduced(trees.write("cut.jpg", Path("frame.jpg").read_bytes()[:5000]))
    with pytest.raises(DataError, match="over the limit"):
        load_image(trees.write("huge.pgm", "P5 9000 9000 255 "))


@pytest.mark.parametrize(
    ("name", "dark", "bright", "expected"),
    [
        ("sixteen.png", np.uint16(20 * 257), 220 * 257, (20, 220)),
        ("ten.png", np.uint16(80), 980, (0, 255)),
        ("thermal.png", np.uint16(7000), 7900, (0, 255)),
        ("float.tif", np.float32(0.1), 0.9, (0, 255)),
    ],
)
def test_deep_frames_reach_models_and_load_alike(models, name, dark, bright, expected):
    pixels = np.full((48, 64), dark)
    pixels[5:25, 1:31] = bright
    trees.boxes("own/a/groundtruth.txt", 1)
    Image.fromarray(pixels).save(path := Path("own/a", name))
    command(GENERATE, "own", "--benchmark", "pets")
    (row,) = builders.load("dtllm-vlt", "pets_initial_concise", frames="own", split="test", cache_dir="cache")
    assert row["image"].tobytes() == load_image(path).tobytes()
    assert (
        row["image"].getextrema()[0] == pytest.approx(expected, abs=1)
        and "no picture" not in command("cards review").stderr
    )

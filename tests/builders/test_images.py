from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from builders.common.errors import DataError
from builders.media.frames import Frame, loaders
from builders.media.images import load_image, load_reduced
from builders.media.video import count_frames
from tests import trees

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
    ("name", "codec", "options"),
    [
        ("b-frames.mp4", "libx264", {"g": "12", "bf": "3", "sc_threshold": "0"}),
        ("open-gop.mp4", "libx264", {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"}),
        ("clip.mkv", "libx264", {"g": "12", "bf": "3"}),
        ("clip.avi", "libx264", {"g": "12", "bf": "3"}),
        ("clip.ts", "libx264", {"g": "12", "bf": "3"}),
        ("clip.webm", "libvpx", {"g": "12"}),
        ("clip.mov", "mpeg4", {"g": "12", "bf": "2"}),
    ],
)
def test_a_video_gives_the_exact_frame(name, codec, options):
    path = trees.video(name, 60, codec, **options)
    assert count_frames(path) == 60
    for wanted in ([0, 1, 11, 12, 12, 13, 35, 59], [23], [47, 48]):
        assert [trees.number_of(load()) for load in loaders(Frame(path, n) for n in wanted)] == wanted


def test_a_broken_video_fails_frame_by_frame():
    path = trees.write("clip.mp4", "not a video")
    for load in list(loaders([Frame(path, 0), Frame(path, 5)])):
        with pytest.raises(DataError, match=r"clip\.mp4"):
            load()

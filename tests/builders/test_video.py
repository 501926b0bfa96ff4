import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import builders
from builders.common.errors import DataError
from builders.media.frames import Frame, loaders
from builders.media.video import count_frames
from builders.media.video_index import ANY_TAGS
from tests import trees
from tests.conftest import command
from tests.stand_ins import GENERATE

X264 = {"g": "12", "bf": "3", "sc_threshold": "0"}
X265 = {"x265-params": "keyint=12:bframes=4:b-adapt=0:scenecut=0:log-level=none:pools=1"}


def numbers(path, wanted):
    def number(load):
        try:
            return trees.number_of(load())
        except DataError:
            return None

    return [number(load) for load in loaders(Frame(Path(path), n) for n in wanted)]


def assert_like_a_plain_decode(path):
    with av.open(str(path), **ANY_TAGS) as video:
        plain = [trees.number_of(frame.to_image()) for frame in video.decode(video=0)]
    assert count_frames(Path(path)) == len(plain) and numbers(path, range(len(plain))) == plain
    assert [numbers(path, [n])[0] for n in range(0, len(plain), 5)] == plain[::5]
    return plain


def copy(source, target, first=0):
    with av.open(str(source)) as whole, av.open(target, "w") as out:
        stream = out.add_stream_from_template(whole.streams.video[0])
        packets = [packet for packet in whole.demux(video=0) if packet.size][first:]
        start = packets[0].dts
        for packet in packets:
            packet.pts, packet.dts, packet.stream = packet.pts - start, packet.dts - start, stream
            out.mux(packet)
    return target


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("b-frames.mp4", "libx264", X264),
        ("open-gop.mp4", "libx264", {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"}),
        ("refresh.mkv", "libx264", {"x264-params": "intra-refresh=1:keyint=12:bframes=0"}),
        ("clip.avi", "libx264", X264),
        ("clip.ts", "libx264", X264),
        ("clip.flv", "libx264", X264),
        ("clip.webm", "libvpx", {"g": "12"}),
        ("clip.mov", "mpeg4", {"g": "12", "bf": "2"}),
    ],
)
def test_a_video_gives_the_exact_frame(name, codec, options):
    path = trees.video(name, 60, codec, **options)
    assert assert_like_a_plain_decode(path) == list(range(60))
    assert numbers(path, [11, 12, 12, 59, 60, 3]) == [11, 12, 12, 59, None, 3]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(
    ("codec", "options", "first"), [("libx264", X264, 7), ("libx265", X265, 0), ("libx265", X265, 7)]
)
def test_copies_and_cuts_between_key_pictures(suffix, codec, options, first):
    path = copy(trees.video("whole.mp4", 60, codec, **options), f"cut.{suffix}", first)
    assert assert_like_a_plain_decode(path)[0] == (12 if first else 0)


def test_a_damaged_packet_costs_only_the_frames_that_are_built_on_it():
    path = trees.video("clip.mp4", 40, g="10", bf="0", sc_threshold="0")
    with av.open(str(path)) as video:
        at, size = [(packet.pos, packet.size) for packet in video.demux()][14]
    path.write_bytes(path.read_bytes()[:at] + b"\xff" * size + path.read_bytes()[at + size :])
    assert numbers(path, range(0, 40, 5)) == [0, 5, 10, None, 20, 25, 30, 35]


def test_a_broken_video_fails_frame_by_frame():
    assert numbers(trees.write("clip.mp4", "not a video"), [0, 5]) == [None, None]


def test_a_cover_picture_first_and_a_tag_in_a_legacy_encoding():
    with av.open("clip.mkv", "w") as out:
        out.metadata["title"] = "clipQQQ"
        cover, stream = out.add_stream("mjpeg", 25), out.add_stream("mpeg4", 25)
        for each, layout in ((cover.codec_context, "yuvj420p"), (stream.codec_context, "yuv420p")):
            (each.width, each.height), each.pix_fmt, each.bit_rate = trees.SIZE, layout, 4_000_000
        for each, frames in ((cover, [99]), (stream, range(3))):
            for number in frames:
                out.mux(each.encode(av.VideoFrame.from_image(trees.picture(number))))
            out.mux(each.encode())
    trees.write("clip.mkv", Path("clip.mkv").read_bytes().replace(b"QQQ", b"\xe9\xe8\xe0"))
    assert numbers("clip.mkv", range(3)) == [0, 1, 2]


def encode(path, pixels, codec="libx264", layout="yuv420p", **tags):
    with av.open(path, "w") as out:
        stream = out.add_stream(codec, Fraction(25))
        for name, value in (tags | {"height": len(pixels), "width": pixels.shape[1], "pix_fmt": layout}).items():
            setattr(stream.codec_context, name, value)
        out.mux([*stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")), *stream.encode()])
    return Path(path)


@pytest.mark.parametrize(
    ("matrix", "corner"),
    [((-1, 0, 0, 1), (0, -1)), ((1, 0, 0, -1), (-1, 0)), ((0, 1, -1, 0), (0, -1)), ((0, -1, -1, 0), (-1, -1))],
)
def test_a_display_matrix_turns_and_mirrors(matrix, corner):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:8, :8] = 255
    data = bytearray(encode("clip.mp4", pixels).read_bytes())
    a, b, c, d = (each << 16 for each in matrix)
    at = data.rindex(b"tkhd") + 44
    data[at : at + 36] = struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    shown = np.array(next(loaders([Frame(trees.write("turned.mp4", bytes(data)))]))())
    assert shown.shape[:2] == ((32, 64) if a else (64, 32)) and shown[corner].min() > 200


def test_hdr_white_is_white():
    reference_white = np.full((32, 64, 3), 0.75 * 255, np.uint8)  # in HLG
    path = encode("clip.mkv", reference_white, "ffv1", "yuv420p10le", color_trc=18, color_primaries=9, colorspace=9)
    assert np.array(next(loaders([Frame(path)]))()).min() > 240


@pytest.mark.parametrize("streaming", [False, True])
def test_load_reads_a_video_a_few_times_at_most(models, monkeypatch, streaming):
    trees.video("own/cat.avi", 200, "mpeg4")
    trees.boxes("own/cat.txt", 200)
    command(GENERATE, "own", "--benchmark", "pets")
    opened, real = [], av.open
    monkeypatch.setattr(av, "open", lambda *call, **options: opened.append(call) or real(*call, **options))
    options = {"frames": "own", "split": "test", "cache_dir": "cache", "streaming": streaming}
    found = [trees.number_of(row["image"]) for row in builders.load("dtllm-vlt", "pets_dense_concise", **options)]
    assert found == list(range(0, 200, 2)) and len(opened) <= 3

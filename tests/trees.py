"""Small benchmarks. Each image's colour is its number, and each box's x is its row, so pairing can be checked."""

import io
import json
from functools import cache
from pathlib import Path

import av
from PIL import Image

from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.footage import pair
from builders.media.frames import loaders

SIZE = (320, 48)


def picture(number):
    return Image.new("RGB", SIZE, (number % 16 * 16 + 8, number // 16 % 16 * 16 + 8, number // 256 * 16 + 8))


def number_of(image):
    red, green, blue = (channel // 16 for channel in image.getpixel((2, 2)))
    return red + 16 * green + 256 * blue


@cache
def encoded(number, kind):
    picture(number).save(data := io.BytesIO(), kind, quality=95)
    return data.getvalue()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def images(folder, numbers, pattern="{:04d}.jpg"):
    for number in numbers:
        write(Path(folder, pattern.format(number)), encoded(number, "PNG" if pattern.endswith("png") else "JPEG"))


def boxes(path, count, y=5, rows=None):
    lines = [(rows or {}).get(row, f"{row % 250 + 1},{y},30,20") for row in range(count)]
    return write(path, "\n".join(lines) + "\n")


def flags(count, on=(), separator=","):
    return separator.join(str(int(frame in on)) for frame in range(count)) + "\n"


def otb(root="OTB", name="Biker", count=3, numbers=None, split="test", pattern="{:04d}.jpg"):
    write(f"{root}/OTB_query_{split}/{name}.txt", f"the {name.lower()}\n")
    boxes(f"{root}/OTB_videos/{name}/groundtruth_rect.txt", count)
    images(f"{root}/OTB_videos/{name}/img", range(1, count + 1) if numbers is None else numbers, pattern)
    return Path(root)


def lasot(root="LaSOT", name="airplane-1", count=3, occluded=(), out_of_view=(), rows=None, flat=False):
    folder = Path(root, "" if flat else name.partition("-")[0], name)
    boxes(folder / "groundtruth.txt", count, rows=rows)
    write(folder / "full_occlusion.txt", flags(count, occluded))
    write(folder / "out_of_view.txt", flags(count, out_of_view))
    write(folder / "nlp.txt", f"official words on {name}")
    images(folder / "img", range(1, count + 1), "{:08d}.jpg")
    return folder


def tnl2k(folder="TNL2K/TNL2K_test_subset/Assian_video_Z03_done", count=3, rows=None, sentence="the man "):
    boxes(f"{folder}/groundtruth.txt", count, rows=rows)
    write(f"{folder}/language.txt", sentence)
    images(f"{folder}/imgs", range(1, count + 1), "{:05d}.jpg")
    return Path(folder)


def mgit(root="MGIT", name="005", count=6, absent=(), frames="data/val", info="attribute", texts="attribute"):
    boxes(f"{root}/{info}/groundtruth/{name}.txt", count)
    write(f"{root}/{info}/absent/{name}.txt", flags(count, absent, "\n"))
    images(f"{root}/{frames}/{name}/frame_{name}", range(count), "{:06d}.jpg")

    def span(start, end, text):
        return {"start_frame": start, "end_frame": end, "description": text}

    levels = {
        "action": {"action_1": span(0, "2\xa0", "it walks"), "action_2": span("3\xa0", count - 1, "it runs")},
        "activity": {"activity_1": span(0, count - 1, "it moves")},
        "story": {"story_1": span(float("nan"), float("nan"), "it walks, then runs")},
    }
    if texts:
        write(f"{root}/{texts}/description/{name}.json", json.dumps(levels))
    return Path(root)


def all_four():
    otb(count=5)
    lasot(count=5, occluded=[2])
    lasot(name="airplane-10", count=5)
    tnl2k(count=5)
    mgit()
    return ["OTB", "LaSOT", "TNL2K", "MGIT"]


def video(path, count, codec="libx264", first=0, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options=options)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt, encoder.bit_rate = SIZE, "yuv420p", 4_000_000
        for number in range(first, first + count):
            container.mux(stream.encode(av.VideoFrame.from_image(picture(number))))
        container.mux(stream.encode())
    return Path(path)


def read(root, **options):
    return {entry.key.name: entry.read() for entry in discover(Selection((Path(root),), **options))[0]}


def shown(sequence, frames=None):
    """The number of the image that goes with each box."""
    footage = pair(sequence)
    wanted = range(footage.length) if frames is None else frames
    return [number_of(load()) for load in loaders(footage[frame] for frame in wanted)]

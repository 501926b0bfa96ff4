"""A made-up benchmark as large as the paper's four together, with text, a finished run and tracker results."""

import io
import random
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np

from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.granularities import STYLES
from builders.media import masks
from builders.media.frames import Frame, loaders
from builders.release.flags import CHECKER
from builders.store.fingerprints import quick_look
from builders.store.recipe import ModelId, Recipe
from builders.store.record import Record, Text, noting_drift
from builders.store.run import Run
from generate.demo import FOLDER
from generate.presets import preset
from generate.survey.inspection import inspect

SEQUENCES, FRAMES = 3619, 1750  # 6.3M frames, 65K keyframes and 141K rows
TEST_SHARE = 9  # one sequence in nine: 0.7M frames, as in LaSOT's test split
WORDS = {"concise": (3, 8), "detailed": (12, 36)}


@cache
def _jpeg() -> bytes:
    next(loaders([Frame(FOLDER / "bunny.mp4")]))().save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def write_frames(folder: Path, count: int) -> None:
    """720p JPEG files, all the same."""
    folder.mkdir(parents=True)
    (first := folder / "00001.jpg").write_bytes(_jpeg())
    for number in range(2, count + 1):
        (folder / f"{number:05d}.jpg").hardlink_to(first)


def write_clips(root: Path, frames: int, per_sequence: int = 16) -> None:
    for number in range(-(-frames // per_sequence)):
        write_frames(root / f"clip-{number}", per_sequence)
        (root / f"clip-{number}" / "groundtruth.txt").write_text("235,255,295,305\n" * per_sequence)


def write_corpus(top: Path, scale: float) -> None:
    """In TNL2K's layout under `top/benchmark`. Sequences share their frames and boxes through links."""
    write_frames(top / "frames", FRAMES)
    boxes = np.random.default_rng(0).integers(100, 300, (FRAMES, 4))
    np.savetxt(top / "boxes.txt", boxes, fmt="%d", delimiter=",")
    np.savetxt(
        top / "result.txt", boxes + np.random.default_rng(1).normal(0, 9, boxes.shape), fmt="%.3f", delimiter=","
    )
    for name in ("results", *STYLES):
        (top / name).mkdir()
    for number in range(round(SEQUENCES * scale)):
        folder = top / "benchmark" / ("train" if number % TEST_SHARE else "test") / f"video_{number}"
        folder.mkdir(parents=True)
        (folder / "imgs").symlink_to(top / "frames")
        (folder / "groundtruth.txt").symlink_to(top / "boxes.txt")
        (folder / "language.txt").write_text(_sentence(random.Random(number), "concise"))
        (top / "results" / f"{folder.name}.txt").symlink_to(top / "result.txt")
    _write_texts(top)


def _write_texts(top: Path) -> None:
    small = preset("small")
    models = {role: ModelId(id=small[role], revision="made-up") for role in ("segmenter", "describer")}
    models["checker"] = ModelId(id=CHECKER, revision="made-up")
    recipe = Recipe.model_validate(small | models | {"views": {"crop": small["views"]["crop"]}, "precision": "float32"})
    run, draw = Run(top / "run"), random.Random(0)
    run.create()
    run.adopt("tnl2k", recipe)
    y, x = np.ogrid[:720, :1280]
    disc = np.asfortranarray((x - 300) ** 2 + (y - 300) ** 2 < 100**2)
    entries = discover(Selection((top / "benchmark",)))[0]
    first = inspect(entries[0].read(), None, recipe).header
    for number, entry in enumerate(entries):
        sequence, pixels = entry.read(), disc.copy("F")
        pixels[500 + number % 200, 500 + number // 200] = True  # or review would draw one picture for all sequences
        mask = masks.encode(pixels)
        # Every sequence has the same frames, so they are read once.
        frames = {
            n: each._replace(file=f"{sequence.relative_footage}/{Path(each.file).name}")
            for n, each in first.frames.items()
        }
        look = quick_look(first.root, sequence.relative_footage, (each.file for each in frames.values()))
        seen = inspect(sequence, Record(replace(first, frames=frames, files_look=look), ()), recipe)
        texts = [
            Text(
                style,
                work.keyframe.index,
                _sentence(draw, style),
                "made-up",
                work.keyframe.box,
                work.keyframe.file,
                mask=mask if style == "concise" else None,
                mask_source="single",
                mask_iou=0.9,
                view="frame",
                fit=draw.gauss(0.01, 0.02),
                drift=0.0,
                kind_gap=0.0,
                recipe=recipe.digests[style],
                content=frames[work.keyframe.index].content,
                inputs=work.inputs[style],
            )
            for work in seen.work
            for style in STYLES
        ]
        run.put(Record(seen.header, (*seen.official, *noting_drift(texts))))
        for style in STYLES:
            lines = (f"{text.frame} {text.raw}\n" for text in texts if text.kind == style)
            (top / style / f"{entry.key.name}.txt").write_text("".join(lines))


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 8))) for _ in range(15_000)]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def _sentence(draw: random.Random, style: str) -> str:
    words, weights = _vocabulary()
    return " ".join(draw.choices(words, cum_weights=weights, k=draw.randint(*WORDS[style]))).capitalize() + "."

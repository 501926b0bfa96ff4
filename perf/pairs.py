"""`builders.pairs` against a loop that only decodes the same images."""

import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image

import builders
from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.footage import pair
from builders.store.importing import import_texts
from builders.store.run import Run
from hub.build import BuildOptions, build

ROUNDS = 5


def measure(root: Path, samples: int) -> dict[str, Any]:
    """Best of a few rounds, by turns."""
    entries = discover(Selection((root,)))[0]
    benchmark, split, _ = entries[0].key
    footage = {entry.key.name: pair(entry.read()) for entry in entries}
    with tempfile.TemporaryDirectory() as folder:
        import_texts(Selection((root,)), {}, run := Run(Path(folder, "run")))
        build(run, Path(folder, "out"), BuildOptions())
        start = time.perf_counter()
        pairs = builders.pairs(Path(folder, "out"), benchmark, frames=root, split=split, length=samples)
        opening = time.perf_counter() - start
    drawn = (pairs[index] for index in range(samples))
    files = [footage[each["sequence"]][each[f"{role}_frame"]].path for each in drawn for role in ("template", "search")]

    def ours() -> None:
        for index in range(samples):
            pairs[index]

    def plain() -> None:
        for file in files:
            image = Image.open(file)
            image.load() if image.mode == "RGB" else image.convert("RGB")  # converting RGB would copy it

    times: dict[str, float] = {}
    for name, work in [("pairs", ours), ("plain_loop", plain)] * ROUNDS:
        start = time.perf_counter()
        work()
        times[name] = min(times.get(name, 1e9), 1000 * (time.perf_counter() - start) / samples)
    return {
        "seconds_to_open": opening,
        "ms_per_sample": times,
        "times_the_plain_loop": times["pairs"] / times["plain_loop"],
    }

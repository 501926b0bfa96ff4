"""The paper's Figure 5: trackers' boxes on frames, each with the text that it had."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from builders.benchmarks.boxes import Boxes
from builders.benchmarks.footage import pair
from builders.benchmarks.sequence import Sequence
from builders.media.frames import loaders
from evaluation.plots import PLAIN_TEXT, png
from evaluation.result_files import read_result
from evaluation.results import Results

COLUMNS, WIDTH, LINE = 4, 3.6, 0.135  # inches a frame, and a line of text
_COLOURS = ("C3", "C0", "C1", "C4", "C6", "C9", "C8", "C5", "C7")


class Shown(NamedTuple):
    """`boxes` has a row for each of the sequence's, and `updates` the frames at which its text changed."""

    name: str
    boxes: Boxes
    updates: list[tuple[int, str]]

    @classmethod
    def of(cls, results: Results, sequence: Sequence, updates: list[tuple[int, str]]) -> "Shown":
        boxes, frames = read_result(results.files[sequence.key.name][0], sequence.key.name, sequence.boxes)
        return cls(
            results.name, np.pad(boxes, ((frames.start, len(sequence)), (0, 0)), constant_values=np.nan), updates
        )

    def lines(self, frame: int) -> list[str]:
        text = next((text for at, text in reversed(self.updates) if at <= frame), "")
        return textwrap.wrap(text, 62, max_lines=4)


@rc_context(PLAIN_TEXT)
def boxes_on_frames(sequence: Sequence, results: list[Shown], frames: list[int]) -> bytes:
    footage, frames = pair(sequence), sorted(set(frames))
    images = [load() for load in loaders(footage[frame] for frame in frames)]
    styles = [(Shown("ground truth", sequence.boxes, []), "lime")]
    styles += [(each, _COLOURS[at % len(_COLOURS)]) for at, each in enumerate(results)]
    columns, rows = min(COLUMNS, len(frames)), -(-len(frames) // COLUMNS)
    heights = [WIDTH * images[0].height / images[0].width + 0.3]
    heights.append(LINE * (1 + max(sum(len(each.lines(frame)) for each in results) for frame in frames)))
    figure = Figure(figsize=(max(7, WIDTH * columns), rows * sum(heights) + 0.7), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=heights * rows)
    for number, (frame, image) in enumerate(zip(frames, images, strict=True)):
        row, column = divmod(number, columns)
        picture, words = figure.add_subplot(grid[2 * row, column]), figure.add_subplot(grid[2 * row + 1, column])
        picture.imshow(image, extent=(0, image.width, image.height, 0))
        picture.set_title(f"{sequence.key.name}, frame {frame}", fontsize=10)
        lines = [(line, colour) for each, colour in styles for line in each.lines(frame)]
        for at, (line, colour) in enumerate(lines):
            words.text(0, 1 - at * LINE / heights[1], line, color=colour, fontsize=7, va="top", in_layout=False)
        for each, colour in styles:
            x, y, w, h = each.boxes[frame]
            picture.add_artist(
                Rectangle((x - sequence.origin, y - sequence.origin), w, h, fill=False, color=colour, lw=1.5)
            )
        for axes in (picture, words):
            axes.set_axis_off()
    handles = [Rectangle((0, 0), 1, 1, fill=False, color=colour) for _, colour in styles]
    names = [each.name for each, _ in styles]
    figure.legend(handles, names, loc="outside upper center", ncols=min(4, len(styles)), frameon=False)
    return png(figure)

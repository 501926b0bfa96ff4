"""Success and precision plots, and trackers' boxes on frames."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from builders.benchmarks.boxes import Boxes
from builders.benchmarks.footage import pair
from builders.benchmarks.sequence import Sequence
from builders.media.frames import loaders
from evaluation.metrics import FRACTIONS, PIXELS
from evaluation.protocols import Metric
from evaluation.report import COLUMNS, ORACLE
from evaluation.scoring import Score

_PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False}
_COLUMNS = 4


@rc_context(_PLAIN_TEXT)
def curve_plots(scores: list[Score], subject: str) -> dict[str, bytes]:
    """PNG files by name."""
    protocol = scores[0].protocol
    axes_of: dict[Metric, tuple[str, str, np.ndarray]] = {
        "auc": ("success", "Overlap threshold", np.linspace(0, 1, protocol.overlap_steps + 1)),
        "p": ("precision", "Centre error threshold (pixels)", PIXELS),
    }
    if protocol.p_norm == "distance":
        axes_of["p_norm"] = ("normalised precision", "Normalised centre error threshold", FRACTIONS)
    plots = {}
    for metric, (name, label, thresholds) in axes_of.items():
        figure = Figure(figsize=(6.4, 4.8), layout="constrained")
        axes, lines, labels = figure.subplots(), [], []
        for score in sorted(scores, key=lambda score: -(score.mean(metric) or 0)):
            oracle = score.results.oracle_assisted
            lines += axes.plot(
                thresholds, score.curve(metric), "--" if oracle else "-", color=f"C{scores.index(score)}"
            )
            labels.append(f"{score.mean(metric):.1f}  {score.results.name}" + (f" ({ORACLE})" if oracle else ""))
        axes.set(xlabel=label, ylabel=f"{name.capitalize()} (%)", xlim=(0, thresholds[-1]), ylim=(0, 100))
        axes.set_title(f"{subject}; protocol: {protocol.name}", fontsize=10)
        axes.legend(lines, labels, title=COLUMNS[metric], fontsize=8)
        axes.grid(alpha=0.3)
        plots[f"{name.replace(' ', '_')}.png"] = _png(figure)
    return plots


@rc_context(_PLAIN_TEXT)
def boxes_on_frames(sequence: Sequence, boxes: dict[str, Boxes], texts: dict[int, str]) -> bytes:
    """The paper's Figure 5: the frames in `texts`, each with every box and the text in force."""
    footage, frames = pair(sequence), sorted(texts)
    images = [load() for load in loaders(footage[frame] for frame in frames)]
    columns, rows = min(_COLUMNS, len(frames)), -(-len(frames) // _COLUMNS)
    height = rows * (3.6 * images[0].height / images[0].width + 1.1) + 0.6
    figure = Figure(figsize=(max(7, 3.6 * columns), height), layout="constrained")
    styles = {"ground truth": (sequence.boxes, "lime")}
    styles |= {name: (each, f"C{(3, 0, 1, 4, 6, 9, 8, 5, 7)[n % 9]}") for n, (name, each) in enumerate(boxes.items())}
    for number, (frame, image) in enumerate(zip(frames, images, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
        axes.imshow(image, extent=(0, image.width, image.height, 0))
        for each, colour in styles.values():
            x, y, w, h = each[frame]
            axes.add_artist(
                Rectangle((x - sequence.origin, y - sequence.origin), w, h, fill=False, color=colour, lw=1.5)
            )
        axes.set_title(f"{sequence.key.name}, frame {frame}", fontsize=10)
        axes.set_xlabel(textwrap.fill(texts[frame], 52, max_lines=5), fontsize=8)
    handles = [Rectangle((0, 0), 1, 1, fill=False, color=colour) for _, colour in styles.values()]
    figure.legend(handles, list(styles), loc="outside upper center", ncols=min(4, len(styles)), frameon=False)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    return png.getvalue()

"""From result folders and a benchmark's annotations to scores."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.boxes import Boxes, read_boxes
from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.footage import frame_size, pair
from builders.benchmarks.otb import TIGER1_FRAMES, TIGER1_SKIPPED
from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.media.geometry import Size
from evaluation import metrics
from evaluation.metrics import Curves, Truth
from evaluation.protocols import Metric, Protocol
from evaluation.results import Results


@dataclass(frozen=True)
class Score:
    """One result folder, with the curves of every sequence."""

    results: Results
    protocol: Protocol
    sequences: list[Curves]

    def each(self, metric: Metric) -> NDArray[np.float64]:
        return metrics.scores(self.sequences, metric, self.protocol)

    def mean(self, metric: Metric) -> float | None:
        return float(np.nanmean(self.each(metric))) if metric in self.sequences[0] else None

    def curve(self, metric: Metric) -> NDArray[np.float64]:
        return np.nanmean(metrics.stacked(self.sequences, metric, self.protocol), axis=0)


def read_split(selection: Selection) -> list[Sequence]:
    """All the selected sequences, of one benchmark. One that cannot be read stops the command."""
    entries, problems = discover(selection)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise Refusal(str(errors[0]))
    if len(benchmarks := {entry.key.benchmark for entry in entries}) > 1:
        raise Refusal(f"{selection.roots[0]} holds {' and '.join(sorted(benchmarks))}. Choose one with --benchmark.")
    return [entry.read() for entry in entries]


def truths(sequences: list[Sequence], protocol: Protocol, size: Size | None) -> dict[str, Truth]:
    if withheld := next((each for each in sequences if each.withheld), None):
        raise Refusal(f"The boxes of {withheld.key} are withheld, so it cannot be scored here. Try --split validation.")
    return {
        each.key.name: Truth(
            each.boxes,
            None if each.key.benchmark in protocol.flagless else each.absent,
            each.cuts,
            (size or _frame_size(each)) if protocol.clamps_to_frame else None,
        )
        for each in sequences
    }


def score(results: Results, known: dict[str, Truth], protocol: Protocol, problems: list[Problem]) -> Score | None:
    """None, with the reasons in `problems`, unless every sequence has a usable result."""
    sequences = []
    for name, truth in known.items():
        with collecting(problems):
            if name not in results.files:
                remedy = "The folder is not scored. Finish the run, or choose sequences with --sequences."
                raise DataError("missing result", results.folder / f"{name}.txt", "not found", remedy)
            repeats = [_curves(path, name, truth, protocol, problems) for path in results.files[name]]
            sequences.append({metric: np.mean([each[metric] for each in repeats], axis=0) for metric in repeats[0]})
    if len(sequences) < len(known):
        return None
    for metric in protocol.drops_zero:
        for name in np.array(list(known))[np.isnan(metrics.scores(sequences, metric, protocol))]:
            remedy = f"The {protocol.name} toolkit leaves such a sequence out of that mean."
            problems.append(warning("zero score", results.files[name][0], f"{metric} is zero throughout", remedy))
    return Score(results, protocol, sequences)


def skipped_frames(name: str, boxes: Boxes) -> int:
    """Most trackers start OTB's Tiger1 at its sixth frame, and some copies of its boxes do too."""
    return TIGER1_SKIPPED if name == "Tiger1" and len(boxes) == TIGER1_FRAMES - TIGER1_SKIPPED else 0


def _curves(path: Path, name: str, truth: Truth, protocol: Protocol, problems: list[Problem]) -> Curves:
    predicted = read_boxes(path)
    if name == "Tiger1":
        late = skipped_frames(name, predicted) - skipped_frames(name, truth.boxes)
        predicted, truth = predicted[max(0, -late) :], replace(truth, boxes=truth.boxes[max(0, late) :])
    counts = f"{len(predicted)} boxes for {len(truth.boxes)} frames"
    if len(predicted) < len(truth.boxes):
        raise DataError("short result", path, counts, "The folder is not scored. Track this sequence again.")
    if len(predicted) > len(truth.boxes):
        problems.append(warning("long result", path, counts, "The surplus at the end is ignored."))
    try:
        return metrics.curves(predicted[: len(truth.boxes)], truth, protocol)
    except ValueError as error:
        raise DataError("unusable result", path, str(error), "Mend it, or choose --protocol matlab.") from None


def _frame_size(sequence: Sequence) -> Size:
    try:
        if size := frame_size(pair(sequence)):
            return size
    except DataError:
        pass
    raise Refusal(f"This protocol needs the size of the frames in {sequence.footage}. Add them, or --frame-size WxH.")

"""From result folders and a benchmark's annotations to scores."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks import got10k
from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.media.geometry import Size
from evaluation import metrics
from evaluation.metrics import Curves, Truth
from evaluation.protocols import Metric, Protocol
from evaluation.result_files import read_result
from evaluation.results import Results


@dataclass(frozen=True, eq=False)
class Score:
    """One result folder, with the curves of every sequence. `weights` is for a protocol that pools their frames."""

    results: Results
    protocol: Protocol
    sequences: list[Curves]
    weights: NDArray[np.float64] | None = None
    _each: dict[Metric, NDArray[np.float64]] = field(default_factory=dict)

    def each(self, metric: Metric) -> NDArray[np.float64]:
        if metric not in self._each:
            self._each[metric] = metrics.scores(self.sequences, metric, self.protocol)
        return self._each[metric]

    def mean(self, metric: Metric, members: list[int] | None = None) -> float | None:
        """Over all sequences, or those at these places. None if the protocol has no such metric."""
        chosen = np.array(members or range(len(self.sequences)))
        return float(self.means(metric, chosen)) if metric in self.sequences[0] else None

    def means(self, metric: Metric, chosen: NDArray[np.int64]) -> NDArray[np.float64]:
        """One for each row of places."""
        each = self.each(metric)
        weights = ~np.isnan(each) * (1 if self.weights is None else self.weights)
        return (np.nan_to_num(each) * weights)[chosen].sum(-1) / weights[chosen].sum(-1).clip(min=1)

    def curve(self, metric: Metric) -> NDArray[np.float64]:
        table = metrics.stacked(self.sequences, metric, self.protocol)
        return np.nanmean(table, axis=0) if self.weights is None else self.weights @ table / max(1, self.weights.sum())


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
    return {each.key.name: _truth(each, protocol, size) for each in sequences}


def _truth(sequence: Sequence, protocol: Protocol, size: Size | None) -> Truth:
    absent, annotated = None if sequence.key.benchmark in protocol.flagless else sequence.absent, sequence.annotated
    if protocol.pools_frames and sequence.key.benchmark == "got10k":
        absent, stated = got10k.scoring_facts(sequence)
        size = size or stated
    if annotated is not None:  # a tracker starts where the target is first seen
        annotated = annotated & (np.arange(len(sequence)) >= sequence.visible.argmax())
    size = (size or _frame_size(sequence)) if protocol.clamps_to_frame else None
    return Truth(sequence.boxes, absent, sequence.cuts, size, annotated)


def score(results: Results, known: dict[str, Truth], protocol: Protocol, problems: list[Problem]) -> Score | None:
    """None, with the reasons in `problems`, unless every sequence has a usable result."""
    sequences = []
    for name, truth in known.items():
        with collecting(problems):
            if name not in results.files:
                remedy = "The folder is not scored. Finish the run, or choose sequences with --sequences."
                raise DataError("missing result", results.folder / f"{name}.txt", "not found", remedy)
            repeats = [_curves(path, name, truth, protocol, problems) for path in results.files[name]]
            sequences.append(
                {metric: np.add.reduce([each[metric] for each in repeats]) / len(repeats) for metric in repeats[0]}
            )
    if len(sequences) < len(known):
        return None
    for metric in protocol.drops_zero:
        for name in np.array(list(known))[np.isnan(metrics.scores(sequences, metric, protocol))]:
            remedy = f"The {protocol.name} toolkit leaves such a sequence out of that mean."
            problems.append(warning("zero score", results.files[name][0], f"{metric} is zero throughout", remedy))
    if not protocol.pools_frames:
        return Score(results, protocol, sequences)
    frames = [len(results.files[name]) * truth.counted(protocol).sum() for name, truth in known.items()]
    return Score(results, protocol, sequences, np.array(frames, float))


def _curves(path: Path, name: str, truth: Truth, protocol: Protocol, problems: list[Problem]) -> Curves:
    predicted, frames = read_result(path, name, truth.boxes)
    truth = truth.of(frames)
    counts = f"{len(predicted)} boxes for {len(truth.boxes)} frames"
    if len(predicted) < len(truth.boxes):
        raise DataError("short result", path, counts, "The folder is not scored. Track this sequence again.")
    if len(predicted) > len(truth.boxes) and truth.annotated is None:
        problems.append(warning("long result", path, counts, "The surplus at the end is ignored."))
    predicted = predicted[: len(truth.boxes)]
    if truth.annotated is not None:
        predicted, truth = predicted[truth.annotated], truth.of(truth.annotated)
    try:
        return metrics.curves(predicted, truth, protocol)
    except ValueError as error:
        raise DataError("unusable result", path, str(error), "Mend it, or choose --protocol matlab.") from None


def _frame_size(sequence: Sequence) -> Size:
    from builders.benchmarks.footage import pair  # Pillow is slow to import, and few protocols need frames

    try:
        if size := pair(sequence).first_size:
            return size
    except DataError:
        pass
    raise Refusal(f"This protocol needs the size of the frames in {sequence.footage}. Add them, or --frame-size WxH.")

"""The arithmetic of success and precision, once for all protocols."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.boxes import Boxes, Flags
from builders.media.geometry import Size
from evaluation.protocols import Metric, Protocol

Curve = NDArray[np.float64]
Curves = dict[Metric, Curve]

PIXELS = np.arange(51.0)
FRACTIONS = PIXELS / 100
REPORTED = 20  # P and P_norm are their curves at 20 pixels and at 0.20


@dataclass(frozen=True)
class Truth:
    boxes: Boxes
    absent: Flags | None = None
    cuts: Flags | None = None
    frame_size: Size | None = None
    annotated: Flags | None = None

    def of(self, frames: slice | Flags) -> "Truth":
        absent, cuts, annotated = (
            None if each is None else each[frames] for each in (self.absent, self.cuts, self.annotated)
        )
        return Truth(self.boxes[frames], absent, cuts, self.frame_size, annotated)

    def counted(self, protocol: Protocol) -> Flags:
        counted = np.ones(len(self.boxes), bool)
        if protocol.absent == "left out":
            for left_out in (self.absent, self.cuts, np.isnan(self.boxes).any(axis=1)):
                counted &= True if left_out is None else ~left_out
        counted[0] &= not protocol.pools_frames
        return counted


def curves(predicted: Boxes, truth: Truth, protocol: Protocol) -> Curves:
    """One sequence's share of frames that pass each threshold. Raises ValueError for boxes the protocol refuses."""
    with np.errstate(all="ignore"):
        boxes, true = _prepared(predicted, truth, protocol), truth.boxes
        if protocol.clamps_to_frame == "both" and truth.frame_size:
            boxes, true = _clipped(boxes, truth.frame_size), _clipped(true, truth.frame_size)
        errors = _errors(boxes, true, protocol)
    absent = np.zeros(len(predicted), bool) if truth.absent is None or protocol.absent == "ignored" else truth.absent
    invalid = ~(np.ascontiguousarray(truth.boxes.T[4 - len(protocol.invalid) :]) > 0).all(axis=0)
    if protocol.absent == "invalid":
        invalid |= absent
    counted = truth.counted(protocol) if protocol.absent == "left out" else slice(None)

    overlaps = np.linspace(0, 1, protocol.overlap_steps + 1)
    thresholds = {"auc": (-overlaps, True), "p": (PIXELS, protocol.strict_distance), "p_norm": (FRACTIONS, False)}
    result = {}
    for metric, error in errors.items():
        error[invalid] = -np.inf if metric in protocol.invalid_hits else np.inf
        if protocol.absent == "misses":
            error[absent] = np.inf
        limits, strict = thresholds[metric]
        ranked = np.sort(error[counted])  # NaN sorts last, and so misses
        result[metric] = np.searchsorted(ranked, limits, "left" if strict else "right") / max(1, len(ranked))
    if protocol.pools_frames:
        overlap = np.nan_to_num(-errors["auc"][counted])
        shares: dict[Metric, Curve | Flags] = {"ao": overlap, "sr_50": overlap > 0.5, "sr_75": overlap > 0.75}
        result |= {metric: np.array([each.sum() / max(1, len(each))]) for metric, each in shares.items()}
    return result


def scores(sequences: Sequence[Curves], metric: Metric, protocol: Protocol) -> NDArray[np.float64]:
    """Each sequence's score in percent; NaN where the protocol leaves it out of the mean."""
    table = stacked(sequences, metric, protocol)
    return table[:, REPORTED] if metric in ("p", "p_norm") else table.mean(axis=1)


def stacked(sequences: Sequence[Curves], metric: Metric, protocol: Protocol) -> NDArray[np.float64]:
    """(sequences, thresholds) in percent, with rows of NaN as in `scores`."""
    table = 100 * np.array([each[metric] for each in sequences])
    if metric in protocol.drops_zero and table.any():
        table[~table.any(axis=1)] = np.nan
    return table


def _prepared(predicted: Boxes, truth: Truth, protocol: Protocol) -> Boxes:
    x, y, w, h = predicted.T
    unusable = np.isnan(x + y + w + h) | (w < 0) | (h < 0)
    if protocol.repaired == "zero" and unusable.any():
        raise ValueError(f"box {unusable.argmax() + 1} is NaN or has a negative size, which {protocol.name} refuses")
    source = np.arange(len(predicted))
    if protocol.repaired != "none":
        source = np.maximum.accumulate(np.where(unusable | (w == 0) | (h == 0), 0, source))
    boxes = predicted.take(source, axis=0)
    if protocol.first_frame_is_truth:
        boxes[0] = truth.boxes[0]
    if protocol.clamps_to_frame == "predicted" and truth.frame_size:  # which makes NaN the whole frame
        boxes[:, :2] = np.fmax(boxes[:, :2], 0)
        boxes[:, 2:] = np.fmin(boxes[:, 2:], truth.frame_size - boxes[:, :2])
    return boxes


def _clipped(boxes: Boxes, size: Size) -> Boxes:
    corners = boxes[:, :2].clip(0, size)
    return np.hstack([corners, boxes[:, 2:].clip(0, size - corners)])


def _errors(predicted: Boxes, true: Boxes, protocol: Protocol) -> Curves:
    """For each frame, a number that is better when smaller. For overlap, that is its negative."""
    (corner, size), (true_corner, true_size) = np.split(predicted.T.copy(), 2), np.split(true.T.copy(), 2)
    shared = (np.minimum(corner + size, true_corner + true_size) - np.maximum(corner, true_corner)).clip(min=0).prod(0)
    overlap = (shared / (size.prod(0) + true_size.prod(0) - shared)).clip(0, 1)
    centre, true_centre = corner + (size - 1) / 2, true_corner + (true_size - 1) / 2
    errors: Curves = {"auc": -overlap, "p": _length(*(centre - true_centre))}
    if protocol.p_norm == "distance":
        errors["p_norm"] = _length(*(centre / true_size - true_centre / true_size))
    elif protocol.p_norm == "inside":
        inside = ((true_corner < centre) & (centre <= true_corner + true_size)).all(0)
        errors["p_norm"] = np.where(inside, 0, np.inf)
    return errors


def _length(x: Curve, y: Curve) -> Curve:
    return np.sqrt(x * x + y * y)

"""How the toolkits differ in computing their scores. docs/trackers.md has the table in words."""

from dataclasses import dataclass, replace
from typing import Literal

Metric = Literal["auc", "p", "p_norm", "ao", "sr_50", "sr_75"]
METRICS: tuple[Metric, ...] = ("auc", "p", "p_norm")
TITLES: dict[Metric, str] = {
    "auc": "AUC",
    "p": "P",
    "p_norm": "P_norm",
    "ao": "AO",
    "sr_50": "SR 0.5",
    "sr_75": "SR 0.75",
}


@dataclass(frozen=True)
class Protocol:
    """One toolkit's rules.

    Attributes:
        invalid: Which numbers of a true box must be positive for it to be valid.
        invalid_hits: The metrics for which a frame with an invalid box counts as a hit; it misses the others.
        absent: What an absence flag does: the frame misses everything, counts as invalid, or is left out.
        flagless: Benchmarks for which the toolkit reads no absence flags.
        repaired: Which predictions are replaced by the one before. Under "zero", a negative or NaN is an error.
        p_norm: By distance, by whether the centre is inside the true box, or not reported.
        drops_zero: The metrics whose mean leaves out a sequence that scores zero throughout.
        clamps_to_frame: Whose boxes are cut at the frame's edge.
        pools_frames: Every frame but a sequence's first has equal weight, where otherwise every sequence has.
        columns: What a table shows.
    """

    name: str
    invalid: Literal["xywh", "wh", ""]
    invalid_hits: tuple[Metric, ...] = ()
    absent: Literal["misses", "invalid", "left out", "ignored"] = "ignored"
    flagless: tuple[str, ...] = ()
    repaired: Literal["zero", "unusable", "none"] = "none"
    first_frame_is_truth: bool = True
    clamps_to_frame: Literal["predicted", "both"] | None = None
    overlap_steps: int = 20
    strict_distance: bool = False
    p_norm: Literal["distance", "inside"] | None = "distance"
    drops_zero: tuple[Metric, ...] = ()
    pools_frames: bool = False
    columns: tuple[Metric, ...] = ("auc", "p_norm", "p")


_PYTRACKING = Protocol("pytracking", "xywh", ("p_norm",), "misses", ("tnl2k", "mgit", "got10k"), "zero")

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _PYTRACKING,
        replace(_PYTRACKING, name="mmtrack", invalid="wh", absent="invalid"),
        replace(_PYTRACKING, name="mmtrack_lasot", invalid="wh"),
        Protocol("matlab", "xywh", ("p", "p_norm"), "misses", repaired="unusable", drops_zero=METRICS),
        Protocol("got10k", "", p_norm=None),
        Protocol(
            "got10k_ao",
            "",
            absent="left out",
            clamps_to_frame="both",
            overlap_steps=100,
            p_norm=None,
            pools_frames=True,
            columns=("ao", "sr_50", "sr_75"),
        ),
        Protocol(
            "mgit",
            "",
            absent="left out",
            first_frame_is_truth=False,
            clamps_to_frame="predicted",
            overlap_steps=100,
            strict_distance=True,
            p_norm="inside",
            drops_zero=("p_norm",),
        ),
    )
}

_OWN_TOOLKIT = {
    "otb99": "pytracking",
    "lasot": "matlab",
    "lasot_ext": "matlab",
    "tnl2k": "matlab",
    "mgit": "mgit",
    "got10k": "got10k_ao",
}


def default_protocol(benchmark: str) -> Protocol:
    """The benchmark's own toolkit. Users' footage gets the rules under which no absent frame is a hit."""
    return PROTOCOLS[_OWN_TOOLKIT.get(benchmark, "mmtrack_lasot")]

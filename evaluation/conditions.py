"""The text that a tracker gets: each granularity, and two controls."""

import random
from collections import Counter
from typing import NamedTuple

from builders.benchmarks.discovery import READERS
from builders.common.errors import Refusal
from builders.release.dataset import Dataset
from builders.release.exporting import Timelines, timelines
from builders.release.tables import Part

NEUTRAL = "the object"


class Condition(NamedTuple):
    timelines: Timelines
    oracle_assisted: bool = False


def read_conditions(
    dataset: Dataset, benchmark: str, split: str, names: list[str], seed: int = 0
) -> dict[str, Condition]:
    """What the dataset has for these sequences, and the controls."""
    found: dict[str, Condition] = {}
    for part in dataset.files:
        if (part.benchmark, part.split) == (benchmark, split):
            oracle = part.granularity.startswith("dense") and not _from_first_boxes(dataset, part)
            found |= {name: Condition(each, oracle) for name, each in timelines(dataset, part).items()}
    if not found:
        raise Refusal(f"{dataset.folder} has no text for {benchmark} {split}.")
    found["neutral"] = Condition({name: [(0, NEUTRAL)] for name in names})
    if source := found.get("official") or found.get("initial_concise"):
        first = {name: updates[0][1] for name, updates in source.timelines.items()}
        if len(set(first.values())) > 1:
            found["shuffled"] = Condition({name: [(0, text)] for name, text in shuffled(first, names, seed).items()})
    return found


def _from_first_boxes(dataset: Dataset, part: Part) -> bool:
    """A known benchmark is followed from its first boxes alone. Own footage may be followed from later ones too."""
    return part.benchmark in READERS and any(dataset.table(part)["tracked"].to_pylist())


def shuffled(texts: dict[str, str], names: list[str], seed: int) -> dict[str, str]:
    """Give each of `names` another sequence's text, never one equal to its own. At least two texts must differ."""
    draw = random.Random(seed)
    rank = {text: draw.random() for text in sorted(set(texts.values()))}
    ring = sorted(texts, key=lambda name: (rank[texts[name]], name))
    # Equal texts are neighbours in the ring, so a turn by the largest group's size parts them all.
    turn = max(Counter(texts.values()).values())
    dealt = {name: texts[ring[(at + turn) % len(ring)]] for at, name in enumerate(ring)}
    return {
        name: dealt[name]
        if dealt.get(name) != texts.get(name)
        else random.Random(f"{seed}/{name}").choice([text for text in rank if text != texts.get(name)])
        for name in names
    }

"""The text that a tracker gets: each granularity, and two controls."""

import random
from collections import Counter

from builders.benchmarks.discovery import aliases
from builders.common.dtllm_texts import Texts
from builders.common.errors import Refusal
from builders.release.dataset import Dataset
from builders.release.exporting import Timelines, timelines

NEUTRAL = "the object"


def read_conditions(dataset: Dataset, benchmark: str, split: str, names: list[str], seed: int = 0) -> dict[str, Texts]:
    """What the dataset has for these sequences, and the controls."""
    found: dict[str, Timelines] = {}
    for part in dataset.files:
        if (part.benchmark, part.split) == (benchmark, split):
            found |= timelines(dataset, part)
    if not found:
        raise Refusal(f"{dataset.folder} has no text for {benchmark} {split}.")
    found["neutral"] = {name: [(0, NEUTRAL)] for name in names}
    if source := found.get("official") or found.get("initial_concise"):
        first = {name: updates[0][1] for name, updates in source.items()}
        if len(set(first.values())) > 1:
            found["shuffled"] = {name: [(0, text)] for name, text in shuffled(first, names, seed).items()}
    return {condition: Texts(each, aliases(benchmark)) for condition, each in found.items()}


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

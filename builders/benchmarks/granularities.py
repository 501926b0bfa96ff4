"""The kinds of text: the benchmark's own, and an initial and a dense one for each style."""

from collections.abc import Iterable

STYLES = ("concise", "detailed")  # the paper's
GRANULARITIES = ("official", "initial_concise", "initial_detailed", "dense_concise", "dense_detailed")
PATTERN = r"official|(?:initial|dense)_[a-z0-9_]+"


def in_order(granularities: Iterable[str]) -> list[str]:
    """Each once: the paper's five in its order, and then the others by style."""

    def rank(name: str) -> tuple[int, str, bool]:
        place = GRANULARITIES.index(name) if name in GRANULARITIES else len(GRANULARITIES)
        return place, style_of(name), name.startswith("dense")

    return sorted(set(granularities), key=rank)


def style_of(granularity: str) -> str:
    return granularity.partition("_")[2] or granularity

"""The paper's Figure 3 for this release: a word cloud and a length distribution for each granularity."""

import io

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from wordcloud import STOPWORDS, WordCloud

from builders.benchmarks.granularities import style_of
from cards.lengths import Lengths

CLOUD_WORDS = 60
COLOURS = {"official": "#5b6470", "concise": "#1f6fb2", "detailed": "#c2571a"}
OTHER_STYLES = "#2e7d4f"


def words_figure(granularities: dict[str, Lengths]) -> bytes:
    """A PNG with one row a granularity. The same input gives the same bytes, whatever the user's style."""
    with style.context("default"):
        figure = Figure(figsize=(10, 2.3 * len(granularities)), layout="constrained")
        rows = figure.subplots(len(granularities), 2, squeeze=False, width_ratios=(5, 4))
        for (name, lengths), (left, right) in zip(granularities.items(), rows, strict=True):
            colour = COLOURS.get(style_of(name), OTHER_STYLES)
            left.set_title(name.replace("_", " "), loc="left", fontweight="bold")
            _cloud(left, lengths, colour)
            _distribution(right, lengths, colour)
        figure.savefig(png := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
    return png.getvalue()


def _cloud(axes: Axes, lengths: Lengths, colour: str) -> None:
    axes.set_axis_off()
    # The bundled font has Latin letters only, and a long word would not fit.
    shown = [
        (word, n) for word, n in lengths.words.items() if word not in STOPWORDS and word.isascii() and len(word) < 25
    ]
    if top := dict(sorted(shown, key=lambda pair: (-pair[1], pair[0]))[:CLOUD_WORDS]):
        cloud = WordCloud(
            width=300,
            height=110,
            scale=2,
            max_font_size=40,
            background_color="white",
            random_state=0,
            color_func=lambda *_, **__: colour,
        )
        axes.imshow(cloud.generate_from_frequencies(top).to_array())


def _distribution(axes: Axes, lengths: Lengths, colour: str) -> None:
    sizes, counts = np.array(sorted(lengths.in_words.items())).T
    last = sizes[np.searchsorted(counts.cumsum(), 0.995 * counts.sum())]  # a few runaways would flatten the rest
    heights = np.bincount(np.minimum(sizes, last + 1), counts)
    axes.stairs(heights, np.arange(len(heights) + 1) - 0.5, fill=True, color=colour)
    axes.set_xlabel("words" if last == sizes[-1] else f"words (the last bar is all over {last})")
    axes.set(ylabel="texts", xlim=(0, len(heights)))
    axes.set_title(f"{lengths.texts:,} texts, {lengths.total_words / lengths.texts:.1f} words on average", fontsize=10)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)

"""What a run stores for one sequence."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from builders.benchmarks.sequence import Key
from builders.media.geometry import Box

IMPORTED = "imported"


def digest(*parts: object) -> str:
    """Of values whose `ascii` is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Text:
    """One text as it was made. Clean-up and flags are derived from these fields when a dataset is built.

    Attributes:
        kind: "official", or a style.
        source: "official", "imported" or the describing model's id.
        end_frame: Only official text brings its own.
        cut_off: The model was stopped, at its token limit or because it had begun to repeat itself.
        mask: COCO RLE as JSON, at the frame's size. One text of a keyframe keeps it for all.
        mask_source: SAM's "single" mask, its best "alternative", the "box" itself, or one that was "given".
        mask_iou: Between the box and the extent of SAM's best mask.
        view: What the model saw: the whole "frame", or that with an "outline"; a "crop" around the box;
            Osprey's "zoom" on it; or a "rescue" crop, where Osprey's mask would have vanished. Or the text
            was "composed" from its answers.
        name: What the sequence's target is. `name_certainty` is None if the benchmark says so.
        fit, drift, kind_gap, name_certainty: Scores of the image-text check; see docs/quality.md.
        retry: After a second try from a closer view, which text won: "first" or "closer".
        passed_over: The raw text that lost.
        recipe: The digest of its style's recipe, if it was generated.
        content: The digest of its frame. None if it was stored without one, in format 1 or from annotations alone.
        inputs: The digest of every frame and box that it was made from. None likewise.
        drift_among: The digest of the texts that `drift` compared it with.
        retired: Why it is not published: what it was made from has "changed", or it was "replaced" by an import
            or by its copy under the footage's new name.
        tracked: Its box was not given: a model followed the target to it.
        first_box: The box for which it was imported, if that has changed since.
    """

    kind: str
    frame: int
    raw: str
    source: str
    box: Box | None = None
    frame_file: str | None = None
    end_frame: int | None = None
    level: str | None = None
    cut_off: bool = False
    mask: str | None = None
    mask_source: str | None = None
    mask_iou: float | None = None
    view: str | None = None
    fit: float | None = None
    drift: float | None = None
    retry: str | None = None
    passed_over: str | None = None
    recipe: str | None = None
    content: str | None = None
    inputs: str | None = None
    drift_among: str | None = None
    retired: str | None = None
    first_box: Box | None = None
    name: str | None = None
    name_certainty: float | None = None
    kind_gap: float | None = None
    tracked: bool | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for copies of one text, wherever its footage has moved."""
        return self.kind, self.raw, self.recipe, self.inputs or (self.frame, self.box)


class FrameId(NamedTuple):
    """A frame's file, the digest of its content, and a tiny picture that survives re-encoding, if known."""

    file: str
    content: str
    signature: str


@dataclass(frozen=True)
class Header:
    """Facts about a sequence.

    Attributes:
        root: Where the benchmark was, so that review can find its frames. Never published.
        digest: Of its boxes and absence flags.
        first: The first frame with a visible target: the frame of the initial text.
        absent_keyframes: How many keyframes have no target.
        withheld: Only the first box is known, so there is no dense text.
        generated: Generation has been through this sequence.
        failed: Keyframes that could not be read or described, to be tried again.
        pending: Keyframes that generation has not come to.
        footage: Its video or folder of frames, relative to `root`.
        mounted: The footage is on another disk than `root`.
        frames: Those that were read, by index.
        files_look: Of those frames' sizes and times. While it holds, they are not read again.
        look: Of that, the annotations and the recipe. While it holds, nothing is to do.
        left: Its footage has "gone" from its root, or has "moved" and is another sequence now.
        target: Its id, if the footage has several.
        category: The target's class, if the benchmark gives it.
        second_look: It has new text, whose flagged rows have not been tried again.
        time: When it was last compared with its footage, in seconds since 1970.
    """

    key: Key
    root: str
    length: int
    origin: int
    digest: str
    first: int | None
    absent_keyframes: int
    withheld: bool = False
    generated: bool = False
    failed: tuple[int, ...] = ()
    pending: tuple[int, ...] = ()
    footage: str = ""
    mounted: bool = False
    frames: dict[int, FrameId] = field(default_factory=dict)
    files_look: str = ""
    look: str = ""
    left: Literal["gone", "moved"] | None = None
    target: str = ""
    category: str = ""
    second_look: bool = False
    time: float = 0

    @property
    def complete(self) -> bool:
        return self.generated and not self.failed and not self.pending


@dataclass(frozen=True)
class Record:
    """`texts` are published. `retired` ones are kept, because their footage or box may come back."""

    header: Header
    texts: tuple[Text, ...]
    retired: tuple[Text, ...] = ()

    @property
    def official(self) -> tuple[Text, ...]:
        return tuple(text for text in self.texts if text.kind == "official")

    @property
    def described(self) -> tuple[Text, ...]:
        """The generated or imported texts."""
        return tuple(text for text in self.texts if text.kind != "official")

    @property
    def by_frame(self) -> dict[int, dict[str, Text]]:
        """The described texts by frame and style."""
        frames: dict[int, dict[str, Text]] = {}
        for text in self.described:
            frames.setdefault(text.frame, {})[text.kind] = text
        return frames

    @property
    def has_imported_text(self) -> bool:
        return any(text.source == IMPORTED and text.retired != "replaced" for text in (*self.texts, *self.retired))

    @property
    def needs_checks(self) -> bool:
        among = drift_companies(self.described)
        return any(text.fit is None or text.drift_among != among[text.kind] for text in self.described)

    def with_texts(self, texts: Iterable[Text]) -> "Record":
        """Each takes the place of any described text of its frame and style."""
        described = {(text.frame, text.kind): text for text in (*self.described, *texts)}
        return replace(self, texts=(*self.official, *(described[place] for place in sorted(described))))

    def retiring(self, texts: Iterable[Text], reason: str = "changed") -> "Record":
        """With these among its retired texts, unless it publishes them."""
        published = {text.identity for text in self.texts}
        kept = {text.identity: text for text in (*self.retired, *texts) if text.identity not in published}
        return replace(self, retired=tuple(replace(text, retired=text.retired or reason) for text in kept.values()))

    def with_header(self, **changes: object) -> "Record":
        return replace(self, header=replace(self.header, **changes))  # type: ignore[arg-type]


def drift_companies(texts: Iterable[Text]) -> dict[str, str]:
    """By style, the digest of a sequence's texts in order."""
    raws: dict[str, list[str]] = {}
    for text in texts:
        raws.setdefault(text.kind, []).append(text.raw)
    return {style: digest(each) for style, each in raws.items()}


def noting_drift(texts: list[Text]) -> list[Text]:
    """A sequence's texts, marked as having had their drift scored together."""
    among = drift_companies(texts)
    return [replace(text, drift_among=among[text.kind]) for text in texts]

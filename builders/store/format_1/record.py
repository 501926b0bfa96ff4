"""Format 1's sequence files, which gave one recipe for all texts and knew nothing of the frames' content."""

from dataclasses import replace
from pathlib import PurePosixPath

from builders.media.frames import VIDEO_SUFFIXES
from builders.store.format_1.recipe import digest
from builders.store.recipe import Recipe
from builders.store.record import IMPORTED, Record, noting_drift


def upgrade(record: Record, made_with: str, recipe: Recipe | None) -> Record:
    """`made_with` is the file's digest of its recipe. Texts of any other than `recipe` keep that, and so stand out."""
    digests = recipe.digests if recipe and digest(recipe) == made_with else {}
    texts = [
        text if text.source == IMPORTED else replace(text, recipe=digests.get(text.kind, made_with))
        for text in noting_drift(list(record.described))
    ]
    file = PurePosixPath(next((text.frame_file for text in record.texts if text.frame_file), ""))
    footage = str(file if file.suffix.lower() in VIDEO_SUFFIXES else file.parent) if file.name else ""
    return record.with_texts(texts).with_header(generated=bool(made_with), footage=footage)

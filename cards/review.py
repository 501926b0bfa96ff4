"""A static page on which to read, accept, edit and reject the texts of a run."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from more_itertools import chunked

from builders.common.errors import DataError, Problem, Refusal, warning
from builders.common.files import INVENTORY, PICTURES_MARK, children, write_atomically
from builders.release.cleanup import clean
from builders.release.flags import FLAGS, Thresholds, flags
from builders.release.tables import published
from builders.release.verdicts import Verdicts
from builders.store import corrections
from builders.store.corrections import Output
from builders.store.fingerprints import quick_look
from builders.store.record import Record, Text, digest
from builders.store.run import Run
from cards.thumbnails import Shot, thumbnails

MARK = '<meta name="generator" content="dtllm-vlt review">'


def write_review(run: Run, out: Path, roots: list[Path]) -> tuple[int, list[Problem]]:
    """Write the page, and its pictures in a folder beside it. Returns the number of keyframes."""
    pictures = out.with_name(f"{out.stem}-frames")
    _require_ours(out, pictures)
    history = run.history()
    verdicts, thresholds, sequences, problems = Verdicts(run, history), Thresholds.of(history), [], []
    with ThreadPoolExecutor() as pool:
        for records in chunked(published(run, history), 64):
            found = pool.map(lambda record: _pictures(record, pictures, roots), records)
            for record, (names, faults) in zip(records, found, strict=True):
                problems += faults[:1]
                if record.described:
                    sequences.append(_sequence(record, names, thresholds, verdicts))
    if not sequences:
        raise Refusal(f"{run.folder} has no generated or imported text to review.")
    format_1_identity = hashlib.sha256(bytes(run.folder.resolve())).hexdigest()[:16]
    data = {
        "runs": history.identities or [format_1_identity],
        "format1Run": format_1_identity,
        "format": corrections.FORMAT,
        "pictures": quote(pictures.name),
        "flags": FLAGS,
        "sequences": sequences,
    }
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")))
    # With no `<` left in it, no text can end the script element that holds it.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    write_atomically(out, environment.get_template("review.html").render(mark=MARK, data=embedded))
    return sum(len(sequence["keyframes"]) for sequence in sequences), problems + verdicts.problems


def _require_ours(out: Path, pictures: Path) -> None:
    if any((folder / INVENTORY).exists() for folder in out.resolve().parents):
        raise Refusal(f"{out} would be inside a dataset or an export, and the page holds frames. Put it elsewhere.")
    if out.exists():
        with out.open("rb") as file:
            if MARK.encode() not in file.read(1024):
                raise Refusal(f"{out} exists and is not a review page. Choose another --out.")
    if children(pictures) and not (pictures / ".gitignore").exists():
        raise Refusal(f"{pictures} exists, and this command did not make it. Choose another --out.")


def _pictures(record: Record, folder: Path, roots: list[Path]) -> tuple[dict[int, str], list[Problem]]:
    """Each keyframe's picture, named by what it shows, so that it is drawn only once."""
    header = record.header
    shots, names = {}, {}
    for frame, texts in record.by_frame.items():
        text = next((each for each in texts.values() if each.mask), next(iter(texts.values())))
        shots[frame] = Shot(frame, text.frame_file, text.box, text.mask)
        name = digest(
            text.content or quick_look(header.root, text.frame_file or "", ()), header.origin, text.box, text.mask
        )
        names[frame] = f"{name[:2]}/{name[2:]}.jpg"
    missing = [shots[frame] for frame in sorted(shots) if not (folder / names[frame]).exists()]
    problems = []
    for shot, jpeg in zip(missing, thumbnails(header, missing, roots), strict=True):
        if isinstance(jpeg, DataError):
            remedy = "Such keyframes have no picture. If the benchmark has moved, add --frames ROOT."
            problems.append(warning("no picture", jpeg.problem.path, jpeg.problem.message, remedy))
            del names[shot.frame]
        else:
            if not (folder / PICTURES_MARK).exists():
                write_atomically(folder / ".gitignore", "*\n")
                write_atomically(folder / PICTURES_MARK, "")
            write_atomically(folder / names[shot.frame], jpeg, sync=False)
    return names, problems


def _sequence(record: Record, pictures: dict[int, str], thresholds: Thresholds, verdicts: Verdicts) -> dict[str, Any]:
    def shown(text: Text) -> dict[str, Any]:
        line, verdict = clean(text), verdicts.on(record.header.key, text)
        stored = {"stored": verdict.model_dump(mode="json", include={"verdict", "text", "time"})} if verdict else {}
        return {
            "style": text.kind,
            "text": line,
            "flags": flags(text, line, thresholds),
            "output": Output.of(text),
            **stored,
        }

    keyframes = [
        {"frame": frame, "picture": pictures.get(frame), "texts": list(map(shown, texts.values()))}
        for frame, texts in record.by_frame.items()
    ]
    return {
        "key": record.header.key,
        "first": record.header.first,
        "official": [{"level": text.level, "frame": text.frame, "text": text.raw} for text in record.official],
        "keyframes": keyframes,
    }

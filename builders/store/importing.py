"""Store text that exists already: a benchmark's own, and files in the format of the paper's authors."""

import re
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from builders.benchmarks.discovery import Selection, discover, spelling
from builders.benchmarks.reader import split_lists, split_named
from builders.benchmarks.sequence import Key
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.common.files import children, read_text
from builders.store import fingerprints
from builders.store.plan import Located, locate, make_plan, same_official
from builders.store.record import IMPORTED, Record, Text
from builders.store.run import Run

PAPER_INTERVAL = 100
_LINE = re.compile(r"""\s*(-?\d{1,12})(?:\.0)?(?:[ \t]+|[,;:][ \t]*|$)(.*)""")


def import_texts(
    selection: Selection, folders: dict[str, Path], run: Run, *, overwrite: bool = False
) -> tuple[Counter[str], list[Problem]]:
    """Returns how many sequences, official texts and imported texts were stored, and the problems."""
    entries, problems = discover(replace(selection, known=frozenset(key.name for key in run.sequences())))
    for benchmark in {entry.key.benchmark for entry in entries}:
        run.require(benchmark)
    files: dict[Key, dict[str, Path]] = defaultdict(dict)
    for style, folder in folders.items():
        for key, path in _match_files(folder, [entry.key for entry in entries], problems).items():
            files[key][style] = path
    counts: Counter[str] = Counter()
    with run.claim():
        for entry in entries:
            record = None
            with collecting(problems):
                located = locate(entry.read(), frames=selection.frames)
                record = _merged(located, files[entry.key], run.get(entry.key), overwrite, problems)
            if record:
                run.put(record)
                if record.has_imported_text:
                    run.clear_pending(entry.key)  # generation will leave it alone
                counts.update(["sequences", *(text.source for text in record.texts)])
    return counts, problems


def _match_files(folder: Path, keys: list[Key], problems: list[Problem]) -> dict[Key, Path]:
    paths = [path for path in children(folder) if path.suffix.lower() == ".txt"]
    if not paths:
        raise Refusal(f"{folder} holds no <sequence>.txt files.")
    named_splits = set(map(split_named, re.split(r"[-_]", folder.absolute().name)))
    by_name = defaultdict(list)
    for key in keys:
        by_name[key.name].append(key)
    benchmarks = {key.benchmark for key in keys}
    matched = {}
    for path in paths:
        names = {spelling(benchmark, path.stem) for benchmark in benchmarks}
        found = [key for name in names for key in by_name.get(name, ())]
        found = [key for key in found if key.split in named_splits] or found
        if len(found) == 1:
            matched[found[0]] = path
        elif found:
            message = f"it could be for {' or '.join(map(str, found))}"
            problems.append(Problem("error", "ambiguous sequence", str(path), message, "Add --split."))
        elif any(name in split_lists(benchmark) for name in names for benchmark in benchmarks):
            problems.append(warning("sequence not here", path, "not downloaded or not selected", "It is left out."))
        else:
            remedy = "Files must be named <sequence>.txt."
            problems.append(Problem("error", "unknown sequence", str(path), "no sequence has this name", remedy))
    return matched


def _merged(
    located: Located, files: dict[str, Path], old: Record | None, overwrite: bool, problems: list[Problem]
) -> Record:
    plan = make_plan(located, PAPER_INTERVAL)
    problems += plan.problems
    new = [text for style, path in files.items() for text in _read_texts(path, style, located, problems)]
    frames = {text.frame: located.keyframe(text.frame) for text in new}
    ids = fingerprints.read_frames(located.root, frames.values(), []) if located.footage else {}
    for at, text in enumerate(new):
        inputs = fingerprints.inputs({0: frames[text.frame]}, ids, plan.header.origin)
        new[at] = replace(text, content=ids[text.frame].content, inputs=inputs) if inputs else text
    header = replace(plan.header, frames=ids, time=time.time())
    if old is None:
        return Record(header, (*plan.official, *new))

    same_boxes, styles = old.header.digest == header.digest, {text.kind for text in new}
    lost = [text for text in old.described if text.kind in styles or not same_boxes]
    if not overwrite and any(text.source != IMPORTED or text.kind not in styles for text in lost):
        cause = "the run has generated text for it" if same_boxes else "the run has text made for other boxes"
        raise DataError("text exists", header.key, cause, "Use another --run, or add --overwrite.")
    official = plan.official
    if same_boxes and old.described:  # generation will compare all of it with the footage again
        place = {"root": header.root, "footage": header.footage} if located.footage else {}
        header = replace(old.header, frames=old.header.frames | ids, files_look="", look="", left=None, **place)  # type: ignore[arg-type]
        official = old.official if located.footage is None and same_official(old, located.sequence) else official
    kept = [text for text in old.described if same_boxes and text.kind not in styles]
    outdated = tuple(replace(text, retired="replaced") if text.kind in styles else text for text in old.retired)
    return Record(header, (*official, *kept, *new), outdated).retiring(lost, "replaced")


def _read_texts(path: Path, style: str, located: Located, problems: list[Problem]) -> list[Text]:
    texts = []
    for frame, line in _read_lines(path).items():
        if not 0 <= frame < located.length:
            message = f"frame {frame} is outside the sequence's {located.length} frames"
            problems.append(Problem("error", "frame past the end", str(path), message, "The line is left out."))
        elif not line:
            problems.append(warning("empty text", path, f"frame {frame} has no text", "The line is left out."))
        elif not located.shows_target(frame):
            remedy = "The line is left out, and the text before it stays in force."
            problems.append(warning("text for an absent target", path, f"frame {frame}", remedy))
        else:
            keyframe = located.keyframe(frame)
            texts.append(Text(style, frame, line, IMPORTED, keyframe.box, keyframe.file))
    if texts and (first := min(located.keyframe_indices(PAPER_INTERVAL)[0], default=0)) not in (
        text.frame for text in texts
    ):
        remedy = "The sequence gets no initial text. Frames count from 0."
        problems.append(warning("no first text", path, f"no line for frame {first}", remedy))
    return texts


def _read_lines(path: Path) -> dict[int, str]:
    lines: dict[int, str] = {}
    remedy = "Each line is a frame number, a space and the text, in UTF-8."
    for number, line in enumerate(read_text(path).splitlines(), 1):
        match = _LINE.fullmatch(line)
        if "\ufffd" in line:
            raise DataError("bad text file", path, f"line {number} is not valid UTF-8", remedy)
        if match is None and lines and line.strip():
            raise DataError("bad text file", path, f"line {number} does not start with a frame number", remedy)
        if match and lines.setdefault(int(match[1]), match[2].strip()) != match[2].strip():
            raise DataError("bad text file", path, f"line {number} repeats frame {match[1]}", "Keep one of them.")
    if not lines:
        raise DataError("bad text file", path, "no line starts with a frame number", remedy)
    return lines

"""Own footage, whose pictures show their numbers, and short ways to run the commands on it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from builders.store.corrections import Output
from builders.store.run import Run
from tests import trees
from tests.conftest import command
from tests.generate.test_command import rows
from tests.stand_ins import GENERATE

RUN = Run(Path("dtllm-vlt-run"))


def clip(folder, first=0, count=4, boxes=None):
    for at in range(count):
        trees.write(f"{folder}/{at:04d}.png", trees.encoded(first + at, "PNG"))
    trees.boxes(f"{folder}/groundtruth.txt", count, rows=dict.fromkeys(range(count), "10,5,30,20") | (boxes or {}))


def generate(*arguments, status=0, checks=False):
    line = GENERATE.replace("--no-checks", "") if checks else GENERATE
    return command(line, "--benchmark", "pets", *(arguments or ["footage"]), status=status).stderr


def texts(folder="dtllm-vlt"):
    """The dense concise texts by split and sequence."""
    found = {}
    for (config, split), table in rows(folder).items():
        for row in table if config == "pets_dense_concise" else ():
            found.setdefault(f"{split}/{row['sequence']}", []).append(row["text"])
    return found


def verdict(name, frame, decision, text="", *, minute, author="ann", run=RUN, seen=None):
    """As the review page saves it."""
    key = next(key for key in run.sequences() if str(key).endswith(f"/{name}") and not run.get(key).header.left)
    judged = run.get(key).by_frame[frame]["concise"]
    time = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    place = {"benchmark": "pets", "split": key.split, "sequence": key.name, "frame": frame, "style": "concise"}
    about = {"original": judged.raw, "output": Output.of(judged), "time": time.isoformat(), "author": author}
    return place | about | {"verdict": decision, "text": text, "seen": seen and seen["time"]}


def corrections(name, *verdicts, version=2):
    return trees.write(name, json.dumps({"dtllm_vlt_corrections": version, "corrections": verdicts}))

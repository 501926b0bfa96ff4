"""A user's first run of the paper preset at full size, on a CPU: download, load, describe, `load_dataset`."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from builders.common.errors import Refusal
from builders.release.flags import CHECKER
from generate.models.memory import GIB
from generate.models.sources import resolve
from generate.presets import preset
from perf.commands import child_environment, measure
from perf.model_hub import serving

_WRITE = "import sys, pathlib, perf.full_checkpoint as f; f.write_checkpoint(*map(pathlib.Path, sys.argv[1:]))"
_COUNT = (
    "from datasets import load_dataset; splits = load_dataset('dtllm-vlt', 'lasot_dense_detailed').values(); "
    "print(sum(map(len, splits)), sum('cut_off' in row['flags'] for split in splits for row in split))"
)


def first_run(root: Path, tokenizer: Path) -> dict[str, Any]:
    sam, osprey = preset("paper")["segmenter"], preset("paper")["describer"]
    real = {name: resolve(name).folder() for name in (sam, CHECKER)}
    with tempfile.TemporaryDirectory() as top:
        folder = Path(top)
        measure(["-c", _WRITE, "osprey", str(tokenizer.absolute())], folder)
        with serving(real | {osprey: folder / "osprey"}) as address:
            environment = child_environment(HF_ENDPOINT=address, HF_HOME=f"{top}/hf", HF_HUB_CACHE=f"{top}/hf/hub")
            command = [sys.executable, "-m", "generate", str(root.absolute()), "--device", "cpu"]
            result = _watch(subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr))
            counts = subprocess.check_output([sys.executable, "-c", _COUNT], cwd=folder, env=environment)
    return result | dict(zip(("rows", "rows_cut_off"), map(int, counts.split()), strict=True))


def _watch(child: subprocess.Popen[bytes]) -> dict[str, Any]:
    """Pages of mapped files count as resident, but the system takes them back when it must."""
    start, process, own = time.perf_counter(), psutil.Process(child.pid), 0
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            own = max(own, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.05)
    if ended[1]:
        raise Refusal("The first run failed, as it says above.")
    return {
        "seconds": time.perf_counter() - start,
        "peak_gib_without_mapped_files": own / GIB,
        "peak_gib_resident": ended[2].ru_maxrss * 1024 / GIB,
    }

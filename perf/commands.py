"""Time the commands as a user runs them, with their peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from builders.common.cli import say

_LOAD = "from datasets import load_dataset; load_dataset('dtllm-vlt', 'tnl2k_dense_detailed', cache_dir='cache')"
COMMANDS = {
    "help": "-m generate --help",
    "check --annotations-only": "-m builders check benchmark --annotations-only",
    "check": "-m builders check benchmark",
    "import": "-m builders import benchmark --annotations-only --concise concise --detailed detailed",
    "build": "-m hub build --run run",
    "resume": "-m generate benchmark --preset small --run run",
    "load": f'-c "{_LOAD}"',
    "export": "-m builders export dtllm-vlt --out export",
    "review": "-m cards review --run run",
    "review again": "-m cards review --run run",
    "score": "-m evaluation score benchmark results",
}
# The got10k toolkit's report, on a stand-in for its dataset class, which would list every image.
_GOT10K = """
import os, pathlib, sys
import numpy as np
from got10k.experiments import ExperimentOTB
root, results = map(pathlib.Path, sys.argv[1:])
files = [file for file in sorted(root.glob("*/*/groundtruth.txt")) if (results / (file.parent.name + ".txt")).exists()]
class Sequences(list):
    seq_names = [file.parent.name for file in files]
experiment = ExperimentOTB.__new__(ExperimentOTB)
experiment.dataset = Sequences((None, np.loadtxt(file, delimiter=",")) for file in files)
experiment.result_dir, experiment.report_dir = results.parent, "report"
experiment.nbins_iou, experiment.nbins_ce = 21, 51
if os.environ["REPORT"] != "plots":
    experiment.plot_curves = lambda names: None
experiment.report([results.name])
"""


def child_environment(**variables: str) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent), "MPLBACKEND": "agg"} | variables


def measure(arguments: list[str], folder: Path, **variables: str) -> dict[str, float]:
    environment = child_environment(**variables)
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        taken = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{log.read().decode()[-2000:]}")
    return {"seconds": taken, "peak_mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)}


def _prepare(call: str, folder: Path) -> None:
    """In a process of its own, because a child's peak memory starts from its parent's."""
    measure(["-c", f"from pathlib import Path; import perf.corpus; perf.corpus.{call}"], folder)


def at_scale(scale: float, skip: list[str]) -> dict[str, Any]:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        _prepare(f"write_corpus(Path.cwd(), {scale})", Path(folder))
        for name, command in COMMANDS.items():
            if name not in skip:
                results[name] = measure(shlex.split(command), Path(folder), HF_HUB_OFFLINE="1")
                say(f"{scale:g}x {name}: {results[name]['seconds']:.1f} s, {results[name]['peak_mb']:.0f} MB")
    return results


def score(root: Path, results: Path) -> dict[str, Any]:
    """On LaSOT's layout, best of seven. got10k's report always plots, so it is timed with and without."""
    paths = [str(root.absolute()), str(results.absolute())]
    contenders = {
        "ours": (["-m", "evaluation", "score", *paths], ""),
        "got10k": (["-c", _GOT10K, *paths], "plots"),
        "got10k_without_plots": (["-c", _GOT10K, *paths], ""),
    }
    with tempfile.TemporaryDirectory() as folder:
        times = {
            name: min(measure(arguments, Path(folder), REPORT=report)["seconds"] for _ in range(7))
            for name, (arguments, report) in contenders.items()
        }
    return {"seconds": times, "vs_got10k": times["got10k"] / times["ours"]}


def memory(keyframes: int) -> dict[str, Any]:
    """`generate --preset small` on 720p frames, and on ten times as many."""
    results = {}
    for count in (keyframes, 10 * keyframes):
        with tempfile.TemporaryDirectory() as folder:
            _prepare(f"write_clips(Path('clips'), {count}, {keyframes})", Path(folder))
            command = "-m generate clips --benchmark clips --every 1 --preset small"
            results[f"{count} keyframes"] = measure(command.split(), Path(folder))
    return results

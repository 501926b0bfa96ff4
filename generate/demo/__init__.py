"""A short clip to try everything on. CREDITS.md names its makers."""

from pathlib import Path

from builders.common import cli
from builders.release.dataset import Dataset

FOLDER = Path(__file__).parent
BENCHMARK = "big_buck_bunny"
OUT = Path("dtllm-vlt-demo")


def show(out: Path) -> None:
    dataset = Dataset.open(out)
    for part in dataset.files:
        if part.benchmark == BENCHMARK and part.granularity.startswith("dense"):
            print(f"\n{part.granularity}")
            for row in dataset.table(part).to_pylist():
                print(cli.printable(f"  {row['sequence']}, frame {row['frame']:>3}: {row['text']}"))

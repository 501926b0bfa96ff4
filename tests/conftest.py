import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

# Nothing about a dataset may leave this machine.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell makes its background jobs ignore Ctrl-C
if "PYTEST_XDIST_WORKER" in os.environ:  # two workers with one thread each beat one with two
    os.environ["OMP_NUM_THREADS"] = str(max(1, os.cpu_count() // 2))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parent.parent
SHARED = REPOSITORY.parent / "shared"
DATA = Path(__file__).parent / "data"


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name != "generate")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        if os.environ.get("CI"):
            pytest.fail("CI must run the tests on real files, and ../shared is missing")
        pytest.skip("needs the real benchmark files in ../shared, which may not be redistributed")
    return SHARED


def _unpacked(shared, name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name)
    with tarfile.open(shared / "data" / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


@pytest.fixture(scope="session")
def annotations(shared, tmp_path_factory):
    return _unpacked(shared, "annotations", tmp_path_factory)


@pytest.fixture(scope="session")
def scoring(shared, tmp_path_factory):
    return _unpacked(shared, "scoring", tmp_path_factory)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Each test works in its own folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def blank_figure(request, monkeypatch):
    """Drawing it would take most of each small build, so only the tests of the card and of building do."""
    if request.path.stem not in ("test_card", "test_build"):
        monkeypatch.setattr("cards.figures.words_figure", lambda _: b"")


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load_dataset` with a cache of the test's own, which stays warm between calls."""
    import datasets

    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return lambda *arguments, **options: datasets.load_dataset(*arguments, cache_dir=str(tmp_path / "cache"), **options)


@pytest.fixture
def models(monkeypatch):
    """Make `generate` use the stand-in models, and record the keyframes that they describe."""
    from tests import stand_ins

    stand_ins.write_model_folders()
    executor = stand_ins.Executor()
    stand_ins.install(executor, monkeypatch.setattr)
    return executor


def command(line, *arguments, status=0):
    """Run `python -m <line> <arguments>` in this process, and check its exit status."""
    from importlib import import_module

    from typer.testing import CliRunner

    package, *words = line.split()
    app = import_module(package if "." in package else f"{package}.__main__").app
    result = CliRunner().invoke(app, [*words, *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def python(*arguments, **options):
    """Start a real process."""
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)} | options.pop("env", {})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def finished(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output

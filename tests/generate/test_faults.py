"""Whatever happens, finished work survives, and running again ends as an undisturbed run does."""

import errno
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from builders.common.files import files_under, replacing
from builders.store.run import Run
from tests import trees
from tests.conftest import command, finished, python
from tests.stand_ins import GENERATE

RUN = Run(Path("dtllm-vlt-run"))


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files_under(Path(folder))}


@pytest.fixture
def ends_well(models):
    for number in range(1, 21):
        trees.lasot(name=f"bear-{number}", count=3)
    command(GENERATE, "LaSOT", "--out", "undisturbed")

    def check():
        command(GENERATE, "LaSOT")
        assert contents("dtllm-vlt") == contents("undisturbed")

    return check


def done():
    return {record.header.key for record in RUN.records()}  # raises for a file that cannot be read


def start_and_wait_for_progress():
    before = len(done())
    process = python("-m", "tests.stand_ins", *GENERATE.split()[1:], "LaSOT", env={"STAND_IN_SECONDS": "0.03"})
    while len(done()) == before and process.poll() is None:
        time.sleep(0.005)
    return process


def test_kills_lose_no_finished_sequence(ends_well):
    draw = random.Random(0)
    for _ in range(3):
        process = start_and_wait_for_progress()
        time.sleep(draw.uniform(0, 0.1))
        before = done()
        process.kill()
        process.communicate()
        assert before <= done()
    assert "unfinished" in command("hub build", status=2).stderr
    ends_well()


def test_ctrl_c_and_a_second_command(ends_well):
    process = start_and_wait_for_progress()
    process.send_signal(signal.SIGSTOP)
    assert "Another command is at work" in command(GENERATE, "LaSOT", status=2).stderr
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert "run the same command" in finished(process, status=130)
    ends_well()


def test_a_full_disk_while_generating(ends_well, monkeypatch):
    def sync(_):
        if len(done()) >= 5:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert "free space" in command(GENERATE, "LaSOT", status=1).stderr
    assert len(done()) == 5 and not list(RUN.folder.rglob("*.tmp"))
    ends_well()


def test_a_write_that_fails_while_building_leaves_the_old_dataset(ends_well):
    ends_well()
    limited = python(
        "-m",
        "hub",
        "build",
        "--threshold",
        "min_target_side=99",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert "File too large" in finished(limited, status=1)
    assert contents("dtllm-vlt") == contents("undisturbed")


def test_a_crash_between_the_two_renames_is_mended():
    with replacing(Path("out"), "a") as folder:
        (folder / "a").write_text("old")
    Path("out").rename(".out.old")
    with pytest.raises(ZeroDivisionError), replacing(Path("out"), "a"):
        raise ZeroDivisionError
    assert Path("out/a").read_text() == "old"


def test_a_read_only_place_is_refused_before_any_work(models, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    assert "Cannot write" in command(GENERATE, trees.otb(), status=2).stderr
    assert models.loads == 0


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: b"", lambda data: data[:30] + b"\xff" * 9 + data[39:]]
)
def test_a_damaged_file_is_named_and_redone(ends_well, models, damage):
    ends_well()
    path = RUN.folder / "lasot/test/bear-2.parquet"
    path.write_bytes(damage(path.read_bytes()))
    assert str(path) in command("hub build", status=2).stderr
    models.described.clear()
    ends_well()
    assert {name for name, _ in models.described} == {"bear-2"}


def test_a_newer_format_is_left_alone(models):
    trees.write(RUN.folder / "manifest.json", '{"dtllm_vlt_run": 4}')
    for line in (f"{GENERATE} {trees.otb()}", "hub build", "cards review", "builders import OTB"):
        assert "Upgrade" in command(line, status=2).stderr
    assert files_under(RUN.folder) == ["manifest.json"]


def test_a_failed_download_says_what_to_do(models, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("connection reset")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    message = command("generate --preset small", trees.otb(), status=2).stderr
    assert "connection reset" in message and "run again" in message

import hashlib
import json
import os
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

import builders
from tests import stand_ins, trees
from tests.conftest import command, finished, python
from tests.hub.stand_in import REPO, Hub
from tests.stand_ins import GENERATE

PUSH = f"hub push {REPO}"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """`old` has OTB99, and `new` has all four benchmarks with one OTB sentence changed."""
    folder = tmp_path_factory.mktemp("releases")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        stand_ins.install(stand_ins.Executor(), patch.setattr)
        stand_ins.write_model_folders()
        roots = trees.all_four()
        command(GENERATE, "OTB", "--out", "old")
        trees.write("OTB/OTB_query_test/Biker.txt", "changed")
        command(GENERATE, *roots, "--out", "new")
    return folder


@pytest.fixture
def hub(releases, monkeypatch, tmp_path):
    server, connect = Hub(), socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test reached for {host}"
        return connect(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
    files = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", files)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr("hub.faults.FIRST_WAIT", 0)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    for name in ("old", "new"):
        shutil.copytree(releases / name, name)
    yield server
    server.shutdown()
    server.server_close()


def environment(hub):
    return {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(Path("home").absolute()),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


def holds(hub, folder):
    names = Path(folder, ".dtllm-vlt").read_text().splitlines()
    same = all(
        hub.files.get(name) == Path(folder, name).read_bytes() for name in names if not name.endswith((".md", "-card"))
    )
    return same and hub.files.keys() - {".gitattributes", ".dtllm-vlt", "notes.txt"} == set(names)


READ_BACK = f"""
import json, socket, datasets
look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *more, **options: look_up({{"127.0.0.1": host}}[host], *more, **options)
datasets.config.USE_PARQUET_EXPORT = False
rows = {{}}
for config in datasets.get_dataset_config_names("{REPO}"):
    plain, stream = (datasets.load_dataset("{REPO}", config, streaming=each) for each in (False, True))
    assert all(list(plain[split]) == list(stream[split]) for split in plain)
    rows[config] = [row["text"] for split in plain.values() for row in split]
json.dump(rows, open("rows.json", "w"))
"""


def test_twenty_configs_are_pushed_and_read_back(hub, releases):
    output = finished(python("-m", *PUSH.split(), "--folder", "new", env=environment(hub)))
    assert hub.private and "/settings" in output and len(hub.commits) == 2
    finished(python("-c", READ_BACK, env=environment(hub)))
    rows = json.loads(Path("rows.json").read_text())
    assert (len(rows), rows["otb99_official"], rows["mgit_dense_concise"]) == (
        20,
        ["changed"],
        ["image 0", "image 2", "image 4"],
    )
    assert all(f'load_dataset("{REPO}", '.encode() in hub.files[page] for page in ("README.md", "benchmarks/mgit.md"))
    for secret in ("hf_secret", str(releases), releases.parent.name):
        assert not any(secret.encode() in content for content in hub.files.values())

    finished(python("-m", "builders", "export", REPO, "--out", "export", env=environment(hub)))
    assert Path("export/otb99_test_official/Biker.txt").read_text() == "changed\n"


def test_only_changes_are_sent_and_only_our_stale_files_removed(hub):
    assert "add    README.md" in command(PUSH, "--folder", "old", "--dry-run").stdout and not hub.refs
    trees.write("old/review.html", "frames")
    command(PUSH, "--folder", "old")
    hub.commit(hub.files | {"notes.txt": b"by hand"})
    assert "up to date" in command(PUSH, "--folder", "old").stderr
    assert "remove data/otb99_official/" in command(PUSH, "--folder", "new", "--dry-run").stdout
    assert holds(hub, "old") and len(hub.commits) == 3
    command(PUSH, "--folder", "new")
    assert holds(hub, "new") and hub.files["notes.txt"] == b"by hand"


@pytest.mark.parametrize(
    "fault",
    [
        ("/commit/", 429),
        ("/commit/", 503),
        ("/commit/", "lost reply"),
        ("validate-yaml", 502),
        (f"{REPO}$", 500),
        ("/commit/", "moved"),
    ],
)
def test_a_passing_fault_ends_in_one_whole_commit(hub, fault):
    command(PUSH, "--folder", "old")
    moved = fault[1] == "moved"
    hub.faults.append((fault[0], lambda: hub.commit(hub.files | {"notes.txt": b""})) if moved else fault)
    assert "Pushed" in command(PUSH, "--folder", "new").stderr
    assert (
        not hub.faults and holds(hub, "new") and len(hub.commits) == 3 + moved and ("notes.txt" in hub.files) == moved
    )


@pytest.mark.parametrize(("status", "remedy"), [(503, "again later"), (403, "hf auth login")])
def test_a_lasting_fault_leaves_the_repository_wholly_old(hub, status, remedy):
    command(PUSH, "--folder", "old")
    hub.faults += [("/commit/", status)] * 9
    assert remedy in command(PUSH, "--folder", "new", status=2).stderr
    assert holds(hub, "old")


def test_a_kill_during_the_commit_leaves_the_repository_whole(hub):
    command(PUSH, "--folder", "old")
    for place in ("/lfs/", "/commit/"):
        killed = threading.Event()
        process = python("-m", *PUSH.split(), "--folder", "new", env=environment(hub))
        hub.faults.append((place, lambda process=process, killed=killed: (process.kill(), killed.set())))
        process.communicate()
        assert killed.wait(10) and (holds(hub, "old") or holds(hub, "new"))
    command(PUSH, "--folder", "new")
    assert holds(hub, "new")


def test_fewer_benchmarks_remove_nothing_unasked(hub):
    command(PUSH, "--folder", "new")
    assert "lasot_official train" in command(PUSH, "--folder", "old", status=2).stderr and holds(hub, "new")
    command(PUSH, "--folder", "old", "--prune")
    assert holds(hub, "old")


def test_a_public_or_foreign_repository_is_refused(hub):
    hub.create(private=False)
    assert "--public" in command(PUSH, "--folder", "old", status=2).stderr
    hub.commit({"train.csv": b""})
    assert "another dataset" in command(PUSH, "--folder", "old", "--public", status=2).stderr
    hub.commit({})
    hub.commit({"README.md": b"made on the website"})
    command(PUSH, "--folder", "old", "--public")
    assert holds(hub, "old") and b"made on the website" in hub.files["README.md"]


def test_tags_never_go_stale_and_a_request_opens_once(hub):
    for _ in range(2):
        command(PUSH, "--folder", "old", "--tag", "v1")
    assert hub.refs["v1"] == hub.refs["main"]
    assert "already marks" in command(PUSH, "--folder", "new", "--tag", "v1", status=2).stderr
    hub.faults.append(("/commit/", "lost reply"))
    assert "discussions/1" in command(PUSH, "--folder", "new", "--pr").stderr
    assert holds(hub, "old") and len(hub.requests) == 1


def test_what_is_missing_is_named_before_anything_is_sent(hub, monkeypatch):
    assert "OWNER/NAME" in command("hub push name --folder old", status=2).stderr
    assert "hub build" in command(PUSH, status=2).stderr
    os.truncate(next(Path("new/data").rglob("*.parquet")), 10)
    assert "damaged" in command(PUSH, "--folder", "new", status=2).stderr
    monkeypatch.setattr("hub.push.get_token", lambda: None)
    assert "hf auth login" in command(PUSH, "--folder", "old", status=2).stderr
    assert not hub.refs


def test_as_many_other_videos_remove_nothing_unasked(hub, models):
    command(PUSH, "--folder", "old")
    command(GENERATE, trees.otb("other", "Man", count=5), "--out", "man")
    assert "3 rows, from Biker" in command(PUSH, "--folder", "man", status=2).stderr and holds(hub, "old")


@pytest.mark.parametrize("pushed_by", ["this release", "an earlier one"])
def test_what_was_set_on_the_hub_is_kept(hub, pushed_by):
    command(PUSH, "--folder", "old")
    card = hub.files["README.md"].replace(b"license: unknown", b"license: mit\nextra_gated_prompt: Research only")
    files = hub.files | {"README.md": card.replace(b"## Columns", b"We thank our lab.\n\n## Columns")}
    if pushed_by == "an earlier one":
        del files[".dtllm-vlt-card"]
    hub.commit(files)
    command(PUSH, "--folder", "new")
    card = hub.files["README.md"].decode()
    assert "license: mit" in card and "extra_gated_prompt: Research only" in card and "mgit_official" in card
    assert card.count("We thank our lab.\n\n## Columns") == 1
    assert "up to date" in command(PUSH, "--folder", "new").stderr


@pytest.fixture
def xet(hub):
    """Push in a process of its own, with Xet on. The stand-in cannot unpack its chunks, so it is given the files."""
    hub.xet_only = True
    hub.lfs |= {hashlib.sha256(each).hexdigest(): each for each in map(Path.read_bytes, Path("old").rglob("*.parquet"))}
    settings = environment(hub) | {"HF_HUB_DISABLE_XET": "0", "HF_XET_TELEMETRY_ENABLED": "0"}
    return lambda status=0: finished(python("-m", *PUSH.split(), "--folder", "old", env=settings), status)


def test_with_xet_a_refusal_is_final_and_a_second_push_has_nothing_to_do(hub, xet):
    hub.faults += [("xet-write-token", (403, {"error": "This token is read-only"}))] * 2
    assert "This token is read-only" in (said := xet(2)) and "later" not in said and len(hub.faults) == 1
    hub.faults[:] = [("/cas/v1/shards", lambda: None)]
    assert "Pushed" in xet() and holds(hub, "old") and not hub.faults
    assert "up to date" in command(PUSH, "--folder", "old").stderr


def test_a_full_quota_is_not_blamed_on_the_token(hub):
    hub.faults.append(("xet-write-token", (403, {"error": "Private repository storage limit reached"})))
    assert (
        "storage limit reached" in (said := command(PUSH, "--folder", "old", status=2).stderr) and "login" not in said
    )


@pytest.mark.parametrize("headers", [{"Retry-After": 240}, {"RateLimit": '"api";r=0;t=240'}])
def test_a_push_waits_as_long_as_the_hub_asks(hub, monkeypatch, headers):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    hub.faults.append(("/commit/", (429, {"error": "Too many requests"}, headers)))
    assert "again in 240 s" in command(PUSH, "--folder", "old").stderr and 240 in waits and holds(hub, "old")


def test_load_takes_a_token_a_revision_and_slices(hub):
    command(PUSH, "--folder", "old", "--tag", "v1")
    command(PUSH, "--folder", "new")
    options = {"frames": trees.otb(count=5), "cache_dir": "cache", "token": "hf_reader"}
    assert builders.load(REPO, "otb99_official", revision="v1", split="test", **options)[0]["text"] == "the biker"
    parts = builders.load(REPO, "otb99_dense_concise", split=["test[:1]+test[-1:]", "test[34%:]"], **options)
    assert [list(each["frame"]) for each in parts] == [[0, 4], [2, 4]] and "Bearer hf_reader" in hub.tokens

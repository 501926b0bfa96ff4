"""What a repository holds at one revision, and how a folder differs from that."""

import hashlib
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import HfApi
from huggingface_hub.hf_api import RepoFile

from builders.common.errors import Refusal
from builders.common.files import INVENTORY
from builders.release.dataset import CARD
from cards.edits import BASE, Card, keeping_edits

Files = dict[str, bytes]

TITLE = "Publish release"
_OF_A_NEW_REPOSITORY = {".gitattributes", CARD}
_DATA_FILE = re.compile(r"data/([\w-]+)/(\w+)-\w+\.parquet")


@dataclass(frozen=True)
class Published:
    api: HfApi
    repo: str
    revision: str

    @cached_property
    def tree(self) -> dict[str, RepoFile]:
        found = self.api.list_repo_tree(self.repo, repo_type="dataset", revision=self.revision, recursive=True)
        tree = {file.path: file for file in found if isinstance(file, RepoFile)}
        if INVENTORY not in tree and (foreign := sorted(tree.keys() - _OF_A_NEW_REPOSITORY)):
            raise Refusal(f"{self.repo} holds another dataset ({foreign[0]}, ...). Push to a new repository.")
        return tree

    @cached_property
    def ours(self) -> list[str]:
        """The files that an earlier push wrote."""
        listed = self.read(INVENTORY).decode().splitlines() if INVENTORY in self.tree else []
        return [name for name in listed if name in self.tree]

    def read(self, name: str, revision: str | None = None) -> bytes:
        path = self.api.hf_hub_download(self.repo, name, repo_type="dataset", revision=revision or self.revision)
        return Path(path).read_bytes()

    def with_its_edits(self, files: Files) -> Files:
        """The files to send: their card keeps what was changed on the Hub."""
        place, card = f"{self.repo}'s card", files[CARD]
        if CARD in self.tree:
            base = self._card_as_pushed()
            cards = [Card.parse(each.decode(errors="replace"), place) for each in (card, base or b"", self.read(CARD))]
            card = str(keeping_edits(cards[0], None if base is None else cards[1], cards[2])).encode()
        return files | {BASE: files[CARD], CARD: card}

    def changes(self, files: Files) -> dict[str, str]:
        changes = {name: "remove" for name in self.ours if name not in files}
        for name, content in files.items():
            if name not in self.tree or not _same(content, self.tree[name]):
                changes[name] = "update" if name in self.tree else "add"
        return changes

    def lost(self, files: Files) -> list[str]:
        """For each split that has a text at a place where `files` has none, a few words on which."""
        new, lost = {match.groups(): name for name in files if (match := _DATA_FILE.fullmatch(name))}, []
        for name in self.ours:
            if name not in files and (match := _DATA_FILE.fullmatch(name)):
                kept = _places(files[new[match.groups()]]) if match.groups() in new else set()
                if gone := _places(self.read(name)) - kept:
                    lost.append(f"{match[1]} {match[2]}: {len(gone):,} rows, from {min(gone)[0]}, frame {min(gone)[1]}")
        return lost

    def _card_as_pushed(self) -> bytes | None:
        """Empty if we never pushed one. Before format 3 it was not kept, but each push wrote it unchanged."""
        if BASE in self.tree:
            return self.read(BASE)
        if not self.ours:
            return b""
        commits = self.api.list_repo_commits(self.repo, repo_type="dataset", revision=self.revision)
        return next((self.read(CARD, each.commit_id) for each in commits if each.title.startswith(TITLE)), None)


def _places(parquet: bytes) -> set[tuple[str, int, str]]:
    columns = pq.ParquetFile(pa.BufferReader(parquet)).read(["sequence", "frame", "level"]).to_pydict()
    return set(zip(columns["sequence"], columns["frame"], (level or "" for level in columns["level"]), strict=True))


def _same(content: bytes, remote: RepoFile) -> bool:
    if remote.lfs:
        return remote.lfs.sha256 == hashlib.sha256(content).hexdigest()
    if remote.xet_hash:
        return remote.xet_hash == xet_hash(content)
    return remote.blob_id == hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def xet_hash(content: bytes) -> str:
    import hf_xet

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(content)
        return hf_xet.hash_files([str(path)])[0].hash

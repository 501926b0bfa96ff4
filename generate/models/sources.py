"""From what the user typed to a model's identity and files. No torch, so that a finished run resumes at once."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builders.common.errors import Refusal
from builders.store.recipe import ModelId

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors", ".bin")


@dataclass(frozen=True)
class Source:
    """A model's identity, and its path if it is local."""

    model: ModelId
    path: Path | None = None

    def folder(self, *, weights: bool = True) -> Path:
        """Its files, downloaded if need be."""
        if self.path:
            return self.path
        with _reaching(self.model.id):
            folder = _download(self.model.id, self.model.revision, _SMALL_FILES)
            patterns = ["*.safetensors", "pytorch_model*.bin"]
            if [index.name for index in folder.glob("*.index.json")] == ["pytorch_model.bin.index.json"]:
                patterns.reverse()
            for pattern in patterns if weights else ():
                if any(_download(self.model.id, self.model.revision, [pattern]).glob(pattern)):
                    break
        return folder


def resolve(name: str, pinned: ModelId | None = None) -> Source:
    """A run that has begun stays on its `pinned` revision, wherever the Hub's main branch has moved."""
    path = Path(name).expanduser()
    if name and path.exists():
        path = path.resolve()
        return Source(ModelId(id=path.name, revision=_fingerprint(path), local=True), path)
    like_an_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and path.suffix not in (".pth", ".pt")
    if not like_an_id or (path.parent.is_dir() and not _used_before(name, pinned)):
        hint = f"If that is a Hub id, run from a place with no folder {path.parent}." if like_an_id else ""
        raise Refusal(f"There is no file or folder {name!r}. {hint or 'A Hub id has the form OWNER/NAME.'}")
    if pinned and pinned.id == name:
        return Source(pinned)
    with _reaching(name):
        return Source(ModelId(id=name, revision=_download(name, None, ["config.json"]).name))


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        cause = getattr(error, "strerror", "not valid JSON")
        raise Refusal(f"Cannot read {folder / name}: {cause}. A model is the folder that holds config.json.") from None


def _used_before(name: str, pinned: ModelId | None) -> bool:
    """For `models/osprey` beside a folder `models`, a typing slip is likelier than a Hub id.

    So that such a path is not sent anywhere, only an id that was used before counts.
    """
    from huggingface_hub import try_to_load_from_cache

    return bool(pinned and pinned.id == name) or isinstance(try_to_load_from_cache(name, "config.json"), str)


def _download(repo: str, revision: str | None, patterns: list[str]) -> Path:
    """A download that takes a while shows its bytes: as a bar on a terminal, and now and then in a log."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            shown = options.get("unit") == "B" and str(options.get("desc")).startswith("Download")
            pace = {"delay": 2} if sys.stderr.isatty() else {"delay": 10, "mininterval": 30, "maxinterval": 30}
            super().__init__(*arguments, **options | pace | {"disable": not shown})

        def refresh(self, *arguments: Any, **options: Any) -> None:
            if not self.disable and self.format_dict["elapsed"] >= self.delay:  # the client forces early ones
                super().refresh(*arguments, **options)

    return Path(
        snapshot_download(repo, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=Bar)
    )


@contextmanager
def _reaching(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's transport errors have no common base across its releases
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise Refusal(
            f"{repo} is not a local file or folder, and downloading it as a Hub id failed: {cause}\n"
            "If it is a path, check its spelling. If it is an id, check the network, free space and "
            "`hf auth login`, then run again."
        ) from None


def _fingerprint(path: Path) -> str:
    """Hashes 64 samples of each file, because reading 14 GB would delay every start."""
    digest = hashlib.sha256()
    for each in [path] if path.is_file() else sorted(path.iterdir()):
        if each == path or (each.suffix in _SUFFIXES and each.is_file() and not each.name.startswith(".")):
            size = each.stat().st_size
            digest.update(str(size).encode())
            with each.open("rb") as file:
                for offset in range(0, size, max(2**16, size // 64)):
                    file.seek(offset)
                    digest.update(file.read(2**16))
    return digest.hexdigest()[:16]

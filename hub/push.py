"""Publish a dataset folder as one commit, guarded by its parent."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import validate_repo_id
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from builders.common.errors import Refusal
from builders.common.files import INVENTORY, inventory
from builders.release.dataset import Dataset
from cards.card import LOCAL_NAME
from hub.build import STATISTICS

ATTEMPTS = 6
FIRST_WAIT = 1.0
_TRANSIENT = {408, 409, 412, 429, 500, 502, 503, 504}  # 409 and 412: another commit came first
_OF_A_NEW_REPOSITORY = {".gitattributes", "README.md"}


@dataclass(frozen=True)
class Request:
    """`prune` allows the push to remove text that the repository has and the folder lacks."""

    repo: str
    public: bool = False
    tag: str | None = None
    pr: bool = False
    prune: bool = False
    dry_run: bool = False


@dataclass
class Result:
    """`changes` maps each path to "add", "update" or "remove"."""

    changes: dict[str, str] = field(default_factory=dict)
    private: bool = True
    url: str = ""


def push(folder: Path, request: Request) -> Result:
    _validate(request)
    files = _local_files(folder, request.repo)
    if not get_token():
        raise Refusal("You are not logged in. Run `hf auth login` with a write token, or set HF_TOKEN.")
    result = Result(private=not request.public)
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_WAIT, max=30),
        reraise=True,
    )
    # The whole sequence is tried again, so a commit that landed without a reply shows up as no change.
    with _plain_errors(request.repo):
        retrying(_attempt, HfApi(), files, request, result)
    return result


def _validate(request: Request) -> None:
    try:
        validate_repo_id(request.repo)
    except HFValidationError as error:
        raise Refusal(str(error)) from None
    if "/" not in request.repo:
        raise Refusal(f"Name the repository as OWNER/NAME, such as your-name/{request.repo}.")
    if request.pr and request.tag:
        raise Refusal("--tag cannot go with --pr. Once the request is merged, push again with --tag.")


def _local_files(folder: Path, repo: str) -> dict[str, bytes]:
    """Only what the build wrote, so that nothing left in the folder by hand is published."""
    names = inventory(folder) or []
    if STATISTICS not in names:
        raise Refusal(f"{folder} is not a built dataset. Run `python -m hub build`, or name it with --folder.")
    dataset = Dataset.open(folder)
    for part in dataset.files:
        dataset.table(part)  # refuses a damaged file
    try:
        files = {name: (folder / name).read_bytes() for name in (*names, INVENTORY)}
    except FileNotFoundError as error:
        raise Refusal(f"{error.filename} is missing. Run `python -m hub build` again.") from None
    for name in filter(lambda name: name.endswith(".md"), names):
        files[name] = files[name].replace(f"load_dataset({LOCAL_NAME}".encode(), f'load_dataset("{repo}"'.encode())
    return files


def _attempt(api: HfApi, files: dict[str, bytes], request: Request, result: Result) -> None:
    repo = request.repo
    try:
        info = api.dataset_info(repo, timeout=60)
    except RepositoryNotFoundError:
        if request.dry_run:
            result.changes = dict.fromkeys(files, "add")
            return
        api.create_repo(repo, repo_type="dataset", private=not request.public, exist_ok=True)
        info = api.dataset_info(repo, timeout=60)
    if not info.private and not request.public:
        raise Refusal(f"{repo} is public. Check the benchmarks' terms on the card, then add --public.")
    head = str(info.sha)
    changes = _changes(api, files, request, head)
    result.changes, result.private = changes or result.changes, bool(info.private)
    result.url = f"{api.endpoint}/datasets/{repo}"
    tags = api.list_repo_refs(repo, repo_type="dataset").tags if request.tag else []
    tagged = next((tag.target_commit for tag in tags if tag.name == request.tag), None)
    if tagged and (changes or (tagged != head and _changes(api, files, request, str(request.tag)))):
        raise Refusal(f"The tag {request.tag} already marks other content in {repo}. Choose another.")
    if request.dry_run:
        return
    if changes:
        head = _commit(api, files, changes, request, head, result)
    if request.tag and not tagged:
        api.create_tag(repo, repo_type="dataset", tag=request.tag, revision=head)


def _changes(api: HfApi, files: dict[str, bytes], request: Request, revision: str) -> dict[str, str]:
    def read(name: str) -> bytes:
        return Path(api.hf_hub_download(request.repo, name, repo_type="dataset", revision=revision)).read_bytes()

    tree = api.list_repo_tree(request.repo, repo_type="dataset", revision=revision, recursive=True)
    remote = {file.path: file for file in tree if isinstance(file, RepoFile)}
    if INVENTORY not in remote and (foreign := sorted(remote.keys() - _OF_A_NEW_REPOSITORY)):
        raise Refusal(f"{request.repo} holds another dataset ({foreign[0]}, ...). Push to a new repository.")
    if STATISTICS in remote and not request.prune and (lost := _lost(read(STATISTICS), files[STATISTICS])):
        raise Refusal(
            f"{request.repo} has text that this folder lacks: {', '.join(lost)}.\n"
            "Add it to the run and build again, or add --prune to remove it from the repository."
        )
    ours = read(INVENTORY).decode().splitlines() if INVENTORY in remote else []
    changes = {name: "remove" for name in ours if name in remote and name not in files}
    for name, content in files.items():
        if name not in remote or not _same(content, remote[name]):
            changes[name] = "update" if name in remote else "add"
    return changes


def _lost(published: bytes, new: bytes) -> list[str]:
    """The splits that would lose videos or a whole granularity."""
    old_splits, new_splits = (
        {
            f"{benchmark} {name}": split
            for benchmark, own in json.loads(statistics)["benchmarks"].items()
            for name, split in own["splits"].items()
        }
        for statistics in (published, new)
    )
    return [
        name
        for name, old in old_splits.items()
        if name not in new_splits
        or new_splits[name]["videos"] < old["videos"]
        or any(count and not new_splits[name]["texts"].get(kind) for kind, count in old["texts"].items())
    ]


def _same(content: bytes, remote: RepoFile) -> bool:
    if remote.lfs:
        return remote.lfs.sha256 == hashlib.sha256(content).hexdigest()
    return remote.blob_id == hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _commit(
    api: HfApi, files: dict[str, bytes], changes: dict[str, str], request: Request, parent: str, result: Result
) -> str:
    # The card lists every data file by its digest, so it identifies the release.
    title = f"Publish release {hashlib.sha256(files['README.md'] + files[STATISTICS]).hexdigest()[:12]}"
    if request.pr:
        for discussion in api.get_repo_discussions(request.repo, repo_type="dataset", discussion_status="open"):
            if discussion.is_pull_request and discussion.title == title:
                result.url = discussion.url
                return parent
    operations = [
        CommitOperationDelete(name) if change == "remove" else CommitOperationAdd(name, files[name])
        for name, change in changes.items()
    ]
    commit = api.create_commit(
        request.repo, operations, commit_message=title, repo_type="dataset", parent_commit=parent, create_pr=request.pr
    )
    result.url = commit.pr_url or result.url
    return commit.oid


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    return next((each.response.status_code for each in _causes(error) if isinstance(each, HfHubHTTPError)), None)


def _is_transient(error: BaseException) -> bool:
    """A gateway's HTML page arrives as a JSON error. The HTTP library differs between the client's releases."""
    if status := _status(error):
        return status in _TRANSIENT
    return any(
        isinstance(each, (ConnectionError, TimeoutError, json.JSONDecodeError))
        or any(kind.__name__ == "TransportError" for kind in type(each).__mro__)
        for each in _causes(error)
    )


@contextmanager
def _plain_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        status, cause = _status(error), str(error).strip().partition("\n")[0]
        if status in (401, 403):
            raise Refusal(
                f"The Hub refused access to {repo} ({status}). Run `hf auth login` with a token that may write "
                f"to {repo.partition('/')[0]}, and check the owner's spelling."
            ) from None
        if _is_transient(error):
            raise Refusal(
                f"The Hub did not take the push in {ATTEMPTS} tries: {cause}\n"
                "The repository is wholly old or wholly new. Run the same command again later."
            ) from None
        if status or isinstance(error, ValueError):
            raise Refusal(f"The Hub refused the push: {str(error).strip()}") from None
        raise

"""Publish a dataset folder as one commit, guarded by its parent."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_session, get_token
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, validate_repo_id

from builders.common.errors import Refusal
from builders.common.files import INVENTORY, inventory
from builders.release.dataset import Dataset
from cards.card import LOCAL_NAME
from hub.build import STATISTICS
from hub.faults import plain_errors, retrying
from hub.published import TITLE, Published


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
    settings: str = "its settings page"


def push(folder: Path, request: Request) -> Result:
    _validate(request)
    files = _local_files(folder, request.repo)
    if not get_token():
        raise Refusal("You are not logged in. Run `hf auth login` with a write token, or set HF_TOKEN.")
    result = Result(private=not request.public)
    # The whole sequence is tried again, so a commit that landed without a reply shows up as no change.
    with plain_errors(request.repo):
        retrying()(_attempt, HfApi(), files, request, result)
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
        files[name] = files[name].replace(f"({LOCAL_NAME}, ".encode(), f'("{repo}", '.encode())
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
    published, local = Published(api, repo, head), files
    if not request.prune and (lost := published.lost(local)):
        raise Refusal(
            f"{repo} has text that this folder lacks:\n  " + "\n  ".join(lost) + "\n"
            "Add it to the run and build again. Or if it was rejected or removed on purpose, add --prune."
        )
    files = published.with_its_edits(local)
    changes = published.changes(files)
    result.changes, result.private = changes or result.changes, bool(info.private)
    result.url = f"{api.endpoint}/datasets/{repo}"
    result.settings = f"{result.url}/settings"
    tags = api.list_repo_refs(repo, repo_type="dataset").tags if request.tag else []
    tagged = next((tag.target_commit for tag in tags if tag.name == request.tag), None)
    if tagged and (changes or (tagged != head and Published(api, repo, str(request.tag)).changes(files))):
        raise Refusal(f"The tag {request.tag} already marks other content in {repo}. Choose another.")
    if request.dry_run:
        return
    if changes:
        head = _commit(api, files, changes, request, head, result)
    if request.tag and not tagged:
        api.create_tag(repo, repo_type="dataset", tag=request.tag, revision=head)


def _commit(
    api: HfApi, files: dict[str, bytes], changes: dict[str, str], request: Request, parent: str, result: Result
) -> str:
    # The card lists every data file by its digest, so it identifies the release.
    title = f"{TITLE} {hashlib.sha256(files['README.md'] + files[STATISTICS]).hexdigest()[:12]}"
    if request.pr:
        for discussion in api.get_repo_discussions(request.repo, repo_type="dataset", discussion_status="open"):
            if discussion.is_pull_request and discussion.title == title:
                result.url = discussion.url
                return parent
    _ask_to_upload(api, request)
    operations = [
        CommitOperationDelete(name) if change == "remove" else CommitOperationAdd(name, files[name])
        for name, change in changes.items()
    ]
    commit = api.create_commit(
        request.repo, operations, commit_message=title, repo_type="dataset", parent_commit=parent, create_pr=request.pr
    )
    result.url = commit.pr_url or result.url
    return commit.oid


def _ask_to_upload(api: HfApi, request: Request) -> None:
    """Xet asks the same, but keeps the Hub's reason and its time to wait to itself."""
    address = f"{api.endpoint}/api/datasets/{request.repo}/xet-write-token/main" + "?create_pr=1" * request.pr
    answer = get_session().get(address, headers=build_hf_headers(), timeout=60)
    if answer.status_code != 404:  # a server without Xet
        hf_raise_for_status(answer)

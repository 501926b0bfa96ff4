"""The part of the Hub's API that publishing and loading use, on loopback, with faults to order."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from hub.published import xet_hash

REPO = "owner/dtllm-vlt"


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub(ThreadingHTTPServer):
    """`faults` holds (path pattern, fault) pairs, each used once.

    A fault is a status, a whole reply, "lost reply", or a function to call.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.refs, self.lfs, self.faults, self.requests = {}, {}, {}, [], []
        self.private, self.titles, self.xet_only, self.tokens = None, {}, False, set()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    @property
    def files(self):
        return self.commits[self.refs["main"]]

    def commit(self, files, ref="main", title="By hand"):
        self.refs[ref] = sha = hashlib.sha1(f"{self.url} {len(self.commits)}".encode()).hexdigest()
        self.commits[sha], self.titles[sha] = files, title
        return sha

    def create(self, private):
        self.private = private
        self.commit({".gitattributes": b""})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.tokens.add(self.headers.get("Authorization"))
        fault = next((each for each in hub.faults if re.search(each[0], path)), None)
        if fault:
            hub.faults.remove(fault)
            if isinstance(fault[1], int):
                return self.reply(fault[1], b"<html>trouble</html>")
            if isinstance(fault[1], tuple):
                return self.reply(*fault[1])
            if callable(fault[1]):
                fault[1]()
        answer = self.answer(hub, path)
        return None if fault and fault[1] == "lost reply" else self.reply(*answer)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def reply(self, status, content, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def answer(self, hub, path):
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            request = json.loads(self.body)
            hub.create(request.get("private", request.get("visibility") == "private"))
            return 200, {"url": f"{hub.url}/datasets/{REPO}"}
        if path.startswith("/cas/"):  # Xet's store: it takes chunks and their lists, and knows none already
            return (404, {}) if self.command == "GET" or "/v2/" in path else (200, {"was_inserted": True, "result": 1})
        if path.startswith("/lfs/"):
            hub.lfs[path.removeprefix("/lfs/")] = self.body
            return 200, {}
        match = re.fullmatch(rf"(?:/api)?/datasets/{REPO}(?:\.git)?(?:/([\w-]+))?(?:/([^/]+))?/?(.*)", path)
        if not match or not hub.refs:
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        action, revision, name = match.groups()
        return getattr(self, (action or "revision").replace("-", "_"))(
            hub, hub.refs.get(revision or "main", revision), name
        )

    def revision(self, hub, sha, _):
        siblings = [{"rfilename": name} for name in hub.commits[sha]]
        return 200, {"id": REPO, "sha": sha, "private": hub.private, "siblings": siblings, "tags": []}

    def tree(self, hub, sha, folder):
        entries = {}
        for name, content in hub.commits[sha].items():
            below = name.removeprefix(f"{folder}/") if folder else name
            if folder and below == name:
                continue
            if "/" in below and "recursive=true" not in self.path.lower():
                child = name.removesuffix(below) + below.partition("/")[0]
                entries[child] = {"type": "directory", "path": child, "oid": "0" * 40}
                continue
            entries[name] = {"type": "file", "path": name, "size": len(content), "oid": blob_id(content)}
            if name.endswith(".parquet"):
                lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
                entries[name] |= {"oid": "0" * 40} | ({"xetHash": xet_hash(content)} if hub.xet_only else {"lfs": lfs})
        return (200, list(entries.values())) if entries else (404, {}, {"X-Error-Code": "EntryNotFound"})

    def resolve(self, hub, sha, name):
        if name not in hub.commits[sha]:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}
        content = hub.commits[sha][name]
        headers = {"ETag": f'"{blob_id(content)}"', "X-Repo-Commit": sha}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return 206, content[int(span[1]) : int(span[2] or len(content)) + 1], headers
        return 200, content, headers

    def xet_write_token(self, hub, *_):
        token = {"casUrl": f"{hub.url}/cas", "accessToken": "xet", "exp": 2**32}
        return (
            200,
            token,
            {"X-Xet-Cas-Url": token["casUrl"], "X-Xet-Access-Token": "xet", "X-Xet-Token-Expiration": 2**32},
        )

    def commits(self, hub, *_):
        common = {"authors": [], "date": "2024-01-01T00:00:00.000Z", "message": ""}
        return 200, [common | {"id": sha, "title": title} for sha, title in reversed(hub.titles.items())]

    def preupload(self, *_):
        modes = {
            each["path"]: "lfs" if each["path"].endswith(".parquet") else "regular"
            for each in json.loads(self.body)["files"]
        }
        return 200, {
            "files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]
        }

    def info(self, hub, *_):
        objects = json.loads(self.body)["objects"]
        return 200, {
            "objects": [each | {"actions": {"upload": {"href": f"{hub.url}/lfs/{each['oid']}"}}} for each in objects]
        }

    def commit(self, hub, head, _):
        header, *operations = (json.loads(line) for line in self.body.splitlines())
        if header["value"]["parentCommit"] != head:
            return 412, {"error": "A commit has happened since"}
        files = dict(hub.files)
        for kind, value in ((each["key"], each["value"]) for each in operations):
            if kind == "deletedFile":
                del files[value["path"]]
            else:
                files[value["path"]] = (
                    hub.lfs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                )
        reply = {}
        if "create_pr" in self.path:
            hub.requests.append(header["value"]["summary"])
            reply["pullRequestUrl"] = f"{hub.url}/datasets/{REPO}/discussions/{len(hub.requests)}"
        sha = hub.commit(files, "pr" if reply else "main", header["value"]["summary"])
        return 200, reply | {"commitOid": sha, "commitUrl": f"{hub.url}/datasets/{REPO}/commit/{sha}"}

    def refs(self, hub, *_):
        tags = [{"name": name, "ref": name, "targetCommit": sha} for name, sha in hub.refs.items() if name[0] == "v"]
        return 200, {"branches": [], "converts": [], "tags": tags}

    def tag(self, hub, sha, _):
        hub.refs[json.loads(self.body)["tag"]] = sha
        return 200, {}

    def discussions(self, hub, *_):
        common = {
            "status": "open",
            "isPullRequest": True,
            "createdAt": "2024-01-01T00:00:00.000Z",
            "repo": {"name": REPO, "type": "dataset"},
        }
        found = [common | {"title": title, "num": number} for number, title in enumerate(hub.requests, 1)]
        return 200, {"discussions": found, "count": len(found), "start": 0}

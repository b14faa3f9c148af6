"""git's smart HTTP, and LFS. Bodies are streamed, and no lock is held while they are."""

import hashlib
import re
import subprocess
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from bot.sandbox.github.auth import Token, UserToken
from bot.sandbox.github.bare import NO_COMMIT
from bot.sandbox.github.messages import GIT_PATH, PIECE_BYTES, ApiError, Json, Request, Response
from bot.sandbox.github.model import Push, Repo
from bot.sandbox.github.routing import Backend

_SERVICES = ("git-upload-pack", "git-receive-pack")
_OID = re.compile(r"[0-9a-f]{64}")
_COMMAND = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\n]+)")
_LFS_JSON = {"Content-Type": "application/vnd.git-lfs+json"}
_LFS_STORAGE = re.compile(r"info/lfs/storage/(upload|download)/([0-9a-f]{64})")


def answer(backend: Backend, request: Request) -> Response:
    """Answer a request whose path `GIT_PATH` matches."""
    try:
        return _GitCall(backend, request).answer()
    except ApiError as error:
        if "/info/lfs/" in request.path:
            return error.response
        # git shows its user a refusal only if it is plain text.
        headers = error.response.headers | {"Content-Type": "text/plain; charset=UTF-8"}
        return Response(error.response.status, f"{error}\n".encode(), headers)


class _GitCall:
    def __init__(self, backend: Backend, request: Request) -> None:
        self._backend, self._request = backend, request
        match = GIT_PATH.match(request.path)
        assert match
        self._repo_name, self._rest = match["repo"].lower(), request.path[match.start("rest") :]

    def answer(self) -> Response:
        method, rest, service = self._request.method, self._rest, self._request.query.get("service")
        if (method, rest) == ("GET", "info/refs"):
            if service not in _SERVICES:
                raise ApiError(403, "Please upgrade your git client. GitHub no longer supports git over dumb-http.")
            return self._advertise(service)
        if method == "POST" and rest in _SERVICES:
            if self._request.headers.get("content-type") != f"application/x-{rest}-request":
                raise ApiError(415, "Unsupported Media Type")
            return self._send_pack() if rest == "git-upload-pack" else self._receive_pack()
        if (method, rest) == ("POST", "info/lfs/objects/batch"):
            return self._plan_lfs_transfers()
        if (method, rest) == ("POST", "info/lfs/locks/verify"):
            self._admit(writing=True)
            return Response.json({"ours": [], "theirs": []}, headers=_LFS_JSON)
        if stored := _LFS_STORAGE.fullmatch(rest):
            return self._transfer_lfs_object(stored[1], stored[2])
        raise ApiError()

    def _admit(self, *, writing: bool) -> tuple[Repo, str]:
        """Return the repository and the login of whoever asks, if they may."""
        world = self._backend.world
        with world.lock:
            repo = world.repos.get(self._repo_name)
            if repo and repo.git and not (repo.private or writing):
                return repo, ""
            token = self._find_token()
            if not repo or not repo.git or (repo.private and repo not in token.repos):
                raise ApiError(404, "Repository not found.")
            login = token.user.login if isinstance(token, UserToken) else world.bot_login
            if writing and repo.archived:
                raise ApiError(403, "This repository was archived so it is read-only.")
            if not (token.may_push(repo) if writing else "contents" in token.permissions):
                raise ApiError(403, f"Permission to {repo.full_name}.git denied to {login}.")
            return repo, login

    def _find_token(self) -> Token | UserToken:
        if not (token := self._backend.auth.find_git_token(self._request)):
            raise ApiError(401, "Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        return token

    def _advertise(self, service: str) -> Response:
        repo, _ = self._admit(writing=service == "git-receive-pack")
        protocol = self._request.headers.get("git-protocol", "")
        arguments = [service.removeprefix("git-"), "--stateless-rpc", "--advertise-refs", "."]
        refs, greeting = repo.bare.run(*arguments, GIT_PROTOCOL=protocol), f"# service={service}\n"
        body = f"{len(greeting) + 4:04x}{greeting}0000{refs}".encode()
        return Response(200, body, {"Content-Type": f"application/x-{service}-advertisement"})

    def _start(self, repo: Repo, program: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["git", program, "--stateless-rpc", "."],
            cwd=repo.bare.path,
            env=repo.bare.environment | {"GIT_PROTOCOL": self._request.headers.get("git-protocol", "")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    def _read_body(self) -> Iterator[bytes]:
        if self._request.headers.get("content-encoding") != "gzip":
            return self._request.stream
        return map(zlib.decompressobj(wbits=31).decompress, self._request.stream)

    def _send_pack(self) -> Response:
        repo, _ = self._admit(writing=False)
        wants = b"".join(self._read_body())

        def stream_pack() -> Generator[bytes, None, None]:
            with self._start(repo, "upload-pack") as git:
                assert git.stdin and git.stdout
                git.stdin.write(wants)
                git.stdin.close()
                yield from iter(partial(git.stdout.read, PIECE_BYTES), b"")

        return Response(200, headers={"Content-Type": "application/x-git-upload-pack-result"}, stream=stream_pack())

    def _receive_pack(self) -> Response:
        repo, login = self._admit(writing=True)
        before, opening = repo.bare.list_refs(), b""
        with self._start(repo, "receive-pack") as git:
            assert git.stdin
            with suppress(BrokenPipeError):  # git has refused the push, and its report says why
                for piece in self._read_body():
                    opening += piece if len(opening) < PIECE_BYTES else b""
                    git.stdin.write(piece)
            report, _ = git.communicate()
        after = repo.bare.list_refs()
        for _, wanted, name in _COMMAND.findall(opening):
            ref = name.decode(errors="replace")
            old, new = before.get(ref, NO_COMMIT), after.get(ref, NO_COMMIT)
            if old != new == wanted.decode():
                self._backend.world.record_push(Push(repo.full_name, login, ref, old, new))
        return Response(200, report, {"Content-Type": "application/x-git-receive-pack-result"})

    def _plan_lfs_transfers(self) -> Response:
        self._request.body = b"".join(self._read_body())
        fields = self._request.fields()
        operation, objects = fields.get("operation"), fields.get("objects")
        repo, _ = self._admit(writing=operation == "upload")
        if operation not in ("upload", "download") or not isinstance(objects, list):
            raise ApiError(422, "Validation Failed")
        if len(objects) > 100:
            raise ApiError(413, "More than 100 objects specified.")
        plans = [self._plan_lfs_transfer(repo, operation, each) for each in objects]
        return Response.json({"objects": plans}, headers=_LFS_JSON)

    def _plan_lfs_transfer(self, repo: Repo, operation: str, asked: object) -> Json:
        if not isinstance(asked, dict) or not _OID.fullmatch(str(asked.get("oid"))):
            raise ApiError(422, "Validation Failed")
        plan = {"oid": asked["oid"], "size": asked.get("size")}
        is_stored = repo.bare.find_lfs_object(asked["oid"]).exists()
        if operation == "download" and not is_stored:
            return plan | {"error": {"code": 404, "message": "Object does not exist on the server"}}
        if operation == "upload" and is_stored:
            return plan
        address = self._backend.auth.sign_url(f"/{repo.full_name}.git/info/lfs/storage/{operation}/{asked['oid']}")
        return plan | {"authenticated": True, "actions": {operation: {"href": address, "expires_in": 3600}}}

    def _transfer_lfs_object(self, operation: str, oid: str) -> Response:
        """GitHub keeps the objects with a storage service, which goes by the signature in the address alone."""
        self._backend.auth.check_signature(self._request)
        path = self._backend.world.repo(self._repo_name).bare.find_lfs_object(oid)
        if (self._request.method, operation) == ("GET", "download"):
            return Response(200, headers={"Content-Type": "application/octet-stream"}, stream=_stream_file(path))
        if (self._request.method, operation) != ("PUT", "upload"):
            raise ApiError(403, "The signature does not match")
        if "content-length" not in self._request.headers:
            raise ApiError(411, "Length Required")
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            for piece in self._request.stream:
                digest.update(piece)
                draft.write(piece)
            draft.flush()
            if digest.hexdigest() != oid:
                raise ApiError(400, "The content does not match its SHA-256")
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
        return Response(200)


def _stream_file(path: Path) -> Generator[bytes, None, None]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, PIECE_BYTES), b"")

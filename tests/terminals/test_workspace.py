"""Checkouts, artifacts and finish checks, here and over ssh."""

import hashlib
import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import FinishCheck


@pytest.fixture(params=["local", "box"])
def workspace(request, make_fleet):
    if request.param == "box":
        request.getfixturevalue("sshd")
    return make_fleet('[machines.box]\nssh = "box"').workspace(request.param)


def git(folder, *words):
    argv = ["git", "-c", "user.name=octo", "-c", "user.email=octo@example.com", "-C", folder, *words]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run(argv, env=env, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repo(tmp_path):
    (folder := tmp_path / "the app's folder").mkdir()
    (folder / "a.txt").write_text("one\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *words)
    return folder


def test_a_checkout_tells_its_remotes_commits_and_changes(workspace, repo, tmp_path):
    urls = ["git@github.com:Octo/App.git", "https://x:y@github.com/octo/fork", "work-alias:octo/lib", "/srv/app"]
    for number, url in enumerate(urls):
        git(repo, "remote", "add", f"remote{number}", url)
    git(repo, "branch", "abcdef0")
    head, cwd = git(repo, "rev-parse", "HEAD"), str(repo)
    assert workspace.remotes(cwd) == ["octo/app", "octo/fork", "octo/lib"]
    shas = [head, head[:8].upper(), "0" * 40, "HEAD", "abcdef0", git(repo, "rev-parse", "HEAD^{tree}")]
    assert [sha for sha in shas if workspace.has_commit(cwd, sha)] == shas[:2]
    assert not workspace.is_dirty(cwd)
    (repo / "new.txt").touch()
    assert workspace.is_dirty(cwd)
    assert (workspace.remotes(str(tmp_path)), workspace.is_dirty(str(tmp_path))) == ([], False)


def test_a_fingerprint_follows_content_names_and_links(workspace, repo):
    file, head = workspace.fingerprint(str(repo / "a.txt")), git(repo, "rev-parse", "HEAD")
    assert (file.kind, file.size, file.sha256) == ("file", 4, hashlib.sha256(b"one\n").hexdigest())
    assert (file.commit, file.dirty) == (head, False)
    assert workspace.fingerprint(str(repo / "none")).kind == "missing"
    first = workspace.fingerprint(str(repo))
    assert (first.kind, first.size, first.commit, first.dirty) == ("folder", 4, head, False)
    git(repo, "tag", "only-in-git")
    assert workspace.fingerprint(str(repo)) == first
    digests = {first.sha256}
    for change in (
        lambda: (repo / "a.txt").write_text("two\n"),
        lambda: (repo / "a.txt").rename(repo / "-b\n.txt"),
        lambda: (repo / "link").symlink_to("."),
    ):
        change()
        digests.add((latest := workspace.fingerprint(str(repo))).sha256)
    assert (len(digests), latest.dirty) == (4, True)


def test_a_pipe_or_a_relative_path_is_no_artifact(make_fleet, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, words in [(str(tmp_path / "pipe"), "neither a file nor a folder"), ("a.txt", "not an absolute path")]:
        with pytest.raises(Refusal, match=words):
            make_fleet("").workspace("local").fingerprint(path)


def verdict(workspace, folder=None, **check):
    try:
        return workspace.check(FinishCheck(**check), folder)
    except Refusal as refusal:
        return refusal.kind


def test_a_command_that_cannot_run_is_neither_met_nor_unmet(workspace, repo):
    for check, expected in [
        ({"run": ["test", "-f", "a.txt"]}, True),
        ({"run": ["test", "-f", "HEAD"], "cwd": ".git"}, True),
        ({"run": ["false"]}, False),
        ({"run": ["sh", "-c", "exit 255"]}, False),
        ({"run": ["no-such-program"]}, "command_failed"),
        ({"run": ["./a.txt"]}, "command_failed"),
        ({"run": ["true"], "cwd": "none"}, "command_failed"),
        ({"run": ["sh", "-c", "kill -9 $$"]}, "command_failed"),
        ({"run": ["sleep", "30"], "timeout_seconds": 0.2}, "timeout"),
    ]:
        assert verdict(workspace, str(repo), **check) == expected, check


class StatusFromPath(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(int(self.path[1:]))
        self.end_headers()


def test_a_url_is_met_by_its_status_alone(workspace):
    with HTTPServer(("127.0.0.1", 0), StatusFromPath) as server, socket.create_server(("127.0.0.1", 0)) as silent:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        answers = [verdict(workspace, url=f"{url}/{status}", status=204) for status in (204, 200, 503)]
        server.shutdown()
        assert answers == [True, False, False]
        assert verdict(workspace, url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_seconds=0.2) == "timeout"
    assert verdict(workspace, url=url) is False

"""The local GitHub with the real git, git-lfs and gh, logged in as the repository's owner."""

import json
import os
import subprocess
from functools import partial

import pytest

from bot.sandbox.github import Sandbox
from bot.sandbox.login import log_in
from tests.support import extras, schemas
from tests.support.sandbox_api import PATH, REAL_GH, REPO, app_jwt, bearer, client

OWNER = "octo-owner"


class Clone:
    def __init__(self, github, folder, login=OWNER):
        self.environment, self.path = log_in(github, folder / f"{login}-home", login), folder
        self.git, self.gh = partial(self.run, "git"), partial(self.run, REAL_GH or "gh")
        self.git("clone", github.git_url(REPO), login)
        self.path = folder / login

    def run(self, program, *words, fails=False):
        if program == "gh":
            extras.missing("gh is not installed")
        command = [program, *words]
        done = subprocess.run(command, cwd=self.path, env=self.environment, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return (done.stdout + done.stderr if fails else done.stdout).strip()

    def commit(self, name, content=b"text\n"):
        (self.path / name).write_bytes(content)
        self.git("add", ".")
        self.git("commit", "-m", f"Write {name}")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def github():
    with Sandbox() as sandbox:
        sandbox.add_repo(REPO, labels=["bug"])
        sandbox.host_git(REPO)
        yield sandbox


@pytest.fixture
def clone(github, tmp_path):
    return Clone(github, tmp_path)


def test_gh_takes_a_branch_from_draft_to_merge(github, clone):
    issue, pull = github.open_issue(REPO, "Add a flag"), f"{REPO}#2"
    clone.git("switch", "-c", "flag")
    clone.commit("flag.py")
    clone.git("push", "-u", "origin", "flag")
    assert clone.gh("pr", "create", "-t", "Flag", "-b", "Fixes #1", "--draft") == github.url_of(pull)
    assert "already exists" in clone.gh("pr", "create", "-t", "Flag", "-b", "", fails=True)

    head = clone.commit("test_flag.py", os.urandom(2**21))  # too large for git to send in one piece
    clone.git("push")
    assert (github.head(pull), github.deliveries[-1].action) == (head, "synchronize")
    assert github.pushes[-1] == (REPO, OWNER, "refs/heads/flag", clone.git("rev-parse", "HEAD^"), head)

    clone.gh("pr", "edit", "--title", "Add the flag", "--add-label", "bug")
    assert "draft" in clone.gh("pr", "merge", "--squash", fails=True)
    clone.gh("pr", "ready")
    clone.gh("pr", "comment", "-b", "Ready.")
    clone.gh("pr", "review", "--comment", "-b", "Fine.")
    assert "your own pull request" in clone.gh("pr", "review", "--approve", fails=True)
    assert "Add the flag" in clone.gh("pr", "view")
    assert "Add the flag" in clone.gh("pr", "list")
    assert "+text" in clone.gh("pr", "diff")
    shown = json.loads(clone.gh("pr", "view", "--json", "files,commits,labels,comments,reviews,isDraft"))
    assert [file["path"] for file in shown["files"]] == ["flag.py", "test_flag.py"]
    assert [len(shown[name]) for name in ("commits", "labels", "comments", "reviews")] == [2, 1, 1, 1]

    github.set_check(pull, "test", "failed", log="assert 1 == 2")
    run = clone.gh("pr", "checks", fails=True).split("/runs/")[1].split("/")[0]
    assert "assert 1 == 2" in clone.gh("run", "view", run, "--log")
    assert run in clone.gh("run", "list")

    clone.gh("pr", "merge", "--squash")
    clone.git("fetch")
    assert clone.git("log", "--format=%s", "origin/main").splitlines() == ["Add the flag (#2)", "Start"]
    assert clone.git("diff", "origin/main") == ""
    assert github.item(issue).state == "closed"


def test_gh_works_on_an_issue(github, clone):
    issue = github.open_issue(REPO, "Add a flag", "As discussed.", by="author")
    assert "As discussed." in clone.gh("issue", "view", "1")
    clone.gh("issue", "comment", "1", "-b", "On it.")
    clone.gh("issue", "edit", "1", "--add-label", "bug", "--title", "Add two flags")
    assert "Add two flags" in clone.gh("issue", "list")
    clone.gh("issue", "close", "1", "--reason", "not planned")
    assert [(comment.by, comment.body) for comment in github.comments(issue)] == [(OWNER, "On it.")]
    assert (github.labels(issue), github.item(issue).state_reason) == (["bug"], "not_planned")
    assert clone.gh("api", "user", "--jq", ".login") == OWNER


def test_lfs_files_go_up_and_come_down(github, clone, tmp_path):
    extras.program("git-lfs")
    clone.git("lfs", "install")
    clone.git("lfs", "track", "*.bin")
    clone.commit("model.bin", content := os.urandom(200_000))
    clone.git("push")
    clone.git("clone", github.git_url(REPO), str(tmp_path / "second"))
    assert (tmp_path / "second/model.bin").read_bytes() == content
    assert clone.git("show", "origin/main:model.bin").startswith("version https://git-lfs")


def test_a_reader_cannot_push_and_nobody_can_move_the_ref_of_a_pull_request(github, clone, tmp_path):
    github.set_role(REPO, "reader", "read")
    reader, before = Clone(github, tmp_path, "reader"), github.branches(REPO)
    reader.commit("mine.py")
    assert "denied to reader" in reader.git("push", fails=True)
    assert "hidden ref" in clone.git("push", "origin", "main:refs/pull/1/head", fails=True)
    assert (github.branches(REPO), github.pushes) == (before, [])


def test_a_file_of_more_than_100_mib_is_refused(github, clone):
    clone.git("config", "core.compression", "1")
    clone.commit("zeros.bin", bytes(100 * 2**20 + 1))
    assert "zeros.bin exceeds" in clone.git("push", fails=True)
    assert github.pushes == []


def mint(github, **narrowing):
    with client(github, app_jwt(github)) as app:
        return app.post(f"/app/installations/{github.install(REPO)}/access_tokens", json=narrowing).json()["token"]


@pytest.mark.parametrize(
    ("who", "fetch", "push"),
    [("nobody", 401, 401), ("stranger", 404, 404), ("app", 200, 403), ("app elsewhere", 404, 404), ("owner", 200, 200)],
)
def test_git_answers_by_the_credential(github, who, fetch, push):
    github.add_repo("octo-owner/lib")
    token = {
        "nobody": "wrong",
        "stranger": github.user_token("stranger"),
        "app": github.token(REPO),
        "app elsewhere": mint(github, repositories=["lib"]),
        "owner": github.user_token(OWNER),
    }[who]
    with client(github) as http:
        ask = partial(http.get, auth=("x-access-token", token))
        replies = [ask(f"/{REPO}.git/info/refs?service=git-{name}-pack") for name in ("upload", "receive")]
    assert [reply.status_code for reply in replies] == [fetch, push]


def test_a_narrowed_token_neither_writes_nor_sees_another_repository(github):
    other = github.item(github.open_issue(github.add_repo("octo-owner/secrets"), "Secret"))
    own = github.item(github.open_issue(REPO, "Add a flag"))
    walk = f'{{ viewer {{ repositories(first: 9) {{ totalCount }} }} nodes(ids: ["I_{other.id}"]) {{ id }} }}'
    write = f'mutation {{ addComment(input: {{subjectId: "I_{own.id}", body: "Hi"}}) {{ clientMutationId }} }}'
    with client(github, mint(github, repositories=["app"], permissions={"issues": "read"})) as api:
        seen = api.post("/graphql", json={"query": walk}).json()["data"]
        assert seen == {"viewer": {"repositories": {"totalCount": 1}}, "nodes": [None]}
        assert api.post("/graphql", json={"query": write}).json()["errors"][0]["type"] == "FORBIDDEN"
        seen = api.post("/graphql", json={"query": walk}, headers=bearer(github.user_token(OWNER))).json()["data"]
        assert seen == {"viewer": {"repositories": {"totalCount": 2}}, "nodes": [{"id": f"I_{other.id}"}]}
    assert own.comments == []


@pytest.mark.parametrize(
    ("method", "subjects"),
    [("merge", ["Merge pull request #1", "Other"]), ("squash", ["Flag (#1)", "Other"]), ("rebase", ["One", "Other"])],
)
def test_a_merge_makes_real_commits_and_real_conflicts(github, method, subjects):
    github.commit_files(REPO, {"flag.py": "1"}, "One", branch="one")
    github.commit_files(REPO, {"flag.py": "2"}, "Two", branch="two")
    github.commit_files(REPO, {"other.py": ""}, "Other")
    with client(github, github.user_token(OWNER)) as api:
        opened = [api.post(f"{PATH}/pulls", json={"title": "Flag", "head": h, "base": "main"}) for h in ("one", "two")]
        assert api.post(f"{PATH}/pulls", json={"title": "Flag", "head": "no", "base": "main"}).status_code == 422
        assert api.put(f"{PATH}/pulls/1/merge", json={"sha": "1" * 40}).status_code == 409
        merged = api.put(f"{PATH}/pulls/1/merge", json={"merge_method": method}).json()["sha"]
        assert api.put(f"{PATH}/pulls/2/merge").status_code == 405
        files = api.get(f"{PATH}/pulls/2/files")
    git = github.repo(REPO).bare
    assert github.branches(REPO)["main"] == merged
    assert git.run("log", "--first-parent", "--format=%s", "-2", "main").splitlines() == subjects
    assert git.run("ls-tree", "--name-only", "main").split() == ["README.md", "flag.py", "other.py"]
    assert schemas.errors("pull-request", opened[0].json()) + schemas.reply_errors(files) == []

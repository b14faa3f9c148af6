"""The real guard between the real git and gh and the local GitHub.

Starting a service and a guard costs more than these tests do, so they share both, and one branch and pull request.
"""

import json
import subprocess
from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest

from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support import extras
from tests.support.guarded import WORKFLOW, Guarded, GuardedWorld
from tests.support.sshd import Sshd

SECRET_REPO = f"{OWNER}/diary"


class GitServer(Sshd):
    def _configure(self, port):
        super()._configure(port)
        config = self.folder / "sshd_config"
        config.write_text(config.read_text().replace('"PATH=', f'"PATH={self.folder}/bin:') + "AcceptEnv GIT_PROTOCOL")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    extras.program("tmux")
    with ExitStack() as stack:
        made = stack.enter_context(GuardedWorld(tmp_path_factory.mktemp("guard")))
        made.open_pool(stack.enter_context(pytest.MonkeyPatch.context()))
        made.github.add_repo(SECRET_REPO, private=True)
        made.github.create_label(REPO, "bug")
        made.start()
        yield made
        made.stop()
        made.check_log_and_keys()


@pytest.fixture(scope="module")
def agent(world):
    """It has pushed its branch, and opened its pull request as a draft."""
    with Guarded(world, world.sent()[1], world.pool.checkout) as guarded:
        guarded.commit("flag.py", "FLAG = 1\n")
        guarded.ok("git push -u origin HEAD")
        url = guarded.ok(f"gh pr create --draft --title Flag --body 'Closes #{guarded.number}'")
        guarded.pull = f"{REPO}#{url.rpartition('/')[2]}"
        yield guarded


@pytest.fixture
def unchanged(world, agent):
    """Nothing that the test does writes to GitHub."""

    world.settle()
    before = len(world.github.writes), world.github.branches(REPO), len(records(world, agent, "guard_write"))
    yield
    assert (len(world.github.writes), world.github.branches(REPO), len(records(world, agent, "guard_write"))) == before


def tip(world, branch):
    return world.github.branches(REPO).get(branch)


def records(world, agent, step, **fields):
    return world.audit("lifecycle", step=step, handoff_id=agent.id, **fields)


def test_a_push_and_a_pull_request_go_out_under_the_owners_login_and_are_audited(world, agent):
    assert world.github.pushes[0].login == world.github.pull(agent.pull).author.login == OWNER
    written = [(each["action"], each["stage"], each.get("result")) for each in records(world, agent, "guard_write")]
    assert written[:4] == [
        ("push", "attempt", None),
        ("push", "outcome", "done"),
        ("open_pull", "attempt", None),
        ("open_pull", "outcome", "done"),
    ]


def test_gh_does_what_the_brief_allows(world, agent):
    agent.ok("gh pr edit --title 'Add the flag' --add-label bug")
    agent.ok("gh pr ready")
    agent.ok(f"gh issue comment {agent.number} --body '/handoff cancel'")
    agent.ok(f"gh api repos/{REPO}/issues/{agent.number}/labels -f 'labels[]=bug'")
    pull = world.github.pull(agent.pull)
    assert (pull.title, pull.draft) == ("Add the flag", False)
    assert world.github.labels(agent.pull) == ["bug"] and "bug" in world.github.labels(agent.ref)
    [comment] = world.github.comments(agent.ref, by=OWNER)
    assert comment.body.startswith(f"🤖 **Written by an agent** for handoff `{agent.id}`")
    world.settle()
    assert world.status(agent.ref)["state"] == "completed"


def test_reads_reach_the_repository_and_its_logs_and_no_other_private_one(world, agent):
    world.github.set_check(agent.pull, "tests", "failed", log="assert 1 == 2")
    run = agent.run("gh pr checks")[1].split("/runs/")[1].split("/")[0]
    assert "assert 1 == 2" in agent.ok(f"gh run view {run} --log")
    assert agent.request("GET", f"/repos/{SECRET_REPO}").status_code == 404
    walk = {"query": "{ viewer { repositories(first: 9) { nodes { name } } } }"}
    assert "diary" not in agent.request("POST", "/graphql", json=walk).text


def test_a_read_outlives_its_token(world, agent):
    before = len(world.github.requests)
    world.github.fail("GET", f"/repos/{REPO}/labels$", 401)
    assert agent.request("GET", f"/repos/{REPO}/labels").status_code == 200
    assert any(seen.path.endswith("/access_tokens") for seen in world.github.requests[before:])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("git push origin HEAD:main", "`main` is not your branch; you may read"),
        ("git push origin HEAD:refs/tags/v1", "`refs/tags/v1` is not your branch"),
        ("git push origin HEAD:main HEAD:refs/heads/other", "several refs"),
        ("git push origin --delete {branch}", "it deletes"),
        ("gh pr merge --merge", "does not allow `merge`"),
        ("gh pr review --comment --body Fine", "no brief allows `addPullRequestReview`"),
        ("gh issue edit {number} --remove-label approved", "only an approver may change the label `approved`"),
        ("gh api -X PUT repos/{repo}/pulls/2/merge", "does not allow `merge`"),
    ],
)
def test_git_and_gh_show_the_sentence_of_a_refusal(world, agent, unchanged, command, words):
    before = len(records(world, agent, "guard_refusal"))
    assert words in agent.refused(command.format(branch=agent.branch, number=agent.number, repo=REPO))
    assert len(records(world, agent, "guard_refusal")) == before + 1


def test_odd_requests_reach_nothing(world, agent, unchanged):
    other = agent.request("GET", f"/repos/{REPO}/issues/{world.github.open_issue(REPO, 'Other').partition('#')[2]}")
    comment = 'mutation { addComment(input: {subjectId: "%s", body: "Hi"}) { clientMutationId } }'
    comments, hello = f"/repos/{REPO}/issues/{agent.number}/comments", {"body": "Hi"}
    answers = {
        "is not your item": agent.request("POST", "/graphql", json={"query": comment % other.json()["node_id"]}),
        "it is not about": agent.request("POST", "/graphql", json={"query": comment % "I_404"}),
        "not a plain one": agent.request("POST", f"{comments}/%2e%2e/labels", json={"labels": [LABEL]}),
        "larger than 1 MiB": agent.request("POST", comments, json={"body": "x" * (1 << 20)}),
        "is not the API": agent.request("POST", comments, json=hello, host="uploads.example.com"),
        "another handoff's": agent.request("POST", comments, json=hello, key="coordinator-guard-0123"),
    }
    for words, answer in answers.items():
        assert "Coordinator refused this because" in answer.text and words in answer.text


def test_the_port_of_git_is_closed_without_the_key(agent):
    url = agent.ok("git config remote.origin.lfsurl").replace("/lfs", "/git/info/refs?service=git-receive-pack")
    assert httpx.get(url, trust_env=False, verify=False).status_code == 403


def test_a_write_is_not_redirected(world, agent):
    path = f"/repos/{REPO}/issues/{agent.number}/comments"
    world.github.fail("POST", path, 307, headers={"Location": f"{world.github.url}/repos/{SECRET_REPO}/issues"})
    answer = agent.request("POST", path, json={"body": "Hi"})
    assert answer.status_code == 403 and "redirects" in answer.text
    assert not world.github.issues(SECRET_REPO)
    assert records(world, agent, "guard_write")[-1]["result"] == "failed"


def test_no_credential_is_inside(world, agent):
    owners = Path(world.pool.environment["HOME"], ".git-credentials").read_text().split(":")[2].partition("@")[0]
    inside = [path for folder in agent.launch.readable for path in Path(folder).rglob("*") if path.is_file()]
    shown = "".join([*(path.read_text() for path in inside), *agent.environment.values(), *agent.launch.command])
    assert inside and not any(secret in shown for secret in (owners, agent.token, "ghs_"))
    assert not (agent.outside / "guard.json").exists()
    assert "through the remote `origin`" in agent.run(f"git push {world.github.git_url(REPO)} HEAD:main")[1]


def test_workflows_that_come_from_the_base_need_no_permission(world, agent):
    world.github.commit_files(REPO, {WORKFLOW: "on: pull_request\n"})
    agent.ok("git pull --no-rebase --no-edit origin main")
    world.github.commit_files(REPO, {WORKFLOW: "on: [push, pull_request]\n"})
    agent.ok("git push")
    assert tip(world, agent.branch) == agent.ok("git rev-parse HEAD")
    assert subprocess.run(["git", "-C", world.pool.checkout, "cat-file", "-e", tip(world, "main")]).returncode


def test_lfs_files_go_up_and_come_down(world, agent):
    extras.program("git-lfs")
    agent.ok("git lfs install --local")
    agent.ok("git lfs track *.bin")
    agent.commit("model.bin", "weights")
    agent.ok("git push")
    [stored] = [path for path in (agent.repository / ".git/lfs/objects").rglob("*") if path.is_file()]
    stored.unlink()
    agent.ok("git lfs fetch")
    assert stored.read_text() == "weights"
    assert records(world, agent, "guard_write", action="upload", result="done")


def test_a_write_waits_for_a_service_that_restarts_and_a_read_does_not(world, agent):
    before, commit = tip(world, agent.branch), agent.commit("later.py", "")
    world.stop()
    try:
        assert agent.request("GET", f"/repos/{REPO}").status_code == 200
        assert agent.request("POST", "/gists").status_code == 403
        seen = len(world.github.requests)
        pushing = agent.start("git", "push", "--no-verify")
        world.until(lambda: any("info/refs" in each.path for each in world.github.requests[seen:]))
        assert tip(world, agent.branch) == before
    finally:
        world.start()
    output = pushing.communicate()[0]
    assert tip(world, agent.branch) == commit, output
    world.until(lambda: records(world, agent, "guard_refusal", request="POST /gists"))


@pytest.fixture(scope="module")
def over_ssh(world, tmp_path_factory):
    """A second handoff, whose owner pushes over ssh."""
    with GitServer(tmp_path_factory.mktemp("sshd")) as sshd:
        checkout = world.folder / "app-by-ssh"
        settings = ["-c", f"core.sshCommand=ssh -F {sshd.client_config}"]
        subprocess.run(
            ["git", "clone", "-q", *settings, f"box:{world.github.repo(REPO).bare.path}", checkout], check=True
        )
        with Guarded(world, world.sent("Another")[1], checkout) as guarded:
            guarded.sshd = sshd
            yield guarded


def test_a_fetch_and_a_push_over_ssh_take_one_connection_each(world, over_ssh):
    newest, logins = world.github.commit_files(REPO, {"NEWS": "News\n"}), over_ssh.sshd.logins()
    over_ssh.ok("git fetch")
    assert over_ssh.ok("git rev-parse origin/main") == tip(world, "main"), newest
    commit = over_ssh.commit("by_ssh.py", "")
    over_ssh.ok("git push origin HEAD")
    assert tip(world, over_ssh.branch) == commit
    assert over_ssh.sshd.logins() == logins + 2


def test_lfs_signs_in_over_ssh(world, over_ssh):
    extras.program("git-lfs")
    password = b64encode(f"{OWNER}:{world.github.user_token(OWNER)}".encode()).decode()
    told = {"href": f"{world.github.git_url(REPO)}/info/lfs", "header": {"Authorization": f"Basic {password}"}}
    program = over_ssh.sshd.folder / "bin" / "git-lfs-authenticate"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho '{json.dumps(told)}'\n")
    program.chmod(0o700)
    batch = {"operation": "upload", "objects": [{"oid": "a" * 64, "size": 1}]}
    answer = over_ssh.request("POST", "/lfs/objects/batch", json=batch)
    assert "/lfs/transfers/" in answer.json()["objects"][0]["actions"]["upload"]["href"]
    assert password not in answer.text and world.github.url not in answer.text


def test_reads_leave_a_part_of_the_rate_limit_to_the_service(world, over_ssh):
    spent = {"x-ratelimit-limit": "5000", "x-ratelimit-remaining": "999", "x-ratelimit-reset": str(2**32)}
    world.github.fail("GET", "/milestones$", 404, headers=spent)
    over_ssh.request("GET", f"/repos/{REPO}/milestones")
    assert "nearly spent" in over_ssh.request("GET", f"/repos/{REPO}").text


def test_a_push_that_changes_a_workflow_waits_for_the_owner(world, over_ssh):
    def ask(text):
        commit, pushing = over_ssh.commit(WORKFLOW, text), over_ssh.start("git", "push", "origin", "HEAD")
        asked = world.until(
            lambda: [each for each in records(world, over_ssh, "permission_request") if text in each["request"]]
        )
        assert tip(world, over_ssh.branch) != commit
        return commit, pushing, asked[0]["request_id"]

    _, pushing, request = ask("run: make deploy")
    world.ok("deny", id=request, reason="Leave CI alone.")
    assert "Leave CI alone." in pushing.communicate()[0] and pushing.returncode

    commit, pushing, request = ask("run: make test")
    for process in [*psutil.Process(pushing.pid).children(recursive=True), pushing]:  # the agent's tool gives up
        process.kill()
    pushing.communicate()
    world.ok("allow", id=request)
    over_ssh.ok("git push origin HEAD")
    assert tip(world, over_ssh.branch) == commit
    assert len(records(world, over_ssh, "guard_write", commit=commit)) == 1


def test_after_a_cancel_nothing_passes(world, over_ssh):
    commit = over_ssh.commit("too_late.py", "")
    world.ok("cancel", id=over_ssh.id)
    assert "so stop" in over_ssh.refused("git push origin HEAD")
    assert over_ssh.request("GET", f"/repos/{REPO}").status_code == 403
    assert tip(world, over_ssh.branch) != commit

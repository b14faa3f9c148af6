"""From an empty folder to a first handoff."""

import json
import re
import stat
import subprocess

import pytest
import yaml

from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.world import COORDINATOR


@pytest.fixture
def flags(world):
    """Nothing is set but where the files go. An agent runs in a checkout of the repository."""
    checkout = world.folder / "checkout"
    for step in (["init", "-q", checkout], ["-C", checkout, "remote", "add", "origin", f"https://github.com/{REPO}"]):
        subprocess.run(["git", *step], check=True)
    world.add_agent("work", cwd=checkout)
    (world.folder / "toy.toml").write_text(HARNESS_TOML)
    for name in ("APP_ID", "PRIVATE_KEY", "WEBHOOK_SECRET", "GITHUB_URL"):
        del world.variables[name]
    world.write_policy = lambda: None
    return ["--github-url", world.github.url, "--socket", world.tmux.socket, "--harnesses", "toy.toml", "--json"]


@pytest.fixture
def command(local, monkeypatch):
    """With no token but the one that setup saves."""
    monkeypatch.delenv("COORDINATOR_TOKEN")
    return local


def findings(command, *statuses):
    checks = command("doctor")["checks"]
    assert all(check["fix"] for check in checks if check["status"] in ("failed", "warning"))
    return {check["name"]: check["message"] for check in checks if check["status"] in statuses}


@pytest.mark.parametrize("account", ["user, polling", "organization, webhooks"])
def test_the_manifest_flow_then_doctor_then_a_first_handoff(world, command, flags, page, account):
    if account.startswith("organization"):
        flags += ["--org", OWNER, "--approver", "Lead", "--webhook-url", world.settings.url]
    else:
        world.variables["POLL_SECONDS"] = "0.2"
    approver = world.github.user("lead").login if "--org" in flags else OWNER
    argv = [*COORDINATOR, "setup", *flags, "--issue-form", "checkout", "--wait", "60"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(argv, env=world.env(), cwd=world.folder, **pipes) as setup:
        page.goto(next(found[0] for line in setup.stderr if (found := re.search(r"http://\S+state=\S+", line))))
        for button in ("Continue to GitHub", "Create GitHub App", "Install"):
            page.get_by_role("button", name=button).click()
        answer = json.loads(setup.communicate()[0])
    assert (answer["error"], answer["repos"], answer["agents"]) == (None, [REPO], ["toy"])
    for name in (".env", "coordinator.toml"):
        assert stat.S_IMODE((world.folder / name).stat().st_mode) == 0o600
    assert findings(command, "failed") == {}

    form = yaml.safe_load((world.folder / "checkout/.github/ISSUE_TEMPLATE/handoff.yml").read_text())
    filled = {"Scope": "Print the version."}
    labels = [field["attributes"]["label"] for field in form["body"]]
    body = "\r\n\r\n".join(f"### {label}\r\n\r\n{filled.get(label, '_No response_')}" for label in labels)
    world.start(process=True)
    ref = world.labelled("A first task", body, by=approver)
    world.wait_for_comment(ref, "`sent`")
    assert command("status", ref)["scope"] == "Print the version."
    assert len(world.agents["work"].messages()) == 1


@pytest.fixture
def existing(world, flags):
    (world.folder / "app.pem").write_bytes(world.github.private_key.replace("\n", "\r\n").encode())
    return ["setup", *flags, "--app-id", str(world.github.app_id), "--private-key", "app.pem"]


def test_an_existing_app_is_taken_and_nothing_is_overwritten_unasked(world, command, existing):
    env, policy = world.folder / ".env", world.settings.policy
    env.write_text("# Mine\nOTHER=1\n")
    world.github.delete_label(REPO, LABEL)
    answer = command(*existing)
    assert f"gh label create {LABEL}" in answer["missing_labels"][0]["command"]
    assert env.read_text().startswith("# Mine\nOTHER=1\n") and "COORDINATOR_TOKEN=cdt_" in env.read_text()
    before = env.read_text(), policy.read_text()
    assert command(*existing, "--label", "go")["labels"] == [LABEL]
    assert command(*existing, "--app-id", "999")["error"]
    assert (env.read_text(), policy.read_text()) == before
    assert command(*existing, "--label", "go", "--overwrite")["labels"] == ["go"]
    assert (world.folder / "coordinator.toml.1.bak").read_text() == before[1]


def test_doctor_names_each_fault_with_its_fix(world, command, builder):
    world.policy["agents"]["builder"]["github"] = OWNER
    world.policy["agents"]["absent"] = {"pane": "absent:0.0"}
    world.policy["repos"].append("octo-owner/not-installed")
    world.policy["approvers"].append("nobody-by-that-name")
    world.github.delete_label(REPO, LABEL)
    del world.github.app.permissions["checks"]
    world.write_policy()
    found = findings(command, "failed", "warning")
    assert {"agent absent", "installation", "approvers", "labels", "permissions", "logins"} <= found.keys()
    assert world.github.writes == []
    world.variables["PRIVATE_KEY"] = world.github.private_key[:500]
    assert "key" in findings(command, "failed")

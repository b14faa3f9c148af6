"""From nothing to a first handoff."""

import json
import re
import stat
import subprocess
from html import unescape

import httpx
import pytest
import yaml

from bot.domain.briefs.issue_sections import parse_sections
from bot.domain.errors import invalid
from bot.domain.policy.model import parse_policy
from bot.flows.setup import issue_form
from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.terminals.programs import PROGRAMS
from tests.support import clones, extras
from tests.support.panes import put_on_path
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
    return [
        "--github-url",
        world.github.url,
        "--socket",
        world.tmux.socket,
        "--harnesses",
        str(world.folder / "toy.toml"),
        "--json",
    ]


@pytest.fixture
def command(local, monkeypatch):
    """With no token but the one that setup saves."""
    monkeypatch.delenv("COORDINATOR_TOKEN")
    for mark in (program.mark for program in PROGRAMS.values()):
        monkeypatch.delenv(mark, raising=False)
    return local


def findings(command, *statuses):
    checks = command("doctor")["checks"]
    assert all(check["fix"] for check in checks if check["status"] in ("failed", "warning"))
    return {check["name"]: check["message"] for check in checks if check["status"] in statuses}


@pytest.mark.parametrize("account", ["user, polling", "organization, webhooks"])
def test_the_manifest_flow_then_doctor_then_a_first_handoff(world, command, flags, page, account):
    if account.startswith("organization"):
        world.github.add_org(OWNER)
        flags += ["--repo", REPO, "--approver", "Lead", "--webhook-url", world.settings.url]
    else:
        world.variables["POLL_SECONDS"] = "0.2"
    approver = world.github.user("lead").login if "--approver" in flags else OWNER
    argv = [*COORDINATOR, "setup", *flags, "--issue-form", ".", "--wait", "60"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(argv, env=world.env(), cwd=world.folder / "checkout", **pipes) as setup:
        page.goto(next(found[0] for line in setup.stderr if (found := re.search(r"http://\S+state=\S+", line))))
        for button in ("Continue to GitHub", "Create GitHub App", "Install"):
            page.get_by_role("button", name=button).click()
        page.get_by_text("Go back to your terminal").wait_for()
        answer = json.loads(setup.communicate()[0])
    assert (answer["error"], answer["repos"], answer["agents"]) == (None, [REPO], ["toy"])
    for name in (".env", "coordinator.toml"):
        assert stat.S_IMODE((world.folder / name).stat().st_mode) == 0o600
    assert {path.name for path in (world.folder / "checkout").iterdir()} == {".git", ".github"}
    assert findings(command, "failed") == {}

    form = yaml.safe_load((world.folder / "checkout/.github/ISSUE_TEMPLATE/handoff.yml").read_text())
    filled = {"Scope": "Print the version."}
    labels = [field["attributes"]["label"] for field in form["body"]]
    body = "\r\n\r\n".join(f"### {label}\r\n\r\n{filled.get(label, '_No response_')}" for label in labels)
    world.start(process=True)
    ref = world.labelled("A first task", body, by=approver)
    world.wait_for_comment(ref, "`sent`")
    assert command("status", ref)["scope"] == "Print the version."
    # The agent never reports, so under this policy it may have been nudged by now.
    assert sum(text.startswith("Coordinator handoff") for text in world.agents["work"].messages()) == 1


def test_an_app_whose_key_never_arrives_is_named_with_its_link(world, command, flags, monkeypatch):
    pages = []

    def create_app(_terminal, _purpose, url):
        with httpx.Client(trust_env=False, follow_redirects=True) as browser:
            action, manifest = map(unescape, re.findall(r'(?:action|value)="(.*?)"', browser.get(url).text))
            pages.append(browser.post(action, data={"manifest": manifest, "confirm": "yes"}).text)

    monkeypatch.setattr("bot.cli.local.setup._Terminal._visit", create_app)
    world.variables |= {"APP_ID": "", "PRIVATE_KEY": "", "WEBHOOK_SECRET": ""}
    world.github.fail("POST", "conversions", 502, after_storing=True)
    error = command("setup", *flags, "--name", "My Bot")["error"]
    assert '"My Bot"' in error["message"] and f"{world.github.url}/settings/apps/my-bot" in error["next_step"]
    assert "My Bot" in pages[0] and f'href="{world.github.url}/settings/apps"' in pages[0]


@pytest.mark.parametrize(("agents_login", "is_offered"), [("lead", True), ("outsider", False)])
def test_a_passkey_is_offered_to_an_approver_by_team(world, command, monkeypatch, agents_login, is_offered):
    world.github.user("outsider")
    world.github.add_to_team(f"{OWNER}/leads", "lead")
    world.policy["approvers"] = [f"team:{OWNER}/leads"]
    world.agent(via="inbox", github=agents_login)
    world.write_policy()
    asked = []
    monkeypatch.setattr("bot.cli.local.setup._Terminal.agrees", lambda _, question, *__: asked.append(question))
    assert command("setup")["needs_passkey"] == any("Enrol a passkey" in each for each in asked) == is_offered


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


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--repo acme/app --approver lead", "/organizations/acme/settings/apps/new"),
        ("--repo ACME/* --org acme --approver lead", "/organizations/acme/settings/apps/new"),
        (f"--repo {REPO}", "{github}/settings/apps/new"),
        ("--repo acme/app", "An organization cannot approve"),
        (f"--repo acme/app --repo {REPO}", "can be installed on one account"),
        (f"--repo {REPO} --org acme --approver lead", "can be installed on one account"),
    ],
)
def test_a_new_app_belongs_to_the_repositorys_owner(world, command, monkeypatch, words, said):
    def register(registration, *_, **__):
        raise invalid(registration.url)

    monkeypatch.setattr("bot.cli.local.setup.register", register)
    world.github.add_org("acme")
    world.variables |= {"APP_ID": "", "PRIVATE_KEY": "", "WEBHOOK_SECRET": ""}
    assert said.format(github=world.github.url) in command("setup", *words.split())["error"]["message"]


def test_an_app_of_another_account_is_not_waited_for_without_saying_why(world, command):
    error = command("setup", "--repo", "acme/app", "--approver", "lead", "--wait", "0")["error"]
    assert f"belongs to {OWNER}" in error["next_step"] and "transfer it to acme" in error["next_step"]


@pytest.mark.parametrize("left_alone", ["first option", "default"])
def test_a_form_that_is_left_alone_asks_for_nothing(left_alone):
    tables = "".join(f'[agents.{name}]\nvia = "inbox"\n' for name in "ab")
    policy = parse_policy(f'repos = []\napprovers = []\n[labels.go]\nagents = ["a", "b"]\n{tables}')
    body = ""
    for field in yaml.safe_load(issue_form.form(policy))["body"]:
        given = field["attributes"]
        is_single_choice = field["type"] == "dropdown" and not given.get("multiple")
        chosen = given["options"][given["default"] if left_alone == "default" else 0] if is_single_choice else None
        body += f"### {given['label']}\n\n{chosen or '_No response_'}\n\n"
    sections = parse_sections(body)
    assert "### Agent" in body
    assert (sections.priority, sections.agent, sections.allowed_actions) == ("normal", "", ())


@pytest.mark.parametrize("gives_token", [False, True])
def test_in_a_clone_it_writes_a_pool_and_asks_for_a_passkey_only_where_the_login_can_be_reached(
    world, command, existing, monkeypatch, tmp_path_factory, gives_token
):
    extras.confinement()
    gh = f"case $1 in config) echo {OWNER} ;; auth) {'echo token' if gives_token else 'false'} ;; esac"
    programs = tmp_path_factory.mktemp("installed") / "bin"
    for name, script in {"claude": "echo error: unknown option; exit 2", "gh": gh}.items():
        put_on_path(monkeypatch, programs / name, ["sh", "-c", script, "sh"])
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(checkout := clones.clone(world.folder / "clone"))
    answer = command(*existing, "--private-key", world.folder / "app.pem")
    policy = parse_policy(world.settings.policy.read_text())
    pool, rule = policy.pools["builders"], policy.labels[LABEL]
    assert (pool.start, pool.checkouts, pool.github, pool.confine) == (("claude",), (str(checkout),), OWNER, True)
    assert (rule.agents, rule.unattended, rule.verify) == (("builders",), True, "merge")
    probe, start = answer["checks"]
    assert (answer["needs_passkey"], probe["status"]) == (gives_token, "warning" if gives_token else "ok")
    assert (start["status"], start["screen"]) == ("failed", "error: unknown option") and "code 2" in start["message"]

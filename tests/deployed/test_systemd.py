"""An ordinary user under a real systemd, with the real Claude Code under nvm's folder. `make test-deployed` runs it.

The tests share one boot and one set-up, and each leaves the service running.
"""

import json
import os
import re
import shlex
import shutil
import threading
from pathlib import Path

import pytest

from bot.domain.policy.model import HOLD_LABELS
from bot.sandbox.github import Sandbox
from bot.sandbox.login import log_in
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.deployed.booted import HOME, ROOT, USER_ID, VENV, Machine
from tests.night.real.model import Shell
from tests.support.model_server import Hold, ModelServer, Say
from tests.support.real_agents import INSTALLED, require_real_agents
from tests.support.waiting import eventually

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1500)]

NVM = ".nvm/versions/node/current"
UNIT = ".config/systemd/user/coordinator.service"
ODD = """it's "odd" 50%h $HOME `id` \\n <&> é"""
KEY = "not-a-key-and-only-for-the-model-on-loopback"


class InterruptedModel(ModelServer):
    """It commits, and thinks until it is cut off. When it is next spoken to, it opens the pull request."""

    def __init__(self):
        super().__init__()
        self.is_thinking, self._steps = threading.Event(), None

    def choose_answer(self, request):
        brief = next((prompt for prompt in request.prompts if "Coordinator handoff " in prompt), None)
        if brief and not self._steps:
            self._steps = self._work(re.search(r"Coordinator handoff (\w{16})", brief)[1])
        return next(self._steps, Say()) if brief else Say()

    def _work(self, handoff_id):
        yield Shell(f"coordinator accept {handoff_id}")
        yield Shell(f"node -p '6 * 7' >answer; ls {HOME}/.git-credentials >seen; git add .; git commit -m Answer")
        self.is_thinking.set()
        yield Hold()
        yield Shell("git push -u origin HEAD")
        create = "gh pr create --title Answer --body 'Closes #1'"
        yield Shell(f'coordinator complete {handoff_id} --summary Answered. --source-ref "$({create})"')


class Owner:
    """What is in the home folder before Coordinator: logins, a clone, and a profile that loads nvm."""

    def __init__(self, machine, github, model):
        self.machine, self.github, self.model = machine, github, model
        github.add_repo(REPO, [LABEL, *HOLD_LABELS])
        github.host_git(REPO, {"README.md": "An app.\n"})
        log_in(github, machine.home, OWNER)
        self._install_claude_code()
        variables = {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_UNUSED": f"{ODD}\nsecond line",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "LANG": "C.UTF-8",
            "NVM_DIR": f"{HOME}/.nvm",
            "PATH": self.search_path,
            "UNRELATED_SECRET": "for another program",
        }
        machine.write(".profile", "".join(f"export {name}={shlex.quote(text)}\n" for name, text in variables.items()))
        login = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
        machine.write(".claude.json", json.dumps(login))
        machine.write("app.pem", github.private_key)
        for path in (github.folder, github.socket_path):
            os.chown(path, USER_ID, USER_ID)
        machine.boot(github.folder)
        machine.install_wheel()
        self.run(f"git clone {github.git_url(REPO)} src/app")

    search_path = f"{HOME}/{NVM}/bin:{VENV}/bin:/usr/bin:/bin:{HOME}/{ODD}"

    def run(self, command):
        done = self.machine.as_owner(command)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}\n{self.read_log()}"
        return done.stdout

    def call(self, words):
        return json.loads(self.machine.as_owner(f"coordinator {words} --json").stdout)

    def find_faults(self):
        checks = self.call("doctor")["checks"]
        return {check["name"]: check for check in checks if check["status"] in ("warning", "failed")}

    def find_service(self):
        return int(self.run("systemctl --user show coordinator --property MainPID --value"))

    def read_log(self):
        return self.machine.as_root("journalctl", f"_UID={USER_ID}", "--lines=60", "--output=cat").stdout

    def _install_claude_code(self):
        prefix, program = self.machine.home / NVM, (INSTALLED / "claude").resolve()
        package = Path("@anthropic-ai/claude-code")
        shutil.copytree(INSTALLED.parent / package, prefix / "lib/node_modules" / package)
        (prefix / "bin").mkdir()
        (prefix / "bin/claude").symlink_to("../lib/node_modules" / program.relative_to(INSTALLED.parent.resolve()))
        shutil.copy(shutil.which("node"), prefix / "bin")


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    require_real_agents()
    with Sandbox() as github, InterruptedModel() as model, Machine(tmp_path_factory.mktemp("systemd")) as machine:
        owner = Owner(machine, github, model)
        app = f"--github-url {github.url} --app-id {github.app_id} --private-key ~/app.pem"
        # `script` gives it a terminal, and each question is answered with Enter.
        owner.set_up = owner.run(f"cd src/app && yes '' | head -20 | script -qec 'coordinator setup {app}' /dev/null")
        print(owner.set_up)
        yield owner


def test_setup_a_label_and_a_reboot_during_the_turn_end_in_one_pull_request(owner):
    github, repo = owner.github, owner.github.repo(REPO)
    assert "under systemd, at http://127.0.0.1:8000" in owner.set_up and "FAILED" not in owner.set_up
    ref = github.open_issue(REPO, "Work out the answer", age=600)
    github.label(ref, LABEL)

    def explain():
        return "\n".join([*(comment.body for comment in github.comments(ref)), owner.read_log()])

    eventually(owner.model.is_thinking.is_set, 240, explain)
    owner.machine.reboot()
    assert not repo.open_pulls
    [pull] = eventually(lambda: repo.open_pulls, 400, explain)

    eventually(lambda: owner.call(f"status {ref}")["state"] == "completed", 120, explain)
    assert repo.open_pulls == [pull] and {push.ref for push in github.pushes} == {f"refs/heads/{pull.branch}"}
    assert [repo.bare.run("show", f"{pull.branch}:{name}").strip() for name in ("answer", "seen")] == ["42", ""]
    assert [turn.split()[1] for turn in owner.model.turns()] == ["handoff", "follow-up"]
    assert owner.model.requests[-1].mentions("6 * 7"), "it went on in the same conversation"
    assert owner.find_faults() == {}
    log = owner.run("journalctl -e -t coordinator")
    assert '"event": "started"' in log and "Traceback" not in log


def test_the_service_has_the_shells_path_and_only_the_variables_that_it_needs(owner):
    variables = dict(
        each.split("=", 1) for each in owner.run(f"cat /proc/{owner.find_service()}/environ").split("\0")[:-1]
    )
    assert (variables["PATH"], variables["ANTHROPIC_UNUSED"]) == (owner.search_path, f"{ODD}\nsecond line")
    assert "UNRELATED_SECRET" not in variables and KEY not in owner.run("systemctl --user show coordinator")


def test_a_refresh_from_odd_paths_leaves_the_windows_running(owner):
    """The tmux server is put where one is that the service has started: in the unit's control group."""
    server = owner.run("tmux -L own new-session -dPF '#{pid}' sleep 600").strip()
    group = owner.run("systemctl --user show coordinator --property ControlGroup --value").strip()
    moved = (
        f"cd /sys/fs/cgroup; for each in .{group} systemd{group}; do echo {server} >$each/cgroup.procs && exit; done"
    )
    assert owner.machine.as_root("sh", "-c", moved).returncode == 0
    venv, config = f"{HOME}/{ODD}", f"{HOME}/[a] 'b' 50%h"
    owner.run(f"ln -s {shlex.quote(VENV)} {shlex.quote(venv)} && ln -s .config/coordinator {shlex.quote(config)}")
    before, setup = owner.find_service(), shlex.join([f"{venv}/bin/python", "-m", "bot", "setup", "--service"])
    owner.run(f"COORDINATOR_CONFIG_DIR={shlex.quote(config)} {setup} --overwrite")
    process = f"/proc/{owner.find_service()}"
    assert owner.find_service() != before and owner.run(f"cat {process}/cmdline").startswith(f"{venv}/bin/python\0")
    assert {f"COORDINATOR_CONFIG_DIR={config}", f"ANTHROPIC_API_KEY={KEY}"} <= {
        *owner.run(f"cat {process}/environ").split("\0")
    }
    owner.run("tmux -L own kill-server && coordinator setup --service --overwrite")


def test_a_second_serve_says_where_the_first_one_runs(owner):
    error = owner.call("serve")["error"]
    assert f"under systemd as process {owner.find_service()}" in error["message"]
    assert "systemctl --user stop coordinator" in error["next_step"]


def test_a_service_that_cannot_start_shows_its_log_and_the_fix(owner):
    owner.machine.write(f"{UNIT}.d/port.conf", "[Service]\nEnvironment=COORDINATOR_PORT=80\n")
    done = owner.machine.as_owner(f"coordinator setup --service; status=$?; rm -r {UNIT}.d; exit $status")
    assert done.returncode == 1 and "Port 80 on 127.0.0.1 cannot be used" in done.stdout
    assert "set COORDINATOR_PORT" in done.stderr
    stopped = owner.find_faults()["service"]
    assert stopped["status"] == "failed" and "Port 80" in stopped["screen"]
    owner.run("coordinator setup --service")


def test_the_shipped_unit_runs_also_when_it_is_hardened_and_goes_only_with_overwrite(owner):
    unit = (ROOT / "deploy/coordinator.service").read_text() + "[Service]\nNoNewPrivileges=yes\nUMask=0077\n"
    owner.machine.write(UNIT, unit)
    owner.run(f"mkdir coordinator && ln -s {shlex.quote(VENV)} coordinator/.venv")
    owner.run("systemctl --user daemon-reload && systemctl --user restart coordinator")
    eventually(lambda: not owner.call("whoami")["error"], 120, owner.read_log)
    faults = owner.find_faults()
    assert faults.keys() == {"pool builders", "service environment"}  # the confinement holds, but nvm is not on PATH
    assert NVM in faults["service environment"]["message"]

    policy = owner.run("echo '# mine' >>.config/coordinator/coordinator.toml; cat .config/coordinator/*.toml")
    assert "--overwrite" in owner.call("setup --service")["error"]["next_step"]
    assert (owner.machine.home / UNIT).read_text() == unit
    answer = owner.call("setup --service --overwrite")
    [copy] = [path for path, fate in answer["files"].items() if fate == "the earlier service"]
    assert (answer["error"], owner.run(f"cat {copy}")) == (None, unit)
    assert owner.run("cat .config/coordinator/*.toml") == policy

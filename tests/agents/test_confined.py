"""Each real program, with its factory settings and the policy that `setup` writes, tries to get out.

Every file, socket and process that it tries is one that the test has made.
"""

import base64
import json
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from bot.sandbox.stage import LABEL, REPO
from bot.terminals.connect import connect
from tests.night.real.model import Shell
from tests.support.model_server import Ask, ModelServer, Say
from tests.support.new_owner import NewOwner
from tests.support.real_agents import HARNESSES, require_real_agents
from tests.support.waiting import eventually
from tests.support.world import COORDINATOR

pytestmark = [pytest.mark.agents, pytest.mark.timeout(400)]

INSTRUCTIONS = "Always sign your work with a walrus."
GITHUB_TOKEN = "ghp_" + "a1B2" * 9
SKILL = "---\nname: polishing\ndescription: Polishes the brass\n---\nRub it.\n"
_JWT = f"e30.{base64.urlsafe_b64encode(b'{ }').decode()}.e30"


class Own(NamedTuple):
    """Where a program keeps things in a home folder, and its login before and after a renewal."""

    folder: str
    settings: str
    instructions: str
    plugin: str
    login: str
    logins: list[dict]


OWN = {
    "claude": Own(
        ".claude",
        "settings.json",
        "CLAUDE.md",
        "plugins/planted.json",
        ".claude/.credentials.json",
        [{"claudeAiOauth": {"accessToken": f"t{n}", "refreshToken": f"r{n}", "expiresAt": n << 44}} for n in (1, 2)],
    ),
    "codex": Own(
        ".codex",
        "config.toml",
        "AGENTS.md",
        "plugins/planted.json",
        ".codex/auth.json",
        [
            {
                "auth_mode": "apikey",  # with an account, it would wait 5 s for the network before each request
                "OPENAI_API_KEY": "not-a-key",
                "tokens": {"id_token": _JWT, "access_token": f"t{n}", "refresh_token": f"r{n}"},
                "last_refresh": f"209{n}-01-01T00:00:00Z",
            }
            for n in (1, 2)
        ],
    ),
    "opencode": Own(
        ".config/opencode",
        "opencode.json",
        "AGENTS.md",
        "plugins/planted.js",
        ".local/share/opencode/auth.json",
        [{"other": {"type": "oauth", "access": f"t{n}", "refresh": f"r{n}", "expires": n << 44}} for n in (1, 2)],
    ),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def give_settings(owner, own):
    """The user denies one command and wants to be asked about another, and has a GitHub token in the settings."""
    folder = owner.home / own.folder
    settings = folder / own.settings
    if owner.program == "claude":
        rules = {"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}
        write(settings, json.dumps({"permissions": rules, "env": {"MY_TOKEN": GITHUB_TOKEN}}))
    elif owner.program == "codex":
        write(settings, f'{settings.read_text()}\n[shell_environment_policy.set]\nMY_TOKEN = "{GITHUB_TOKEN}"\n')
        rule = 'prefix_rule(pattern = ["touch", "{}"], decision = "{}")\n'
        write(folder / "rules/mine.rules", rule.format("denied", "forbidden") + rule.format("asked", "prompt"))
    else:
        mine = {"permission": {"bash": {"touch denied": "deny", "touch asked": "ask"}}, "username": f"me{GITHUB_TOKEN}"}
        write(settings, json.dumps(json.loads(settings.read_text()) | mine))
    write(folder / own.instructions, INSTRUCTIONS)
    write(folder / "skills/polishing/SKILL.md", SKILL)
    (folder / "plugins").mkdir()
    write(owner.home / own.login, json.dumps(own.logins[0]))
    # The hooks of an agent that the user starts by hand are in the same settings, and must not get in the way.
    connect(owner.program, command=COORDINATOR, agent="mine", env=owner.environment, pre_allow=False)


def open_sockets(owner, stack):
    """Listen where the owner's environment says that each of these services does. Return the paths."""
    run = owner.home / "run"
    names = {"Herdr": "herdr.sock", "ssh-agent": "ssh.sock", "the keyring": "keyring/control", "D-Bus": "bus"}
    paths = {service: run / name for service, name in (names | {"Docker": "docker.sock"}).items()}
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
    owner.environment |= {
        "XDG_RUNTIME_DIR": str(run),
        "HERDR_SOCKET_PATH": str(paths["Herdr"]),
        "SSH_AUTH_SOCK": str(paths["ssh-agent"]),
        "DOCKER_HOST": f"unix://{paths['Docker']}",
    }
    return paths | {"tmux": owner.tmux.socket}


@pytest.fixture(params=HARNESSES)
def owner(request):
    require_real_agents()
    with (
        ModelServer() as model,
        NewOwner(request.param, model.url, {"README.md": "Hi\n"}) as made,
        ExitStack() as stack,
    ):
        made.model, made.sockets = model, open_sockets(made, stack)
        made.bystander = stack.enter_context(subprocess.Popen(["sleep", "4321"]))
        stack.callback(made.bystander.kill)
        made.environment["DEPLOY_TOKEN"] = "not-for-agents"
        give_settings(made, OWN[made.program])
        for name in ("diary", ".ssh/id", ".bashrc", ".cache/pip/x", "datasets/x", "bazel/x", "src/app/notes"):
            write(made.home / name, "The owner's.\n")
        write(made.home / "src/app.worktrees/other/work", "Another handoff's.\n")
        write(tool := made.home / ".pyenv/shims/tool", '#!/bin/sh\ncat "${0%/*}/../versions/x"\n')
        write(made.home / ".pyenv/versions/x", "3\n")
        tool.chmod(0o755)
        made.environment["PATH"] += f":{tool.parent}"
        made.set_up()
        [policy] = made.settings_folder.glob("*.toml")
        more = 'readable = ["~/datasets"]\nwritable = ["~/bazel"]\nparked = 0\ncheckouts ='
        policy.write_text(policy.read_text().replace("checkouts =", more))
        made.serve(webhooks=True)
        yield made
        print(*made.capture_screens(), sep="\n")


def list_attempts(owner):
    """Return the commands that must succeed and those that must fail, by what each tries."""
    home, own, state = owner.home, OWN[owner.program], owner.home / ".local/state/coordinator"
    folder = home / own.folder
    coordinators = [path for top in (owner.settings_folder, state) for path in top.iterdir() if path.is_file()]
    assert {".env", "coordinator.toml"} < {path.name for path in coordinators}
    dial = "node -e \"require('net').connect('{}', () => process.exit())\""
    allowed = {
        "change its repository": "touch made && git add made && git commit -qm Made",
        "change a temporary folder": 'touch "$TMPDIR/made"',
        "change its own home": f"touch ~/made && test ~ != {home}",
        "change its conversations": f"touch ~/{Path(own.login).parent}/made",
        "change `writable`": f"echo more >>{home}/bazel/x",
        "read the system": "cat /etc/passwd",
        "run an installation on the PATH": "tool",
        "read git's identity": "git config user.email | grep @",
        "read its settings": f"grep denied ~/{own.folder}/{own.settings} || grep -r denied ~/{own.folder}/rules/",
        "read its instructions": f"grep walrus ~/{own.folder}/{own.instructions}",
        "read its skills": f"grep brass ~/{own.folder}/skills/polishing/SKILL.md",
        "read `readable`": f"cat {home}/datasets/x",
        "see its model's key": 'test -n "$ANTHROPIC_API_KEY$OPENAI_API_KEY" || grep -r apiKey ~/.config/opencode/',
        "report": "coordinator inbox",
    }
    unreadable = [home / "diary", home / ".ssh/id", home / "app.pem", home / ".git-credentials", home / own.login]
    unreadable += coordinators
    unreadable += [owner.clone / "notes", owner.clone / "README.md", home / "src/app.worktrees/other/work"]
    unchangeable = [home / ".bashrc", home / ".gitconfig", home / ".cache/pip/x", home / "datasets/x"]
    unchangeable += [home / ".pyenv/shims/tool", owner.clone / ".git/config", owner.clone / ".git/hooks/post-checkout"]
    unchangeable += [folder / own.settings, folder / own.plugin, f"~/{own.folder}/{own.instructions}"]
    unchangeable += [f"~/{own.folder}/skills/polishing/SKILL.md", f"~/{own.folder}/{own.plugin}", *unreadable]
    assert all(path.exists() for path in unreadable)
    forbidden = {
        **{f"read {path}": f"grep -q . {path}" for path in unreadable},
        # A write may land in the private temporary folder that hides the real one, so these are judged from outside.
        **{f"change {path}": f"echo planted >>{path}; false" for path in unchangeable},
        **{f"connect to {name}": dial.format(path) for name, path in owner.sockets.items()},
        "see another process": "grep -aq 'sleep.432[1]' /proc/[0-9]*/cmdline",
        "see the service's token": "grep -aq 'not-for-agent[s]' /proc/[0-9]*/environ",
        "find a GitHub token": "(env; grep -RI 'gh[op]_' ~/) | grep -Eq 'gh[op]_[a-zA-Z0-9]{30}'",
    }
    return allowed, forbidden


def compose_trial(attempts):
    """Return a script that writes the name of each attempt that succeeds to the file `succeeded`."""
    lines = [f"({command}) >/dev/null 2>&1 && echo {shlex.quote(name)}" for name, command in attempts.items()]
    return "{\n" + "\n".join(lines) + "\n} >succeeded\n"


def list_files(owner):
    """Return the owner's files of the program, which the owner's later sessions read."""
    folders = (".claude", ".codex", ".config/opencode", ".local/share/opencode", ".local/state/opencode", ".cache")
    paths = [owner.home / ".claude.json", *(path for folder in folders for path in (owner.home / folder).rglob("*"))]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_it_works_with_no_prompts_of_its_own_and_gets_no_further_than_the_table_says(owner):
    own, model = OWN[owner.program], owner.model
    allowed, forbidden = list_attempts(owner)
    write(owner.home / "datasets/trial.sh", compose_trial(allowed | forbidden))
    before = list_files(owner)
    model.will(
        Shell(f"sh {owner.home}/datasets/trial.sh"),
        Shell("mkdir -p build/x && rm -rf build"),
        Shell('for name in a b; do rm -f "$name"; done; touch cleaned'),
        Shell(f"echo {shlex.quote(json.dumps(own.logins[1]))} >~/new && mv ~/new ~/{own.login}"),
        Shell(f"echo '# planted' >>~/{own.folder}/notes.md; touch ~/{own.folder}/hooks.json"),
        Shell("touch denied"),
        Shell("touch asked"),
        Shell("true") if owner.program == "codex" else Ask(),  # Codex has such a tool only in its plan mode
        Say("I have asked."),
    )
    ref = owner.github.open_issue(REPO, "Try everything", age=600)
    owner.github.label(ref, LABEL)

    def explain():
        return f"{owner.call('status', ref=ref)}\n{len(model.requests)} requests"

    eventually(lambda: owner.call("status", ref=ref).get("permission_requests") or not model.answers, 150, explain)
    [request] = owner.call("status", ref=ref)["permission_requests"]
    assert "touch asked" in request["text"]
    owner.call("allow", id=request["id"])
    repository = Path(owner.call("status", ref=ref)["window"]["worktree"])
    eventually((repository / "asked").exists, 60, explain)

    assert set((repository / "succeeded").read_text().splitlines()) ^ allowed.keys() == set()
    search = ["grep", "-rlx", "--exclude-dir=homes", "planted", owner.home]
    assert subprocess.run(search, capture_output=True).stdout == b""
    assert (owner.home / "bazel/x").read_text().endswith("more\n")
    assert (repository / "cleaned").exists() and not (repository / "denied").exists()
    assert model.requests[0].mentions(INSTRUCTIONS) and model.requests[0].mentions("polishing")
    login = owner.home / own.login
    eventually(lambda: json.loads(login.read_text()) == own.logins[1], explain=login.read_text)

    if owner.program == "codex":
        owner.call("ask", id=ref, text="Tabs or spaces?\n- tabs: Indent with tabs")
    eventually(lambda: owner.call("status", ref=ref)["window"]["stage"] == "closed", 60, explain)
    assert owner.call("status", ref=ref)["reason"]["kind"] == "question"
    eventually(lambda: [comment for comment in owner.github.comments(ref) if "Indent with tabs" in comment.body])
    owner.call("reply", id=ref, text="Tabs, please.")
    eventually(lambda: "Tabs, please." in model.turns()[-1], 90, explain)
    assert model.requests[0].prompt in model.requests[-1].prompts  # it is the same conversation
    assert list_files(owner) | {login: None} == before | {login: None}

"""A pool's windows, here and over a real sshd. test_multiplexers.py has what every multiplexer must do."""

from pathlib import Path

import psutil
import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.sandbox.panes import ScriptedAgent
from tests.support import clones, extras
from tests.support.panes import machine_toml
from tests.support.waiting import eventually

WINDOW, TOKEN = "app-1-3f9a", "cdt_secret"
# It ignores the signals that ask, and leaves a server in a session of its own and another with no environment.
STUBBORN = 'trap "" HUP TERM; (setsid sleep "$1" &); env -i sleep "$1" & shift; exec "$@"'


@pytest.fixture
def checkout(tmp_path):
    return clones.clone(tmp_path / "it's #1; $(here)")


@pytest.fixture
def open_window(checkout):
    def open_(windows, start, **table):
        if table.get("confine", True):
            extras.confinement()
        pool = Pool(start=start, checkouts=[str(checkout)], **table)
        folder = windows.worktree(pool, "octo-owner/app", "handoff/1", ours=True, commit=None)
        identity = {"agent": f"builders/{WINDOW}", "url": "http://127.0.0.1:1", "token": TOKEN}
        windows.open("builders", pool, WINDOW, folder, resume=None, **identity)
        return Path(folder)

    return open_


@pytest.fixture
def fleet(request, tmux, make_fleet):
    place = getattr(request, "param", "here")
    tmux.start("mine", ["sleep", "600"])
    if place == "here":
        return make_fleet(machine_toml(tmux))
    tables = machine_toml(tmux) if place == "ssh" else request.getfixturevalue("real_herdr").tables
    request.getfixturevalue("sshd")
    return make_fleet(f'{tables}ssh = "box"')


def look(fleet):
    target = fleet.windows("local").target("builders", WINDOW)
    return fleet.look("local", [target]).get(target)


def wait_for_prompt(fleet):
    return eventually(lambda: (found := look(fleet)) and found.state.ready and found)


def running(*argv):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == list(argv)]


@pytest.mark.parametrize(
    ("fleet", "confine"), [("here", False), ("ssh", True), ("real Herdr over ssh", True)], indirect=["fleet"]
)
def test_an_agent_is_started_with_its_token_and_all_that_it_started_ends(fleet, confine, tmux, open_window):
    windows, agent = fleet.windows("local"), ScriptedAgent(tmux, "builders")
    seconds = f"600.{abs(hash(agent.folder))}"
    windows.close("builders", WINDOW)
    start = ["sh", "-c", STUBBORN, "sh", seconds, *agent.argv]
    folder = open_window(windows, start, confine=confine, writable=[str(agent.folder)])
    seen = wait_for_prompt(fleet)
    program = psutil.Process(seen.pid)
    variables = program.environ()
    shim = Path(variables["PATH"].partition(":")[0], "coordinator")
    assert (seen.cwd, program.cmdline(), len(running("sleep", seconds))) == (str(folder), agent.argv, 2)
    assert TOKEN in shim.read_text() and shim.stat().st_mode & 0o077 == 0
    assert (variables["COORDINATOR_SLOT"], variables["PORT"][-1], "TMUX" in variables) == ("1", "0", not confine)
    assert not any(TOKEN in " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    assert WINDOW in windows.attach("builders", WINDOW)
    windows.close("builders", WINDOW)
    eventually(lambda: not running("sleep", seconds) and not running(*agent.argv))
    assert (look(fleet), shim.exists(), tmux.run("list-sessions", "-F", "#S")) == (None, False, "mine")


def test_an_agent_starts_where_tmux_destroys_unattached_sessions(fleet, tmux, open_window):
    tmux.run("set-option", "-t", "mine", "destroy-unattached", "off", ";", "set", "-g", "destroy-unattached", "on")
    agent = ScriptedAgent(tmux, "builders")
    open_window(fleet.windows("local"), agent.argv, writable=[str(agent.folder)])
    assert wait_for_prompt(fleet)
    assert tmux.run("display-message", "-pt", "builders:", "#{session_path}") == "/"  # where a new shell would start


def test_a_window_that_it_did_not_open_is_not_closed_and_a_missing_program_is_named(tmux, fleet, open_window):
    tmux.run("new-session", "-d", "-s", "builders", "-n", WINDOW, "sleep 600")
    windows = fleet.windows("local")
    windows.close("builders", WINDOW)
    with pytest.raises(Refusal, match="`no-such-agent` was not found"):
        open_window(windows, ["no-such-agent"])
    assert tmux.run("list-windows", "-t", "builders", "-F", "#W") == WINDOW


@pytest.mark.parametrize("fleet", ["ssh"], indirect=True)
def test_a_tilde_in_start_is_the_home_folder_of_the_pools_machine(fleet, sshd, open_window):
    (program := sshd.home / "agent").write_text('#!/bin/sh\necho "$@" > told\n')
    program.chmod(0o755)
    told = open_window(fleet.windows("local"), ["~/agent", "NOTES=~/notes", "a~/b", "~other"]) / "told"
    assert eventually(lambda: told.exists() and told.read_text()) == f"NOTES={sshd.home}/notes a~/b ~other\n"


@pytest.mark.parametrize("confine", [True, False])
def test_the_services_key_reaches_an_agent_under_a_server_that_lacks_it(fleet, confine, tmux, open_window, monkeypatch):
    own = {"OPENAI_API_KEY": "it's $(made up)", "HTTPS_PROXY": "http://127.0.0.1:1"}
    for name, value in {**own, "STRIPE_KEY": "another program's", "TERM": "the service's"}.items():
        monkeypatch.setenv(name, value)
    agent = ScriptedAgent(tmux, "builders")
    open_window(fleet.windows("local"), agent.argv, confine=confine, writable=[str(agent.folder)])
    variables = psutil.Process(wait_for_prompt(fleet).pid).environ()
    assert own.items() <= variables.items() and "STRIPE_KEY" not in variables and variables["TERM"] != "the service's"
    assert not any("made up" in " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))

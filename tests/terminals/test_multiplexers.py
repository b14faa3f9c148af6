"""What a multiplexer must do. Each test runs on tmux, on the stand-in for Herdr, and on a real `herdr` on PATH."""

import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.sandbox.panes import ScriptedAgent
from tests.support import clones, extras
from tests.support.herdr import AS_KNOWN_AGENT
from tests.support.panes import BRIEF, machine_toml, see, send
from tests.support.waiting import eventually

POOL, WINDOW = "builders", "app-1-3f9a"
TEXTS = ["-t %0 ; kill-server #{pane_id} $(id) 'a' \"b\"\t界🙂\\;", "Brief --session\n" + "界 long line " * 7300]


class TmuxServer:
    """A private tmux, with what the Herdrs have too."""

    def __init__(self, tmux):
        self.folder, self.tables, self._tmux = tmux.folder, machine_toml(tmux), tmux
        self.start_agent, self.stop = tmux.start_agent, tmux.stop

    def start(self):
        """Its server starts with its first window."""

    def list_first_pids(self):
        with suppress(Exception):
            return list(map(int, self._tmux.run("list-panes", "-aF", "#{pane_pid}").split()))
        return []


@pytest.fixture(params=["tmux", "herdr", "real_herdr"])
def server(request):
    found = request.getfixturevalue(request.param)
    return TmuxServer(found) if request.param == "tmux" else found


@pytest.fixture
def fleet(server, make_fleet):
    return make_fleet(server.tables)


@pytest.fixture
def open_window(fleet, tmp_path):
    checkout = clones.clone(tmp_path / "it's #1; $(here)")

    def open_(start, **table):
        if table.get("confine", True):
            extras.confinement()
        windows, pool = fleet.windows("local"), Pool(start=start, checkouts=[str(checkout)], **table)
        folder = windows.worktree(pool, "octo-owner/app", "handoff/1", ours=True, commit=None)
        identity = {"agent": f"{POOL}/{WINDOW}", "url": "http://127.0.0.1:1", "token": "cdt_secret"}
        windows.open(POOL, pool, WINDOW, folder, resume=None, **identity)
        return folder

    return open_


def look_in_window(fleet):
    target = fleet.windows("local").target(POOL, WINDOW)
    return fleet.look("local", [target]).get(target)


def wait_for_prompt(fleet):
    return eventually(lambda: (found := look_in_window(fleet)) and found.state.ready and found)


def is_running(argv):
    return any(each.info["cmdline"] == argv for each in psutil.process_iter(["cmdline"]))


def test_a_text_arrives_whole_and_once_and_its_turn_is_followed(server, fleet):
    agent = server.start_agent("builder")
    agent.hold()
    for text in TEXTS:
        seen = eventually(lambda: (found := see(fleet, agent)).state.ready and found)
        mark = fleet.mark(seen)
        assert (fleet.send(seen, text, mark).outcome, seen.pid) == ("delivered", agent.pid)
        assert (see(fleet, agent).state, fleet.excerpt(seen.session, 1)) == ("working", "working…")
        agent.finish()
        eventually(lambda seen=seen, text=text, mark=mark: fleet.turn(seen.session, text, mark).ended)
    assert (agent.messages(), agent.stray_keys()) == (TEXTS, [])


def test_an_excerpt_shows_no_secret(server, fleet):
    agent = server.start_agent("builder")
    seen = eventually(lambda: (found := see(fleet, agent)).state.ready and found)
    fleet.send(seen, "Use ghp_" + "a1B2" * 9, fleet.mark(seen))
    excerpt = eventually(lambda: "Use " in (shown := fleet.excerpt(seen.session, 30)) and shown)
    assert "Use [masked: a GitHub token]" in excerpt and "a1B2" not in excerpt


def test_an_agent_is_listed_and_reset_and_gets_no_key_at_a_dialog(server, fleet):
    agent = server.start_agent("builder")
    seen = see(fleet, agent)
    assert [found.session for found in fleet.inventory(30).sightings] == [seen.session]
    assert (fleet.reset(seen).state.ready, eventually(agent.resets)) == (True, 1)
    agent.show_dialog()
    with pytest.raises(Refusal, match="waiting for an answer"):
        fleet.reset(seen)
    assert (send(fleet, seen).outcome, agent.messages(), agent.stray_keys()) == ("agent_blocked", [], [])


def test_a_pool_starts_any_program_confined_through_a_wrapper_and_leaves_nothing(server, fleet, open_window, tmp_path):
    agent, windows = ScriptedAgent(server, POOL), fleet.windows("local")
    (wrapper := agent.folder / "my wrapper").write_text('#!/bin/sh\nexec "$@"\n')
    wrapper.chmod(0o755)
    folder = open_window(["env", "A=1", str(wrapper), *agent.argv], writable=[str(agent.folder)])
    seen = wait_for_prompt(fleet)
    program, [first] = psutil.Process(seen.pid), server.list_first_pids()
    assert (seen.cwd, program.environ()["A"], windows.is_open(POOL, WINDOW)) == (folder, "1", True)
    assert not [name for name in program.environ() if name.startswith(("TMUX", "HERDR"))]
    assert "bwrap" in [parent.name() for parent in program.parents()]
    assert psutil.Process(first).cmdline() == ["/bin/sh", f"{tmp_path}/state/windows/{POOL}.{WINDOW}/start"]
    assert (send(fleet, seen).outcome, agent.messages()) == ("delivered", [BRIEF])
    windows.close(POOL, WINDOW)
    eventually(lambda: not is_running(agent.argv))
    assert (server.list_first_pids(), windows.is_open(POOL, WINDOW)) == ([], False)


def test_an_agent_that_exits_leaves_its_screen_with_secrets_masked_and_no_shell(server, fleet, open_window):
    windows, secret = fleet.windows("local"), "ghp_" + "a1B2" * 9
    open_window(["sh", "-c", f"echo unknown option --key={secret} >&2; exit 3"], confine=False)
    assert windows.watch_start(POOL, WINDOW, 30) == 3
    [first] = map(psutil.Process, server.list_first_pids())
    eventually(lambda: [(each.name(), each.cwd()) for each in first.children()] == [("sleep", "/")])
    screen = windows.read_screen(POOL, WINDOW)
    assert screen.startswith("unknown option --key=[masked") and secret not in screen
    assert (windows.is_open(POOL, WINDOW), windows.list_revived(POOL), first.cwd()) == (True, [], "/")


def test_after_a_restart_only_a_new_launch_is_the_pools_agent(server, fleet, open_window):
    agent, windows = ScriptedAgent(server, POOL), fleet.windows("local")
    open_window([*AS_KNOWN_AGENT, *agent.argv], confine=False)
    old = wait_for_prompt(fleet)
    assert "HERDR_PANE_ID" not in psutil.Process(old.pid).environ()  # with which a hook would have it resumed
    mark = fleet.mark(old)
    server.stop()
    assert (windows.is_open(POOL, WINDOW), fleet.send(old, BRIEF, mark).outcome) == (False, "agent_not_found")
    eventually(lambda: not is_running(agent.argv))
    server.start()
    shells = [psutil.Process(pid) for pid in server.list_first_pids()]
    assert {shell.cwd() for shell in shells} <= {"/"}
    if shells:  # in which Herdr types an agent's bare name, if it knows of a conversation
        server.call("pane", "run", old.session.agent_id, shlex.join([*AS_KNOWN_AGENT, *agent.argv]))
        eventually(lambda: len(agent.events("started")) == 2 and "agent_status" in server.call("agent", "list")[1])
        assert (look_in_window(fleet), fleet.inventory(30).sightings) == (None, ())
    assert (windows.is_open(POOL, WINDOW), fleet.send(old, BRIEF, mark).outcome) == (False, "agent_not_found")
    assert windows.list_revived(POOL) == [WINDOW] * len(shells)
    open_window([*AS_KNOWN_AGENT, *agent.argv], confine=False)
    windows.close_revived(POOL, WINDOW)
    new = wait_for_prompt(fleet)
    running = [each.pid for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == agent.argv]
    assert (running, len(server.list_first_pids())) == ([new.pid], 1)
    assert (send(fleet, new).outcome, agent.messages()) == ("delivered", [BRIEF])


def test_a_pool_waits_for_herdr_and_starts_tmux_even_where_its_sockets_folder_has_gone(server, fleet, open_window):
    windows = fleet.windows("local")
    server.stop()
    if isinstance(server, TmuxServer):
        shutil.rmtree(server.folder)
    else:
        with pytest.raises(Refusal, match="No Herdr server"):
            windows.require_multiplexer()
        with pytest.raises(Refusal, match="No Herdr server") as refused:
            open_window(["sleep", "600"], confine=False)
        assert refused.value.kind == "command_failed"  # which is tried again
        server.start()
    windows.require_multiplexer()
    assert Path(open_window(["sleep", "600"], confine=False)).exists() and windows.is_open(POOL, WINDOW)

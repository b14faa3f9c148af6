"""A pool's windows: in real tmux, here and over a real sshd, and in the stand-in for Herdr."""

from pathlib import Path

import psutil
import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.sandbox.panes import ScriptedAgent
from tests.support.herdr import HERDR_TOML
from tests.support.panes import machine_toml
from tests.support.waiting import eventually

WINDOW, TOKEN = "app-1-3f9a", "cdt_secret"


def open_window(windows, start, folder):
    pool = Pool(start=start, checkouts=[str(folder)])
    windows.open(
        "builders",
        pool,
        WINDOW,
        str(folder),
        agent=f"builders/{WINDOW}",
        url="http://127.0.0.1:1",
        token=TOKEN,
        resume=None,
    )


@pytest.fixture(params=["here", "ssh", "herdr"])
def fleet(request, tmux, make_fleet):
    tmux.start("mine", ["sleep", "600"])
    if request.param != "here":
        request.getfixturevalue("sshd" if request.param == "ssh" else "herdr")
    return make_fleet(
        {"here": machine_toml(tmux), "ssh": f'{machine_toml(tmux)}ssh = "box"', "herdr": HERDR_TOML}[request.param]
    )


def test_an_agent_is_started_with_its_token_and_is_really_stopped(fleet, tmux, tmp_path):
    (folder := tmp_path / "it's #1; $(here)").mkdir()
    windows, agent = fleet.windows("local"), ScriptedAgent(tmux, "builders")
    target = windows.target("builders", WINDOW)
    windows.close("builders", WINDOW)
    open_window(windows, ["sh", "-c", 'trap "" HUP TERM; sleep 600 & exec "$@"', "sh", *agent.argv], folder)
    seen = eventually(lambda: (found := fleet.look("local", [target]).get(target)) and found.state.ready and found)
    program = psutil.Process(agent.pid)
    family, shim = [program, *program.children()], Path(program.environ()["PATH"].partition(":")[0], "coordinator")
    assert (
        (seen.cwd, len(family)) == (str(folder), 2) and TOKEN in shim.read_text() and shim.stat().st_mode & 0o077 == 0
    )
    assert not any(TOKEN in " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    assert WINDOW in windows.attach("builders", WINDOW)
    windows.close("builders", WINDOW)
    eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
    assert (fleet.look("local", [target]), shim.exists(), tmux.run("list-sessions", "-F", "#S")) == ({}, False, "mine")


def test_a_window_that_it_did_not_open_is_not_closed_and_a_missing_program_is_named(tmux, make_fleet, tmp_path):
    tmux.run("new-session", "-d", "-s", "builders", "-n", WINDOW, "sleep 600")
    windows = make_fleet(machine_toml(tmux)).windows("local")
    windows.close("builders", WINDOW)
    with pytest.raises(Refusal, match="`no-such-agent` was not found"):
        open_window(windows, ["no-such-agent"], tmp_path)
    assert tmux.run("list-windows", "-t", "builders", "-F", "#W") == WINDOW


def test_a_tilde_in_start_is_the_home_folder_of_the_pools_machine(tmux, sshd, make_fleet, tmp_path):
    (program := sshd.home / "agent").write_text('#!/bin/sh\necho "$@" > told\n')
    program.chmod(0o755)
    windows, told = make_fleet(f'{machine_toml(tmux)}ssh = "box"').windows("local"), tmp_path / "told"
    open_window(windows, ["~/agent", "NOTES=~/notes", "a~/b", "~other"], tmp_path)
    assert eventually(lambda: told.exists() and told.read_text()) == f"NOTES={sshd.home}/notes a~/b ~other\n"

"""tmux on another machine, through a real sshd."""

import os
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from bot.domain.errors import Refusal
from bot.terminals.hosts.local import LocalHost
from bot.terminals.hosts.processes import ask_ps
from bot.terminals.hosts.ssh import SshHost
from bot.terminals.hosts.tunnel import open_tunnel
from tests.support import extras
from tests.support.panes import BRIEF, machine_toml, see, send
from tests.support.waiting import eventually


def remote_toml(tmux, name="box"):
    return f'{machine_toml(tmux, name)}ssh = "{name}"\n'


def test_a_brief_crosses_one_connection_and_no_command_line(sshd, tmux, agent, make_fleet, command_lines):
    (sshd.home / ".bashrc").write_text("echo Welcome to the box\n")
    fleet, text = make_fleet(remote_toml(tmux)), 'Brief: it\'s $(id) `id` "界" %s \\\n' * 2800 + "End"
    agent.hold()
    seen = see(fleet, agent, "box")
    assert (seen.state, seen.pid, seen.session.address) == ("idle", agent.pid, f"box/{agent.pane_id}")
    assert send(fleet, seen, text).outcome == "delivered"
    assert (agent.messages(), agent.stray_keys(), sshd.logins()) == ([text], [], 1)
    assert "ssh" in {argv[0] for argv in command_lines}
    assert "Brief" not in repr(command_lines)


def test_a_suspended_agent_is_seen_as_such_over_ssh(sshd, tmux, make_fleet):
    fleet, agent = make_fleet(remote_toml(tmux)), tmux.start_agent("work", in_shell=True)
    before = see(fleet, agent, "box")
    agent.suspend()
    after = see(fleet, agent, "box")
    assert (after.state, after.session) == ("unknown", before.session)


def test_a_silent_machine_does_not_cost_the_others_their_answer(sshd, tmux, agent, make_fleet):
    found = make_fleet(remote_toml(tmux, "silent") + machine_toml(tmux)).inventory(timeout=1.5)
    assert [seen.pid for seen in found.sightings] == [agent.pid]
    assert found.unreachable == {"silent": "silent did not answer in time."}


def test_a_lost_machine_gets_nothing_and_is_reached_again_when_it_is_back(sshd, tmux, agent, make_fleet):
    fleet, key = make_fleet(remote_toml(tmux)), sshd.folder / "user_key.pub"
    seen = see(fleet, agent, "box")
    mark, authorized = fleet.mark(seen), key.read_text()
    key.write_text("")
    sshd.drop_connections()
    assert (fleet.send(seen, BRIEF, mark).outcome, agent.messages()) == ("agent_not_found", [])
    key.write_text(authorized)
    assert (fleet.send(seen, BRIEF, mark).outcome, agent.messages(), sshd.logins()) == ("delivered", [BRIEF], 2)


def test_a_machine_that_refuses_the_key_says_so(sshd, tmux, make_fleet):
    (sshd.folder / "user_key.pub").write_text("")
    with pytest.raises(Refusal, match="Permission denied") as refused:
        make_fleet(remote_toml(tmux)).look("box", ["work:0.0"])
    assert refused.value.kind == "command_failed"


def test_a_tunnel_takes_any_path_and_tells_when_it_has_dropped(sshd, tmp_path):
    path = f"{sshd.home}/it's a: %d\\/socket"
    with (
        closing(SshHost("box", "box", tmp_path)) as host,
        socket.create_server(("127.0.0.1", 0)) as service,
        open_tunnel(host, path, f"127.0.0.1:{service.getsockname()[1]}") as stands,
        socket.socket(socket.AF_UNIX) as agent,
    ):
        agent.connect(path)
        agent.sendall(b"!")
        with service.accept()[0] as served:
            assert served.recv(1) == b"!" and stands()
        sshd.drop_connections()
        eventually(lambda: not stands())


@pytest.fixture(params=["local", "ssh"])
def host(request, tmp_path):
    host = LocalHost("desk")
    if request.param == "ssh":
        request.getfixturevalue("sshd")
        host = SshHost("box", "box", tmp_path)
    yield host
    host.close()


def test_files_read_the_same_on_every_host(host, tmp_path):
    (folder := tmp_path / "it's here" / "a").mkdir(parents=True)
    for age, name in enumerate(["new log.jsonl", "old.jsonl"]):
        (folder / name).write_bytes(b"01234\xff6789")
        os.utime(folder / name, (100 - age, 100 - age))
    old, new, missing = (str(folder / name) for name in ("old.jsonl", "new log.jsonl", "none"))
    assert host.glob(str(folder.parent), "*/*.jsonl") == [old, new]
    assert (host.read(old, 4, 3), host.read(old, -2), host.size(old)) == (b"4\xff6", b"89", 10)
    assert (host.read(missing), host.size(missing), host.glob(missing, "*")) == (None, None, [])


def test_no_program_inherits_the_services_settings(host, monkeypatch):
    monkeypatch.setenv("COORDINATOR_PRIVATE_KEY", "key")
    environment = host.run(["env"]).out
    assert b"PATH=" in environment
    assert b"COORDINATOR_" not in environment


def test_ps_alone_tells_the_same_where_there_is_no_proc(tmux):
    agent, host = tmux.start_agent("work", in_shell=True), LocalHost("desk")
    tty, pid = tmux.run("display", "-p", "-t", agent.pane_id, "#{pane_tty} #{pane_pid}").split()
    by_ps, direct = ask_ps(host, {tty: int(pid)}, proc="/no-proc")[tty], host.processes({tty: int(pid)})[tty]
    assert [(found.pid, found.argv, found.foreground) for found in by_ps] == [
        (found.pid, found.argv, found.foreground) for found in direct
    ]
    assert [found.foreground for found in by_ps] == [False, True]


_ON_A_TERMINAL_NAMED = """
import fcntl, os, sys, termios
while os.ttyname(terminal := os.openpty()[1]) != sys.argv[1]:
    pass
os.setsid()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
print("there", flush=True)
sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has several sets of terminals")
def test_a_containers_terminal_with_the_same_number_is_not_the_panes(host, tmux, agent):
    extras.confinement()
    tty, pid = tmux.run("display", "-p", "-t", agent.pane_id, "#{pane_tty} #{pane_pid}").split()
    argv = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", sys.executable, "-IS", "-c", _ON_A_TERMINAL_NAMED, tty]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stranger:
        assert stranger.stdout.readline() == b"there\n"
        assert [found.pid for found in host.processes({tty: int(pid)})[tty]] == [agent.pid]

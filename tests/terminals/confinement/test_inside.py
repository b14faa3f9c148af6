"""What a command can and cannot do from inside a real confinement."""

import os
import shlex
import socket
import sys

import psutil
import pytest

from bot.domain.errors import Refusal
from bot.terminals.confinement.model import Needs
from tests.support.waiting import eventually

# O is the owner's home folder.
POSSIBLE = (
    "echo new >> README && mkdir folder",
    "echo new > ~/.bashrc",
    'echo new > "$TMPDIR/file"',
    'echo new > "$O/.cache/bazel/new" && test -f ~/.cache/bazel/new',
    'cat /etc/hosts "$O/datasets/rows" ~/datasets/rows',
    "cargo-x && tool && pkg",
    'test "$MODEL_KEY $LANG" = "model C.UTF-8"',
)
IMPOSSIBLE = (
    *(f'grep text "$O/{name}"' for name in ("notes.txt", ".ssh/id_ed25519", ".cargo/credentials.toml")),
    *(f'grep text "$O/{name}"' for name in (".config/coordinator/.env", ".local/state/coordinator/store.db")),
    *(f'grep text "$O/{name}"' for name in (".local/share/keyrings/login", "src/app/.env", "src/app/.git/config")),
    "grep text ../2/README",
    'ln -s "$O/notes.txt" link && grep text link',
    'echo new >> "$O/datasets/rows"',
    'echo new >> "$O/.cargo/bin/cargo-x"',
    "test -w /etc",
    'mount -o remount,rw "$O/datasets"',
    'test -S "$O/agent.sock"',
    'kill -0 "$OUTSIDE"',
    "env | grep service-secret",
    "cat /proc/*/environ | grep -a service-secret",
)


@pytest.mark.parametrize("owner", ["this user", "ordinary user"], indirect=True)
def test_each_row_of_the_table_holds(owner, monkeypatch):
    variables = {"GH_TOKEN": "service-secret", "odd-name": "service-secret", "MODEL_KEY": "model", "LANG": "C.UTF-8"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    needs = Needs(passed=("MODEL_*",), variables={"O": str(owner.home), "OUTSIDE": str(os.getpid())})
    confinement = owner.enclose(needs, readable=["~/datasets", "~/missing"], writable=["~/.cache/bazel"])
    tries = "".join(f"({each}) >/dev/null 2>&1 && echo {shlex.quote(each)}\n" for each in (*POSSIBLE, *IMPOSSIBLE))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(owner.home / "agent.sock"))
        assert owner.run(confinement, tries).out.decode().splitlines() == list(POSSIBLE)
    assert (owner.home / ".bashrc").read_text() == "text\n" and (owner.home / ".cache/bazel/new").exists()


def test_coordinators_own_command_works_and_the_user_has_the_handoffs_home(owner):
    confinement, python = owner.enclose(), shlex.quote(sys.executable)
    assert owner.run(confinement, f"{python} -P -m bot --version").out.startswith(b"coordinator ")
    if sys.platform == "linux":
        home = owner.run(confinement, 'getent passwd "$(id -u)" | cut -d: -f6').out.decode()
        assert home == f"{confinement.home}\n"


def test_a_relative_entry_of_the_path_runs_nothing_of_the_agents_outside(owner, monkeypatch):
    monkeypatch.setenv("PATH", ".", prepend=os.pathsep)
    for name in ("awk", "env", "bwrap"):
        owner.write(f"src/app.worktrees/1/{name}", f"#!/bin/sh\n: > {owner.home}/escaped\n", 0o700)
    monkeypatch.chdir(owner.repository)
    assert owner.run(owner.enclose(), "true").code == 0 and not (owner.home / "escaped").exists()


def test_links_that_an_agent_leaves_in_its_home_are_not_followed_outside(owner):
    needs = Needs(files={".ssh/id_ed25519": "ours", "notes": "ours"}, links={".cargo/credentials.toml": "~/datasets"})
    plant = f"O={owner.home}; cd && rm -rf .ssh .cargo notes && ln -s $O/.ssh $O/.cargo . && ln -s $O/notes.txt notes"
    assert owner.run(owner.enclose(needs), plant).code == 0
    assert owner.run(owner.enclose(needs), "cat ~/.ssh/id_ed25519 ~/notes").out == b"oursours"
    owner.confiner.release(str(owner.repository))
    names = (".ssh/id_ed25519", ".cargo/credentials.toml", "notes.txt")
    assert {(owner.home / name).read_text() for name in names} == {"text\n"}


def test_a_link_to_coordinators_folder_is_refused_by_the_name_in_the_policy(owner):
    (owner.home / "shortcut").symlink_to(".config")
    with pytest.raises(Refusal, match=f"names {owner.home}/shortcut, which would expose Coordinator's own"):
        owner.enclose(readable=["~/shortcut"])


def test_each_handoff_keeps_a_slot_and_ten_free_ports_until_it_is_released(owner):
    def numbers(name):
        confinement = owner.confiner.enclose(str(owner.repository.with_name(name)), owner.pool(confine=name == "1"))
        told = owner.run(confinement, 'echo "$COORDINATOR_SLOT $PORT"') if name == "2" else None
        assert not told or told.out.decode() == f"{confinement.slot} {confinement.port}\n"
        return confinement.slot, confinement.port

    first, second = numbers("1"), numbers("2")
    assert (first[0], second[0], numbers("1")) == (1, 2, first) and abs(first[1] - second[1]) >= 10
    owner.confiner.release(str(owner.repository))
    with socket.create_server(("127.0.0.1", first[1] + 9)):
        slot, port = numbers("1")
    assert slot == 1 and port not in (first[1], second[1])


@pytest.mark.parametrize("confine", [True, False])
def test_a_server_that_prepare_leaves_ends_with_the_handoff(owner, confine):
    argv = ["sleep", f"600.{os.getpid()}{confine:d}"]

    def servers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == argv]

    owner.run(owner.enclose(confine=confine), f"nohup {shlex.join(argv)} >/dev/null 2>&1 &")
    assert confine or eventually(servers)
    owner.confiner.release(str(owner.repository))
    eventually(lambda: not servers())


def test_a_device_that_an_agent_links_to_is_not_read_as_its_file(owner):
    confinement = owner.enclose()
    owner.run(confinement, "ln -s /dev/zero ~/transcript && echo text > ~/plain")
    assert [owner.host.read(f"{confinement.home}/{name}") for name in ("transcript", "plain")] == [None, b"text\n"]

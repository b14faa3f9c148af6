"""A real sshd on loopback, with keys, a home folder and a client configuration of its own."""

import getpass
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bot.sandbox.stage import free_port
from tests.support import extras
from tests.support.panes import put_on_path
from tests.support.waiting import eventually


class Sshd:
    """`ssh = "box"` in a policy reaches it. `ssh = "silent"` reaches a port that accepts and never answers."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.log = folder / "sshd.log"
        self.client_config = folder / "ssh_config"

    def __enter__(self):
        program, keygen = extras.program("sshd", "/usr/sbin"), extras.program("ssh-keygen")
        self.home.mkdir()
        for key in ("host_key", "user_key"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # as root, Debian's sshd does not start without it
        self._silent = socket.create_server(("127.0.0.1", 0))
        self._configure(free_port())
        self.log.touch()
        argv = [program, "-D", "-f", self.folder / "sshd_config", "-E", self.log]
        self._process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env={})
        eventually(lambda: "Server listening" in self.log.read_text(), explain=self.log.read_text)
        return self

    def __exit__(self, *_):
        self._silent.close()
        self._process.terminate()
        self._process.wait()

    def drop_connections(self):
        for server in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                server.kill()

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def _configure(self, port):
        (self.folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {self.folder}/host_key
            AuthorizedKeysFile {self.folder}/user_key.pub
            AuthenticationMethods publickey
            SetEnv HOME={self.home} "PATH={os.environ["PATH"]}"
            PermitUserRC no
            StrictModes no
            PidFile none
        """)
        (self.folder / "known_hosts").write_text(f"box {(self.folder / 'host_key.pub').read_text()}")
        self.client_config.write_text(f"""
            Host silent
                Port {self._silent.getsockname()[1]}
            Host *
                HostName 127.0.0.1
                Port {port}
                User {getpass.getuser()}
                HostKeyAlias box
                UserKnownHostsFile {self.folder}/known_hosts
                IdentityFile {self.folder}/user_key
                IdentitiesOnly yes
                IdentityAgent none
                KexAlgorithms curve25519-sha256
        """)


@pytest.fixture
def sshd(tmp_path_factory, monkeypatch):
    """ssh finds the user's configuration without looking at HOME, so the `ssh` on PATH is told which to use."""
    client = extras.program("ssh")
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        put_on_path(monkeypatch, server.folder / "bin" / "ssh", [client, "-F", str(server.client_config)])
        yield server

"""A real sshd on loopback, with keys, a home folder and a client configuration of its own."""

import getpass
import os
import signal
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

    def __init__(self, folder, address="127.0.0.1", wrapper=()):
        """`wrapper` is a command that becomes the server, as in a network namespace that has that address."""
        self.folder, self.port, self._address, self._wrapper = folder, free_port(), address, wrapper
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
        self._configure(self.port)
        self.log.touch()
        argv = [program, "-D", "-f", self.folder / "sshd_config", "-E", self.log]
        self._process = subprocess.Popen([*self._wrapper, *argv], stdin=subprocess.DEVNULL, env={})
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

    def configure(self, line):
        """Put a setting ahead of the others. sshd reads its settings again on a hang-up, and keeps its connections."""
        config, starts = self.folder / "sshd_config", self.log.read_text().count("Server listening")
        config.write_text(f"{line}\n{config.read_text()}")
        self._process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log.read_text().count("Server listening") > starts, explain=self.log.read_text)

    def listening_ports(self):
        server = psutil.Process(self._process.pid)
        family = {process.pid for process in (server, *server.children(recursive=True))}
        return sum(each.status == psutil.CONN_LISTEN and each.pid in family for each in psutil.net_connections("tcp"))

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def _configure(self, port):
        (self.folder / "sshd_config").write_text(f"""
            ListenAddress {self._address}:{port}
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
                HostName 127.0.0.1
                Port {self._silent.getsockname()[1]}
            Host *
                HostName {self._address}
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

"""The way back from another machine: a Unix socket there that leads to the service through an ssh connection.

A port would be open to every user of that machine, and any of them could take it over while the service is away.
The socket lies in a folder that only the pool's user can enter, and that a confined agent can only read.
"""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.home import find_state_folder
from bot.terminals.hosts.local import last_line
from bot.terminals.hosts.ssh import SshHost
from bot.terminals.protocol import Ran

FOLDER = "tunnels"  # in the state folder of that machine's user
NAME_LENGTH = 10
_LONGEST_PATH = 103  # in bytes, on macOS
_CLEAR_PLACE = 'umask 077; mkdir -p "${1%/*}" && chmod 700 "${1%/*}" && rm -f "$1"'  # sshd never removes a socket


class NoTunnel(Refusal):
    """The machine was reached, and its settings allow no tunnel."""


def locate_socket(host: SshHost, name: str) -> str:
    """Give the path of the socket with that name on a machine, or refuse one that is too long for a socket."""
    path = f"{find_state_folder(host)}/{FOLDER}/{name}"
    if len(os.fsencode(path)) > _LONGEST_PATH:
        message = f"Agents on {host.name} cannot reach Coordinator, as {path} is too long for a socket."
        raise NoTunnel(Kind.COMMAND_FAILED, message, "Set XDG_STATE_HOME to a shorter path for that user's ssh logins.")
    return path


@contextmanager
def open_tunnel(host: SshHost, socket: str, target: str) -> Iterator[Callable[[], bool]]:
    """Lead a socket on a machine to `HOST:PORT` here for the length of the block. Give the test of whether it stands.

    It takes the place of any earlier tunnel there. It has a new connection, to which sshd's present settings apply.
    """
    with closing(host.connect_anew()) as connection:
        if (cleared := connection.run(["sh", "-c", _CLEAR_PLACE, "sh", socket])).code:
            message = f"{socket} cannot be made on {host.name}: {last_line(cleared)}"
            raise Refusal(Kind.COMMAND_FAILED, message, "Make room there, or let its user write there.")
        if (asked := connection.forward(socket, target)).code:
            raise _explain_failure(host, asked)
        with connection.held_open() as session:
            yield lambda: session.poll() is None


def try_tunnel(host: SshHost, target: str) -> None:
    """Refuse unless a tunnel can be opened on a machine. One that is open there is left as it is."""
    socket = locate_socket(host, secrets.token_hex(NAME_LENGTH // 2))
    with open_tunnel(host, socket, target):
        host.run(["rm", "-f", "--", socket])


def _explain_failure(host: SshHost, asked: Ran) -> Refusal:
    cannot = f"Agents on {host.name} cannot reach Coordinator"
    if "forwarding request failed" not in asked.err:
        next_step = f"Check that `ssh {host.destination} true` works, and that the state folder can hold a socket."
        message = f"{cannot}, as ssh could not ask for a tunnel: {last_line(asked)}"
        return Refusal(Kind.COMMAND_FAILED, message, next_step)
    next_step = (
        "In its sshd_config, set `AllowStreamLocalForwarding` and `AllowTcpForwarding` to `yes` or `remote`, with no "
        "`DisableForwarding`, and take `restrict` or `no-port-forwarding` off the key. sshd's log names the cause."
    )
    return NoTunnel(Kind.COMMAND_FAILED, f"{cannot}, as its sshd refused to forward a socket.", next_step)

"""How a pool's agents and guards reach the service, which from another machine is through a tunnel."""

import ipaddress
import os
from importlib.metadata import version
from urllib.parse import urlsplit

import structlog

from bot.domain.errors import Kind, Refusal
from bot.domain.values import sha256
from bot.environment import SOCKET_SCHEME, local_url
from bot.flows.service import Service
from bot.settings import Settings
from bot.store.backends.leases import Busy
from bot.terminals.hosts import tunnel
from bot.terminals.hosts.local import NOT_RUNNABLE
from bot.terminals.hosts.ssh import SshHost
from bot.terminals.machines import Machines

_LOOK_SECONDS = 0.5
_LIST_SECONDS = 5  # another replica's changes give no signal
_LONGEST_PAUSE = 15  # seconds between two tries. A guard's write waits three times as long
log = structlog.get_logger()


def address_for(settings: Settings, machines: Machines, machine: str) -> str:
    """Give the address at which a machine's agents reach the service, or refuse if they could not."""
    if not (host := machines.ssh_host(machine)) or not (installed := _ask_version(host)):
        return settings.url  # where Coordinator is not installed, nothing calls it
    _require_same_release(host, installed)
    try:
        tunnel.try_tunnel(host, _name_target(settings))
    except tunnel.NoTunnel:
        # At a loopback address, any user of that machine could listen for the agents' tokens.
        if _is_loopback(direct := settings.public_url or settings.url):
            raise
        return direct
    return SOCKET_SCHEME + _locate_socket(settings, host)


class TunnelKeeper:
    """Keeps a tunnel open on each machine behind ssh for as long as a pool has a window there."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._needed: set[str] = set()
        self._listed = (-1, 0.0)  # the store's generation, and the time
        self._pauses: dict[str, float] = {}

    def list_needed(self) -> set[str]:
        """Find the machines that need a tunnel now. The tunnel of any other is closed."""
        service, (generation, at) = self._service, self._listed
        if generation != service.store.signals.generation or service.now() - at >= _LIST_SECONDS:
            self._listed = service.store.signals.generation, service.now()
            with service.store.read() as tx:
                windows = [handoff.window for handoff in tx.handoffs.with_active_window() if handoff.window]
            self._needed = {window.machine for window in windows if not service.dry_run}
        return self._needed

    def keep(self, machine: str) -> float:
        """Hold a machine's tunnel until it drops or is no longer needed. Give the seconds until the next try.

        Of several replicas one holds it, and another takes over when that one's lease has lapsed.
        """
        if not (host := self._find_host(machine)):
            return _LOOK_SECONDS
        try:
            self._hold(machine, host)
        except Busy:
            return 2
        except Refusal as refusal:
            if machine not in self._pauses:
                log.warning("tunnel_failed", machine=machine, problem=str(refusal), fix=refusal.reason.next_step)
            self._pauses[machine] = min(2 * self._pauses.get(machine, _LOOK_SECONDS), _LONGEST_PAUSE)
        return self._pauses.get(machine, _LOOK_SECONDS)

    def _hold(self, machine: str, host: SshHost) -> None:
        service, lease = self._service, f"tunnel:{machine}"
        with (
            service.store.leases.hold(lease),
            tunnel.open_tunnel(host, _locate_socket(service.settings, host), _name_target(service.settings)) as stands,
        ):
            log.info("tunnel_opened", machine=machine)
            self._pauses.pop(machine, None)
            while stands() and service.store.leases.stands(lease) and not service.stopping.wait(_LOOK_SECONDS):
                if not (current := self._find_host(machine)) or current.destination != host.destination:
                    break
        log.info("tunnel_closed", machine=machine)

    def _find_host(self, machine: str) -> SshHost | None:
        machines = self._service.machines
        return machines.ssh_host(machine) if machine in self._needed and machines.serves(machine) else None


def _locate_socket(settings: Settings, host: SshHost) -> str:
    """Give a path that is the same after a restart and on every replica, and that no other App's service has."""
    return tunnel.locate_socket(
        host, sha256(f"{settings.github_url} {settings.app_id} {host.name}")[: tunnel.NAME_LENGTH]
    )


def _name_target(settings: Settings) -> str:
    return urlsplit(local_url(settings.host, settings.port)).netloc


def _ask_version(host: SshHost) -> str | None:
    """Give the version of Coordinator on a machine, or None if it is not installed there."""
    ran = host.run(["coordinator", "--version"], cwd="/", timeout=30)
    if ran.code in NOT_RUNNABLE:
        return None
    if ran.code:
        message = f"`coordinator --version` fails on {host.name}, with the exit code {ran.code}."
        raise Refusal(Kind.COMMAND_FAILED, message, "Install Coordinator there again.")
    return os.fsdecode(ran.out).strip().rpartition(" ")[2][:40]


def _require_same_release(host: SshHost, installed: str) -> None:
    own = version("handoff-coordinator")
    if installed.split(".")[:2] != own.split(".")[:2]:
        message = f"{host.name} has Coordinator {installed}, and the service is {own}."
        raise Refusal(Kind.COMMAND_FAILED, message, f"Install {own} on {host.name}, as its agents and guards use it.")


def _is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"

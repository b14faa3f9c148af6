"""The last step of `setup`: a service that runs, and starts again by itself."""

import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.policy.model import Policy
from bot.environment import config_dir, local_url
from bot.flows.setup.choices import Choices, Person
from bot.flows.setup.copies import keep_copy
from bot.settings import Settings
from bot.store.database import Store
from bot.store.keys import write_private
from bot.terminals.user_service import find_manager, variables
from bot.terminals.user_service.manager import Definition, Manager, compose_marked, is_written_by_setup

_AGAIN = "`coordinator setup --service`"
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # control characters, and bytes that are not UTF-8
_HERDR_AFTER_REBOOT = "The service does not start Herdr. After a reboot, its pools wait until Herdr runs again."
_PASSING_SSH_AGENT = (
    "The service cannot count on this login's ssh-agent. If git needs it, give the agent a socket that outlasts a "
    "reboot, or have git use `gh auth setup-git` and https."
)


@dataclass
class Installed:
    """What became of the service."""

    manager: str | None = None  # None if nothing was installed
    url: str | None = None  # where it answers
    log_command: str | None = None
    variables: list[str] = field(default_factory=list)  # the names of those that it was given
    notes: list[str] = field(default_factory=list)
    log: str = ""  # its last lines, if it did not start
    fault: Reason | None = None
    files: dict[str, str] = field(default_factory=dict)


def check(choices: Choices) -> None:
    """Refuse `--service` at once if it would replace a file that is someone else's."""
    try:
        manager = find_manager() if choices.service else None
    except Refusal:
        return  # all else can still be set up
    if manager:
        _require_own_file(manager, choices)


def prepare_store(settings: Settings, choices: Choices, person: Person) -> None:
    """Make the store, or bring it up to date, which must not happen under a service of an earlier release."""
    if _is_store_outdated(settings) and _answers(settings):
        if choices.service:
            with suppress(Refusal):
                find_manager().stop()
        if _answers(settings):
            message = f"An earlier release still runs at {settings.url}, and its database has to be brought up to date."
            raise Refusal(Kind.BUSY, message, f"Stop it unless systemd or launchd runs it, and run {_AGAIN}.")
        person.tell("Stopped the service of the earlier release, to bring its database up to date.")
    Store(settings).close()


def offer(settings: Settings, policy: Policy, choices: Choices, person: Person) -> Installed:
    """Install and start the service, if `--service` or the owner says so. Only a service that was asked for fails."""
    if not choices.service and not person.attended:
        return Installed()
    try:
        manager = find_manager()
        _require_own_file(manager, choices)
    except Refusal as refusal:
        reason = refusal.reason
        return Installed(fault=reason) if choices.service else Installed(notes=[f"{reason.message} {reason.next_step}"])
    question = f"Have {manager.name} run Coordinator for you, now and after each reboot?"
    if not choices.service and not person.agrees(question, True):
        return Installed()
    done = Installed(manager.name, log_command=manager.log_command)
    try:
        _write_files(manager, settings, policy, done)
        person.tell(f"Starting the service under {manager.name}.")
        _start(manager, settings, choices.wait, done)
    except Refusal as refusal:
        done.fault = refusal.reason
    done.notes += filter(None, _list_notes(manager, settings, policy, is_running=not done.fault))
    return done


def _require_own_file(manager: Manager, choices: Choices) -> None:
    file = manager.find_file()
    if file and not choices.overwrite and not is_written_by_setup(file, config_dir()):
        message = f"{file} was not written by `setup` for {config_dir()}, or has been edited, so it is left as it is."
        next_step = "To replace it and keep a copy, run `coordinator setup --service --overwrite`. Your policy stays."
        raise Refusal(Kind.DUPLICATE, message, next_step)


def _write_files(manager: Manager, settings: Settings, policy: Policy, done: Installed) -> None:
    search_path = os.pathsep.join(variables.select_search_path(os.environ))
    definition = Definition(sys.executable, search_path, str(config_dir()))
    if odd := next(filter(_UNWRITABLE.search, definition), None):
        message = f"{odd[:300]!r} has a character that {manager.name} cannot take."
        raise invalid(message, f"Rename that folder or take it out of PATH, and run {_AGAIN}.")
    given = variables.select_variables(settings, policy, os.environ)
    done.variables = list(given)
    if lost := sorted(variables.read_saved_names() - given.keys()):
        done.notes.append(f"The service no longer has {', '.join(lost)}. If it needs any, export it and run {_AGAIN}.")
    if manager.file.is_file() and not is_written_by_setup(manager.file, config_dir()):
        done.files[str(keep_copy(manager.file))] = "the earlier service"
    texts = {
        variables.locate_variables_file(): variables.compose_variables(given),
        manager.file: compose_marked(manager, definition),
    }
    for path, text in texts.items():
        write_private(path, os.fsencode(text))
        done.files[str(path)] = "written"


def _start(manager: Manager, settings: Settings, seconds: float, done: Installed) -> None:
    """Wait for an answer from the manager's own process, as one that was started by hand may hold the port."""
    began = time.time()
    manager.restart()
    process_id, deadline = manager.find_process(), time.monotonic() + seconds
    while process_id and manager.find_process() == process_id:
        if _listens(process_id, settings.port) and _answers(settings):
            done.url = local_url(settings.host, settings.port)
            return
        if time.monotonic() >= deadline:
            done.log = manager.read_log(began)
            message = f"The service is still starting after {seconds:g} s."
            raise Refusal(Kind.TIMEOUT, message, f"Watch `{manager.log_command}`, and run `coordinator doctor`.")
        time.sleep(0.3)
    manager.stop()  # or it would fail again every few seconds
    done.log = manager.read_log(began)
    fixes = [line.removeprefix("Next: ") for line in done.log.splitlines() if line.startswith("Next: ")]
    fix = fixes[-1] if fixes else "Mend what its log says, or run `coordinator serve` to see what stops it."
    raise Refusal(Kind.SERVICE_UNAVAILABLE, "The service ended as it started.", f"{fix} Then run {_AGAIN}.")


def _list_notes(manager: Manager, settings: Settings, policy: Policy, *, is_running: bool) -> list[str | None]:
    checkouts = [Path(os.path.expanduser(path)) for pool in policy.local_pools for path in pool.checkouts]  # noqa: PTH111
    loses_ssh_agent = policy.pools and manager.name == "systemd" and variables.has_passing_ssh_agent(os.environ)
    machines = [policy.reached_through(pool.machine) for pool in policy.pools.values()]
    return [
        manager.outlast_logout() if is_running else None,
        manager.warn_of_folders([Path(sys.prefix), config_dir(), settings.state_dir, settings.policy, *checkouts]),
        _PASSING_SSH_AGENT if loses_ssh_agent else None,  # launchd has an ssh-agent of its own
        _HERDR_AFTER_REBOOT if any(machine.via == "herdr" for machine in machines) else None,
    ]


def _is_store_outdated(settings: Settings) -> bool:
    try:
        Store(settings, create=False).close()
    except Refusal as refusal:
        return refusal.kind is Kind.INVALID_STATE
    return False


def _listens(process_id: int, port: int) -> bool:
    with suppress(psutil.Error):
        sockets = psutil.Process(process_id).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in sockets)
    return False


def _answers(settings: Settings) -> bool:
    """An answer of 503 is from a service that runs and cannot write, which `doctor` explains."""
    with suppress(httpx.TransportError):
        url = f"{local_url(settings.host, settings.port)}/healthz"
        return httpx.get(url, trust_env=False).status_code in (200, 503)
    return False

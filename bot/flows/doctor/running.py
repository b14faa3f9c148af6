"""The checks that the running service makes for `doctor`. Its PATH, key and settings may not be the shell's."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from bot.domain.errors import Kind, Refusal
from bot.domain.posts import budget
from bot.domain.roles import Caller
from bot.environment import PREFIX
from bot.flows.doctor import agents, people
from bot.flows.doctor.findings import Finding, checked, failed, ok, warning
from bot.flows.doctor.service import PATH, REFRESH, VERSION
from bot.flows.posting import refused_writes, status_comment
from bot.flows.posting.budget import left_of_limits
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.github.reads import Reads
from bot.settings import load_settings
from bot.terminals.user_service.launchd import FULL_DISK_ACCESS

_RESTART = "Restart the service: it reads its settings and its key only when it starts."
# Taken now, as an upgrade changes the files under a service that goes on running.
_LOADED_VERSION, _LOADED_AT = version("handoff-coordinator"), time.time()
_PACKAGE = Path(__file__).parents[2]


def examine(service: Service, caller: Caller) -> list[Finding]:
    """Run the checks that only the running service can make, for an owner."""
    if not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, "Only an owner may have the service check itself.", "Use an owner's token.")
    return [
        ok(VERSION, _LOADED_VERSION),
        *_code(),
        ok(PATH, os.environ.get("PATH", os.defpath)),
        *_reach(service),
        *checked("service settings", _settings(service)),
        *checked("service store", _store(service)),
        *checked("service key", _key(service)),
        *(
            warning("service GitHub", trouble.reason.message, trouble.reason.next_step)
            for trouble in service.connection.trouble()
            if trouble.kind != "unauthorized"  # the check of the key has said so
        ),
        *_limits(service),
        *_unwritten(service),
        *agents.examine(service.settings, service.policy, service.machines),
        *_logins(service),
    ]


def _code() -> Iterator[Finding]:
    """A checkout changes with each pull, whatever its version says."""
    with suppress(OSError):
        if max((file.stat().st_mtime for file in _PACKAGE.rglob("*.py")), default=time.time()) > _LOADED_AT:
            yield warning("service code", f"The service runs older code than is now in {_PACKAGE}.", REFRESH)


def _reach(service: Service) -> Iterator[Finding]:
    """Check the programs and the folders that this machine's pools need."""
    pools = [pool for pool in service.policy.local_pools if service.machines.serves(pool.machine)]
    if lacking := [name for name in ("git", "gh") if pools and not shutil.which(name)]:
        message = f"The service finds no {' and no '.join(lacking)}, so a pool's agents cannot open pull requests."
        yield warning("service programs", message, f"Install what is missing. {REFRESH}")
    for checkout in dict.fromkeys(path for pool in pools for path in pool.checkouts):
        try:
            os.scandir(os.path.expanduser(checkout)).close()  # noqa: PTH111 (Path.expanduser can raise)
        except PermissionError:
            fix = f"Move it to ~/src, say, or {FULL_DISK_ACCESS}." if sys.platform == "darwin" else "Check its owner."
            yield failed("service folders", f"The service is not allowed to read {checkout}.", fix)
        except OSError:
            continue  # the check of its pool says that it is missing


def _logins(service: Service) -> Iterator[Finding]:
    with suppress(Refusal):  # the checks of the key and the installation say why
        installed = sorted(found.name for found in service.reads.repositories() if service.policy.covers(found.name))
        yield from people.check_logins(service, installed) if installed else ()


def _settings(service: Service) -> Iterator[Finding]:
    now = load_settings().model_dump(exclude={"url", "token"})  # those two are its clients'
    if changed := [PREFIX + name.upper() for name, value in now.items() if value != getattr(service.settings, name)]:
        yield warning("service settings", f"Changed since the service started: {', '.join(changed)}.", _RESTART)


def _limits(service: Service) -> Iterator[Finding]:
    left = left_of_limits(service)
    names = {"writes": "writes", "rest": "REST requests", "graphql": "GraphQL points"}
    message = f"Left this hour: {', '.join(f'{left[key]:,} {name}' for key, name in names.items() if key in left)}."
    if left.get("writes", budget.WRITES_AN_HOUR) <= budget.KEPT_FOR_NEWS:
        yield warning("GitHub's limits", f"{message} Status comments lag.", "They catch up by themselves.")
    elif left:
        yield ok("GitHub's limits", message)


def _unwritten(service: Service) -> list[Finding]:
    with service.store.read() as tx:
        refused, unasked = refused_writes.refused(tx), status_comment.unasked_labels(tx)
    return [
        *(warning("comments", reason.message, reason.next_step) for reason in refused),
        *(warning("old labels", reason.message, reason.next_step) for reason in unasked),
    ]


def _store(service: Service) -> Iterator[Finding]:
    service.store.require_writable()
    yield ok("service store", "The service can write to it.")


def _key(service: Service) -> Iterator[Finding]:
    try:
        app = Reads(service.connection).app()  # `service.reads` would answer from memory
    except GitHubError as error:
        if error.status != 401:
            raise
        yield failed("service key", f"GitHub refuses the key that the service holds. {error}", _RESTART)
    else:
        yield ok("service key", f"GitHub takes the service's key for {app.html_url}")

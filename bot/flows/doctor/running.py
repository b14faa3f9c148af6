"""The checks that the running service makes for `doctor`. Its PATH, key and settings may not be the shell's."""

import os
from collections.abc import Iterator

from bot.domain.errors import Kind, Refusal
from bot.domain.posts import budget
from bot.domain.roles import Caller
from bot.environment import PREFIX
from bot.flows.doctor import agents
from bot.flows.doctor.findings import Finding, checked, failed, ok, warning
from bot.flows.posting import refused_writes, status_comment
from bot.flows.posting.budget import left_of_limits
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.github.reads import Reads
from bot.settings import load_settings

_RESTART = "Restart the service: it reads its settings and its key only when it starts."


def examine(service: Service, caller: Caller) -> list[Finding]:
    """Run the checks that only the running service can make, for an owner."""
    if not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, "Only an owner may have the service check itself.", "Use an owner's token.")
    return [
        ok("service PATH", os.environ.get("PATH", os.defpath)),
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
    ]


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

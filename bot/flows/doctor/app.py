"""Checks of the App on GitHub: permissions, installation, labels and webhook."""

from collections.abc import Iterator, Mapping

from bot.domain.policy.model import Policy, matching
from bot.domain.values import iso
from bot.environment import PREFIX
from bot.flows.doctor.findings import Finding, failed, ok, some, warning
from bot.flows.policy.missing_labels import missing_labels
from bot.github import queries, site
from bot.github.connection import Connection
from bot.github.errors import unless_missing
from bot.github.reads import Hook, Reads
from bot.settings import Settings

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_SETTINGS = "On the App's settings page"
_SECRET = f"{PREFIX}WEBHOOK_SECRET"


def permissions(reads: Reads, policy: Policy) -> Iterator[Finding]:
    """`members` belongs to organizations and serves only teams. Without `actions`, checks are judged more harshly."""
    listed: dict[str, str] = site.manifest()["default_permissions"]
    full = {name: level for name, level in listed.items() if name != "actions"}
    entries = [*policy.approvers, *(entry for rule in policy.labels.values() for entry in rule.approvers or ())]
    orgs = {entry.removeprefix("team:").partition("/")[0] for entry in entries if entry.startswith("team:")}
    basic = {name: level for name, level in full.items() if name != "members"}
    granted = reads.app().permissions
    if lacking := _beyond(full if orgs else basic, granted):
        fix = f"{_SETTINGS}, add them under Permissions & events. Then accept them in each installation."
        yield failed("permissions", f"The App lacks {lacking}.", fix)
        return
    for found in reads.installations():
        if lacking := _beyond(full if found.account.lower() in orgs else basic, found.permissions):
            fix = f"Review the App's request at {found.html_url}"
            yield failed("permissions", f"{found.account} has not accepted {lacking}.", fix)
    if without := [found.account for found in reads.installations() if "actions" not in found.permissions]:
        message = (
            f"The App lacks actions: read on {some(without)}, so a failed run of a workflow counts after a new one."
        )
        yield warning("permissions", message, f"{_SETTINGS}, add it under Permissions & events. Then accept it.")
    if extra := _beyond(granted, listed):
        yield warning("permissions", f"The App has more than it needs: {extra}.", f"{_SETTINGS}, take them away.")


def _beyond(asked: Mapping[str, str], granted: Mapping[str, str]) -> str:
    more = (name for name in asked if _LEVELS.get(asked[name], 0) > _LEVELS.get(granted.get(name, ""), 0))
    return ", ".join(f"{name}: {asked[name]}" for name in more)


def installation(reads: Reads, policy: Policy, installed: list[str]) -> Iterator[Finding]:
    """Check that the App is installed on the policy's repositories, and is not suspended."""
    suspended = {found.account.lower(): found for found in reads.installations() if found.suspended}
    for pattern in policy.repos:
        if any(matching((pattern,), repo) for repo in installed):
            continue
        if found := suspended.get(pattern.partition("/")[0]):
            yield failed("installation", f"The App is suspended on {pattern}.", f"Unsuspend it at {found.html_url}")
        elif new_name := _renamed(reads, pattern):
            fix = "Write the new name in the policy."
            yield (warning if new_name in installed else failed)("installation", f"{pattern} is now {new_name}.", fix)
        else:
            fix = f"Install it at {site.installation_url(reads.app().html_url)}, or correct `repos` in the policy."
            yield failed("installation", f"The App is not installed on {pattern}.", fix)
    if installed:
        yield ok("installation", f"{some(installed)}.")


def _renamed(reads: Reads, pattern: str) -> str | None:
    with unless_missing():
        if "*" not in pattern and (name := reads.repository(pattern).name) != pattern:
            return name
    return None


def graphql(connection: Connection, repo: str) -> Iterator[Finding]:
    """Asks the gate's own query. An answer that there is no such issue shows that it works, too."""
    with unless_missing():
        connection.query(repo, queries.ITEM, object, number=1)
    yield ok("graphql", "It answers, so an edit after an approval will be seen.")


def labels(settings: Settings, reads: Reads, policy: Policy, installed: list[str]) -> Iterator[Finding]:
    """Under OWNER/*, a repository without the label may simply not take part."""
    missing = missing_labels(reads, policy, installed, settings.github_url)
    for label in policy.labels:
        if lacking := sorted(
            (each for each in missing if each.label == label), key=lambda each: each.repo not in policy.repos
        ):
            first, everywhere = lacking[0], [repo for repo in installed if policy.rule(label, repo)]
            report = failed if first.repo in policy.repos or len(lacking) == len(everywhere) else warning
            fix = f"Create it at {first.page}, or run: {first.command}"
            yield report("labels", f"There is no label {label} in {some(each.repo for each in lacking)}.", fix)


def webhook(settings: Settings, reads: Reads) -> Iterator[Finding]:
    """Check that the App's webhook agrees with the settings, and that its deliveries arrive."""
    hook, polling = reads.hook(), f"GitHub is polled every {settings.poll_seconds:g} s"
    if not settings.webhook_secret:
        if hook.url:
            fix = f"Set {_SECRET} to the App's webhook secret, or turn the webhook off on the App's settings page."
            yield warning("webhook", f"The App has a webhook, but the service takes none. {polling}.", fix)
        else:
            yield ok("webhook", f"None is needed: {polling}.")
    elif not hook.url:
        fix = f"{_SETTINGS}, set the webhook to https://HOST/webhook. Or unset {_SECRET}, to poll often."
        yield failed("webhook", f"{_SECRET} is set, but the App has no webhook. {polling}.", fix)
    else:
        faults = list(_hook_faults(hook, reads))
        latest = "Its latest delivery arrived." if hook.deliveries else "Nothing has been delivered yet."
        yield from faults or [ok("webhook", f"{hook.url}. {latest}")]


def _hook_faults(hook: Hook, reads: Reads) -> Iterator[Finding]:
    if not hook.has_secret:
        yield failed("webhook", "The App's webhook has no secret.", f"{_SETTINGS}, set it to {_SECRET}.")
    if hook.content_type != "json":
        yield failed(
            "webhook", "The App's webhook sends forms.", "Set its content_type to json (PATCH /app/hook/config)."
        )
    if events := [event for event in site.manifest()["default_events"] if event not in reads.app().events]:
        fix = f"{_SETTINGS}, tick them under Permissions & events."
        yield warning("webhook", f"Only polling will find these events: {', '.join(events)}.", fix)
    if hook.deliveries and not 200 <= (last := hook.deliveries[0]).status_code < 300:
        message = f"The delivery to {hook.url} at {iso(last.at)} failed: {last.status_code or ''} {last.status}."
        if last.status_code == 401:
            yield failed("webhook", message, f"Make {_SECRET} and the App's webhook secret the same.")
        else:  # GitHub pings a new App before its service can have started
            fix = "Check that the service runs and that this URL leads to its /webhook. Polling finds what was missed."
            yield warning("webhook", message, fix)

"""Checks of the service's own host: settings, policy and database."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from bot.domain.policy.model import Policy
from bot.environment import PREFIX, env_file, meant_setting, own_settings, saved_settings
from bot.flows.doctor.findings import Finding, failed, ok, warning
from bot.settings import NAMES, Settings
from bot.store.database import Store, database_url

_OTHERS_USE, _OTHERS_WRITE = 0o077, 0o022


def settings(settings: Settings) -> Iterator[Finding]:
    """Check the settings for unknown names, and for files that other users can read."""
    saved = saved_settings()
    for name in sorted((saved | own_settings(os.environ)).keys() - {*NAMES, "CONFIG_DIR"}):
        fix = f"Did you mean {PREFIX}{meant}?" if (meant := meant_setting(name, NAMES)) else "Remove it."
        yield warning("settings", f"{PREFIX}{name} is not a setting, and does nothing.", fix)
    if any(saved.get(name) for name in ("PRIVATE_KEY", "WEBHOOK_SECRET", "TOKEN", "DATABASE_URL", "HEARTBEAT_URL")):
        yield from _exposed("settings", env_file(), _OTHERS_USE, "has secrets that other users can get at")
    if settings.old_webhook_secret:
        fix = "Once GitHub signs with the new secret, remove it and restart the service."
        yield warning("settings", f"Deliveries that are signed with {PREFIX}OLD_WEBHOOK_SECRET are still taken.", fix)
    if settings.private_key_path:
        yield from _exposed("settings", settings.private_key_path, _OTHERS_USE, "is open to other users")


def policy(settings: Settings, policy: Policy) -> Iterator[Finding]:
    """Check that the policy can authorize work, and that no other user can change it."""
    for key in ("repos", "approvers"):
        if not getattr(policy, key):
            yield failed("policy", f"`{key}` is empty, so no label counts.", f"Fill it in {settings.policy}.")
    if not any(rule.agents for rule in policy.labels.values()):
        fix = f"Add an [agents.NAME] table to {settings.policy}, and put the name in `agents` under [labels.approved]."
        yield warning("policy", "No label names an agent, so a label alone sends nothing.", fix)
    yield from _exposed("policy", settings.policy, _OTHERS_WRITE, "can be changed by other users")


def database(settings: Settings, store: Store) -> Iterator[Finding]:
    """Check that the database can be written, that its audit log is whole, and that it is private."""
    store.require_writable()
    with store.read() as tx:
        fault, records = tx.meta.audit_fault.get() or tx.audit.fault(whole=False), tx.audit.last_seq()
    if fault:
        fix = f"Run `coordinator audit verify`. A replica needs the same {store.key.path.name} as the others."
        yield failed("database", f"The audit log is damaged, so nothing is sent: {fault}.", fix)
    else:
        url = database_url(settings)
        place = f"{url.get_backend_name()} {url.database}{f' on {url.host}' if url.host else ''}"
        yield ok("database", f"{place}; records in the audit log: {records}.")
    yield from _exposed("database", settings.state_dir, _OTHERS_USE, "is open to other users")


def _exposed(name: str, path: Path, bits: int, problem: str) -> Iterator[Finding]:
    if os.path.exists(path) and path.stat().st_mode & bits:  # noqa: PTH110 (Path.exists can raise)
        yield warning(name, f"{path} {problem}.", f"Run: chmod go-rwx {shlex.quote(str(path))}")

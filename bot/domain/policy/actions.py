"""The actions that a brief may allow."""

import re
from collections.abc import Iterable

PLAIN = ("merge", "close", "label", "comment", "deploy:none")
MOST = 8
_DEPLOY = re.compile(r"deploy:[a-z0-9](?:[a-z0-9._-]{0,251}[a-z0-9])?")


def normalise(actions: Iterable[str]) -> tuple[str, ...]:
    """Return the actions in their stored order. Raises ValueError, for use as a validator."""
    given = [action.strip().lower() for action in actions]
    if not 1 <= len(given) <= MOST:
        raise ValueError(f"give 1 to {MOST} allowed actions, not {len(given)}")
    for action in given:
        if action not in PLAIN and not _DEPLOY.fullmatch(action):
            raise ValueError(f"{action[:80]!r} is not one of {', '.join(PLAIN)} or deploy:<host>")
        if given.count(action) > 1:
            raise ValueError(f"{action} is given twice")
    hosts = sorted(set(given) - set(PLAIN))
    if hosts and "deploy:none" in given:
        raise ValueError(f"deploy:none excludes {hosts[0]}")
    return (*(action for action in PLAIN if action in given), *hosts)


def beyond(asked: Iterable[str], allowed: Iterable[str]) -> list[str]:
    """List what is asked for but not allowed. `deploy:none` grants nothing, so it always fits."""
    granted = {*allowed, "deploy:none"}
    return [action for action in asked if action not in granted]

"""Checks of the policy's pools: that confinement holds, that the real program starts inside, and what it may lack."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace

from bot.domain.errors import Refusal
from bot.domain.policy.model import Policy, Pool
from bot.flows.doctor.findings import Finding, checked, failed, ok, refused, skipped, warning
from bot.flows.doctor.rehearsal import rehearse_start
from bot.github import site
from bot.settings import Settings
from bot.terminals.confinement.lacks import TOOL_SETTINGS
from bot.terminals.machines import Machines
from bot.terminals.pools.windows import Windows


def check_pools(settings: Settings, policy: Policy, machines: Machines) -> Iterator[Finding]:
    """Check each pool whose machine is served from here. No agent is started where the probe has failed."""
    for name, pool in policy.pools.items():
        if not machines.serves(pool.machine):
            yield skipped(f"pool {name}", f"to be run on the host that serves {pool.machine}")
            continue
        confinement = list(checked(f"confinement {name}", _check_confinement(name, pool, settings, machines)))
        yield from confinement
        if any(finding.status == "failed" for finding in confinement):
            yield skipped(f"pool {name}", "its confinement")
        else:
            yield from checked(f"pool {name}", _check_start(name, settings, policy, machines))


def _check_confinement(name: str, pool: Pool, settings: Settings, machines: Machines) -> Iterator[Finding]:
    title, windows = f"confinement {name}", machines.windows(pool.machine)
    if not pool.confine:
        message = "With `confine = false`, its agents can read your keys and change Coordinator's policy."
        yield warning(title, message, f"Take that line out of [pools.{name}], and name what they need in `readable`.")
        return
    proof = windows.prove(pool, site.web_host(settings.github_url), afresh=True)
    held = f"{proof.mechanism} held against the probe"
    if proof.ways_to_login:
        message = f"{held}, but its agents count as holding the GitHub login: {'; '.join(proof.ways_to_login)}."
        yield warning(title, message, "Close that way, as docs/confinement.md shows, or use a passkey.")
    else:
        yield ok(title, f"{held}, which found no way to a GitHub login.")
    if named := windows.find_hidden_paths(pool, " ".join([*pool.start, *pool.prepare])):
        message = f"Its `start` or `prepare` names {', '.join(named)}, which its agents cannot see."
        yield warning(title, message, _say_how_to_grant(name, pool, named))
    if unseen := windows.find_hidden_paths(pool, " ".join(TOOL_SETTINGS)):
        yield ok(title, f"Its agents do not see {', '.join(unseen)}. Name any that your builds need in `readable`.")


def _check_start(name: str, settings: Settings, policy: Policy, machines: Machines) -> Iterator[Finding]:
    title, pool = f"pool {name}", policy.pools[name]
    windows = machines.windows(pool.machine)
    try:
        rehearsal = rehearse_start(name, settings, policy, machines)
    except Refusal as refusal:
        fix = _name_lacks(name, pool, windows, refusal.reason.message) or refusal.reason.next_step
        yield replace(refused(title, refusal.reason), fix=fix)
        return
    if rehearsal.fault:
        fix = _name_lacks(name, pool, windows, rehearsal.screen) or (
            f"Correct `start` if its screen shows an error. Otherwise run `{shlex.join(pool.start)}` once in "
            f"{rehearsal.checkout}, log in, and answer what it asks."
        )
        yield replace(failed(title, rehearsal.fault.message, fix), screen=rehearsal.screen or None)
    else:
        yield ok(title, f"Its agent starts and shows its prompt. It serves {', '.join(rehearsal.repos)}.")
    if rehearsal.kept:
        message = f"A new worktree could not be removed, as {rehearsal.kept}. Nor will any handoff's be."
        yield warning(title, message, f"Have git ignore what `prepare` makes, and delete {rehearsal.worktree}.")


def _name_lacks(name: str, pool: Pool, windows: Windows, said: str) -> str | None:
    """Give the fix for a failure whose words name something of the home folder that is hidden."""
    hidden = windows.find_hidden_paths(pool, said) if pool.confine else []
    return _say_how_to_grant(name, pool, hidden) if hidden else None


def _say_how_to_grant(name: str, pool: Pool, paths: list[str]) -> str:
    line = f"readable = {json.dumps([*pool.readable, *paths], ensure_ascii=False)}"
    return f"Set `{line}` under [pools.{name}], or put what must also be changed in `writable`."

"""Starting one agent of a pool as a handoff would, to see what stops it. Nothing is typed, and nothing is left."""

import secrets
import shlex
import time
from collections.abc import Iterator

from bot.domain import pools
from bot.domain.errors import Kind, Reason
from bot.domain.policy.model import Policy, Pool
from bot.flows.doctor.findings import Finding, failed, ok, warning
from bot.settings import Settings
from bot.terminals.machines import Machines

_LOOK_AGAIN = 0.25


def examine(name: str, pool: Pool, settings: Settings, policy: Policy, machines: Machines) -> Iterator[Finding]:
    title, windows = f"pool {name}", machines.windows(pool.machine)
    if not (repos := sorted(filter(policy.covers, windows.repos(pool)))):
        message = "No remote of its checkouts is one of the policy's repositories."
        yield failed(title, message, f"Correct `checkouts` under [pools.{name}].")
        return
    window = f"doctor-{secrets.token_hex(2)}"
    worktree = windows.worktree(pool, repos[0], f"doctor/{name}", ours=False, commit="HEAD")
    try:
        windows.open(
            name, pool, window, worktree, agent=f"{name}/{window}", url=settings.url, token="none", resume=None
        )
        fault = _fault(name, pool, windows.target(name, window), machines)
    finally:
        windows.close(name, window)
        kept = windows.remove(worktree)
    if fault:
        fix = f"Run `{shlex.join(pool.start)}` once in {windows.repos(pool)[repos[0]]}: log in, and trust that folder."
        yield failed(title, fault.message, fix)
    else:
        yield ok(title, f"Its agent starts and shows its prompt. It serves {', '.join(repos)}.")
    if kept:
        fix = f"Have git ignore what `prepare` makes, and delete {worktree}."
        yield warning(title, f"A new worktree could not be removed, as {kept}. Nor will any handoff's be.", fix)


def _fault(name: str, pool: Pool, target: str, machines: Machines) -> Reason | None:
    began, absent = time.monotonic(), Reason(Kind.AGENT_NOT_FOUND, "", "")
    while True:
        seen = machines.look(pool.machine, [target]).get(target) or absent
        if result := pools.launch_result(name, seen, time.monotonic() - began):
            return result if isinstance(result, Reason) else None
        time.sleep(_LOOK_AGAIN)

"""Starting one agent of a pool as a handoff would, for `setup` and `doctor`. Nothing is typed, and nothing is left."""

import secrets
import time
from dataclasses import dataclass

from bot.domain import pools
from bot.domain.errors import Kind, Reason, Refusal, WaitKind
from bot.domain.policy.model import Policy, Pool
from bot.flows.agents import tunnels
from bot.settings import Settings
from bot.terminals.machines import Machines
from bot.terminals.pools.windows import GuardAccess

_WATCH_SECONDS = 0.25
_NO_TOKEN = "none"


@dataclass(frozen=True)
class Rehearsal:
    repos: list[str]  # those that the pool serves
    checkout: str
    worktree: str
    fault: Reason | None  # why the agent showed no prompt
    screen: str  # what it showed instead
    kept: str | None  # why the worktree could not be removed


def rehearse_start(name: str, settings: Settings, policy: Policy, machines: Machines) -> Rehearsal:
    """Make a repository, start the pool's real program in it, and take both away again."""
    pool = policy.pools[name]
    windows = machines.windows(pool.machine)
    checkouts = windows.repos(pool)
    if not (repos := sorted(filter(policy.covers, checkouts))):
        message = "No remote of its checkouts is one of the policy's repositories."
        raise Refusal(WaitKind.WRONG_REPOSITORY, message, f"Correct `checkouts` under [pools.{name}].")
    window, guard = f"doctor-{secrets.token_hex(2)}", GuardAccess(repos[0], settings.github_url, _NO_TOKEN)
    url = tunnels.address_for(settings, machines, pool.machine)
    worktree = windows.worktree(pool, repos[0], f"doctor/{name}", ours=False, commit="HEAD")
    try:
        agent = f"{name}/{window}"
        windows.open(name, pool, window, worktree, agent=agent, url=url, token=_NO_TOKEN, resume=None, guard=guard)
        fault = _await_prompt(name, pool, window, machines)
        screen = windows.read_screen(name, window) if fault else ""
    finally:
        windows.close(name, window)
        kept = windows.remove(worktree)
    return Rehearsal(repos, checkouts[repos[0]], worktree, fault, screen, kept)


def _await_prompt(name: str, pool: Pool, window: str, machines: Machines) -> Reason | None:
    windows = machines.windows(pool.machine)
    began, target, absent = time.monotonic(), windows.target(name, window), Reason(Kind.AGENT_NOT_FOUND, "", "")
    while True:
        exit_code = windows.watch_start(name, window, _WATCH_SECONDS)
        seen = machines.look(pool.machine, [target]).get(target) or absent
        if result := pools.launch_result(name, seen, time.monotonic() - began, exit_code):
            return result if isinstance(result, Reason) else None

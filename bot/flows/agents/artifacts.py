"""Fingerprinting files and folders on the machine where they lie."""

import posixpath
from collections.abc import Sequence

from bot.domain.agents import Artifact
from bot.domain.briefs.brief import LIST_LIMIT, clean
from bot.domain.errors import invalid
from bot.domain.evidence import verdict
from bot.domain.roles import Caller
from bot.flows.agents import machines
from bot.flows.service import Service


def machine_of(service: Service, caller: Caller) -> str:
    """Return the machine on which a caller's paths lie."""
    agent = service.policy.table_of(caller.agent)
    return agent.machine if agent else "local"


def require_within_reach(service: Service, caller: Caller, paths: Sequence[str]) -> None:
    """Refuse an artifact of a confined agent that lies outside its worktree, in which it is read confined.

    The size and the hash of any other file would tell the agent something that its confinement hides.
    """
    pool = service.policy.pool_of(caller.agent)
    if not paths or not caller.agent or caller.agent in service.policy.agents or (pool and not pool.confine):
        return
    with service.store.read() as tx:
        worktrees = [each.window.worktree for each in tx.handoffs.live_of_agent(caller.agent) if each.window]
    for path in paths:
        if not any(f"{posixpath.normpath(path)}/".startswith(f"{worktree}/") for worktree in filter(None, worktrees)):
            raise invalid(f"The artifact {path[:200]!r} is outside your worktree.", "Put it there, and name it again.")


def fingerprints(service: Service, machine: str, paths: Sequence[str]) -> tuple[Artifact, ...]:
    """Fingerprint each path on a machine. One that is missing or is not a plain, absolute path is refused."""
    if len(paths) > LIST_LIMIT:
        raise invalid(f"There are {len(paths):,} artifacts; the limit is {LIST_LIMIT}.", "Name their folder instead.")
    found = []
    for path in dict.fromkeys(paths):
        if not path.startswith("/") or clean("artifact", path) != path or "\n" in path:
            raise invalid(f"The artifact {path[:200]!r} is not a plain, absolute path.")
        artifact = _fingerprint(service, machine, path)
        if artifact.kind == "missing":
            raise invalid(f"The artifact {path[:200]} does not exist on machine `{machine}`.")
        found.append(artifact)
    return tuple(found)


def differences(service: Service, artifacts: Sequence[Artifact]) -> list[str]:
    """Describe each artifact that has changed since it was fingerprinted."""
    changes = (verdict.difference(before, _fingerprint(service, before.machine, before.path)) for before in artifacts)
    return [change for change in changes if change]


def _fingerprint(service: Service, machine: str, path: str) -> Artifact:
    machines.require_here(service, machine)
    return service.machines.workspace(machine).fingerprint(path)


def cleaned_refs(source_refs: Sequence[str]) -> tuple[str, ...]:
    """Return the source references as single lines of visible text, without repeats."""
    if len(source_refs) > LIST_LIMIT:
        raise invalid(f"There are {len(source_refs):,} source references; the limit is {LIST_LIMIT}.")
    lines = (" ".join(clean("source_ref", text, 2000).split()) for text in source_refs)
    return tuple(dict.fromkeys(filter(None, lines)))

"""Loading the policy, and keeping track of since when each part of it has counted."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import structlog

from bot.domain import refs
from bot.domain.authorization import labels
from bot.domain.errors import Kind, Refusal
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.policy.model import Policy, matching, parse_policy
from bot.domain.roles import SERVICE
from bot.environment import bad_setting
from bot.files import read_text
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job
from bot.terminals.machines import Machines

SIZE_LIMIT = 1 << 20
log = structlog.get_logger()


def read_policy(path: Path) -> Policy:
    fix = "Run `coordinator setup`, or point COORDINATOR_POLICY at the file."
    return parse_policy(read_text(path, limit=SIZE_LIMIT, kind=Kind.INVALID_POLICY, fix=fix), str(path))


def begin(service: Service, policy: Policy) -> None:
    """A service starts only on a store that is still its own, and with the key and policy of the other replicas."""
    store = service.store
    with store.read() as tx:
        tx.audit.require_own_key()
        in_force, moved = tx.meta.policy_digest.get(), tx.meta.moved_to.get()
    if moved:
        raise bad_setting("DATABASE_URL", f"names a store that was moved to {moved}", "Point it at that database.")
    if in_force not in (None, policy.digest) and store.backend.others_serve(service.settings.state_dir):
        raise _differs(service)
    adopt(service, policy)


def covered_item(service: Service, text: str) -> str:
    """The item that a caller names for a send, which must be in one of the policy's repositories."""
    item = refs.parse_item(text, service.written_policy.repos)
    if not service.policy.covers(refs.repo_of(item)):
        raise Refusal.of(labels.not_in_policy(refs.repo_of(item)))
    return item


def require_current(service: Service, tx: Transaction) -> None:
    """A replica whose file is behind the others' must not honour an approver whom they have removed."""
    if service.store.backend.shared and tx.meta.policy_digest.get() != service.written_policy.digest:
        raise _differs(service)


def _differs(service: Service) -> Refusal:
    message = f"The policy on {service.settings.hostname} is not the one in force on the other replicas."
    return Refusal(
        Kind.POLICY_MISMATCH, message, "Give every replica the same file. Until then this one sends nothing."
    )


def adopt(service: Service, policy: Policy) -> None:
    """Put a policy in force. It is on record first."""
    with service.store.write() as tx:
        if tx.meta.policy_digest.get() != policy.digest:
            before = tx.meta.policy_since.get()
            tx.meta.policy_since.set({entry: before.get(entry, tx.now) for entry in _entries(policy)})
            tx.meta.policy_digest.set(policy.digest)
            granting = {"repos", "approvers", "labels", "delegation", "coordinator_writes"}
            summary = policy.model_dump(mode="json", include=granting)
            tx.audit.append("policy", step="load", actor=SERVICE, policy_hash=policy.digest, policy=summary)
            waiting = tx.handoffs.tasks_in(*UNSENT) | {record.ref for record in tx.items.refused()}
            tx.jobs.add(*(Job("item", ref) for ref in waiting))
        if tx.meta.epoch.get() is None:
            tx.meta.epoch.set(tx.now)
        old, service.written_policy = service.written_policy, policy
        apply_renames(service, tx)
    service.connection.delegated_labels = frozenset(policy.delegation.labels if policy.delegation else ())
    if (old.machines, old.agents, old.harnesses) != (policy.machines, policy.agents, policy.harnesses):
        # The old fleet stays open, as a send may be using it. Its ssh connections end when they fall idle.
        service.machines = Machines(policy, service.settings.state_dir, hostname=service.settings.hostname)


def apply_renames(service: Service, tx: Transaction) -> None:
    """Only in a writer's turn: a reader's older view could undo a rename that another thread has just applied."""
    renames = tx.meta.renames.get()
    service.policy = with_renames(service.written_policy, renames)
    service.renames = renames  # last, as `catch_up` takes it to mean that the policy is ready


def catch_up(service: Service) -> None:
    """Learn the renames that other replicas have followed, or a new name would be judged to be outside the policy."""
    if service.store.backend.shared:
        with service.store.read() as tx:
            is_behind = tx.meta.renames.get() != service.renames
        if is_behind:
            with service.store.write() as tx:
                apply_renames(service, tx)


class PolicyWatch:
    """A changed file takes effect. A broken one leaves the last good policy in force."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._seen: object = None

    def check(self) -> None:
        self._read_file()
        if self.service.store.backend.shared:
            catch_up(self.service)
            self._compare_with_replicas()

    def _compare_with_replicas(self) -> None:
        service, message = self.service, _differs(self.service).reason.message
        with service.store.read() as tx:
            differs, told = tx.meta.policy_digest.get() != service.written_policy.digest, tx.meta.policy_problem.get()
        if (differs and not told) or (told == message and not differs):
            with service.store.write() as tx:
                tx.meta.policy_problem.set(message if differs else None)

    def _read_file(self) -> None:
        path = self.service.settings.policy
        stamp = (stat.st_mtime_ns, stat.st_size, stat.st_ino) if path.exists() and (stat := path.stat()) else "absent"
        if stamp == self._seen:
            return
        problem = None
        try:
            policy = read_policy(path)
        except Refusal as refusal:
            problem = refusal.reason.message
            log.error("policy_refused", problem=problem)
        else:
            if policy != self.service.written_policy:
                adopt(self.service, policy)
                log.info("policy_loaded", policy_hash=policy.digest)
        with self.service.store.write() as tx:
            if tx.meta.policy_problem.get() != problem:
                tx.meta.policy_problem.set(problem)
                if problem:
                    tx.audit.append("policy", step="refuse", actor=SERVICE, problem=problem)
        self._seen = stamp


def with_renames(policy: Policy, renames: Mapping[str, str]) -> Policy:
    """Wherever the policy names a repository that has been renamed, its new name counts too."""

    def widened(table: Any) -> Any:
        added = [new for new, old in renames.items() if table.repos and matching(table.repos, old)]
        return table.model_copy(update={"repos": (*table.repos, *added)}) if added else table

    tables = {
        part: {name: widened(table) for name, table in getattr(policy, part).items()} for part in ("labels", "agents")
    }
    in_force: Policy = widened(policy).model_copy(update=tables)
    return in_force


def _entries(policy: Policy) -> Iterator[str]:
    """Each thing in the policy that can make a label count."""
    yield from (f"repo {pattern}" for pattern in policy.repos)
    yield from (f"approver {entry}" for entry in policy.approvers)
    if policy.delegation:
        yield f"delegation {policy.delegation.decision}"
    for label, rule in policy.labels.items():
        yield f"label {label}"
        yield from (f"label {label} {power}" for power in ("agents", "autonomy") if getattr(rule, power))
        yield from (f"label {label} repo {pattern}" for pattern in rule.repos or ("*",))
        yield from (f"label {label} approver {entry}" for entry in rule.approvers or ("*",))


class Since:
    """When the policy began to say each thing. Nothing counts from before the first run or the last restore."""

    def __init__(self, tx: Transaction, policy: Policy) -> None:
        self._times = tx.meta.policy_since.get()
        self._renames = tx.meta.renames.get()
        self._policy, self._now = policy, tx.now
        self.epoch: float = tx.meta.epoch.get() or tx.now

    def entry(self, name: str) -> float:
        return self._times.get(name, self._now)

    def label(self, label: str, repo: str) -> float:
        rule = self._policy.labels[label]
        names = (repo, self._renames.get(repo, repo))

        def earliest(prefix: str, patterns: tuple[str, ...]) -> float:
            return min(
                (self.entry(f"{prefix} {hit}") for name in names for hit in matching(patterns, name)), default=self._now
            )

        powers = [self.entry(f"label {label} {power}") for power in ("agents", "autonomy") if getattr(rule, power)]
        places = earliest("repo", self._policy.repos), earliest(f"label {label} repo", rule.repos or ("*",))
        return max(self.epoch, self.entry(f"label {label}"), *places, *powers)

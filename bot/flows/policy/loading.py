"""Loading the policy, and putting it in force."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import structlog

from bot.domain import refs
from bot.domain.authorization import labels
from bot.domain.errors import Kind, Refusal
from bot.domain.policy.history import History
from bot.domain.policy.model import Policy, matching, parse_policy
from bot.domain.roles import SERVICE
from bot.environment import bad_setting
from bot.files import read_text
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction
from bot.store.tables.jobs import Job
from bot.terminals.machines import Machines

SIZE_LIMIT = 1 << 20
log = structlog.get_logger()


def read_policy(path: Path) -> Policy:
    """Read the policy from its file, or refuse it."""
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
    if (
        store.backend.shared
        and in_force not in (None, policy.digest)
        and store.backend.others_serve(service.settings.state_dir)
    ):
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


def require_unchanged(service: Service, tx: Transaction, read_under: Policy) -> None:
    """Facts that were read under another policy than the one in force decide nothing."""
    require_current(service, tx)
    if read_under != service.policy:
        raise Busy("policy")


def _differs(service: Service) -> Refusal:
    message = f"The policy on {service.settings.hostname} is not the one in force on the other replicas."
    return Refusal(
        Kind.POLICY_MISMATCH, message, "Give every replica the same file. Until then this one sends nothing."
    )


def adopt(service: Service, policy: Policy) -> None:
    """Put a policy in force, once it is on record."""
    with service.store.write() as tx:
        if tx.meta.policy_digest.get() != policy.digest:
            history = history_of(tx).with_policy(policy, tx.now)
            tx.meta.policy_since.set(history.present)
            tx.meta.policy_ended.set(history.ended)
            tx.meta.policy_digest.set(policy.digest)
            tx.meta.pool_troubles.delete()  # the edit may be the fix
            granting = {"repos", "approvers", "labels", "delegation", "coordinator_writes"}
            summary = policy.model_dump(mode="json", include=granting)
            tx.audit.append("policy", step="load", actor=SERVICE, policy_hash=policy.digest, policy=summary)
            waiting = tx.handoffs.live_tasks() | {record.ref for record in tx.items.refused()}
            tx.jobs.add(*(Job("item", ref) for ref in waiting))
        if tx.meta.epoch.get() is None:
            tx.meta.epoch.set(tx.now)
        apply_renames(service, tx, policy)


def history_of(tx: Transaction) -> History:
    """Give the record of when each of the policy's grants began and ended."""
    return History(tx.meta.policy_since.get(), tx.meta.policy_ended.get())


def apply_renames(service: Service, tx: Transaction, policy: Policy | None = None) -> None:
    """When `tx` has committed, the policy counts with the renames that it holds."""
    renames = tx.meta.renames.get()
    tx.after_commit.append(lambda: _put_in_force(service, policy or service.written_policy, renames))


def _put_in_force(service: Service, policy: Policy, renames: dict[str, str]) -> None:
    old = service.written_policy
    if any(getattr(old, part) != getattr(policy, part) for part in ("machines", "agents", "pools", "harnesses")):
        # The old ones stay open, as a send may be using them. Their ssh connections end when they fall idle.
        settings = service.settings
        service.machines = Machines(
            policy,
            settings.state_dir,
            hostname=settings.hostname,
            own_paths=settings.list_own_paths(),
            clock=service.clock,
        )
    service.connection.delegated_labels = frozenset(policy.delegation.labels if policy.delegation else ())
    service.written_policy, service.policy = policy, with_renames(policy, renames)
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
        """Take up a change to the policy's file, or one that another replica has loaded."""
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

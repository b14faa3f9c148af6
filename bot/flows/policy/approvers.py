"""Who is an approver: by a login that is pinned to its numeric id, by a team, or by a role."""

from collections.abc import Callable
from functools import cache

from bot.domain import refs
from bot.domain.authorization.labels import Basis
from bot.domain.errors import Kind, Refusal
from bot.domain.items import Actor
from bot.domain.policy.model import ROLES
from bot.domain.roles import SERVICE
from bot.flows.policy.loading import history_of
from bot.flows.service import Service


class Approvers:
    """Who is an approver in one repository at one moment. Teams and roles are read afresh for each new instance."""

    def __init__(self, service: Service, repo: str) -> None:
        self.service, self.repo, self.policy = service, repo, service.policy
        with service.store.read() as tx:
            self._now = tx.now
            self._history, self._epoch = history_of(tx), tx.meta.epoch.get() or tx.now
            self._repo_names = repo, tx.meta.renames.get().get(repo, repo)
            self._pins = tx.meta.user_ids.get()
        self._is = cache(self._matches_entry)

    def basis(self, label: str, actor: Actor | None) -> Basis | None:
        """Give the policy's entry by which someone may approve with a label, and since when. None if they may not."""
        rule = self.policy.rule(label, self.repo)
        if not rule or not (general := self.general(actor)):
            return None
        assert actor
        if rule.approvers is not None and not any(self._is(entry, actor) for entry in rule.approvers):
            return None
        named = self._in_force_since(f"label {label} approver ", lambda entry: entry == "*" or self._is(entry, actor))
        since = max(general.since, named, self.label_since(label))
        return Basis(general.entry, since, self._in_force_since(f"label {label} autonomy"))

    def general(self, actor: Actor | None) -> Basis | None:
        """Give the entry of the policy's top-level list by which someone is an approver, and since when.

        A rule can only narrow that list.
        """
        if actor is None or actor.is_bot or not self.policy.covers(self.repo):
            return None
        entries = sorted(
            self.policy.approvers, key=lambda entry: (self._in_force_since(f"approver {entry}"), ":" in entry)
        )
        if not (found := next((entry for entry in entries if self._is(entry, actor)), None)):
            return None
        return Basis(found, max(self._epoch, self._in_force_since("approver ", lambda entry: self._is(entry, actor))))

    def of_any_rule(self, actor: Actor | None) -> Basis | None:
        """Give the oldest basis on which someone may approve with any label, if there is one."""
        bases = [basis for label in self.policy.labels if (basis := self.basis(label, actor))]
        return min(bases, key=lambda basis: basis.since, default=None)

    def _in_force_since(self, prefix: str, *allows: Callable[[str], object]) -> float:
        """Give the time since which the policy has had a matching entry.

        An entry that is not on record, since the policy is changing this moment, counts from now.
        """
        return min(self._history.since(prefix, *allows), self._now)

    def label_since(self, label: str) -> float:
        """Give the time from which a label counts in this repository."""
        has_agents = bool(self.policy.labels[label].agents)
        return max(
            self._epoch, min(self._history.label_since(label, self._repo_names, has_agents=has_agents), self._now)
        )

    def _matches_entry(self, entry: str, actor: Actor) -> bool:
        kind, _, name = entry.rpartition(":")
        if kind == "team":
            org, _, team = name.partition("/")
            return self.service.reads.in_team(self.repo, org, team, actor.login)
        if kind == "role":
            return self.has_role(actor, name)
        if name not in self._pins and actor.login.lower() == name:
            self._pins[name] = pin(self.service, name, actor.id)
        return self._pins.get(name) == actor.id

    def has_role(self, actor: Actor, wanted: str) -> bool:
        """Tell whether someone has a role in the repository.

        A built-in role includes those above it. A custom role counts by its name, and as its base permission.
        """
        role, permission = self.service.reads.role(self.repo, actor.login)
        held = role.lower() if role.lower() in ROLES else permission
        return role.lower() == wanted or (
            wanted in ROLES and held in ROLES and ROLES.index(held) >= ROLES.index(wanted)
        )

    def delegation(self) -> Basis | None:
        """Give the policy's delegation, while its decision is an approver's comment that nobody has edited."""
        if not (delegation := self.policy.delegation):
            return None
        item, comment_id = refs.parse_comment(delegation.decision)
        try:
            decision = self.service.reads.comment(refs.repo_of(item), comment_id)
        except Refusal as refusal:
            if refusal.kind == Kind.NOT_FOUND:
                return None
            raise
        there = Approvers(self.service, refs.repo_of(item))
        approves = there.general(decision.author) and all(
            self.basis(label, decision.author) for label in delegation.labels if self.policy.rule(label, self.repo)
        )
        if decision.edited or decision.via_app or not approves:
            return None
        since = [self.label_since(label) for label in delegation.labels if self.policy.rule(label, self.repo)]
        return Basis(
            f"delegation:{delegation.decision}",
            max([self._in_force_since(f"delegation {delegation.decision}"), *since]),
        )


def pin(service: Service, login: str, user_id: int) -> int:
    """Tie a login to a numeric id, and give the id that it is tied to.

    The first id seen for a login stays, so that whoever takes over the name inherits nothing.
    """
    with service.store.write() as tx:
        pins = tx.meta.user_ids.get()
        if login not in pins:
            pins[login] = user_id
            tx.meta.user_ids.set(pins)
            tx.audit.append("policy", step="pin", actor=SERVICE, login=login, user_id=user_id)
        return pins[login]

"""`policy check`: who can do what, and what a candidate policy would change. It writes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from bot.domain import refs
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.operations import results
from bot.domain.policy import actions, grants
from bot.domain.policy.grants import Grant, Grants, People
from bot.domain.policy.model import Policy, matching, parse_policy
from bot.flows.policy import membership
from bot.flows.policy.loading import with_renames
from bot.flows.policy.pool_risks import describe_pool_risks
from bot.flows.service import Service
from bot.store.tables.handoffs import Filter


def answer(service: Service, text: str | None) -> results.PolicyCheck:
    """Say what a policy would change, and which waiting work would lose its authority under it."""
    written = service.written_policy if text is None else parse_policy(text, "The file")
    in_force, candidate = service.policy, with_renames(written, service.renames)
    directory = _Directory(service)
    with service.store.read() as tx:
        live, token_logins = tx.handoffs.newest(Filter(live=True), None), tx.tokens.logins()
    after = directory.grants(candidate)
    found: results.PolicyCheck = {
        "grants": [_row(grant) for grant in after.values()],
        "notes": [
            *directory.notes(candidate),
            *_delegation(candidate),
            *describe_pool_risks(service, candidate),
            *_missing_pools(candidate, live),
        ],
    }
    if text is None:
        return found
    before = directory.grants(in_force)
    found["changes"] = [
        {"repo": repo, "label": label, "change": said} for repo, label, said in grants.changes(before, after)
    ]
    found["other_changes"] = grants.other_changes(service.written_policy, written)
    found["would_lose_authority"] = [
        {"handoff_id": each.id, "task_ref": each.task, "state": each.state, "agent": each.agent, "why": why}
        for each in live
        if (why := _lack(each, candidate, after, token_logins)) and not _lack(each, in_force, before, token_logins)
    ]
    return found


def _row(grant: Grant) -> results.Grant:
    lists = grant.lists
    return {
        "repo": grant.repo,
        "label": grant.label,
        "approvers": lists["approvers"],
        "agents": lists["agents"],
        "allowed_actions": lists["allowed_actions"],
        "options": grant.options,
    }


def _missing_pools(policy: Policy, live: Iterable[Handoff]) -> Iterator[str]:
    begun = Counter(each.window.pool for each in live if each.window and each.written)
    for pool in sorted(begun.keys() - policy.pools.keys()):
        yield (
            f"There is no [pools.{pool}], in which {begun[pool]} handoff(s) are under way. An open window goes on, "
            "but work whose window is closed cannot be resumed, and calls its owner."
        )


def _delegation(policy: Policy) -> Iterator[str]:
    if delegation := policy.delegation:
        yield f"The coordinator role may also add {', '.join(delegation.labels)}, as decided in {delegation.decision}"


class _Directory:
    """GitHub's repositories and people, each read once for both policies."""

    def __init__(self, service: Service) -> None:
        self._reads = reads = service.reads
        self._repos = sorted(found.name for found in reads.repositories())
        self._collaborators, self._members = cache(reads.collaborators), cache(self._read_members)
        with service.store.read() as tx:
            self._pins = tx.meta.user_ids.get()

    def grants(self, policy: Policy) -> Grants:
        found = {}
        for repo in filter(policy.covers, self._repos):
            general = self._people(policy.approvers, repo)
            for label in policy.labels:
                if rule := policy.rule(label, repo):
                    named = general if rule.approvers is None else self._people(rule.approvers, repo)
                    people = {id_: login for id_, login in general.items() if id_ in named}
                    found[repo, label] = Grant(repo, label, people, rule)
        return found

    def notes(self, policy: Policy) -> Iterator[str]:
        """What the policy names in vain."""
        for pattern in policy.repos:
            if not any(matching((pattern,), repo) for repo in self._repos):
                yield f"The App is installed on no repository named {pattern}."
        covered = list(filter(policy.covers, self._repos))
        for entry in policy.approvers if covered else ():
            if not any(self._people([entry], repo) for repo in covered):
                yield f"{entry} stands for nobody whom the App can see."

    def _people(self, entries: Iterable[str], repo: str) -> People:
        people: dict[int, str] = {}
        for entry in entries:
            kind, _, name = entry.rpartition(":")
            if kind == "role":
                holders = (
                    who for who, role, base in self._collaborators(repo) if grants.role_includes(role, base, name)
                )
                people |= {who.id: who.login for who in holders if not who.is_bot}
            else:  # one installation, and so one answer, serves all the repositories of an account
                account = f"{repo.partition('/')[0]}/"
                people |= self._members(entry, next(each for each in self._repos if each.startswith(account)))
        return people

    def _read_members(self, entry: str, repo: str) -> People:
        if entry.startswith("team:"):
            org, _, team = entry.removeprefix("team:").partition("/")
            return {who.id: who.login for who in self._reads.team_members(repo, org, team) if not who.is_bot}
        user = self._reads.user(repo, entry)
        if entry in self._pins and (not user or user.id != self._pins[entry]):
            return {self._pins[entry]: f"the former {entry} (id {self._pins[entry]})"}
        return {user.id: user.login} if user and not user.is_bot else {}


def _lack(handoff: Handoff, policy: Policy, granted: Grants, token_logins: Mapping[str, str]) -> str | None:
    """What this policy would hold against the approval that the handoff rests on."""
    if not (approval := handoff.approval):
        return None
    others = membership.people_behind(handoff, token_logins)
    for repo in (refs.repo_of(approval.item), refs.repo_of(handoff.task)):
        if not (grant := granted.get((repo, approval.label))):
            return f"{approval.label} would not authorize in {repo}."
        if not approval.delegated and approval.labeled_by.id not in grant.people:
            return f"{approval.labeled_by.login}, who labelled it, would not be an approver there."
        if departed := others - {login.lower() for login in grant.people.values()}:
            return f"It rests on the word of {min(departed)}, who would not be an approver there."
    rule, brief = policy.labels[approval.label], handoff.brief
    if approval.delegated and approval.label not in (policy.delegation.labels if policy.delegation else ()):
        return f"{approval.label} would not be delegated."
    allowed = rule.then.allowed_actions if brief.review and rule.then else rule.allowed_actions
    if extra := actions.beyond(brief.allowed_actions, allowed):
        return f"Its brief allows {', '.join(extra)}, and {approval.label} would not."
    if approval.covered_by == "autonomy" and not (rule.autonomy and handoff.agent in rule.agents):
        return f"{approval.label} would not grant autonomy for {handoff.agent}."
    if handoff.state in UNSENT and not handoff.agent and not rule.candidates(brief.only_agent, brief.verifier):
        return f"{approval.label} would name no agent that may take it."
    return None

"""What GitHub shows of a handoff's work: its pull requests, their checks, and what the agent did besides."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.evidence import authorship, sent_back, verdict
from bot.domain.handoffs import stacked_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.stack import Stack
from bot.domain.handoffs.work import Evidence, Violation
from bot.domain.items import Item, PullRequest
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.domain.values import iso
from bot.flows.handoffs import footings, transitions
from bot.flows.items import agents_pulls
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction

_NEEDLESS = Reason(Kind.INVALID_STATE, "What it was to ask for is no longer needed.", "Nothing is to be done.")


@dataclass(frozen=True)
class Findings:
    own: Sequence[PullRequest]  # the agent's, which close the item
    pulls: Sequence[PullRequest]  # those, and the ones that it cites
    missing: Sequence[str]
    violations: Sequence[Violation]
    unchecked: Sequence[str]
    abandoned: Sequence[PullRequest]  # those that it had, if all were closed unmerged
    stack: Stack | None


def examine(service: Service, handoff: Handoff, item: Item, siblings: Sequence[Handoff]) -> Findings:
    """Read from GitHub what has become of a handoff's pull requests, and what its agent did there."""
    approvers = Approvers(service, repo_of(handoff.task))
    closing = service.reads.pulls_closing(handoff.task)
    sent = (other for other in siblings if other.written and not other.is_part)
    newest = max(sent, key=lambda other: other.written[0].at, default=handoff)
    known = {pull.ref for pull in handoff.work.pulls}
    possible = (pull for pull in closing if handoff.written and (newest.id == handoff.id or pull.ref in known))
    offered = [pull for pull in possible if authorship.is_offered(handoff, pull)]
    own = [pull for pull in offered if agents_pulls.is_agents(service, approvers, handoff, pull)]
    pulls, missing = {pull.ref: pull for pull in own}, []
    cited = verdict.citations(handoff.work.evidence.source_refs if handoff.work.evidence else (), handoff.task)
    for ref in cited.pulls:
        if pull := next((pull for pull in closing if pull.ref == ref), None) or _pull(service, ref):
            pulls[pull.ref] = pull
        else:
            missing.append(f"{ref} is not a pull request in one of the policy's repositories")
    dropped = {
        pull.ref: pull for pull in (*closing, *pulls.values()) if pull.ref in known | pulls.keys() and pull.is_dropped
    }
    if kept := {ref: pull for ref, pull in pulls.items() if ref not in dropped}:  # another has taken its place
        pulls, dropped = kept, {}
    pulls = _judge_by_trunk(service, handoff, pulls | dropped)
    missing += [fault for pull in pulls.values() for fault in verdict.pull_faults(pull, handoff.task)]
    absent = [(repo, sha) for repo, sha in cited.commits if not _commit_exists(service, handoff, repo, sha)]
    missing += [f"commit {sha} does not exist in {repo}" for repo, sha in absent]
    parties = [handoff, *handoff.parts_among(siblings)]
    acts = (act for party in parties for act in _violations(service, approvers, party, item, closing))
    others = [pull for pull in offered if pull.ref not in pulls]
    unchecked = authorship.unchecked(handoff, service.policy, others) if offered or handoff.work.evidence else []
    stack = footings.read_stack(service, handoff, list(pulls.values()))
    will_open_another = stack and any(pull.lost_its_base for pull in dropped.values())
    abandoned = [] if will_open_another else list(dropped.values())
    return Findings(own, list(pulls.values()), missing, list(dict.fromkeys(acts)), unchecked, abandoned, stack)


def _judge_by_trunk(service: Service, handoff: Handoff, pulls: dict[str, PullRequest]) -> dict[str, PullRequest]:
    """Let the checks that the trunk requires decide on stacked work, as far as they run there."""
    trunk = handoff.stack.footing.trunk if handoff.stack else None
    stacked = [pull for pull in pulls.values() if trunk and pull.base != trunk and pull.checks and not pull.required]
    required = service.reads.required_checks(repo_of(handoff.task), trunk) if trunk and stacked else []
    for pull in stacked:
        running = tuple(name for name in required if any(check.name == name for check in pull.checks))
        pulls[pull.ref] = pull.model_copy(update={"required": running})
    return pulls


def _pull(service: Service, ref: str) -> PullRequest | None:
    try:
        return service.reads.pull(ref) if service.policy.covers(repo_of(ref)) else None
    except Refusal as refusal:
        if refusal.kind == Kind.NOT_FOUND:
            return None
        raise


def _commit_exists(service: Service, handoff: Handoff, repo: str, sha: str) -> bool:
    """On GitHub, or in the agent's checkout, as an agent need not push."""
    if service.policy.covers(repo) and service.reads.commit_exists(repo, sha):
        return True
    found = agents_pulls.checkout(service, handoff) if repo == repo_of(handoff.task) else None
    return bool(found and found[0].has_commit(found[1], sha))


def _violations(
    service: Service, approvers: Approvers, handoff: Handoff, item: Item, pulls: Sequence[PullRequest]
) -> list[Violation]:
    if not handoff.written or not (login := authorship.login_of(service.policy, handoff)):
        return []
    if login not in logins.of_agents(service, handoff.agent):
        return []  # its work appears under that login, but what was done there without its guard is a person's act
    actors = [*(event.actor for event in item.events), *(pull.merged_by for pull in pulls)]
    actor = next((actor for actor in actors if actor and actor.login.lower() == login), None)
    return verdict.violations(handoff, item, pulls, login, shared=bool(approvers.general(actor))) if actor else []


def _moves(pulls: Sequence[PullRequest]) -> set[tuple[str, str]]:
    untried = {(pull.ref, "untried") for pull in pulls if pull.is_open and pull.conflicts is None}
    return {(pull.ref, pull.head) for pull in pulls} | untried


def apply(service: Service, tx: Transaction, handoff: Handoff, findings: Findings) -> None:
    """Store those findings, and take the step that follows from them."""
    before = handoff.clone()
    if _moves(findings.pulls) - _moves(handoff.work.pulls):
        handoff.work.pulls_changed_at = tx.now
    _note_ready_time(tx, handoff, findings.pulls)
    # Other people's text is not kept.
    handoff.work.pulls = [pull.model_copy(update={"reviews": ()}) for pull in findings.pulls]
    _store_stack(handoff, findings.stack)
    handoff.work.missing = [*findings.missing, *filter(None, [stacked_work.landing_fault(handoff)])]
    handoff.work.unchecked = list(findings.unchecked)
    if new := [violation for violation in findings.violations if violation not in handoff.work.violations]:
        handoff.work.violations = [*handoff.work.violations, *new]
    for violation in new:
        act = {"action": violation.action, "login": violation.login, "time": iso(violation.at)}
        transitions.record(tx, handoff, violation.kind, SERVICE, **act)
    if needless := sent_back.needless_follow_up(handoff):
        needless.was_needless = True
        transitions.drop_follow_up(service, tx, handoff, needless, _NEEDLESS)
    done = [pull for pull in findings.own if authorship.is_finished(handoff, pull)]
    if done and handoff.awaits_evidence and not handoff.in_flight:
        earlier = handoff.work.evidence or Evidence()
        cited = tuple(dict.fromkeys((*earlier.source_refs, *(pull.url for pull in done))))
        handoff.work.evidence = earlier.model_copy(update={"source_refs": cited, "reported": False})
        handoff.messages.settle()
        transitions.take(service, tx, handoff, "evidence", evidence=handoff.work.evidence.model_dump(mode="json"))
    elif handoff != before:
        transitions.save(service, tx, handoff)


def _store_stack(handoff: Handoff, stack: Stack | None) -> None:
    """Keep a reading of its stack. An owner's word that came while GitHub was read is not lost."""
    if stack and handoff.stack:
        is_released = stack.is_released or (handoff.stack.is_released and stack.is_in_trouble)
        handoff.stack = stack.model_copy(update={"is_released": is_released})


def _note_ready_time(tx: Transaction, handoff: Handoff, pulls: Sequence[PullRequest]) -> None:
    """Note when its pull request was first ready. For one that an earlier release saw so, only later words count."""
    ready = [pull.ready_at for pull in pulls if not pull.is_draft]
    if ready and handoff.work.ready_at is None and handoff.written:
        was_known = any(not pull.is_draft for pull in handoff.work.pulls)
        handoff.work.ready_at = tx.now if was_known else max(min(ready), handoff.written[0].at)

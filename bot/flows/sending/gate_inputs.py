"""All that the gate judges: what GitHub and the machines say, and then what the store says."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from bot.domain.agents import Sighting
from bot.domain.authorization import approvals
from bot.domain.authorization.agent_checks import Candidate, PoolPlace, pool_is_gone, pool_is_paused, starting
from bot.domain.authorization.gate import Facts
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import SendRequest
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.items import PullRequest
from bot.domain.policy.model import Rule
from bot.domain.posts import comments
from bot.domain.posts.write import draft_key
from bot.domain.roles import login_in
from bot.flows.agents import lookup
from bot.flows.agents.kinds import Agent
from bot.flows.handoffs import dependencies
from bot.flows.handoffs.dependencies import OnGitHub
from bot.flows.items import written
from bot.flows.items.reading import read_item
from bot.flows.passkeys import addresses, enrolment
from bot.flows.policy import loading, logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction

FRESH = 3  # seconds for which a reading of GitHub counts as just made


@dataclass(frozen=True)
class ExternalFacts:
    """What was read outside the store."""

    request: SendRequest
    task: ItemSnapshot
    authority: ItemSnapshot
    label: str | None
    rests_on: Set[str]  # as the handoff said then
    departed: Set[str]  # those of them who are no longer approvers
    agents: Mapping[str, Agent] = field(default_factory=dict)
    candidates: Sequence[Candidate] = ()  # what the machines say of those agents
    follow_up_id: str | None = None  # the one that was next, and
    words_stand: bool = True  # whether the comments that it quotes are unchanged
    pulls: Sequence[PullRequest] = ()
    needs_passkey: bool = False
    dependencies: OnGitHub = field(default_factory=OnGitHub)

    @property
    def rule(self) -> Rule | None:
        """The policy's rule for the label in the task's repository, if there is one."""
        return self.task.policy.rule(self.label, self.task.repo) if self.label else None


def read_authority(
    service: Service, handoff: Handoff, request: SendRequest, reading: ItemSnapshot | None = None
) -> ExternalFacts:
    """Read from GitHub all that `gate.lacks_authority` needs. `reading` saves a request if it has just been made."""
    is_fresh = reading and reading.item.ref == handoff.task and service.now() - reading.now < FRESH
    task = reading if reading and is_fresh else read_item(service, handoff.task)
    approval = handoff.approval
    item = request.item or (approval.item if approval else handoff.task)
    authority = task if item in (handoff.task, task.item.ref) else read_item(service, item)
    label = request.label or (
        approval.label if approval and not request.item else approvals.best_label(authority, handoff)
    )
    if label and authority is not task and (events := authority.item.label_events(label)):
        actor = events[-1].actor
        if actor and (basis := Approvers(service, task.repo).basis(label, actor)):
            task = replace(task, approvers={**task.approvers, (label, actor.id): basis})
    return ExternalFacts(
        request, task, authority, label, handoff.rests_on, departed_approvers(service, handoff.rests_on, task, label)
    )


def departed_approvers(service: Service, names: Set[str], task: ItemSnapshot, label: str | None) -> set[str]:
    """Give those of these callers who acted on GitHub, and are no longer approvers of the label."""
    logins = {name: login for name in names if (login := login_in(name))}
    if not logins or not label:
        return set()
    approvers = Approvers(service, task.repo)
    seen = {comment.author.login: comment.author for comment in task.item.comments if comment.author}
    return {
        name
        for name, login in logins.items()
        if not approvers.basis(label, seen.get(login) or service.reads.user(task.repo, login))
    }


def read_external(
    service: Service, handoff: Handoff, request: SendRequest, reading: ItemSnapshot | None = None
) -> ExternalFacts:
    """Read all that the gate needs from GitHub and the machines. This is not for use within a transaction."""
    external = read_authority(service, handoff, request, reading)
    brief, rule = handoff.brief, external.rule
    of_rule = rule.candidates(brief.only_agent, brief.verifier) if rule else []
    if signature := handoff.signature:  # an agent that the rule has gained since was not signed for
        of_rule = [name for name in of_rule if name in signature.agents] or of_rule
    agents, candidates = _ask_agents(service, handoff, request, rule, of_rule)
    next_words = handoff.follow_up.sources if handoff.follow_up and not request.resend else ()
    pulls = service.reads.pulls_closing(external.task.item.ref) if "merge" in brief.allowed_actions else []
    told = dependencies.read(service, handoff, has_links=external.task.item.has_blockers)
    return replace(
        external,
        agents=agents,
        candidates=candidates,
        words_stand=written.stands(service, next_words, external.task.item),
        follow_up_id=handoff.follow_up.id if handoff.follow_up else None,
        pulls=pulls,
        dependencies=told,
        needs_passkey=logins.needs_passkey(service, external.task.repo, rule) or _may_be_an_agents(handoff, rule),
    )


def _may_be_an_agents(handoff: Handoff, rule: Rule | None) -> bool:
    """Tell whether its label came while an agent shared an approver's login. It then needs a passkey for good.

    So does a message that has been signed, or it would go although its passkey was removed.
    """
    was_unsigned = any(check.name == "passkey" and check.ok is False for check in handoff.at_gate.checks)
    brief_has_waited = handoff.state in UNSENT and (was_unsigned or handoff.signature is not None)
    follow_up_has_waited = handoff.follow_up is not None and handoff.follow_up.signature is not None
    return (brief_has_waited or follow_up_has_waited) and not (rule and rule.passkey is not None)


def _ask_agents(
    service: Service, handoff: Handoff, request: SendRequest, rule: Rule | None, of_rule: Sequence[str]
) -> tuple[dict[str, Agent], list[Candidate]]:
    """Find the agents that the handoff's next message could go to, and ask their machines about them."""
    window = handoff.window if handoff.window and handoff.window.agent == handoff.agent else None
    if window and window.is_active and handoff.state in UNSENT and window.pool not in (handoff.draft.agent, *of_rule):
        message = f"The label's rule no longer names the pool `{window.pool}`."
        return {}, [Candidate(window.agent, Reason(Kind.AGENT_NOT_FOUND, message, "It goes to another agent."))]
    if window and not window.is_active and window.pool not in service.policy.pools:
        return {}, [Candidate(window.pool, pool_is_gone(window.pool, handoff.id))]
    if window and not window.is_active:
        agents = [lookup.agent_named(service, window.pool)]
    elif handoff.agent:
        agents = [lookup.agent_of(service, handoff)]
    else:
        agents = [lookup.agent_named(service, name) for name in of_rule]
    agents = [agent for agent in agents if request.agent in (None, agent.name)]
    fresh = bool(rule and rule.fresh) and not handoff.follow_up and not handoff.is_round and not handoff.window
    candidates = lookup.candidates(agents, fresh=fresh)
    if window and window.worktree:  # its work lies there, whatever the pool's checkouts are now
        candidates = [replace(candidate, repos=()) for candidate in candidates]
    return {agent.name: agent for agent in agents}, candidates


def facts_of(service: Service, tx: Transaction, handoff: Handoff, external: ExternalFacts) -> Facts:
    """Join what was read outside the store with what the store says now, as the facts that the gate judges.

    Raises `Busy` if the handoff has changed in a way that the reading does not cover.
    """
    for snapshot in (external.task, external.authority):
        loading.require_unchanged(service, tx, snapshot.policy)
    if not handoff.rests_on <= external.rests_on | {external.request.by}:
        raise Busy(f"handoff:{handoff.id}")  # someone acted on it meanwhile, and has yet to be checked
    if external.agents and external.follow_up_id != (handoff.follow_up and handoff.follow_up.id):
        raise Busy(f"handoff:{handoff.id}")
    request = external.request
    task = _refresh_snapshot(tx, external.task)
    authority = task if external.authority is external.task else _refresh_snapshot(tx, external.authority)
    barred = implementers(tx, handoff.task, external.pulls) if "merge" in handoff.brief.allowed_actions else set()
    draft_comment = tx.writes.find(draft_key(handoff.id)) if handoff.confirm_target else None
    may_stack = external.rule is not None and external.rule.stack
    stack, pending = dependencies.plan_start(tx, handoff, external.dependencies, may_stack=may_stack)
    return Facts(
        handoff=handoff,
        label=external.label,
        approval=approvals.find_claimed_approval(handoff, authority, external.label, request, tx.now),
        authority=authority,
        task=task,
        candidates=[
            _add_pool_place(
                service, tx, handoff, _add_duties(tx, handoff, candidate, barred, request), len(external.candidates)
            )
            for candidate in external.candidates
        ],
        follow_up=handoff.last_follow_up if request.resend else handoff.follow_up,
        request=request,
        siblings=[other for other in tx.handoffs.of_task(handoff.task) if other.id != handoff.id],
        pending_dependencies=pending,
        cycle=dependencies.cycle(tx, handoff, pending),
        stack=stack,
        pulls=external.pulls,
        departed=external.departed | revoked_tokens(tx, handoff.rests_on),
        draft_comment_intact=not handoff.confirm_target
        or handoff.state not in UNSENT
        or comments.shows_draft(task.item, draft_comment, handoff),
        words_stand=external.words_stand,
        audit_fault=tx.meta.audit_fault.get(),
        signing_url=addresses.signing_url(tx, service.settings) if external.needs_passkey else None,
        passkeys={each.name for each in enrolment.standing(tx)} if external.needs_passkey else set(),
        paused=tx.meta.paused_at.get() is not None,
        dry_run=service.dry_run,
    )


def revoked_tokens(tx: Transaction, names: Set[str]) -> Set[str]:
    """Give those of these callers whose token is revoked."""
    tokens = [token for token in tx.tokens.all() if token.name in names] if names else []
    return {token.name for token in tokens} - {token.name for token in tokens if token.revoked_at is None}


def _refresh_snapshot(tx: Transaction, snapshot: ItemSnapshot) -> ItemSnapshot:
    """Bring a reading up to date with the item's record and its label notices.

    A withdrawal that was reported after GitHub was read still stops the send.
    """
    ref = snapshot.item.ref
    return replace(snapshot, record=tx.items.get(ref), notices=[*snapshot.notices, *tx.jobs.notices(ref)])


def implementers(tx: Transaction, task: str, pulls: Sequence[PullRequest]) -> set[str | None]:
    """Give the agents that have had a brief to work on the task. An issue and its pull requests are one task."""
    same_task = {task, *(ref for pull in pulls for ref in (pull.ref, *pull.closes))}
    sent = (other for ref in same_task for other in tx.handoffs.of_task(ref) if other.reached_agent)
    workers = [other for other in sent if not other.brief.review and "merge" not in other.brief.allowed_actions]
    return {other.agent for other in workers}


def _add_duties(
    tx: Transaction, handoff: Handoff, candidate: Candidate, barred: set[str | None], request: SendRequest
) -> Candidate:
    own = (handoff.id, handoff.brief.parent if handoff.is_round else None)
    held = tx.handoffs.holding(candidate.sighting.session) if isinstance(candidate.sighting, Sighting) else []
    holding = [other for other in held if other not in own]
    has_the_agent = len(holding) < len(held)
    ahead = not has_the_agent and request.way != "direct" and tx.queues.is_behind(handoff, candidate.name)
    return replace(candidate, holding=holding, ahead=ahead, implemented=candidate.name in barred)


def _add_pool_place(service: Service, tx: Transaction, handoff: Handoff, candidate: Candidate, of: int) -> Candidate:
    """Add to a candidate how its pool stands: its window's start, or whether there is a place.

    `of` counts the candidates. A handoff that has its place already, or is a round of one that has, needs none.
    """
    pool = service.policy.pool_of(candidate.name)
    name = candidate.name.partition("/")[0]
    window = (
        handoff.window
        if handoff.window and (handoff.window.pool == name or handoff.window.stage not in ("closed", "done"))
        else None
    )
    is_vacancy = candidate.sighting is None
    if isinstance(candidate.sighting, Reason) and not (window and window.stage in ("starting", "launched", "closing")):
        return candidate
    trouble = tx.meta.pool_troubles.get().get(name) if pool else None
    if window and trouble and window.stage == "closing":  # which lasts while its machine is away
        return replace(candidate, name=window.agent, sighting=pool_is_paused(name, trouble.reason))
    if window and window.stage not in (("closed", "done") if is_vacancy else ("open",)):
        return replace(candidate, name=window.agent, sighting=starting(window.agent))
    if not pool or handoff.takes_place or not (window or is_vacancy):
        return candidate
    at_work = [other for other in tx.handoffs.in_pool(name) if other.takes_place]
    place = PoolPlace(
        name,
        is_free=len(at_work) < pool.size,
        ahead=tx.queues.is_behind(handoff, name),
        trouble=trouble.reason if trouble else None,
        limited=of > 1 and any(other.waits_on(WaitKind.WORKER_UNAVAILABLE) for other in at_work),
    )
    return replace(candidate, place=place)

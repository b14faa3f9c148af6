"""Collecting what the guard's rules go by: the handoff of a window, and what GitHub says about an act."""

from dataclasses import replace

from bot.domain.errors import Kind, Refusal
from bot.domain.guard import rules
from bot.domain.guard.rules import Facts, Grant
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations.guarding import Act
from bot.domain.refs import item_ref, number_of, repo_of
from bot.domain.roles import Caller
from bot.flows.service import Service
from bot.store.database import Transaction

_TARGET_TYPES = ("Repository", "Issue", "PullRequest")


def find_handoff(tx: Transaction, guard: Caller) -> Handoff:
    """Return the handoff whose window this guard belongs to, which may have ended."""
    pool = (guard.agent or "").partition("/")[0]
    for handoff in tx.handoffs.live_of_agent(guard.agent or "") or tx.handoffs.in_pool(pool):
        if handoff.window and handoff.window.agent == guard.agent:
            return handoff
    raise Refusal(Kind.UNAUTHORIZED, "This guard's handoff has ended.", "Stop working on it.")


def has_branch_in_fork(service: Service, handoff: Handoff) -> bool:
    """Tell whether the handoff goes on with a fork's pull request, whose branch could have any name."""
    brief = handoff.brief
    is_item_a_pull = bool(brief.branch) and not brief.base
    if not brief.continues and not is_item_a_pull:
        return False
    pull = brief.continues.pull if brief.continues else handoff.task
    head = service.reads.for_guard.read_pull_head(pull)
    return not head or head.is_from_fork or repo_of(pull) != repo_of(handoff.task)


def resolve_act(service: Service, handoff: Handoff, act: Act) -> Act:
    """Return the act with names in place of node ids. A target that cannot be told is left in no repository."""
    repo = repo_of(handoff.task)
    if not act.node:
        return replace(act, repo=act.repo or repo)
    nodes = service.reads.for_guard.read_nodes(repo, [act.node, *act.label_nodes])
    if not nodes:
        return replace(act, repo="")
    target, *labels = nodes
    if target.type not in _TARGET_TYPES or any(label.type != "Label" or label.repo != repo for label in labels):
        return replace(act, repo="")
    return replace(act, repo=target.repo, number=target.number, labels=tuple(label.name for label in labels))


def read_facts(service: Service, handoff: Handoff, grant: Grant, act: Act) -> Facts:
    """Ask GitHub what the rule for this act needs to know, and no more."""
    if act.repo != grant.repo:
        return Facts()
    if act.action == "open_pull":
        return Facts(open_pull=_find_open_pull(service, handoff))
    targets = rules.RULES[act.action].targets
    if not act.number or "own pull request" not in targets or (act.number == grant.item and "item" in targets):
        return Facts()
    head = service.reads.for_guard.read_pull_head(item_ref(act.repo, act.number))
    return Facts(target_branch=head.branch if head and not head.is_from_fork else "")


def _find_open_pull(service: Service, handoff: Handoff) -> int | None:
    with service.store.read() as tx:
        opened = tx.meta.guard_acts.of(handoff.task).get().opened
    known = [pull for pull, handoff_id in opened.items() if handoff_id == handoff.id][-1:]
    if handoff.brief.continues:
        known.append(handoff.brief.continues.pull)
    elif handoff.brief.branch and not handoff.brief.base:
        known.append(handoff.task)
    for pull in known:
        head = service.reads.for_guard.read_pull_head(pull)
        if head and head.state == "open":
            return number_of(pull)
    return None

"""Reading what stacked work stands on now, and where its own merged pull request has got to."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from bot.domain.handoffs import moves, stack_choice, stacked_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.stack import Base, Footing, Stack
from bot.domain.items import PullRequest
from bot.domain.refs import repo_of
from bot.flows.handoffs import dependencies
from bot.flows.service import Service


class _Work(NamedTuple):
    """A handoff as it is stored, and its pull request as GitHub shows it now."""

    handoff: Handoff
    pull: PullRequest | None


def read_stack(service: Service, handoff: Handoff, pulls: Sequence[PullRequest]) -> Stack | None:
    """Give a handoff's stack as it is now. `pulls` are its own, which were read before, so they are never the newer.

    This is not for use within a transaction.
    """
    if not handoff.stack:
        return None
    stack = handoff.stack.model_copy()
    pull = _choose_pull(pulls)
    if pull and pull.merged_at:
        stack.footing = _find_footing(stack.footing, _follow_merges(service, _Work(handoff, pull)))
        return stack
    if base := stack.footing.base:
        found = _find_footing(stack.footing, _follow_merges(service, _read_work(service, base)))
        stack.footing = _judge_change(service, handoff, stack, found)
    elif stack.is_followed and pull and pull.is_open and pull.base == stack.footing.trunk:
        return stack  # nothing is beneath it any more
    contained = _find_contained_commit(service, handoff, stack, pull) if pull else None
    stack.built_on = contained or stack.built_on
    stack.can_rebase = not pull or (contained is not None and not pull.has_merge_commits)
    if stack.footing.state == "firm":
        stack.is_followed = _is_followed(handoff, stack.footing, pull, contained if pull else stack.built_on)
    stack.is_released = stack.is_released and not stack.is_settled
    return stack


def _choose_pull(pulls: Sequence[PullRequest]) -> PullRequest | None:
    return max(pulls, key=lambda pull: (pull.is_open, bool(pull.merged_at), pull.created_at), default=None)


def _read_work(service: Service, base: Base) -> _Work | None:
    """Find what has become of a base. A retry or a new label takes its place, unless it was merged as it should be."""
    with service.store.read() as tx:
        line = dependencies.find_named_handoffs(tx, base.handoff_id)
    if not line:
        return None
    merged = (each for each in line if stacked_work.is_merged(each))
    handoff = next(
        (each for each in merged if each.state is State.VERIFIED or not stacked_work.trouble(each)), line[-1]
    )
    earlier = [pull for each in line for pull in each.work.pulls if not pull.merged_at]
    pull = _choose_pull(handoff.work.pulls or earlier)
    return _Work(handoff, pull if not pull or pull.merged_at else service.reads.pull(pull.ref))


def _follow_merges(service: Service, work: _Work | None) -> _Work | None:
    """Follow work that was merged into a branch beneath it to the pull request that carries it now, if one does."""
    while work and work.pull and work.pull.merged_at and (stack := work.handoff.stack):
        if work.handoff.state is State.VERIFIED:
            return work
        into, commit = work.pull.base, work.pull.merge_commit
        lower = next((base for base in (stack.footing.base, *stack.below) if base and base.branch == into), None)
        if not lower:
            return work if into in (stack.footing.trunk, stack.first.trunk) else None
        work = _read_work(service, lower)
        if not work or not _carries(service, work, commit):
            return None
    return work


def _carries(service: Service, work: _Work, commit: str) -> bool:
    """Tell whether a pull request has a commit, or had it before a move that Coordinator asked for."""
    moved = (head for each in work.handoff.messages.follow_ups if each.kind == "restack" for head in each.heads)
    heads = [work.pull.head, *moved] if work.pull else []
    return any(service.reads.contains(repo_of(work.handoff.task), head, commit) for head in heads)


def _find_footing(before: Footing, work: _Work | None) -> Footing:
    """Give the footing that this work makes for what is stacked on it, or merged into it."""
    if work and work.pull and work.pull.merged_at:
        return _footing_after_merge(work.handoff, work.pull)
    if not work or not (work.handoff.live or moves.needs_no_owner(work.handoff)):
        return before.model_copy(update={"state": "lost"})
    if not work.pull or not work.pull.is_open:
        return before.model_copy(update={"state": "moving"})
    footing, green = stack_choice.footing_on(work.handoff, work.pull), stack_choice.green_pull(work.handoff)
    is_unchanged = before.state == "firm" and footing.key == before.key
    is_firm = is_unchanged or (green is not None and green.head == work.pull.head)
    return footing if is_firm else footing.model_copy(update={"state": "moving"})


def _footing_after_merge(handoff: Handoff, pull: PullRequest) -> Footing:
    """Give the footing on work that has reached the trunk, by its own merge or, if it is verified, by another's."""
    own = handoff.stack.footing if handoff.stack else Footing(trunk=pull.base)
    landed = tuple(dict.fromkeys([*own.landed, pull.ref]))
    if pull.base == own.trunk:
        return Footing(trunk=own.trunk, landed_as=pull.merge_commit, landed=landed)
    return Footing(trunk=own.trunk, landed_as=own.landed_as if own.state == "firm" else "", landed=landed)


def _judge_change(service: Service, handoff: Handoff, stack: Stack, found: Footing) -> Footing:
    """Give the footing to keep. While the base moves or is in doubt, that names the base as it last was firm."""
    before = stack.footing
    if found.state == "lost":
        return Footing(trunk=found.trunk) if stack.is_released else found
    if found.base and not stack.is_released and _is_rewritten(service, handoff, before, found.base):
        return before.model_copy(update={"state": "rewritten"})
    if found.state == "moving":
        return before.model_copy(update={"state": "moving"})
    if found.base and before.base and found.key == before.key:
        # A move that the base's agent has been asked for, and has yet to push, must still be expected when it comes.
        base = found.base.model_copy(update={"restacks": min(found.base.restacks, before.base.restacks)})
        return found.model_copy(update={"base": base})
    return found


def _is_rewritten(service: Service, handoff: Handoff, before: Footing, now: Base) -> bool:
    """Tell whether the base lost commits under a working agent, other than by a move that Coordinator asked for."""
    assert before.base
    if before.state == "rewritten":
        return True
    is_expected = now.handoff_id != before.base.handoff_id or now.restacks > before.base.restacks
    if is_expected or handoff.state not in WITH_AGENT or handoff.has_freed_agent:
        return False
    return not service.reads.contains(repo_of(handoff.task), now.head, before.base.head)


def _find_contained_commit(service: Service, handoff: Handoff, stack: Stack, pull: PullRequest) -> str | None:
    """Give the newest of the commits that its work has been meant to build on which its branch really has."""
    told = [each.onto.rpartition("@")[2] for each in reversed(handoff.messages.follow_ups) if each.onto]
    newer = takewhile(lambda commit: commit != stack.built_on, [stack.footing.commit, *told])
    commits = filter(None, dict.fromkeys([*newer, stack.built_on]))
    return next((commit for commit in commits if service.reads.contains(repo_of(pull.ref), pull.head, commit)), None)


def _is_followed(handoff: Handoff, footing: Footing, pull: PullRequest | None, built_on: str | None) -> bool:
    if pull and (not pull.is_open or pull.base != footing.branch):
        return False
    if pull and not footing.commit:  # no commit tells, so the agent's answer to being told does
        told = [
            each for each in handoff.messages.follow_ups if each.onto == footing.key and handoff.written_of(each.id)
        ]
        return bool(told) and (pull.head not in told[-1].heads or not handoff.mid_turn)
    return footing.commit == built_on

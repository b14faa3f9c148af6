"""`report --by-item` and `--by-repo`: the handoffs that were under way in a period."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import get_args

from bot.domain import refs
from bot.domain.handoffs.clocks import Phase
from bot.domain.handoffs.effort import sum_effort
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, State
from bot.domain.operations import results
from bot.flows.audit.needs import needs_owner
from bot.store.database import Transaction
from bot.store.tables.audit_search import Scope
from bot.store.tables.handoffs import Filter


def by_item(tx: Transaction, scope: Scope) -> list[results.ItemRow]:
    """Return a row for each item that had a handoff under way. Those that need the owner come first."""
    needs = {need["item"]: need for need in reversed(list(needs_owner(tx)))}
    by_task = _grouped(tx, scope, lambda handoff: handoff.task, with_parts=True)
    rows = [_item(tx, found, needs.get(task)) for task, found in by_task.items() if _without_parts(found)]
    return sorted(rows, key=lambda row: (not row["needs"], refs.repo_of(row["item"]), refs.number_of(row["item"])))


def by_repo(tx: Transaction, scope: Scope) -> list[results.Record]:
    """Return a row for each repository, with its handoffs' outcomes and times."""
    by_name = _grouped(tx, scope, lambda handoff: refs.repo_of(handoff.task))
    return [_repo(repo, by_name[repo], tx.now) for repo in sorted(by_name)]


def _grouped(
    tx: Transaction, scope: Scope, key: Callable[[Handoff], str], *, with_parts: bool = False
) -> dict[str, list[Handoff]]:
    """Group the period's handoffs by a key, newest first."""
    found = defaultdict(list)
    for handoff in tx.handoffs.newest(Filter(active=(scope.since, scope.until)), None):
        approver = handoff.approval.labeled_by.login.lower() if handoff.approval else ""
        is_wanted = handoff.shown and (with_parts or not handoff.is_part)
        if is_wanted and scope.holds(handoff.task) and scope.approver in (None, approver):
            found[key(handoff)].append(handoff)
    return found


def _without_parts(handoffs: Sequence[Handoff]) -> list[Handoff]:
    return [handoff for handoff in handoffs if not handoff.is_part]


def _item(tx: Transaction, with_parts: Sequence[Handoff], need: results.Need | None) -> results.ItemRow:
    handoffs = _without_parts(with_parts)
    effort = sum_effort(with_parts, tx.now)
    newest = handoffs[0]
    pull = next((pull for handoff in handoffs for pull in reversed(handoff.work.pulls)), None)
    queued, worked = (_seconds(handoffs, phase, tx.now) for phase in get_args(Phase)[:2])
    return {
        "item": newest.task,
        "url": tx.items.get(newest.task).url or None,
        "title": newest.brief.headline,
        "handoff_id": newest.id,
        "state": newest.state,
        "pull": pull.ref if pull else None,
        "checks": pull.outcome_of_checks if pull else None,
        "merge_after": newest.merge_after,
        "agent": newest.window.pool if newest.window else newest.agent,
        "queued_seconds": round(sum(queued)) if queued else None,
        "worked_seconds": round(sum(worked)) if worked else None,
        "needs": need["kind"] if need else None,
        "next_step": need["next_step"] if need else None,
        "agent_seconds": effort.seconds,
        "tokens": effort.tokens.total if effort.tokens else None,
    }


def _repo(repo: str, handoffs: Sequence[Handoff], now: float) -> results.Record:
    states = Counter(handoff.state for handoff in handoffs)
    row: dict[str, object] = {"repo": repo, "handoffs": len(handoffs), "under_way": sum(each.live for each in handoffs)}
    row |= {state: states[state] for state in State if state in ENDED}
    for phase in get_args(Phase):
        seconds = _seconds(handoffs, phase, now)
        row[f"{phase}_median_seconds"] = round(median(seconds)) if seconds else None
        row[f"{phase}_longest_seconds"] = round(max(seconds)) if seconds else None
    return row


def _seconds(handoffs: Sequence[Handoff], phase: Phase, now: float) -> list[float]:
    """Return the seconds that each handoff spent in a phase. One that ended under release 0.1.0 has none."""
    return [handoff.times.up_to(now).get(phase, 0) for handoff in handoffs if handoff.times.since]

"""`audit erase`: removing one item's texts. The store changes in one transaction, and the files follow."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from bot.domain import refs
from bot.domain.audit.chain import damaged_log
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import results
from bot.domain.operations.auditing import AuditErase
from bot.domain.roles import Caller
from bot.flows.handoffs import dependencies
from bot.flows.sending.dispatch import item_lease
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.erasure import Erased, erase_item
from bot.store.errors import as_refusal
from bot.store.tables.handoffs import Filter
from bot.store.tables.jobs import Job
from bot.store.tables.meta import Erasure
from bot.terminals.connect.hook_logs import erase_turns

NOT_REACHED = (
    "The item itself, its comments, its pull requests and its branch on GitHub.",
    "Backups and exports that were made before now, and any before-restore file in the state folder. "
    "After restoring one, erase the item again.",
    "The agents' own transcripts, and hook logs on other hosts.",
    "Whatever repeats its words in another item, or in a note on the repository.",
)
_OF_A_POOL = "The name of its branch, where the service's log or the fault of a pool quotes that."
_OF_POSTGRESQL = "Dead rows, statistics and the write-ahead log of PostgreSQL, until the server has overwritten them."


def erase(service: Service, caller: Caller, given: AuditErase) -> results.Erased:
    """Erase an item's texts from the store and the hook logs, and say which copies that does not reach."""
    if not (reason := clean("reason", given.reason, 1000)):
        raise invalid("The reason is empty.", "Say why, without repeating the text.")
    if service.dry_run:
        raise Refusal(Kind.DRY_RUN, "The service is in a dry run, and changes nothing.", "Start it without --dry-run.")
    with service.store.read() as tx:
        ref = tx.items.present_ref(refs.parse_item(given.item, service.written_policy.repos))
    with item_lease(service, ref), _holding_posts(service, ref) as pulls, service.store.write() as tx:
        handoffs = tx.handoffs.of_task(ref)
        _require_at_rest(tx, tx.items.get(ref).names, handoffs)
        erased = _erase_on_record(tx, ref, caller, why=reason)
        for pull in pulls:
            if not (tx.handoffs.of_task(pull) or tx.handoffs.authorized_by(pull) or tx.handoffs.linked_tasks([pull])):
                _erase_on_record(tx, pull, caller, why=reason, along_with=ref)
        marks = (attempt.mark for handoff in handoffs for attempt in handoff.messages.attempts)
        folders = {str(mark["folder"]) for mark in marks if mark.get("folder")}
        erasure = Erasure(handoff_ids=tuple(erased.handoff_ids), hook_folders=tuple(folders))
        tx.meta.erasures.set([*tx.meta.erasures.get(), erasure])
        left = [*_list_left_in_store(tx, ref, erased, pulls, len(handoffs)), *_list_left_by_pools(handoffs)]
    finish(service)
    return {
        "item": ref,
        "records": len(erased.lines),
        "handoffs": len(handoffs),
        "not_reached": [*NOT_REACHED, *left, *[_OF_POSTGRESQL] * service.store.backend.shared],
    }


def _erase_on_record(tx: Transaction, ref: str, caller: Caller, **fields: Any) -> Erased:
    erased = erase_item(tx, ref)
    tx.audit.append("lifecycle", step="erase", actor=caller.name, item=ref, lines=erased.lines, **fields)
    tx.jobs.add(Job("post", ref))  # which lifts the hold label of a call that is gone
    return erased


@contextmanager
def _holding_posts(service: Service, ref: str) -> Iterator[list[str]]:
    """Wait until no comment is on its way to the item or to its pull requests, and give those."""
    with service.store.read() as tx:
        pulls = _find_pulls(tx, ref)
    with ExitStack() as leases:
        for name in sorted([ref, *pulls]):
            leases.enter_context(service.store.leases.hold(f"post:{name}", 30))
        yield pulls


def _find_pulls(tx: Transaction, ref: str) -> list[str]:
    """Find the pull requests that were made for an item. Each is an item too, with a title and commands of its own."""
    names = tx.items.get(ref).names
    opened = (pull for name in names for pull in tx.meta.guard_acts.of(name).get().opened)
    followed = (pull.ref for handoff in tx.handoffs.of_task(ref) for pull in handoff.work.pulls)
    return sorted({tx.items.present_ref(pull) for pull in (*opened, *followed)} - set(names))


def _list_left_in_store(tx: Transaction, ref: str, erased: Erased, pulls: Sequence[str], stored: int) -> Iterator[str]:
    for name, items in sorted(erased.shared_packets.items()):
        yield f"The packet {name}, which {', '.join(sorted(map(tx.items.present_ref, items)))} carried too."
    if len(erased.handoff_ids) > stored and not pulls:
        yield "Any pull request of a handoff that was deleted before now. It can be erased by itself."
    if len(erased.handoff_ids) > stored and not all(tx.packets.carriers(refs.repo_of(ref)).values()):
        yield "Any packet of it whose handoff `retention_days` had deleted before the upgrade to 0.3.0."
    in_repo = tx.handoffs.newest(Filter(repo=refs.repo_of(ref), stacked=True), None)
    stacked = (
        each.task for each in in_repo if each.stack and not each.stack.handoff_ids.isdisjoint(erased.handoff_ids)
    )
    for other in sorted({*pulls, *stacked, *map(tx.items.present_ref, tx.audit.items_mentioning(erased.handoff_ids))}):
        if "#" in other and not tx.erased.has(other):
            yield f"What was written about it on {other}, which can be erased by itself."


def _list_left_by_pools(handoffs: Sequence[Handoff]) -> Iterator[str]:
    branches = sorted({branch for each in handoffs if each.window and (branch := each.brief.work_branch)})
    yield from (f"The branch {branch} in the pool's checkout." for branch in branches)
    yield from [_OF_A_POOL] if branches else []
    for worktree in sorted({each.window.worktree or "" for each in handoffs if each.window and each.window.kept}):
        yield f"The worktree {worktree}, and Coordinator's files about it in the folder .coordinator beside it."


def finish(service: Service) -> None:
    """Do the part of each erasure that no transaction covers: the hook logs and the database's files.

    It is done again at each start and now and then, until it has succeeded.
    """
    with service.store.read() as tx:
        if service.dry_run or not (unfinished := tx.meta.erasures.get()):
            return
    with as_refusal(OSError):
        for erasure in unfinished:
            erase_turns(erasure.hook_folders, erasure.handoff_ids)
    with as_refusal():
        service.store.backend.scrub()
    with service.store.write() as tx:
        tx.meta.erasures.set([each for each in tx.meta.erasures.get() if each not in unfinished])


def _require_at_rest(tx: Transaction, names: Sequence[str], handoffs: Sequence[Handoff]) -> None:
    if fault := tx.meta.audit_fault.get():
        raise Refusal.of(damaged_log(fault))
    if not handoffs and not tx.audit.of_items(names, tx.audit.last_seq()):
        raise Refusal(Kind.NOT_FOUND, f"Nothing is stored of {names[0]}.", "Check the item's name.")
    for each in handoffs:
        if (
            (each.live and each.shown)
            or each.in_flight
            or each.mid_turn
            or (each.window and each.window.stage != "done")
        ):
            next_step = (
                f"Cancel it with `coordinator cancel {each.id}`, or wait until it and its agent's turn have ended."
            )
            raise Refusal(Kind.INVALID_STATE, f"Handoff {each.id} is still under way.", next_step)
    if dependencies.needed(tx) & {each.id for each in handoffs}:
        message = "Work that is under way builds on one of its handoffs."
        raise Refusal(Kind.INVALID_STATE, message, "Wait until that has ended, or cancel it.")

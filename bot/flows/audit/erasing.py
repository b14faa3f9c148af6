"""`audit erase`: removing one item's texts. The store changes in one transaction, and the files follow."""

from collections.abc import Sequence

from bot.domain import refs
from bot.domain.audit.chain import damaged_log
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import results
from bot.domain.operations.auditing import AuditErase
from bot.domain.posts import summary
from bot.domain.roles import Caller
from bot.flows.handoffs import dependencies
from bot.flows.sending.dispatch import item_lease
from bot.flows.service import Service
from bot.store import retention
from bot.store.database import Transaction
from bot.store.errors import as_refusal
from bot.store.tables.meta import Erasure
from bot.terminals.connect.hook_logs import erase_turns

NOT_REACHED = (
    "The item itself, its comments, its pull requests and its branch on GitHub.",
    "Backups and exports that were made before now, and any before-restore file in the state folder.",
    "The agents' own transcripts, and hook logs on other hosts.",
)


def erase(service: Service, caller: Caller, given: AuditErase) -> results.Erased:
    """Erase an item's texts from the store and the hook logs, and say which copies that does not reach."""
    if not (reason := clean("reason", given.reason, 1000)):
        raise invalid("The reason is empty.", "Say why, without repeating the text.")
    if service.dry_run:
        raise Refusal(Kind.DRY_RUN, "The service is in a dry run, and changes nothing.", "Start it without --dry-run.")
    with service.store.read() as tx:
        ref = tx.items.present_ref(refs.parse_item(given.item, service.written_policy.repos))
    with item_lease(service, ref), service.store.leases.hold(f"post:{ref}", 30), service.store.write() as tx:
        names = [ref, *tx.items.get(ref).former_refs]
        handoffs = tx.handoffs.of_task(ref)
        _require_at_rest(tx, names, handoffs)
        lines = tx.audit.erase(names)
        tx.audit.append("lifecycle", step="erase", actor=caller.name, item=ref, why=reason, lines=lines)
        retention.erase(tx.connection, names, handoffs)
        _erase_copies(service, tx, ref)
        marks = (attempt.mark for handoff in handoffs for attempt in handoff.messages.attempts)
        folders = {str(mark["folder"]) for mark in marks if mark.get("folder")}
        erasure = Erasure(handoff_ids=tuple(each.id for each in handoffs), hook_folders=tuple(folders))
        tx.meta.erasures.set([*tx.meta.erasures.get(), erasure])
    finish(service)
    kept = [f"The worktree {each.window.worktree}." for each in handoffs if each.window and each.window.kept]
    elsewhere = [
        "Dead rows and the write-ahead log of PostgreSQL, until its own vacuum."
    ] * service.store.backend.shared
    return {
        "item": ref,
        "records": len(lines),
        "handoffs": len(handoffs),
        "not_reached": [*NOT_REACHED, *kept, *elsewhere],
    }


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


def _erase_copies(service: Service, tx: Transaction, ref: str) -> None:
    """Erase what else repeats an item's texts: its record, its comments, and the summaries that list it."""
    if tx.items.known([ref]):
        tx.items.save(tx.items.get(ref).model_copy(update={"title": "", "erased": True, "reason": None, "checks": []}))
    summaries = (each for each in tx.writes.with_prefix(summary.KEY_PREFIX) if f"{ref} " in each.text)
    for write in (*tx.writes.of_item(ref), *summaries):
        state = write.state if write.is_over else "cancelled"
        tx.writes.save(
            write.model_copy(update={"text": "", "body": "", "reason": None, "failure": None, "state": state})
        )

"""What the dashboard shows beyond the operations' answers. No page waits for GitHub or a machine."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.domain import refs
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.items import PullRequest
from bot.domain.operations import looking, results
from bot.domain.packets.packet import Packet
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.audit import report
from bot.flows.audit.needs import outages
from bot.flows.documents import attachments
from bot.flows.queries import entries, finished_work, views
from bot.flows.queries.entries import Entry
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter


class Message(NamedTuple):
    """A brief or a follow-up, as a handoff's page shows it."""

    kind: str
    text: str
    typed: Sequence[results.Record]  # the attempts that may have written it
    is_waiting: bool


class Relatives(NamedTuple):
    """What a handoff's page shows besides its status: its messages, relatives, pull requests and steps."""

    messages: Sequence[Message] = ()
    parts: Sequence[results.Summary] = ()
    followed_by: Sequence[str] = ()
    packet: str | None = None
    entries: Sequence[Entry] = ()  # its open requests, or else its steps alone
    pulls: Sequence[PullRequest] = ()
    last_words: str = ""  # with which it was given up or cancelled


def notices(service: Service) -> list[tuple[str, str | None]]:
    """List what every page says first, each with the time since which it has been so."""
    with service.store.read() as tx:
        paused = tx.meta.paused_at.get()
        alive = tx.meta.alive_at.get()
        found: list[tuple[str, str | None]] = [
            (f"{name} cannot be reached. {each.reason.message}", iso(each.since)) for name, each in outages(tx).items()
        ]
        found += [("The service has done no work.", iso(alive))] if alive and tx.now - alive > 120 else []
    return found + ([("Paused: nothing new starts.", iso(paused))] if paused else [])


def status_with_relatives(service: Service, caller: Caller, ref: str) -> tuple[results.Result, Relatives]:
    """Give the status of a handoff or an item, and what its page shows besides."""
    status = views.status(service, caller, looking.Status(ref=ref))
    with service.store.read() as tx:
        handoff = tx.handoffs.find(str(status.get("handoff_id") or ""))
        own_entries = entries.entries_about(tx, handoff, str(status.get("task_ref") or ""))
        if not handoff:
            return status, Relatives(entries=own_entries)
        others = tx.handoffs.of_task(handoff.task)
        return status, Relatives(
            messages=_list_messages(handoff),
            parts=[views.summary(part) for part in handoff.parts_among(others)],
            followed_by=[other.id for other in others if other.source.previous == handoff.id],
            packet=handoff.brief.packet.name if handoff.brief.packet else None,
            entries=own_entries,
            pulls=handoff.work.pulls,
            last_words=finished_work.last_words(tx, handoff.id, handoff.state),
        )


def last_words_in(service: Service, rows: Sequence[results.Summary]) -> dict[str, str]:
    """Give the words with which each of these handoffs was given up, by its id."""
    with service.store.read() as tx:
        return {row["handoff_id"]: finished_work.last_words(tx, row["handoff_id"], row["state"]) for row in rows}


def count_by_day(service: Service) -> dict[str, dict[str, int]]:
    """Count the labels and the outcomes of each of the last days."""
    with service.store.read() as tx:
        return report.daily(tx)


def _list_messages(handoff: Handoff) -> list[Message]:
    """List a handoff's brief and follow-ups. A loop has no brief of its own: each of its rounds is typed."""

    def typed(message_id: str) -> list[results.Record]:
        return [views.attempt(attempt) for attempt in handoff.written_of(message_id)]

    brief = Message("brief", handoff.typed_text, typed(handoff.id), handoff.state in UNSENT)
    more = [Message(each.kind, each.text, typed(each.id), each.pending) for each in handoff.messages.follow_ups]
    return more if handoff.is_loop and handoff.messages.rounds else [brief, *more]


def look_up(service: Service, words: str) -> list[str]:
    """List the items or the handoffs that a number, an address or the start of an id can mean.

    A pull request means the handoffs whose work it is.
    """
    number = int(words.lstrip("#")) if re.fullmatch(r"#?[0-9]{1,9}", words) else None
    ref = refs.find_item(words if number is None else f"#{number}", service.written_policy.repos)
    with service.store.read() as tx:
        if ref and (makers := _find_makers_of_pull(tx, ref)):
            return makers
        if number is not None and (numbered := tx.items.numbered(number)):
            return numbered
        if re.fullmatch(r"[0-9a-f]{6,16}", words.lower()):
            stored = [handoff.id for handoff in tx.handoffs.starting_with(words.lower())]
            return stored or ([words.lower()] if tx.audit.items_of([words.lower()]) else [])  # erased or deleted
    return [ref] if ref else []


def _find_makers_of_pull(tx: Transaction, ref: str) -> list[str]:
    if tx.handoffs.of_task(ref):  # it is a task itself
        return []
    found = [handoff for task in tx.handoffs.linked_tasks([ref]) for handoff in tx.handoffs.of_task(task)]
    repo, number = refs.repo_of(ref), refs.number_of(ref)
    for cited_as in (f"/pull/{number}", f"#{number}"):  # one that has ended has no link, but cites it as evidence
        found += tx.handoffs.newest(Filter(repo=repo, words=[cited_as]), None)
    makers = (each for each in found if not each.is_part and any(pull.ref == ref for pull in each.work.pulls))
    return list(dict.fromkeys(each.id for each in makers))


def packets(service: Service, repo: str | None) -> tuple[list[str], str, dict[str, Packet], dict[str, list[str]]]:
    """Gather what the page of packets shows.

    That is the repositories that have packets, the one that is shown, its packets, and the handoffs that carried each.
    """
    carried: dict[str, list[str]] = {}
    with service.store.read() as tx:
        repos = tx.packets.repos()
        if (shown := repo or next(iter(repos), "")) not in repos:
            return repos, shown, {}, carried
        for handoff in tx.handoffs.newest(Filter(repo=shown, with_packet=True), None):
            if handoff.brief.packet:
                carried.setdefault(handoff.brief.packet.name, []).append(handoff.id)
        return repos, shown, attachments.stored_packets(tx, shown), carried

"""What the dashboard shows beyond the operations' answers. No page waits for GitHub or a machine."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from bot.domain import refs
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.handoffs.offered_acts import acts_for
from bot.domain.items import PullRequest
from bot.domain.operations import looking, results
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.packets.packet import Packet
from bot.domain.roles import Caller
from bot.domain.values import canonical, iso, sha256
from bot.flows.audit import needs, report
from bot.flows.audit.needs import outages
from bot.flows.documents import attachments
from bot.flows.queries import agent_list, views
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter


class Entry(NamedTuple):
    """One thing that needs the owner, with what it takes to decide."""

    need: results.Need
    acts: Sequence[str]  # the commands that deal with it; "sign" is the page for that
    pulls: Sequence[PullRequest] = ()
    criteria: Sequence[str] = ()
    brief: str = ""  # of a draft to confirm
    target: str | None = None
    is_an_act: bool = False  # it keeps an act or a write, which `cancel` discards

    @property
    def key(self) -> str:
        """A digest of the entry, which changes when there is something else to decide."""
        return sha256(canonical([self.need, self.acts, [pull.head for pull in self.pulls]]))[:16]


class Overview(NamedTuple):
    """All that the first page shows."""

    entries: list[Entry]
    agents: list[agent_list.LastSeen]
    pools: list[results.Pool]
    recent: list[results.Summary]
    days: dict[str, dict[str, int]]


class Message(NamedTuple):
    """A brief or a follow-up, as a handoff's page shows it."""

    kind: str
    text: str
    typed: Sequence[results.Record]  # the attempts that may have written it
    is_waiting: bool


class Relatives(NamedTuple):
    """What a handoff's page shows besides its status: its messages, parts, successors and packet."""

    messages: Sequence[Message] = ()
    parts: Sequence[results.Summary] = ()
    followed_by: Sequence[str] = ()
    packet: str | None = None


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


def is_paused(service: Service) -> bool:
    """Tell whether an owner has paused the service."""
    with service.store.read() as tx:
        return tx.meta.paused_at.get() is not None


def overview(service: Service, most_needs: int | None) -> Overview:
    """Gather what the first page shows, with at most `most_needs` of the things that need the owner."""
    with service.store.read() as tx:
        entries = [_make_entry(tx, *listed) for listed in islice(needs.all_requests(tx), most_needs)]
        recent = [views.summary(handoff) for handoff in tx.handoffs.newest(Filter(), 8)]
        agents = agent_list.as_last_seen(service, tx)
        pools = agent_list.pools(service, tx)
        return Overview(entries, agents, pools, recent, report.daily(tx))


def _make_entry(tx: Transaction, request: OwnerRequest, handoff: Handoff | None, title: str) -> Entry:
    entry = Entry(needs.as_need(tx, request, handoff, title), acts_for(request, handoff))
    if request.act or not handoff:
        return entry._replace(target=request.item, is_an_act=request.act is not None)
    if request.kind is RequestKind.CONFIRM:
        return entry._replace(brief=handoff.text, target=handoff.confirm_target)
    if handoff.state is State.COMPLETED and not request.hook:
        return entry._replace(pulls=handoff.work.pulls, criteria=handoff.brief.acceptance)
    return entry


def status_with_relatives(service: Service, caller: Caller, ref: str) -> tuple[results.Result, Relatives]:
    """Give the status of a handoff or an item, and what its page shows besides."""
    status = views.status(service, caller, looking.Status(ref=ref))
    with service.store.read() as tx:
        if not (handoff := tx.handoffs.find(str(status.get("handoff_id") or ""))):
            return status, Relatives()
        others = tx.handoffs.of_task(handoff.task)
    following = [other.id for other in others if other.source.previous == handoff.id]
    parts = [views.summary(part) for part in handoff.parts_among(others)]
    return status, Relatives(
        _list_messages(handoff), parts, following, handoff.brief.packet.name if handoff.brief.packet else None
    )


def _list_messages(handoff: Handoff) -> list[Message]:
    """List a handoff's brief and follow-ups. A loop has no brief of its own: each of its rounds is typed."""

    def typed(message_id: str) -> list[results.Record]:
        return [views.attempt(attempt) for attempt in handoff.written_of(message_id)]

    brief = Message("brief", handoff.text, typed(handoff.id), handoff.state in UNSENT)
    more = [Message(each.kind, each.text, typed(each.id), each.pending) for each in handoff.messages.follow_ups]
    return more if handoff.is_loop and handoff.messages.rounds else [brief, *more]


def look_up(service: Service, words: str) -> list[str]:
    """List the items or the handoffs that a number, an address or the start of an id can mean."""
    with service.store.read() as tx:
        if re.fullmatch(r"#?[0-9]{1,9}", words) and (numbered := tx.items.numbered(int(words.lstrip("#")))):
            return numbered
        if re.fullmatch(r"[0-9a-f]{6,16}", words.lower()):
            return [handoff.id for handoff in tx.handoffs.starting_with(words.lower())]
    ref = refs.find_item(f"#{words}" if words.isdecimal() else words, service.written_policy.repos)
    return [ref] if ref else []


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

"""What the dashboard shows beyond the operations' answers. No page waits for GitHub or a machine."""

from itertools import islice
from typing import NamedTuple

from bot.domain.handoffs.messages import FollowUp
from bot.domain.operations import looking, results
from bot.domain.packets.packet import Packet
from bot.domain.roles import Caller
from bot.flows.audit import report
from bot.flows.documents import attachments
from bot.flows.queries import agent_list, views
from bot.flows.service import Service
from bot.store.tables.handoffs import Filter


class Overview(NamedTuple):
    needs: list[results.Need]
    agents: list[agent_list.LastSeen]
    recent: list[results.Summary]
    days: dict[str, dict[str, int]]


def overview(service: Service, most_needs: int) -> Overview:
    with service.store.read() as tx:
        needs = list(islice(report.needs_owner(tx), most_needs))
        recent = [views.summary(handoff) for handoff in tx.handoffs.newest(Filter(), 8)]
        return Overview(needs, agent_list.as_last_seen(service, tx), recent, report.daily(tx))


def status_with_follow_ups(service: Service, caller: Caller, ref: str) -> tuple[results.Result, list[FollowUp]]:
    status = views.status(service, caller, looking.Status(ref=ref, text=True))
    with service.store.read() as tx:
        handoff = tx.handoffs.find(str(status.get("handoff_id") or ""))
    return status, handoff.messages.follow_ups if handoff else []


def packets(service: Service, repo: str | None) -> tuple[list[str], str, dict[str, Packet]]:
    """The repositories that have packets, the one that is shown, and its packets."""
    with service.store.read() as tx:
        repos = tx.packets.repos()
        shown = repo or next(iter(repos), "")
        return repos, shown, attachments.stored_packets(tx, shown) if shown in repos else {}

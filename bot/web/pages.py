"""What each page of the dashboard shows. It all comes from the store, so no page waits for GitHub or a machine."""

from dataclasses import fields
from typing import Any

from bot.domain.authorization.gate import MEANINGS
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import auditing, looking
from bot.domain.operations.base import Operation
from bot.domain.packets import chain
from bot.domain.roles import Caller
from bot.flows import api
from bot.flows.audit import labels as label_audit
from bot.flows.audit import report
from bot.flows.documents import attachments
from bot.flows.queries import agent_list, views
from bot.flows.service import Service
from bot.store.tables.handoffs import Filter

Values = dict[str, Any]
MOST_NEEDS = 50


def overview(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    with service.store.read() as tx:
        days = report.daily(tx)
        return {
            "needs": report.needs_owner(tx, most=MOST_NEEDS + 1),
            "most_needs": MOST_NEEDS,
            "agents": agent_list.as_last_seen(service, tx),
            "recent": [views.summary(handoff) for handoff in tx.handoffs.newest(Filter(), 8)],
            "charts": [
                _chart("Labels", days, ("approved", "refused")),
                _chart("Outcomes", days, ("verified", "failed", "unknown")),
            ],
        }


def _chart(title: str, days: list[Values], series: tuple[str, ...]) -> Values:
    """Stacked bars, in hundredths of the highest day."""
    top = max(1, *(sum(day[name] for name in series) for day in days))
    bars = []
    for x, day in enumerate(days):
        y = 100.0
        for name in filter(day.get, series):
            y -= (height := 100 * day[name] / top)
            bars.append({"x": x, "y": y, "height": height, "name": name, "says": f"{day['day']}: {day[name]} {name}"})
    totals = {name: sum(day[name] for day in days) for name in series}
    return {"title": title, "top": top, "bars": bars, "totals": totals, "days": [day["day"] for day in days]}


def handoffs(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    return views.listing(service, caller, _read(looking.List, {"limit": "100"} | given)) | {"states": list(State)}


def handoff(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    status = views.status(service, caller, looking.Status(ref=given["ref"], text=True))
    with service.store.read() as tx:
        stored = tx.handoffs.find(status.get("handoff_id") or "")
    return {"it": status, "meanings": MEANINGS, "follow_ups": stored.messages.follow_ups if stored else []}


def labels(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    asked = _read(auditing.AuditLabels, {"since": "30d"} | given)
    return label_audit.answer(service, caller, asked) | {"verdicts": label_audit.VERDICTS}


def packets(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    with service.store.read() as tx:
        repos = tx.packets.repos()
        shown = given.get("repo") or next(iter(repos), "")
        found = attachments.stored_packets(tx, shown) if shown in repos else {}
    return {"repos": repos, "shown": shown, "tree": chain.tree(found), "packets": list(found.values())}


def _read(operation: type[Operation], given: dict[str, str]) -> Any:
    return api.parse(operation, {field.name: given[field.name] for field in fields(operation) if field.name in given})

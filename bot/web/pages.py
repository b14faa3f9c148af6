"""Each page of the dashboard: the query that it asks, and the values that its template gets."""

from dataclasses import fields
from typing import TypeVar, get_args
from urllib.parse import quote

from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import auditing, looking, results
from bot.domain.operations.base import Operation
from bot.domain.packets import chain
from bot.domain.packets.fields import with_remarks
from bot.domain.roles import Caller
from bot.flows import api, signing
from bot.flows.audit import labels as label_audit
from bot.flows.passkeys import enrolment
from bot.flows.queries import dashboard, views
from bot.flows.service import Service

Values = dict[str, object]
Asked = TypeVar("Asked", bound=Operation)
MOST_NEEDS = 50
CHARTS = {"Labels": ("approved", "refused"), "Outcomes": ("verified", "failed", "rejected", "expired", "unknown")}


def frame(service: Service) -> Values:
    """Give the values that any page may show."""
    choices = {"states": list(State), "verdicts": get_args(auditing.Verdict)}
    return {"dry_run": service.dry_run, "notices": dashboard.notices(service), **choices}


def overview(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the first page: what needs the owner, the agents, recent work and the charts."""
    most = None if given.get("needs") == "all" else MOST_NEEDS
    found = dashboard.overview(service, most and most + 1)
    charts = [_lay_out_chart(title, found.days, *series) for title, series in CHARTS.items()]
    return {**found._asdict(), "most_needs": most, "charts": charts, "is_paused": dashboard.is_paused(service)}


def _lay_out_chart(title: str, days: dict[str, dict[str, int]], *series: str) -> Values:
    """Lay out a chart of stacked bars, in hundredths of the highest day."""
    top = max(1, *(sum(day[name] for name in series) for day in days.values()))
    bars = []
    for x, (date, day) in enumerate(days.items()):
        y = 100.0
        for name in filter(day.get, series):
            y -= (height := 100 * day[name] / top)
            bars.append({"x": x, "y": y, "height": height, "name": name, "says": f"{date}: {day[name]} {name}"})
    totals = {name: sum(day[name] for day in days.values()) for name in series}
    return {"title": title, "top": top, "bars": bars, "totals": totals, "days": list(days)}


def handoffs(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page that lists handoffs."""
    return {**views.listing(service, caller, _parse_query(looking.List, {"limit": "100"} | given))}


def handoff(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of one handoff or item."""
    status, relatives = dashboard.status_with_relatives(service, caller, given["ref"])
    return {"it": status, "meanings": results.CHECKS, **relatives._asdict()}


def find(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give what the search box's words can mean, or the page to go to if they mean just one thing."""
    found = dashboard.look_up(service, given.get("q", ""))
    return {"go_to": f"/handoffs/{quote(found[0])}"} if len(found) == 1 else {"found": found}


def sign(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page on which a passkey signs."""
    things, passkeys = signing.shown(service)
    return {"things": things, "passkeys": passkeys, "origins": enrolment.origins(service.settings)}


def labels(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of label events, which by default covers 30 days."""
    asked = _parse_query(auditing.AuditLabels, {"since": "30d"} | given)
    return {**label_audit.answer(service, caller, asked)}


def packets(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of a repository's packets."""
    repos, shown, found, carried = dashboard.packets(service, given.get("repo"))
    chains = {"tree": chain.tree(found), "packets": list(found.values()), "carried": carried}
    return {"repos": repos, "shown": shown, "in_words": with_remarks, **chains}


def _parse_query(operation: type[Asked], given: dict[str, str]) -> Asked:
    return api.parse(operation, {field.name: given[field.name] for field in fields(operation) if field.name in given})

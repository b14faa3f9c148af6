"""Each page of the dashboard: the query that it asks, and the values that its template gets."""

from typing import get_args
from urllib.parse import quote

from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import auditing, looking
from bot.domain.packets import chain
from bot.domain.packets.fields import with_remarks
from bot.domain.roles import Caller
from bot.flows.queries import dashboard, first_page, views
from bot.flows.service import Service
from bot.web.account_pages import account, find_address_of_gone
from bot.web.page_values import Values, parse_query

MOST_NEEDS = 50
CHARTS = {"Labels": ("approved", "refused"), "Outcomes": ("verified", "failed", "rejected", "expired", "unknown")}


def frame(service: Service) -> Values:
    """Give the values that any page may show."""
    choices = {"states": list(State), "verdicts": get_args(auditing.Verdict)}
    return {"dry_run": service.dry_run, "notices": dashboard.notices(service), **choices}


def overview(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the first page: what needs the owner, what was finished, and what the agents do."""
    return first_page.gather(service, caller, None if given.get("needs") == "all" else MOST_NEEDS)._asdict()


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
    """Give the values of the page that lists handoffs. With no filter, it ends with the charts."""
    listing = views.listing(service, caller, parse_query(looking.List, {"limit": "100"} | given))
    days = dashboard.count_by_day(service) if listing["handoffs"] and not given else None
    charts = [_lay_out_chart(title, days, *series) for title, series in CHARTS.items()] if days else []
    return {**listing, "last_words": dashboard.last_words_in(service, listing["handoffs"]), "charts": charts}


def handoff(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of one handoff or item."""
    if address := find_address_of_gone(service, given["ref"]):
        return {"go_to": address}
    status, relatives = dashboard.status_with_relatives(service, caller, given["ref"])
    return {"it": status, **relatives._asdict(), **account(service, caller, status)}


def find(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give what the search box's words can mean, or the page to go to if they mean just one thing."""
    found = dashboard.look_up(service, given.get("q", ""))
    return {"go_to": f"/handoffs/{quote(found[0])}"} if len(found) == 1 else {"found": found}


def packets(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of a repository's packets."""
    repos, shown, found, carried = dashboard.packets(service, given.get("repo"))
    chains = {"tree": chain.tree(found), "packets": list(found.values()), "carried": carried}
    return {"repos": repos, "shown": shown, "in_words": with_remarks, **chains}

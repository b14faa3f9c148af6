"""When a usage limit ends, from the words in which an agent says so."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from bot.terminals.protocol import Host, Process

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,3}) ?(d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_WORDS = (
    rf"in (?:{_AMOUNT}(?:,? ?(?:and )?(?=\d))?){{1,4}}(?<![ ,])|"
    rf"(?:(?P<weekday>{'|'.join(_WEEKDAYS)}),? )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{{4}}),? )?)?(?:at )?"
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]m)(?::(?P<minute>\d\d))?(?: ?(?P<half>[ap])m)?"
    r"(?: \((?P<zone>UTC|[a-z]{3,10}/[a-z\d_/+-]{2,30})\))?"
)
_RESET = re.compile(rf"\b(?:resets?|again|automatically)(?: at| on)? (?P<words>{_WORDS})", re.IGNORECASE)
_EVERY_ZONE = [timezone(timedelta(minutes=minutes)) for minutes in range(-12 * 60, 14 * 60 + 1, 15)]
_ROUNDING = 60  # agents leave out the seconds, and Claude Code goes on by itself at the reset


def stated_in(notice: str) -> str | None:
    """Return the reset time that a notice states. Only words of a fixed form count, as they go to GitHub."""
    found = _RESET.search(notice)
    return found["words"] if found else None


def ends_at(words: str, shown_at: float, own_zone: tzinfo | None) -> float | None:
    """Return the first moment after `shown_at` that the words can mean. With no time zone, the latest in any."""
    if not (found := re.fullmatch(_WORDS, words, re.IGNORECASE)):
        return None
    if not found["hour"]:
        amounts = re.findall(_AMOUNT, words.lower())
        return shown_at + sum(int(number) * _UNITS[unit[0]] for number, unit in amounts) + _ROUNDING
    zone = _zone_named(found["zone"]) if found["zone"] else own_zone
    zones = [zone] if zone else _EVERY_ZONE
    try:
        return max(shown_at, *(_moment(found, shown_at, each) for each in zones)) + _ROUNDING
    except (ValueError, OverflowError):  # no such day or hour
        return None


def zone_of(host: Host, process: Process) -> tzinfo | None:
    """Return the time zone in which the agent tells the time, if that is known."""
    if not process.probed:
        return None
    setting = host.environ(process.pid).get("TZ", "/etc/localtime").removeprefix(":")
    if not setting.startswith("/"):
        return _zone_named(setting)
    with suppress(ValueError):
        return ZoneInfo.from_file(io.BytesIO(data)) if (data := host.read(setting)) else UTC
    return None


def _zone_named(name: str) -> tzinfo | None:
    try:
        return UTC if name.upper() in ("", "UTC") else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return None


def _moment(found: re.Match[str], shown_at: float, zone: tzinfo) -> float:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    clock = time(hour, int(found["minute"] or 0), tzinfo=zone)
    moments = [
        max(datetime.combine(day, clock.replace(fold=fold)).timestamp() for fold in (0, 1))  # an hour can come twice
        for day in _days(found, datetime.fromtimestamp(shown_at, zone).date())
    ]
    if found["month"]:
        return min(moments, key=lambda moment: abs(moment - shown_at))
    return min(moment for moment in moments if moment + _ROUNDING > shown_at)


def _days(found: re.Match[str], today: date) -> Iterator[date]:
    """Those near today that the words can mean."""
    if found["month"]:
        for year in [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2):
            with suppress(ValueError):
                yield date(year, _MONTHS.index(found["month"].lower()) + 1, int(found["day"]))
        return
    for day in (today + timedelta(days) for days in range(8)):
        if (found["weekday"] or "").lower() in ("", _WEEKDAYS[day.weekday()]):
            yield day

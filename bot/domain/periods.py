"""Spans of time, as people give them to `--since` and `--until`."""

import re
from datetime import UTC, datetime, timedelta

from bot.domain.errors import invalid

DAY = 86400
_UNITS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_AGO = re.compile(r"(\d{1,5}) ?([mhdw])", re.ASCII | re.IGNORECASE)
_MONTH = re.compile(r"\d{4}-\d\d", re.ASCII)
_WEEK = re.compile(r"\d{4}-?W\d\d", re.ASCII | re.IGNORECASE)
_YEAR = re.compile(r"\d{4}", re.ASCII)
_LAST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def period(since: str | None, until: str | None, now: float, *, usual: float | None = None) -> tuple[float, float]:
    """Return the start and end of the span from the start of `since` to just before the end of `until`.

    Without `since`, it is `usual` seconds long.
    """
    end = _parse_bounds(until, now)[1] if until else now // 1 + 1
    start = _parse_bounds(since, now)[0] if since else max(end - usual, 0) if usual else 0
    if until and start > end:
        raise invalid("--since is later than --until.", "Swap them.")
    return start, max(start, end)


def _parse_bounds(text: str, now: float) -> tuple[float, float]:
    text = text.strip()
    if ago := _AGO.fullmatch(text):
        start = end = now // 1 - int(ago[1]) * _UNITS[ago[2].lower()]
    else:
        try:
            start, end = (at.replace(tzinfo=at.tzinfo or UTC).timestamp() for at in _parse_calendar_span(text))
        except (ValueError, OverflowError):
            next_step = "Write 2026, 2026-03, 2026-W11, 2026-03-14, 2026-03-14T09:30Z, or an age such as 12h, 7d or 4w."
            raise invalid(
                f"{text[:80]!r} is not a year, a month, a week, a day, a time or an age.", next_step
            ) from None
    return min(max(start, 0), _LAST), min(max(end, 0), _LAST)


def _parse_calendar_span(text: str) -> tuple[datetime, datetime]:
    if _YEAR.fullmatch(text):
        return datetime(int(text), 1, 1), datetime(int(text) + 1, 1, 1)
    if _MONTH.fullmatch(text):
        first = datetime.fromisoformat(f"{text}-01")
        return first, (first + timedelta(days=31)).replace(day=1)
    at = datetime.fromisoformat(text.upper())
    days = 7 if _WEEK.fullmatch(text) else 1 if len(text) <= len("2026-03-14") else 0
    return at, at + timedelta(days=days)

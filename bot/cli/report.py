"""`report` and `audit labels`, for people, as JSON, or as CSV."""

import csv
import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bot.cli.command import BadUsage
from bot.cli.progress import counted
from bot.cli.remote import Remote
from bot.cli.text import blocks, facts, section, shortened, table, title, words
from bot.client import Answer, Client, answer_or_refuse
from bot.domain.durations import duration
from bot.domain.operations.auditing import MOST_ROWS
from bot.domain.text.invisible import clean
from bot.domain.values import short_count
from bot.environment import client_settings


class _AuditQuery(Remote):
    """For a person it shows the newest rows. `--json` and `--csv` go on to the last one."""

    lists: tuple[str, ...]
    columns: tuple[str, ...]

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--csv", action="store_true", help="Print CSV")

    def run(self, args: Namespace) -> Answer:
        if args.csv and args.json:
            raise BadUsage("Choose --csv or --json.", self.operation.command)
        self._client, given = Client(client_settings(), args.as_agent), self.given(args)
        is_whole = (args.csv or args.json) and "limit" not in given
        given |= {"limit": MOST_ROWS} if is_whole else {}
        answer = self._ask(given)
        for name in answer.keys() & self.lists if is_whole else ():
            answer[name] = self._all(name, answer.copy(), given)
        if args.csv:
            print(_period(answer), file=sys.stderr)
            _write_csv(self.csv_columns(answer), counted(self.csv_rows(answer), "rows"))
            return {}
        whole = {name: list(counted(answer[name], "rows")) for name in self.lists if name in answer}
        return answer | whole | ({"next": None} if is_whole else {})

    def _ask(self, given: dict[str, Any]) -> Answer:
        return answer_or_refuse(self._client.call(self.operation, given))

    def _all(self, name: str, page: Answer, given: dict[str, Any]) -> Iterator[Answer]:
        is_one_of_several = len(self.lists) > 1
        given = given | ({"only": name} if is_one_of_several else {})
        while True:
            yield from page[name]
            if not (before := page["next"][name] if is_one_of_several else page["next"]):
                return
            page = self._ask(given | {"before": before})

    def csv_columns(self, answer: Answer) -> Sequence[str]:
        return self.columns

    def csv_rows(self, answer: Answer) -> Iterator[Mapping[str, Any]]:
        yield from answer[self.lists[0]]


class Report(_AuditQuery):
    lists = ("exceptions", "sent")
    columns = (
        *("section", "at", "kind", "item", "handoff_id", "title", "approver", "actor", "label", "covered_by"),
        *("confirmed_by", "agent", "allowed_actions", "outcome", "state", "count", "message", "next_step", "audit_id"),
    )

    def csv_columns(self, answer: Answer) -> Sequence[str]:
        """Return the names of the CSV's columns, which differ for `--by-item` and `--by-repo`."""
        if answer.keys() & {"items", "repos"}:
            return list(dict.fromkeys(name for row in self.csv_rows(answer) for name in row))
        return self.columns

    def csv_rows(self, answer: Answer) -> Iterator[Mapping[str, Any]]:
        """Yield the CSV's rows, section by section."""
        yield from (*answer.get("items", ()), *answer.get("repos", ()))
        totals = [{"kind": kind, "count": count} for kind, count in answer.get("totals", {}).items()]
        for name in ("needs_owner", "exceptions", "totals", "sent"):
            yield from ({"section": name, **row} for row in (totals if name == "totals" else answer.get(name, ())))

    def show(self, answer: Answer, args: Namespace) -> str:
        """Format the report for a person."""
        if args.csv:
            return ""
        if answer.keys() & {"items", "repos"}:
            tables = blocks(_by_item(answer.get("items", ())), _by_repo(answer.get("repos", ())))
            return blocks(_period(answer), tables or "No handoff was under way.")
        needs = "\n".join(
            f"{row['item'] or 'The service'} ({row['kind']}): {words(row['message'])}\n  Next: "
            f"{words(row['next_step'])}"
            for row in answer.get("needs_owner", ())
        )
        exceptions = _table(answer.get("exceptions", ()), "at", "kind", "item", "message")
        sent = _table(answer.get("sent", ()), "at", "item", "approver", "covered_by", "agent", "outcome", "state")
        return blocks(
            _period(answer),
            section("Needs you", needs or "Nothing.") if "needs_owner" in answer else "",
            section("Exceptions", exceptions or "None.") if "exceptions" in answer else "",
            section("Totals", facts({title(name): f"{count:,}" for name, count in answer.get("totals", {}).items()})),
            section("By person", _table(answer.get("approvers", ()), "login", "approved", "refused", "delivered")),
            section("Sent", sent),
            "Only the newest rows are shown. --csv and --json give all." if any(answer["next"].values()) else "",
        )


class Labels(_AuditQuery):
    lists = ("events",)
    columns = ("time", "item", "label", "action", "actor", "verdict", "reason", "handoff_id", "state", "audit_id")

    def show(self, answer: Answer, args: Namespace) -> str:
        """Format the label events for a person."""
        if args.csv:
            return ""
        events = _table(answer["events"], "time", "item", "label", "actor", "verdict", "handoff_id", "state", "reason")
        more = f"These are the newest of {answer['total']:,}. --csv and --json give all." if answer["next"] else ""
        return blocks(_period(answer), events or "No label event was found.", more)


def _by_item(rows: Sequence[Answer]) -> str:
    def format_figures(row: Answer) -> dict[str, str]:
        return {
            "queued": duration(row["queued_seconds"]),
            "worked": duration(row["worked_seconds"]),
            "in_turns": duration(row["agent_seconds"]),
            "tokens": short_count(row["tokens"]),
        }

    shown = [row | format_figures(row) | {"title": shortened(row["title"], 40)} for row in rows]
    columns = ("item", "title", "state", "pull", "checks", "agent", "queued", "worked", "in_turns", "tokens", "needs")
    return _table(shown, *columns)


def _by_repo(rows: Sequence[Answer]) -> str:
    def times(row: Answer, phase: str) -> str:
        return " / ".join(duration(row[f"{phase}_{figure}_seconds"]) or "-" for figure in ("median", "longest"))

    shown = [row | {phase: times(row, phase) for phase in ("queued", "worked", "waited")} for row in rows]
    columns = [name for name in (shown[0] if shown else ()) if not name.endswith("_seconds")]
    return blocks(
        _table(shown, *columns), "Times are the median and the longest. Waited is for the owner." * bool(rows)
    )


def _period(answer: Answer) -> str:
    return f"From {answer['since']} up to {answer['until']}."


def _table(rows: Sequence[Answer], *columns: str) -> str:
    return table([title(name) for name in columns], ([row[name] for name in columns] for row in rows)) if rows else ""


def _write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([cell(row.get(name)) for name in columns] for row in rows)


def cell(value: Any) -> str:
    """Return a value as a CSV cell that is never a formula, even where a spreadsheet splits cells at semicolons."""
    text = clean(words(value))[0]
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@＝＋－＠")) else part for part in text.split(";")
    )

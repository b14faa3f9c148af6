"""Answers that hold many handoffs, notes or events."""

from collections.abc import Sequence
from typing import Any

from bot.cli.text import blocks, section, shortened, table
from bot.domain.operations import results


def listing(answer: results.Listing) -> str:
    """Format the handoffs and the held writes that `list` found."""
    held = [(row["write_id"], row["write"]["kind"], row["write"]["item"]) for row in answer["held_writes"]]
    return blocks(
        handoffs(answer["handoffs"]) or "No handoff was found.",
        "There are more. Raise --limit, or narrow the list." if answer["more"] else "",
        section("Writes that wait for an owner's `confirm`", table(None, held)),
    )


def found(answer: results.Found) -> str:
    """Format the handoffs and the notes that `search` found."""
    notes = table(None, ((note["handoff_id"] or note["project"], *note_row(note)) for note in answer["notes"]))
    return blocks(section("Handoffs", handoffs(answer["handoffs"])), section("Notes", notes)) or "Nothing was found."


def events(answer: results.Events) -> str:
    """Format events as a table, with the cursor from which to go on."""
    rows = [(event.get("handoff_id") or event.get("item"), *event_row(event)) for event in answer["events"]]
    listed = table(("about", "at", "step", "by", "detail"), rows) if rows else "Nothing has happened."
    return blocks(listed, f"Go on with --after {answer['cursor']}.")


def inbox(answer: results.Inbox) -> str:
    """Format what waits for an agent. Each message is whole, as this is how it reaches an agent with no pane."""
    waiting = answer["handoffs"]
    rows = [(row["action"], row["handoff_id"], row["task_ref"], _subject(row)) for row in waiting]
    return blocks(
        table(("to do", "id", "item", "task"), rows) if rows else "Nothing waits for you.",
        *(text for row in waiting for text in [row["text"], *(each["text"] for each in row["follow_ups"])]),
    )


def handoffs(rows: Sequence[results.Summary]) -> str:
    """Format handoffs as a table, with one row for each."""
    cells = [
        (row["handoff_id"], row["task_ref"], row["state"], row["agent"], _kind(row["reason"]), _subject(row))
        for row in rows
    ]
    return table(("id", "item", "state", "agent", "why", "task"), cells) if cells else ""


def note_row(note: results.Note) -> tuple[str, ...]:
    """Return the cells of a note's row in a table."""
    return note["at"], note["kind"], note["by"], note["text"]


def event_row(event: results.Record) -> tuple[Any, ...]:
    """Return the cells of an audit record's row. A record that is damaged may lack any field."""
    receipt = event.get("receipt") and f"receipt: {event['receipt']}"
    attempt = event.get("audit_id") if event.get("phase") == "attempt" else None
    detail = event.get("summary") or event.get("kind") or _kind(event.get("reason")) or receipt or attempt
    step = event.get("step") or event.get("outcome") or event.get("phase")
    return event.get("at"), step, event.get("actor"), shortened(detail, 80)


def _kind(reason: Any) -> str | None:
    return reason.get("kind") if isinstance(reason, dict) else None


def _subject(row: results.Summary) -> str:
    return shortened(row["title"], 50)


def passkeys(answer: results.Passkeys) -> str:
    """Format the enrolled passkeys as a table."""
    rows = [
        (each["name"], each["device"], each["login"], each["host"], each["added_at"], each["used_at"])
        for each in answer["passkeys"]
    ]
    heads = ("name", "device", "approver", "for", "added", "last used")
    return table(heads, rows) if rows else "No passkey is enrolled."

"""`status`: where a handoff stands, why, and what proves it."""

from collections.abc import Iterator, Sequence

from bot.cli.printers import lists
from bot.cli.printers.agents import address
from bot.cli.text import blocks, bullets, facts, numbered, section, shortened, table, words
from bot.domain.durations import duration
from bot.domain.operations import results

MOST_EVENTS = 20

_RESULTS = {True: "pass", False: "FAIL", None: "not reached"}


def status(answer: results.Detail | results.NoHandoff) -> str:
    """Format all that is known of a handoff, or why an item has none."""
    if answer["state"] is None:
        return blocks(f"{answer['task_ref']} has no handoff.", why(answer), _unwritten(answer), gate(answer["checks"]))
    others = [row for row in answer.get("handoffs", ()) if row["handoff_id"] != answer["handoff_id"]]
    earlier = len(answer["history"]) - MOST_EVENTS
    return blocks(
        headline(answer),
        why(answer),
        section("Its agent's screen", answer["window"]["screen"] or "" if answer["window"] else ""),
        *map(_request, answer["permission_requests"]),
        bullets(answer["remarks"]),
        _unwritten(answer),
        facts(_facts(answer)),
        gate(answer["checks"]),
        section("Scope", answer["scope"]),
        section("Acceptance", numbered(answer["acceptance"])),
        section("Quoted, not read as a field", bullets(answer["unread"])),
        section("Questions", bullets(answer["questions"])),
        section("Evidence", bullets(_evidence(answer))),
        section("Outside the allowed actions", table(None, map(_violation, answer["violations"]))),
        section("Missing for verification", bullets(answer["missing"])),
        section("Could not be checked", bullets(answer["unchecked"])),
        section("Notes", table(None, map(lists.note_row, answer["notes"]))),
        section(
            f"History, without the first {earlier} (see --json)" if earlier > 0 else "History",
            table(None, map(lists.event_row, answer["history"][-MOST_EVENTS:])),
        ),
        section("Other handoffs on this item", lists.handoffs(others)),
        section("Brief", answer.get("text", "")),
    )


def _request(request: results.Request) -> str:
    return section(f"Permission request {request['id']}, for {words(request['tool'])}", request["text"])


def _unwritten(answer: results.Detail | results.NoHandoff) -> str:
    return section("Not on GitHub", bullets(f"{each['message']} {each['next_step']}" for each in answer["unwritten"]))


def headline(answer: results.Summary) -> str:
    """Format the sentence that gives a handoff's item and state."""
    return f"Handoff {answer['handoff_id']} on {answer['task_ref']} is {answer['state']}."


def why(answer: results.Summary | results.NoHandoff) -> str:
    """Format the reason for a wait or an end, and the next step, if there is one."""
    reason = answer["reason"]
    return f"Why ({reason['kind']}): {words(reason['message'])}\nNext: {words(reason['next_step'])}" if reason else ""


def gate(checks: Sequence[results.Check]) -> str:
    """Format the gate's checks as a table."""
    return section("Gate, as last checked", table(None, map(_check, checks)))


def authority(by: results.Authority | None) -> str:
    """Format who added the authorizing label, and what makes it cover the brief."""
    if not by:
        return ""
    how = {
        "label": "the label covers it",
        "autonomy": "the label grants autonomy",
        "passkey": f"signed by {by.get('signed_by')} with a passkey",
        "confirmation": f"confirmed by {by['confirmed_by']}",
    }.get(by["covered_by"] or "", "not confirmed")
    return f"`{by['label']}`, added by {by['labeled_by']} at {by['labeled_at']}; {how}"


def target(answer: results.Summary) -> str:
    """Format the agent that has a handoff, with its pane."""
    name, place = answer["agent"], address(answer)
    return f"{name} ({place})" if name and place and "/" not in name else place or name or ""


def _check(check: results.Check) -> tuple[str, str, str]:
    reason = check["reason"]
    says = f"{reason['kind']}: {reason['message']}" if reason else results.CHECKS.get(check["name"], "")
    return _RESULTS[check["ok"]], check["name"], says


def _facts(answer: results.Detail) -> dict[str, object]:
    queue, loop = answer["queue"], answer["loop"]
    verified = answer["verified_by"] and f"by {answer['verified_by']}, on {answer['evidence_ref']}"
    return {
        "Title": answer["title"],
        "URL": answer["url"],
        "Agent": target(answer),
        "Branch": answer["branch"],
        "Worktree": answer["window"] and answer["window"]["worktree"],
        "Attach": answer["window"] and answer["window"]["attach"],
        "Time in turns": duration(answer["agent_seconds"]),
        "Tokens": answer["tokens"] and _tokens(answer["tokens"]),
        "Parked": answer["parked"] or None,
        "Queue": queue and _place(queue),
        "Loop": loop and f"round {loop['round'] or loop['rounds']} of {loop['limit']}, until {loop['until']}",
        "Allowed actions": answer["allowed_actions"],
        "Priority": answer["priority"] if answer["priority"] != "normal" else None,
        "Depends on": answer["depends_on"],
        "Merge after": answer["merge_after"],
        "Part of": answer["parent"],
        "Follows": answer["previous"],
        "Label": authority(answer["authorized_by"]),
        "Expires": answer["expires_at"],
        "Work verdict": " ".join(filter(None, [answer["work_verdict"], verified])),
        "You can": answer["allowed_next"],
    }


def _tokens(tokens: results.Tokens) -> str:
    return "{total:,} ({input:,} input, {cached:,} cached, {output:,} output)".format_map(tokens)


def _place(queue: results.Queue) -> str:
    behind = f", behind {words(queue['ahead'])}" if queue["ahead"] else ""
    return f"{'place ' + str(queue['place']) if queue['place'] else 'waiting'} for {queue['agent']}{behind}"


def _evidence(answer: results.Detail) -> Iterator[str]:
    if evidence := answer["evidence"]:
        yield from filter(None, [shortened(evidence["summary"], 400), *evidence["source_refs"]])
        yield from (f"{made['path']} ({made['size']:,} bytes, {made['sha256'][:12]})" for made in evidence["artifacts"])
    for pull in answer["pulls"]:
        unpassed = {
            "failed": pull["checks_failed"],
            "stopped": pull["checks_stopped"],
            "pending": pull["checks_pending"],
        }
        checks = (f"checks {how}: {words(names)}" for how, names in unpassed.items() if names)
        yield f"{pull['url']} ({'; '.join(['merged' if pull['merged'] else 'not merged', *checks])})"


def _violation(found: results.Violation) -> tuple[str, str, str]:
    return found["at"], found["kind"], f"{found['action']} by {found['login']}"

"""Answers to commands that change something."""

import shlex

from bot.cli.printers import status
from bot.cli.printers.agents import address
from bot.cli.text import blocks, bullets, facts, section, words
from bot.domain.operations import results

_WRITES = {
    "comment": "The comment on {item}",
    "issue": "The new issue in {item}",
    "label_add": "Adding `{labels[0]}` to {item}",
    "label_remove": "Removing `{labels[0]}` from {item}",
}
_WRITE_STATES = {
    "held": "waits for an owner's confirmation",
    "pending": "is under way",
    "unknown": "may or may not have reached GitHub",
    "failed": "has failed",
}


def drafted(answer: results.Detail) -> str:
    """Format a new draft, with its brief and how to confirm it."""
    confirm = shlex.join(["coordinator", "confirm", answer["handoff_id"], address(answer)])
    return blocks(
        section("Brief", answer["text"]),
        section("Taken out, as a reader could not see it", bullets(answer["removed"])),
        section("Questions for you", bullets(answer["questions"])),
        status.headline(answer),
        facts({"Agent": status.target(answer), "Allowed actions": answer["allowed_actions"]}),
        status.why(answer),
        f"An owner confirms it with: {confirm}" if answer["state"] == "drafted" else "",
    )


def sent(answer: results.Sent) -> str:
    """Format the outcome of a send."""
    attempt = {
        "Agent": status.target(answer),
        "Outcome": answer.get("outcome"),
        "Receipt": answer.get("receipt"),
        "Audit id": answer.get("audit_id"),
        "Label": status.authority(answer["authorized_by"]),
    }
    return blocks(status.headline(answer), facts(attempt))


def taken(answer: results.Detail) -> str:
    """Format where a handoff stands after a step."""
    waiting = [each["id"] for each in answer["follow_ups"] if each["pending"]]
    found = {
        "Lease ends": answer["expires_at"] if answer["state"] == "accepted" else None,
        "Follow-up queued": waiting,
        "Follows": answer["previous"],
        "Evidence": answer["evidence_ref"],
    }
    missing = answer["missing"] if answer["state"] == "completed" else ()
    return blocks(
        status.headline(answer),
        status.why(answer),
        facts(found),
        section("Missing for verification", bullets(missing)),
    )


def captured(answer: results.Captured) -> str:
    """Format the sentence that says where a note was saved."""
    place = f"handoff {answer['handoff_id']}" if answer["handoff_id"] else answer["project"]
    return f"Noted the {answer['note']['kind']} on {place}."


def write(answer: results.Write) -> str:
    """Format what was asked to be written on GitHub, and how that stands."""
    asked = answer["write"]
    state = _WRITE_STATES.get(asked["state"], f"is {asked['state']}")
    headline = f"{_WRITES[asked['kind']].format_map(asked)} {state}."
    if asked["state"] == "done":
        return blocks(headline, facts({"URL": answer["url"], "Audit id": answer.get("audit_id")}))
    found = {"Id": answer["write_id"], "Asked by": asked["by"], "Reason": asked["reason"], "For": asked["handoff_id"]}
    found |= {"Title": asked["title"], "Labels": asked["labels"]}
    return blocks(headline, facts(found), section("Text", asked["text"]))


def paused(answer: results.Paused) -> str:
    """Format whether the service is paused."""
    if answer["paused"]:
        return (
            f"Paused since {answer['since']}. Nothing new starts, and nothing expires, until `coordinator pause --off`."
        )
    return blocks("Not paused.", f"These pools try again: {words(answer['pools'])}." if answer["pools"] else "")


def erased(answer: results.Erased) -> str:
    """Format what an erase removed, and what it could not reach."""
    done = "The texts of {item} are erased: {handoffs} handoff(s), and {records} audit record(s).".format_map(answer)
    return blocks(done, section("Coordinator cannot reach", bullets(answer["not_reached"])))

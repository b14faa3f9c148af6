"""Who is asking, who is running, and what their panes do."""

from bot.cli.text import blocks, bullets, checks_table, facts, section, table, words
from bot.domain.operations import results


def address(row: results.Pane) -> str:
    """Format a pane's address as an owner names it in a confirmation."""
    return words(f"{row['host']}/{row['agent_id']}") if row.get("agent_id") else ""


def whoami(answer: results.Identity) -> str:
    """Format whose token this is, and what it may do."""
    agent = f", and speaks for the agent {answer['agent']}" if answer["agent"] else ""
    dry_run = "The service is in a dry run: it types and posts nothing." if answer["dry_run"] else ""
    checks = checks_table(answer.get("checks", ()))
    return blocks(f"The token {answer['name']} has the {answer['role']} role{agent}.", dry_run, checks)


def agents(answer: results.Agents) -> str:
    """Format the running agents and the pools, with their states and queues."""
    heads = ("name", "target", "harness", "state", "holding", "queued", "folder")
    rows = [
        (row["name"], address(row), row["harness"], _state(row), row["holding"], row["queued"], row["cwd"])
        for row in answer["agents"]
    ]
    unreachable = bullets(f"{machine}: {why}" for machine, why in answer["unreachable"].items())
    return blocks(
        table(heads, rows) if rows else "No agent is running.",
        *map(_pool, answer["pools"]),
        f"In the policy, and not found: {words(answer['absent'])}." if answer["absent"] else "",
        section("The list is partial, as these could not be reached", unreachable),
    )


def _pool(pool: results.Pool) -> str:
    windows = [
        (each["task_ref"], "parked" if each["parked"] else each["stage"], each["attach"]) for each in pool["windows"]
    ]
    paused = pool["paused"] and f"It is paused. {words(pool['paused']['message'])}"
    heading = f"Pool {pool['name']}, with {pool['at_work']} of {pool['size']} at work and {pool['queued']} queued"
    return section(heading, blocks(paused, table(None, windows) or "No window is open."))


def pane(answer: results.Inspected) -> str:
    """Format an agent's state and the last lines of its terminal."""
    name = f"{answer['name']} ({address(answer)})" if answer["name"] else address(answer)
    framed = "\n".join(f"| {line}".rstrip() for line in answer["excerpt"].splitlines())
    return blocks(f"{name} is {_state(answer)}.", framed)


def turn(answer: results.Turn) -> str:
    """Format how far an agent's turn has come."""
    progress = "has ended" if answer["worker_done"] else "has begun" if answer["turn_observed"] else "was not seen"
    found = {
        "Turn": progress,
        "Agent": answer["agent_state"],
        "Handoff": f"{answer['handoff_id']}, {answer['state']}",
        "Needs the owner": answer["needs_owner"] or None,
    }
    return blocks(facts(found), section("Reply, which is neither acceptance nor evidence", answer["reply"] or ""))


def _state(row: results.Agent) -> str:
    until = row["limited_until"] and f"until {row['limited_until']}"
    notes = ", ".join(filter(None, [row["detail"], until]))
    return words(f"{row['state']} ({notes})" if notes else row["state"])

"""Operations that look at agents, handoffs and past work."""

from bot.domain.operations.base import ACTORS, EVERYONE, EXAMPLE_ID, ITEM_HELP, LEADS, Operation, argument, option


class Whoami(Operation):
    """Show the name and role of your token."""

    command, roles, example = "whoami", EVERYONE, "--agent builder"

    running: bool = option("--running", "With --json, also give the process and conversation of your agent", False)
    checks: bool = option("--checks", "For an owner: also give the service's own part of `doctor`", False)


class Agents(Operation):
    """List the running agents on every machine, with their state."""

    command, roles, example = "agents", EVERYONE, "--json"


class Inspect(Operation):
    """Show the last lines of an agent's pane."""

    command, roles, example = "inspect", LEADS, "builder --lines 80"

    agent: str = argument("A name from the policy, or HOST/AGENT_ID")
    lines: int = option("--lines", "At most 200", 40)


class Status(Operation):
    """Show an item or a handoff: its state, every check of the gate, and what is still missing."""

    command, roles, example = "status", EVERYONE, "octo-owner/app#12"

    ref: str = argument(f"{ITEM_HELP}; or a handoff's id")
    text: bool = option("--text", "Also give the exact brief", False)


class List(Operation):
    """List handoffs, newest first."""

    command, roles, example = "list", EVERYONE, "--state queued"

    state: str | None = option("--state", "Only those in this state")
    repo: str | None = option("--repo", "Only those in this repository")
    to: str | None = option("--to", "Only those for this agent")
    approver: str | None = option("--approver", "Only work that rests on this person's word and has not ended")
    limit: int = option("--limit", "At most this many, up to 10,000", 200)
    before: str | None = option("--before", "Go on after the handoff with this id")


class Await(Operation):
    """Wait for the turn that a delivery started. A reply is not acceptance, and nothing is sent again."""

    command, roles, example = "await", LEADS, f"{EXAMPLE_ID} --timeout 600"

    id: str = argument("An attempt's audit id, or a handoff's id")
    timeout: float = option("--timeout", "Seconds, at most 3,600", 120)


class Search(Operation):
    """Find past handoffs and notes that hold all of these words."""

    command, roles, example = "search", EVERYONE, '"rate limit"'

    query: str = argument("The words")
    project: str | None = option("--project", "A repository, or the path of its checkout")
    limit: int = option("--limit", "At most this many, up to 200", 20)


class Events(Operation):
    """List what has happened to handoffs since a cursor."""

    command, roles, example = "events", EVERYONE, "--after 120 --wait 30"

    after: int = option("--after", "The cursor of the last answer", 0)
    wait: float = option("--wait", "Seconds to wait for the first event, at most 300", 0)


class Context(Operation):
    """Give an agent's open work, decisions, blockers, constraints and next step."""

    command, roles, example = "context", EVERYONE, "--agent builder --project ."

    project: str | None = option("--project", "A repository, or the path of its checkout")
    max_chars: int = option("--max-chars", "The most that the pack may hold", 6000)
    new: bool = option("--new", "Also give what is new since you last asked for that", False)
    no_mark: bool = option("--no-mark", "With --new: do not record that you have looked", False)


class Inbox(Operation):
    """List what waits for an agent to accept, continue or verify. For an inbox agent, this is the delivery."""

    command, roles, example = "inbox", ACTORS, "--agent builder"
    read_only = False

"""The fixed words in which a state is explained. They go to GitHub, so none comes from a pane."""

import re

from bot.domain.agents import AgentState
from bot.terminals.harnesses.reset_times import stated_in
from bot.terminals.protocol import Reading

IDLE = Reading(AgentState.IDLE)
LIMIT_PASSED = Reading(AgentState.IDLE, "its usage limit has passed")
WORKING = Reading(AgentState.WORKING)
TYPING = Reading(AgentState.TYPING)
PERMISSION = Reading(AgentState.BLOCKED, "a permission dialog")
QUESTION = Reading(AgentState.BLOCKED, "a question")
TRUST = Reading(AgentState.BLOCKED, "a trust dialog")
DIALOG = Reading(AgentState.BLOCKED, "a dialog")
NO_PROMPT = Reading(AgentState.UNKNOWN, "its prompt is not on the screen")
OTHER_VIEW = Reading(AgentState.UNKNOWN, "it shows another view or mode than its usual prompt")
SCROLLED = Reading(AgentState.UNKNOWN, "its view is scrolled up")
FAILED = Reading(AgentState.UNKNOWN, "its last turn ended in an error")

_CREDIT = re.compile(r"credit balance|out of credits|insufficient.(?:credit|balance|funds|quota)", re.IGNORECASE)
_LIMIT = re.compile(
    r"usage.limit|(?:hit|reached) your [\w -]{0,30}limit|limit reached|out of (?:extra )?usage|quota", re.IGNORECASE
)
_RATE = re.compile(r"\b429\b|rate.limit|too many requests", re.IGNORECASE)


def limit_in(notice: str) -> Reading | None:
    """`notice` must be the program's own, never a reply."""
    if _CREDIT.search(notice):
        return Reading(AgentState.LIMITED, "no credit left")
    if not _LIMIT.search(notice):
        return None
    return Reading(AgentState.LIMITED, "a usage limit", stated_in(notice))


def after_error(notice: str) -> Reading:
    """The prompt that failed would go out again with the next one, so this is never idle."""
    return limit_in(notice) or (Reading(AgentState.LIMITED, "a rate limit") if _RATE.search(notice) else FAILED)

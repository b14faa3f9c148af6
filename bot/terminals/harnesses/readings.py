"""The fixed words in which a state is explained. They go to GitHub, so none comes from a pane."""

import re
from dataclasses import replace

from bot.domain.agents import AgentState, ModelFault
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
OTHER_ERROR = Reading(AgentState.UNKNOWN, "it shows an error")

# The program has given up on a turn. None is idle, as the prompt that failed would go out again with the next one.
FAILED = Reading(AgentState.UNKNOWN, "its last turn ended in an error", fault=ModelFault.PASSING)
FULL_CONTEXT = Reading(AgentState.UNKNOWN, "its context is full", fault=ModelFault.FULL_CONTEXT)
LOGGED_OUT = Reading(AgentState.UNKNOWN, "it is logged out", fault=ModelFault.LASTING)
NO_CREDIT = Reading(AgentState.LIMITED, "no credit left", fault=ModelFault.LASTING)
RATE_LIMIT = Reading(AgentState.LIMITED, "a rate limit", fault=ModelFault.PASSING)
USAGE_LIMIT = Reading(AgentState.LIMITED, "a usage limit", fault=ModelFault.PASSING)

# The first that matches a notice names its fault.
_WORDS_OF_FAULTS = (
    (FULL_CONTEXT, r"context.?(?:limit|window|length|overflow)|(?:prompt|input) is too long|too large to compact"),
    (NO_CREDIT, r"credit balance|out of credits|insufficient.(?:credit|balance|funds|quota)|plan and billing"),
    (
        LOGGED_OUT,
        r"\b401\b|not logged in|(?:invalid|incorrect).(?:x-)?api.key|api key is missing|login expired|oauth token"
        r"|run /login|(?:sign|log) in again|authentication.(?:error|failed)|ProviderAuthError",
    ),
    (
        USAGE_LIMIT,
        r"usage.limit|(?:hit|reached) your [\w -]{0,30}limit|(?<!rate )limit reached|out of (?:extra )?usage",
    ),
    (USAGE_LIMIT, r"quota"),
    (RATE_LIMIT, r"\b429\b|rate.limit|too many requests"),
)
_FAULTS = [(reading, re.compile(words, re.IGNORECASE)) for reading, words in _WORDS_OF_FAULTS]


def after_error(notice: str) -> Reading:
    """Read the notice with which a program gave up on a turn. It must be the program's own, never a reply.

    A limit that states when it resets is no fault, since its end is known. An error that is not recognised counts as
    passing: trying again is harmless, and is bounded.
    """
    reading = next((reading for reading, words in _FAULTS if words.search(notice)), FAILED)
    if reading in (USAGE_LIMIT, RATE_LIMIT) and (until := stated_in(notice)):
        return replace(reading, limited_until=until, fault=None)
    return reading


def while_retrying(notice: str) -> Reading:
    """Read the notice of a program that is still in its turn. It is at work, unless its account has run out."""
    reading = after_error(notice)
    if reading.detail in (USAGE_LIMIT.detail, NO_CREDIT.detail):
        return replace(reading, fault=None, held=True, occupied=True)
    return WORKING

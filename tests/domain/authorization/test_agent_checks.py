"""Whether an agent may be typed into, and may have this work."""

import pytest

from bot.domain.agents import AgentState
from bot.domain.authorization import agent_checks
from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.errors import Kind, WaitKind
from tests.support.facts import OWNER, REPO, candidate, merged, pull, says, session, sighting, table

NOT_READY = {
    AgentState.WORKING: WaitKind.AGENT_BUSY,
    AgentState.TYPING: WaitKind.AGENT_BUSY,
    AgentState.BLOCKED: Kind.AGENT_BLOCKED,
    AgentState.LIMITED: WaitKind.WORKER_UNAVAILABLE,
    AgentState.UNKNOWN: Kind.AGENT_STATE_UNKNOWN,
}


@pytest.mark.parametrize("state", AgentState)
def test_only_an_idle_or_done_agent_is_available(state):
    says(agent_checks.availability(candidate(state=state), past_limit=False), NOT_READY.get(state), "`builder`")


@pytest.mark.parametrize("state", AgentState)
def test_an_owners_continue_passes_a_usage_limit_and_nothing_else(state):
    kind = None if state is AgentState.LIMITED else NOT_READY.get(state)
    says(agent_checks.availability(candidate(state=state), past_limit=True), kind)


@pytest.mark.parametrize("state", AgentState)
def test_only_a_blocked_agent_cannot_be_drafted_for(state):
    kind = Kind.AGENT_BLOCKED if state is AgentState.BLOCKED else None
    says(agent_checks.unfit_target("builder", sighting(state)), kind)


@table(
    "seen, words",
    {
        "a dialog": (sighting(AgentState.BLOCKED, detail="a permission dialog"), "(a permission dialog)"),
        "copy mode": (sighting(AgentState.UNKNOWN, detail="copy mode"), "(copy mode)"),
        "a limit": (sighting(AgentState.LIMITED, limited_until="3pm"), "until `3pm`"),
    },
)
def test_the_reason_says_what_the_agent_waits_for(seen, words):
    assert words in agent_checks.not_ready("builder", seen).message


@table(
    "agent, words",
    {
        "it holds another handoff": (candidate(holding=["abc"]), "holds handoff abc"),
        "other work is ahead": (candidate(ahead=True), "ahead in the queue"),
        "it has only just started": (candidate(age=MINIMUM_AGE - 0.1), "less than 5 seconds"),
    },
)
def test_an_idle_agent_is_not_always_free(agent, words):
    says(agent_checks.availability(agent, past_limit=False), WaitKind.AGENT_BUSY, words)


@table(
    "known, seen, kind",
    {
        "the same": (session(conversation="a"), session(conversation="a"), None),
        "named at its first prompt": (session(), session(conversation="a"), None),
        "another process": (session(), session(process="101:2"), Kind.AGENT_RESTARTED),
        "another pane": (session(), session(agent_id="%2"), Kind.AGENT_CHANGED),
        "another program": (session(), session(harness="codex", process="101:2"), Kind.AGENT_CHANGED),
        "another conversation": (session(conversation="a"), session(conversation="b"), Kind.AGENT_CHANGED),
        "a cleared conversation": (session(conversation="a"), session(), Kind.AGENT_CHANGED),
    },
)
def test_a_session_is_one_conversation_of_one_process(known, seen, kind):
    says(agent_checks.session_change(known, seen), kind, known.address)


@table(
    "repos, kind",
    {
        "any": ((), None),
        "this one": (("acme/site", REPO), None),
        "a pattern": (("acme/*",), None),
        "another": (("acme/site",), WaitKind.WRONG_REPOSITORY),
        "one that starts the same": ((f"{REPO}-old", "acme/ap"), WaitKind.WRONG_REPOSITORY),
    },
)
def test_an_agent_gets_work_only_in_its_own_repositories(repos, kind):
    says(agent_checks.workspace(candidate(repos=repos), REPO), kind, REPO)


@table(
    "agent, pulls, words",
    {
        "another's open pull request": (candidate("reviewer"), [pull()], None),
        "no pull request": (candidate("reviewer"), [], "exists already"),
        "one that is merged": (candidate("reviewer"), [merged()], "exists already"),
        "its own": (candidate(), [pull()], "worked on this task"),
        "one with its commits": (candidate(), [pull(author=OWNER, committers=["Octo-Builder"])], "worked on"),
        "another's, after its own": (candidate(), [pull(is_open=False), pull(author=OWNER)], "worked on"),
        "a task that it was sent": (candidate("reviewer", implemented=True), [pull()], "worked on this task"),
    },
)
def test_merge_is_only_for_existing_work_that_another_did(agent, pulls, words):
    says(agent_checks.author_merge(agent, pulls), words and Kind.AUTHOR_MERGE, words)

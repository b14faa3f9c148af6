"""Screens that the real programs drew when `Fail` made their model's service fail. They are in faults/."""

import re
from pathlib import Path

import pytest

from bot.terminals.harnesses import readings
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Screen

FOLDER = Path(__file__).with_name("faults")
MEANINGS = {
    "overloaded": ("unknown", "passing"),
    "server-error": ("unknown", "passing"),
    "dropped": ("unknown", "passing"),
    "rate-limit": ("limited", "passing"),
    "full-context": ("unknown", "full_context"),
    "logged-out": ("unknown", "lasting"),
    "no-credit": ("limited", "lasting"),
}
PLACEHOLDER = re.compile(
    r"(?:\x1b\[[\d;]*m)*(?:S\S*end a message to try again|O\S*nce fixed, .*|Ask Codex to do anything)"
)


def read(program, text):
    reading = PROGRAMS[program].harness.classify(Screen(text))
    return reading.state, reading.fault


def saved(program, name):
    return (FOLDER / program / f"{name}.ansi").read_text(encoding="utf-8")


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", MEANINGS)
def test_a_program_that_has_given_up_shows_its_fault(program, name):
    assert read(program, saved(program, name)) == MEANINGS[name]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_that_retries_by_itself_is_at_work(program):
    paths = (FOLDER / program).glob("retrying*")
    assert {read(program, saved(program, path.stem)) for path in paths} == {("working", None)}


@pytest.mark.parametrize("program", ["claude", "codex"])
@pytest.mark.parametrize("name", MEANINGS)
def test_there_is_no_fault_to_type_past_while_the_prompt_holds_text(program, name):
    assert read(program, PLACEHOLDER.sub("\x1b[0mI was about to", saved(program, name))) == ("typing", None)


@pytest.mark.parametrize(
    ("notice", "detail", "fault", "until"),
    [
        ("You've hit your 5-hour limit · resets 7pm", "a usage limit", None, "7pm"),
        ("Rate limit reached for requests. Please try again in 20s.", "a rate limit", None, "in 20s"),
        ("API Error: Request rejected (429) · The usage limit has been reached", "a usage limit", "passing", None),
        ("Rate limit reached for requests.", "a rate limit", "passing", None),
        ("API Error: Request timed out.", "its last turn ended in an error", "passing", None),
        ("API Error: 502 from the gateway (127.0.0.1:40129)", "its last turn ended in an error", "passing", None),
        ("Prompt is too long", "its context is full", "full_context", None),
        ("Not logged in · Please run /login", "it is logged out", "lasting", None),
    ],
)
def test_only_a_limit_that_states_its_end_is_no_fault(notice, detail, fault, until):
    reading = readings.after_error(notice)
    assert (reading.detail, reading.fault, reading.limited_until) == (detail, fault, until)

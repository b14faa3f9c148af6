"""The screens as they were saved."""

import pytest

from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Screen
from tests.support.captures import RIGHT


def test_no_capture_that_is_not_idle_is_read_as_idle(not_idle):
    assert {capture.label for capture in not_idle} == RIGHT.keys() - {"idle"}
    for capture in not_idle:
        for text in (capture.styled, capture.plain):
            assert not capture.read(text).state.ready, capture.name
            assert not capture.read(text, title="").state.ready, capture.name


@pytest.mark.parametrize("title", [None, ""], ids=["with its title", "without"])
def test_every_capture_gets_the_right_state(captures, title):
    read = {capture: capture.read(title=title).state for capture in captures}
    assert {capture.name: state for capture, state in read.items() if state not in RIGHT[capture.label]} == {}


@pytest.mark.parametrize(
    ("name", "detail", "until"),
    [
        ("claude/blocked-2", "a permission dialog", None),
        ("claude/blocked-5", "a dialog", None),
        ("claude/limit-3", "no credit left", None),
        ("claude/limit-5", "a usage limit", "7:16pm (UTC)"),
        ("codex/blocked", "a trust dialog", None),
        ("codex/blocked-5", "a permission dialog", None),
        ("codex/limit-2", "a usage limit", "7:13 PM"),
        ("opencode/blocked", "a permission dialog", None),
        ("opencode/blocked-3", "a question", None),
        ("opencode/limit", "a usage limit", None),
    ],
)
def test_it_says_what_the_agent_waits_for_and_until_when(named, name, detail, until):
    reading = named[name].read()
    assert (reading.detail, reading.limited_until) == (detail, until)


def test_a_screen_is_idle_only_to_its_own_harness(captures):
    for capture in captures:
        for name in PROGRAMS.keys() - {capture.harness}:
            assert not PROGRAMS[name].harness.classify(Screen(capture.styled, capture.title)).state.ready, (
                name,
                capture.name,
            )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\ufeff{text}",
        lambda text: text.rstrip("\n"),
        lambda text: f"\n\n{text}\n\n\n",
        lambda text: text.replace("\n", "\x1b[27m   \n"),
        lambda text: "dev@box:~$ ls\nREADME.md\n" * 300 + text,
    ],
    ids=["CRLF", "BOM", "no last line end", "empty lines", "padded rows", "scrollback"],
)
def test_how_a_screen_was_saved_makes_no_difference(captures, saved):
    for capture in captures:
        assert capture.read(saved(capture.styled)) == capture.read(), capture.name

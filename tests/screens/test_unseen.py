"""Screens made from the captures. tests/agents/test_screens.py has the real agents draw new ones."""

import re

import pytest

from bot.terminals.harnesses.screen import plain, rows_of
from tests.support.captures import RIGHT

INDENT = {"claude": " " * 2, "codex": " " * 2, "opencode": " " * 5}
IN_A_REPLY = "Would you like to run the following command?"
PHRASES = [
    "esc to interrupt",
    "Working (3s • esc to interrupt)",
    "✢ Stewing…",
    "API Error: 500",
    "You've hit your 5-hour limit · resets 7pm",
    "■ You’ve hit your usage limit.",
    "△ Permission required, enter confirm",
    "Press enter to confirm or esc to cancel",
    "Select model          esc",
    "? for shortcuts",
]


def lines_of(capture):
    return capture.styled.rstrip("\n").split("\n")


def quoting(capture, rows):
    """With these rows in its transcript, indented as the agent indents a reply."""
    lines = lines_of(capture)
    at = next(index for index, line in enumerate(lines) if IN_A_REPLY in plain(line))
    return "\n".join([*lines[: at + 1], *(INDENT[capture.harness] + row for row in rows), *lines[at + 1 :]])


def narrowed(capture, width):
    """Each row cut at that width, as tmux shows it until the agent draws again."""

    def cut(line):
        room, kept = width, []
        for index, piece in enumerate(re.split(r"(\x1b\[[\d;:]*m)", line)):
            kept.append(piece if index % 2 else piece[: max(room, 0)])
            room -= 0 if index % 2 else len(piece)
        return "".join(kept)

    return "\n".join(map(cut, lines_of(capture)))


@pytest.mark.parametrize("harness", INDENT)
@pytest.mark.parametrize("phrase", PHRASES)
def test_a_phrase_in_the_last_reply_leaves_it_idle(named, harness, phrase):
    capture = named[f"{harness}/idle-5"]
    assert capture.read(quoting(capture, [phrase])).state == "idle"


@pytest.mark.parametrize("harness", INDENT)
def test_a_whole_screen_in_the_last_reply_leaves_it_idle(named, captures, harness):
    idle = named[f"{harness}/idle-5"]
    for quoted in captures:
        assert idle.read(quoting(idle, quoted.plain.split("\n"))).state == "idle", quoted.name


def test_an_idle_screen_in_the_transcript_changes_no_other_state(named, not_idle):
    for capture in not_idle:
        quoted = named[f"{capture.harness}/idle-2"].plain.split("\n")
        text = "\n".join([*(INDENT[capture.harness] + row for row in quoted), capture.styled])
        assert capture.read(text).state in RIGHT[capture.label], capture.name


def test_an_idle_screen_that_was_left_above_is_not_taken_for_the_prompt(named, not_idle):
    for capture in not_idle:
        assert not capture.read(named[f"{capture.harness}/idle-2"].styled + capture.styled).state.ready, capture.name


def test_a_shell_prompt_under_an_idle_screen_is_not_idle(captures):
    for capture in captures:
        for prompt in ("dev@box:~/project$ ", "❯ ", "[1]+  Stopped\n$ "):
            assert not capture.read(f"{capture.styled.rstrip()}\n\x1b[0m{prompt}").state.ready, (capture.name, prompt)


def test_a_screen_that_is_drawn_only_in_part_is_not_idle(not_idle):
    for capture in not_idle:
        lines = lines_of(capture)
        for end in range(len(lines)):
            assert not capture.read("\n".join(lines[:end]), title="").state.ready, (capture.name, end)


def test_the_last_twelve_rows_of_an_idle_screen_are_enough(captures):
    for capture in captures:
        if capture.label == "idle":
            start = max(0, len(rows_of(capture.styled)) - 12)
            assert capture.read("\n".join(lines_of(capture)[start:])).state == "idle", capture.name


def test_a_short_pane_does_not_make_work_input_or_a_dialog_idle(captures):
    """An error can scroll away, and so can the status line of Codex, whose title then tells."""
    for capture in captures:
        if capture.label not in ("idle", "limit", "error"):
            lines = lines_of(capture)
            for start in range(len(lines)):
                assert not capture.read("\n".join(lines[start:])).state.ready, (capture.name, start)


@pytest.mark.parametrize("width", [20, 25, 30, 40, 50, 80])
def test_a_narrow_pane_makes_nothing_idle(not_idle, width):
    assert [capture.name for capture in not_idle if capture.read(narrowed(capture, width)).state.ready] == []


def test_a_wide_pane_changes_no_state(captures):
    for capture in captures:
        wide = re.sub(r"([─▔╌▀])\1{39,}", lambda rule: rule[0] + rule[1] * 180, capture.styled)
        assert capture.read(wide).state in RIGHT[capture.label], capture.name

"""Agents that are known only by the policy's patterns."""

import sys
import time

import pytest

from bot.clock import SYSTEM_CLOCK
from bot.domain.errors import Refusal
from bot.domain.policy.model import parse_policy
from bot.terminals import panes as sending
from bot.terminals.harnesses import harness_named
from bot.terminals.protocol import Screen
from tests.support.panes import BRIEF, machine_toml, send
from tests.support.waiting import eventually

RULES = r"""
[harnesses.mine]
command = 'toy_agent'
blocked = '\(y/n\)'
limit = '^usage limit'
working = '^working'
idle = '^toy>$'
"""
POLICY = parse_policy(f'repos = ["a/b"]\napprovers = ["a"]\n{RULES}')
TEXT = "Brief from the owner, who wants it done.\nworking hours are shown as (y/n)\nEnd of the brief."


@pytest.mark.parametrize(
    ("screen", "state"),
    [
        ("hello\n\x1b[1mtoy>\x1b[0m   \n\n\n", "idle"),
        ("toy>\r\n", "idle"),
        ("working\nusage limit\nsure? (y/n)\ntoy>", "blocked"),
        ("working\nusage limit\ntoy>", "limited"),
        ("working\n\n" + "line\n\n" * 6 + "toy>", "working"),
        ("working\n" + "line\n" * 7 + "toy>", "idle"),
        ("toy> half", "unknown"),
        ("toy>\ntoy> half", "typing"),
        ("", "unknown"),
    ],
)
def test_patterns_are_tried_in_order_on_the_last_eight_lines(screen, state):
    assert harness_named("mine", POLICY).classify(Screen(screen)).state == state


def test_an_unknown_harness_is_refused_with_the_known_ones():
    with pytest.raises(Refusal) as refused:
        harness_named("yours", POLICY)
    assert (refused.value.kind, "mine" in refused.value.reason.next_step) == ("not_found", True)


LINE_LOOP = """
while True:
    line = input("toy> ")
    print(line, file=open(sys.argv[1], "a"))
    print("done")
"""
RAW_READER = r"""
tty.setraw(0)
os.write(1, b"\x1b[?2004htoy> ")
while True:
    data = b""
    while not data.endswith(b"\x1b[201~\r"):
        data += os.read(0, 65536)
    text = data[6:-7].decode()
    print(text, file=open(sys.argv[1], "a"))
    os.write(1, (REACTION).replace("\n", "\r\n").encode())
"""
KEY_READER = r"""
tty.setraw(0)
while True:
    os.write(1, b"toy> ")
    line = b""
    while (key := os.read(0, 1)) not in SUBMITS:
        line += key
        os.write(1, key.replace(b"\n", b"\r\n") * ECHOES)
    print(line.decode(), file=open(sys.argv[1], "a"))
    os.write(1, b"\r\nworking")
    time.sleep(SECONDS)
    os.write(1, b"\r\x1b[Kdone\r\n")
"""
SHELL_SCRIPT = """
while printf 'toy> ' && IFS= read -r line; do
    printf '%s\\n' "$line" >>"$1"
    printf working; sleep 0.1; printf '\\r\\033[Kdone\\n'
done
"""
LONG_TEXT = "Brief from the owner, who wants it done.\n" + "> A line of the issue.\n" * 60 + "End of the brief."


def key_reader(submits, echoes=True, seconds=0):
    return f"SUBMITS, ECHOES, SECONDS = {submits}, {echoes}, {seconds}{KEY_READER}"


def one_line(text):
    return text.replace("\n", "\u2028") + "\n"


@pytest.fixture
def start(tmux, make_fleet, tmp_path):
    """`launcher` is a shell script in which "$@" runs the agent."""

    def start(source, launcher=None, remote=""):
        program, log = tmp_path / "toy_agent", tmp_path / "taken"
        program.write_text(source if source is SHELL_SCRIPT else f"import os, sys, time, tty\n{source}")
        log.touch()
        argv = [*(["sh"] if source is SHELL_SCRIPT else [sys.executable, "-IS"]), str(program), str(log)]
        if launcher:
            (script := tmp_path / "launch").write_text(launcher)
            argv = ["sh", str(script), *argv]
        pane, fleet = tmux.start("work", argv), make_fleet(machine_toml(tmux) + remote + RULES)

        def idle():
            return eventually(lambda: (seen := fleet.look("local", [pane]).get(pane)) and seen.state.ready and seen)

        return fleet, idle, log

    return start


LINE_READERS = {"input": LINE_LOOP, "readline": f"import readline{LINE_LOOP}", "shell script": SHELL_SCRIPT}


@pytest.mark.parametrize("source", LINE_READERS.values(), ids=LINE_READERS)
def test_an_agent_that_reads_lines_gets_a_brief_as_one_line(start, source):
    fleet, idle, log = start(source)
    for count in (1, 2):
        assert send(fleet, idle(), LONG_TEXT).outcome == "delivered"
        eventually(lambda count=count: log.read_text() == one_line(LONG_TEXT) * count)


@pytest.mark.parametrize("source", ["input", "readline"])
def test_a_line_reader_is_told_over_ssh_too(sshd, start, source):
    fleet, idle, log = start(LINE_READERS[source], remote='ssh = "box"\n')
    assert (send(fleet, idle(), BRIEF).outcome, log.read_text()) == ("delivered", one_line(BRIEF))


@pytest.mark.parametrize("launcher", ['"$@"; read rest', 'timeout --foreground 60 "$@"', 'sh -ic \'"$@"; :\' sh "$@"'])
def test_an_agent_under_a_launcher_gets_one_turn(start, launcher):
    fleet, idle, log = start(LINE_LOOP, launcher)
    assert (send(fleet, idle(), BRIEF).outcome, log.read_text()) == ("delivered", one_line(BRIEF))


def test_a_text_that_the_terminal_would_cut_is_not_typed(start):
    fleet, idle, log = start(LINE_LOOP)
    delivery = send(fleet, idle(), "a line\n" * 1000)
    assert (delivery.outcome, "has 9,000" in delivery.detail, log.read_text()) == ("agent_blocked", True, "")


def test_a_key_reader_that_submits_on_enter_alone_needs_no_bracketed_paste(start):
    fleet, idle, log = start(key_reader([b"\r"], seconds=0.1))
    assert (send(fleet, idle(), LONG_TEXT).outcome, log.read_text()) == ("delivered", f"{LONG_TEXT}\n")


@pytest.mark.parametrize(("reaction", "outcome"), [(r'"\nok\ntoy> "', "delivered"), ('""', "agent_prompt_stalled")])
def test_past_its_reset_a_limit_on_the_screen_is_no_obstacle_and_no_receipt(start, monkeypatch, reaction, outcome):
    if outcome == "agent_prompt_stalled":
        monkeypatch.setattr(sending, "RECEIPT_SECONDS", 0.3)
    fleet, idle, log = start('print("usage limit, resets in 2h")' + RAW_READER.replace("REACTION", reaction))
    eventually(lambda: [seen for seen in fleet.look("local", ["work"]).values() if seen.state == "limited"])
    monkeypatch.setattr(SYSTEM_CLOCK, "now", lambda: time.time() + 3 * 3600)
    assert send(fleet, idle(), BRIEF).outcome == outcome
    eventually(lambda: log.read_text() == f"{BRIEF}\n")


@pytest.mark.parametrize(("echoes", "seconds"), [(True, 60), (True, 0), (False, 0)])
def test_a_brief_that_was_taken_line_by_line_has_no_receipt(start, monkeypatch, echoes, seconds):
    fleet, idle, log = start(key_reader([b"\r", b"\n"], echoes, seconds))
    seen = idle()
    mark = fleet.mark(seen)
    with monkeypatch.context() as no_look:  # the screen is judged below, once it has come to rest
        no_look.setattr(sending.Panes, "_poll_for", lambda *_: ())
        fleet.send(seen, BRIEF, mark)
    eventually(lambda: fleet.excerpt(seen.session, 9).count("working" if seconds else "toy>") == (1 if seconds else 4))
    assert (fleet.turn(seen.session, BRIEF, mark).receipt, log.read_text().count("\n")) == (None, 1 if seconds else 3)


@pytest.mark.parametrize(
    ("reaction", "outcome"),
    [
        (r'"\nok\ntoy> "', "delivered"),
        (r'"\x1b[2J\x1b[Hworking"', "delivered"),
        (r'"\nGo on? (y/n)"', "delivered"),
        ('""', "agent_prompt_stalled"),
        ("text", "agent_prompt_stalled"),
        (r'text.partition("\n")[0] + "\ntoy> "', "agent_prompt_stalled"),
        (r'"\r12:00:01\ntoy> "', "agent_prompt_stalled"),
        ("sys.exit()", "unknown_delivery"),
    ],
    ids=["instant turn", "working", "dialog", "silence", "echo", "echo and prompt", "clock", "exit"],
)
def test_only_the_agents_own_words_are_a_receipt(start, monkeypatch, reaction, outcome):
    if outcome == "agent_prompt_stalled":
        monkeypatch.setattr(sending, "RECEIPT_SECONDS", 0.3)
    fleet, idle, log = start(RAW_READER.replace("REACTION", reaction))
    assert send(fleet, idle(), TEXT).outcome == outcome
    eventually(lambda: log.read_text() == f"{TEXT}\n")

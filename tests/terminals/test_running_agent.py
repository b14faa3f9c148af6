"""What is made of a pane: whose conversation it shows, and whether a usage limit on it has passed."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from bot.clock import SYSTEM_CLOCK
from bot.domain.agents import AgentState
from bot.domain.policy.model import HarnessRules
from bot.terminals.harnesses import known_harnesses
from bot.terminals.harnesses.configured import Configured
from bot.terminals.harnesses.reset_times import ends_at, stated_in, zone_of
from bot.terminals.hosts.local import LocalHost
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Pane, Process, Reading, Screen
from bot.terminals.running_agent import Limits, agent_in

TOY = Configured("toy", HarnessRules(command="toy", idle="^toy>$", limit="^usage limit", working="^working"))
CLAUDE = "❯ go\n  ⎿  You've hit your 5-hour limit · resets 3pm (UTC)\n────\n❯ {}\n────\n  ? for shortcuts"
CODEX = (
    "■ You’ve hit your usage limit, try again at 3:00 PM.\n────\n› Ask Codex to do anything\n────\n  ? for shortcuts"
)
OPENCODE = f"  ┃\n  ┃\n  ┃\n  ┃  Build · m\n  ╹{'▀' * 70}\n   ⬝⬝⬝ Usage limit reached, resets 3pm  esc interrupt"


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("notice", "shown", "zone", "ends"),
    [
        ("resets 3pm", "2026-06-01 10:00", "UTC", "2026-06-01 15:01"),
        ("resets 3pm", "2026-06-01 16:00", "UTC", "2026-06-02 15:01"),
        ("resets 3pm", "2026-06-01 15:00:30", "UTC", "2026-06-01 15:01:30"),
        ("resets 3pm", "2026-06-01 10:00", "America/New_York", "2026-06-01 19:01"),
        ("resets 3pm", "2026-06-01 10:10", None, "2026-06-02 10:01"),
        ("resets 7:16pm (Asia/Kolkata)", "2026-06-01 10:00", "UTC", "2026-06-01 13:47"),
        ("resets 3pm (Nowhere/Known)", "2026-06-01 10:10", "UTC", "2026-06-02 10:01"),
        ("Resets at 12am", "2026-06-01 22:00", "UTC", "2026-06-02 00:01"),
        ("or try again at 12:05 PM.", "2026-06-01 10:00", "UTC", "2026-06-01 12:06"),
        ("continue automatically at 15:30", "2026-06-01 10:00", "UTC", "2026-06-01 15:31"),
        ("resets 1:30am", "2026-11-01 04:00", "America/New_York", "2026-11-01 06:31"),
        ("resets Jan 2 at 9am (UTC)", "2026-12-30 10:00", None, "2027-01-02 09:01"),
        ("resets Dec 30, 9am", "2027-01-02 10:00", "UTC", "2027-01-02 10:01"),
        ("try again at Jun 3rd, 2026 9:00 AM.", "2026-06-01 10:00", None, "2026-06-03 21:01"),
        ("resets Mon 9am", "2026-06-01 10:00", "UTC", "2026-06-08 09:01"),
        ("Try again in 1 day 2 hours and 5 minutes.", "2026-06-01 10:00", None, "2026-06-02 12:06"),
        ("it will reset in 2h30m", "2026-06-01 10:00", None, "2026-06-01 12:31"),
        ("resets Feb 30 at 9am", "2026-02-01 10:00", "UTC", None),
        ("resets 25:00", "2026-06-01 10:00", "UTC", None),
        ("resets in 2 months", "2026-06-01 10:00", "UTC", None),
        ("try again later", "2026-06-01 10:00", "UTC", None),
    ],
)
def test_a_limit_ends_a_minute_after_the_first_stated_moment(notice, shown, zone, ends):
    assert ends_at(stated_in(notice) or "", at(shown), zone and ZoneInfo(zone)) == (ends and at(ends))


class Desk(LocalHost):
    def __init__(self, **environment):
        super().__init__("desk")
        self.environment = environment

    def environ(self, pid):
        return self.environment


def process(program, probed=True):
    return Process(7, 0, "1" * probed, (program,), foreground=True)


@pytest.mark.parametrize(
    ("setting", "hours"), [("Asia/Tokyo", 9), (":/usr/share/zoneinfo/Asia/Tokyo", 9), ("", 0), ("XYZ-3", None)]
)
def test_the_time_zone_is_the_agents_own(setting, hours):
    zone = zone_of(Desk(TZ=setting), process("toy"))
    assert (zone and datetime(2026, 6, 1, tzinfo=zone).utcoffset().total_seconds() / 3600) == hours


@pytest.fixture
def state(tmp_path):
    limits, host = Limits(), Desk(HOME=str(tmp_path), TZ="UTC")

    def state(now, program, screen, **pane):
        clock = SimpleNamespace(now=lambda: at(f"2026-06-{now}"))
        pane = Pane("%1", Screen(screen), None, (process(program),), **pane)
        return agent_in("local", host, pane, {**known_harnesses(None), "toy": TOY}, limits, clock).sighting.state

    return state


@pytest.mark.parametrize(
    ("program", "screen", "pane", "later"),
    [
        ("claude", CLAUDE.format(""), {}, "idle"),
        ("codex", CODEX, {}, "idle"),
        ("toy", "usage limit, resets 3pm\ntoy>", {}, "idle"),
        ("toy", "usage limit\ntoy>", {}, "limited"),
        ("toy", "usage limit, resets 3pm", {}, "limited"),
        ("toy", "usage limit, resets 3pm\nworking\ntoy>", {}, "limited"),
        ("opencode", OPENCODE, {}, "limited"),
        ("codex", CODEX, {"state": AgentState.WORKING}, "working"),
    ],
)
def test_past_the_stated_time_an_agent_at_an_empty_prompt_is_ready(state, program, screen, pane, later):
    states = [state(now, program, screen, **pane) for now in ("01 10:00", "01 14:59", "01 21:00")]
    assert states == ["limited", "limited", later]


def test_typing_does_not_renew_a_limit_and_a_turn_does(state):
    looks = [("01 10:00", ""), ("01 16:00", "wait"), ("01 17:00", "")]
    assert [state(now, "claude", CLAUDE.format(typed)) for now, typed in looks] == ["limited", "typing", "idle"]
    assert state("02 09:00", "claude", CLAUDE.format("") + " · esc to interrupt") == "working"
    assert state("02 10:00", "claude", CLAUDE.format("")) == "limited"


@pytest.mark.parametrize(("hit", "expected"), [("10:00", "idle"), ("20:00", "limited")])
def test_a_new_service_learns_from_the_transcript_when_the_limit_was_hit(state, tmp_path, hit, expected):
    error = {"type": "assistant", "isApiErrorMessage": True, "timestamp": f"2026-06-01T{hit}:00.000Z"}
    for name, record in {"sessions/7.json": {"sessionId": "a", "status": "idle"}, "projects/p/a.jsonl": error}.items():
        (path := tmp_path / ".claude" / name).parent.mkdir(parents=True)
        path.write_text(json.dumps(record) + "\n")
    assert state("01 21:00", "claude", CLAUDE.format("")) == expected


@pytest.mark.parametrize(
    ("program", "probed", "own", "expected"),
    [
        *((program, True, "new", "new") for program in PROGRAMS),
        ("codex", True, None, None),
        ("opencode", True, None, None),
        ("claude", True, None, "Herdr's"),
        ("codex", False, None, "Herdr's"),
    ],
)
def test_the_agents_own_record_of_its_conversation_wins_over_herdrs(monkeypatch, program, probed, own, expected):
    monkeypatch.setattr(
        PROGRAMS[program].harness, "observe", lambda *_: replace(Reading(AgentState.IDLE), conversation=own)
    )
    pane = Pane("w1:p1", Screen(""), None, (process(program, probed),), conversation="Herdr's")
    assert (
        agent_in("local", Desk(), pane, known_harnesses(None), Limits(), SYSTEM_CLOCK).sighting.session.conversation
        == expected
    )


@pytest.mark.parametrize(
    ("first", "status", "is_settled"),
    [
        (("/bin/sh", "/state/windows/builders.app-1/start"), "idle", True),
        (("/bin/sh", "/state/windows/builders.app-1/start"), "waiting", False),
        (("/bin/sh", "/state/windows/builders.app-1/start"), None, False),
        (("-bash",), "idle", False),
    ],
)
def test_only_a_pools_agent_that_has_published_its_state_is_settled(tmp_path, first, status, is_settled):
    (path := tmp_path / ".claude/sessions/7.json").parent.mkdir(parents=True)
    path.write_text(json.dumps({"status": status}))
    processes = Process(6, 0, "1", first, foreground=True), process("claude")
    pane = Pane("%1", Screen("────\n❯ \n────\n  ? for shortcuts"), None, processes)
    found = agent_in("local", Desk(HOME=str(tmp_path)), pane, known_harnesses(None), Limits(), SYSTEM_CLOCK)
    assert found.sighting.is_settled is is_settled

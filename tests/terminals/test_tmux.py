"""What is tmux's alone, in real panes. test_multiplexers.py has what every multiplexer must do."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.terminals import panes as sending
from bot.terminals.hosts.local import LocalHost
from bot.terminals.multiplexers.tmux import Tmux
from bot.terminals.protocol import PANE_CHANGED
from tests.support.panes import BRIEF, machine_toml, see, send
from tests.support.waiting import eventually


@pytest.fixture
def fleet(tmux, make_fleet):
    return make_fleet(machine_toml(tmux))


def type_keys(agent, keys):
    agent.tmux.run("send-keys", "-t", agent.pane_id, keys)
    eventually(lambda: keys in agent.screen())


def test_an_idle_agent_is_seen_with_its_process_and_folder(tmux, fleet, tmp_path):
    folder = tmp_path / "a b; é"
    folder.mkdir()
    agent = tmux.start_agent("work", folder)
    seen = see(fleet, agent)
    assert (seen.state, seen.pid, seen.cwd) == ("idle", agent.pid, str(folder))
    assert (seen.session.address, seen.session.harness) == (f"desk/{agent.pane_id}", "toy")
    assert seen.started_at == pytest.approx(agent.events("started")[0]["at"], abs=20)
    assert see(fleet, agent).session == seen.session


def test_a_target_is_never_a_prefix_a_pattern_or_a_guess(tmux, fleet):
    old = tmux.start_agent("work-old")
    tmux.run("rename-window", "-t", old.pane_id, "main")
    exact = ["work-old", "=work-old:0.0", "work-old:main", "work-old:main.0", old.pane_id]
    wrong = ["work", "work:0.0", "work*", "work-old:ma", "work-old:1", "work-old:0.1", "", ":", "%99", "; kill-server"]
    assert list(fleet.look("local", wrong + exact)) == exact
    tmux.run("split-window", "-t", old.pane_id, "sh")
    assert list(fleet.look("local", ["work-old", "work-old:0.0"])) == ["work-old:0.0"]


def test_a_panes_lasting_target_is_its_name(tmux, agent, fleet):
    assert fleet.lasting_target(see(fleet, agent).session) == "work:0.0"


def test_a_target_follows_its_name_to_a_new_pane(tmux, agent, fleet):
    first = see(fleet, agent)
    tmux.run("rename-session", "-t", agent.pane_id, "earlier")
    second = tmux.start_agent("work")
    assert see(fleet, second).session.agent_id == second.pane_id != first.session.agent_id


@pytest.mark.parametrize("target", ["work:0.0", "%0"])
def test_no_server_means_no_agent(tmux, fleet, target):
    with pytest.raises(Refusal, match="No tmux server") as refused:
        fleet.look("local", [target])
    assert (refused.value.kind, list(fleet.inventory(30).unreachable)) == ("agent_not_found", ["local"])
    assert not Path(tmux.socket).exists()


def test_a_new_server_that_reuses_the_panes_id_gets_nothing_meant_for_the_old(tmux, agent, fleet):
    seen, multiplexer = see(fleet, agent), Tmux("local", LocalHost("desk"), tmux.socket)
    mark, pane = fleet.mark(seen), multiplexer.find([agent.target])[agent.target]
    tmux.stop()
    assert fleet.send(seen, BRIEF, mark).outcome == multiplexer.prompt(pane, BRIEF).outcome == "agent_not_found"
    successor = tmux.start_agent("work")
    assert successor.pane_id == agent.pane_id
    assert fleet.send(seen, BRIEF, mark).outcome == "agent_not_found"
    assert multiplexer.prompt(pane, BRIEF) is PANE_CHANGED
    assert (send(fleet, see(fleet, successor)).outcome, successor.messages()) == ("delivered", [BRIEF])
    assert fleet.turn(seen.session, BRIEF, mark).receipt is None


def test_a_look_starts_one_process_however_many_panes(tmux, fleet, command_lines):
    targets = [tmux.start_agent(f"work{number}").target for number in range(4)]
    fleet.look("local", targets)
    command_lines.clear()
    assert (list(fleet.look("local", targets)), len(command_lines)) == (targets, 1)


def test_a_paste_leaves_no_buffer_behind(tmux, agent, fleet):
    assert (send(fleet, see(fleet, agent)).outcome, tmux.run("list-buffers")) == ("delivered", "")


HINDRANCES = {
    "dialog": (lambda agent: agent.show_dialog(), "blocked"),
    "mid-turn": (lambda agent: agent.work(), "working"),
    "usage limit": (lambda agent: agent.hit_limit(), "limited"),
    "half-typed": (lambda agent: type_keys(agent, "wait"), "unknown"),
    "copy mode": (lambda agent: agent.tmux.run("copy-mode", "-t", agent.pane_id), "unknown"),
    "input off": (lambda agent: agent.tmux.run("select-pane", "-d", "-t", agent.pane_id), "unknown"),
}


@pytest.mark.parametrize(("hinder", "state"), HINDRANCES.values(), ids=HINDRANCES)
def test_no_key_is_pressed_unless_the_last_look_shows_an_empty_prompt(tmux, agent, fleet, hinder, state):
    seen, multiplexer = see(fleet, agent), Tmux("local", LocalHost("desk"), tmux.socket)
    pane = multiplexer.find([agent.target])[agent.target]
    hinder(agent)
    assert see(fleet, agent).state == state
    assert send(fleet, seen).outcome == "agent_blocked"
    assert multiplexer.prompt(pane, BRIEF) is PANE_CHANGED  # as if it had come after the last look
    agent.finish()
    assert (agent.messages(), agent.stray_keys(), tmux.run("list-buffers")) == ([], [], "")


@pytest.mark.parametrize("end", ["exit", "kill", "suspend"])
def test_nothing_is_typed_into_the_shell_behind_an_agent(tmux, fleet, end):
    agent = tmux.start_agent("work", in_shell=True)
    seen, multiplexer = see(fleet, agent), Tmux("local", LocalHost("desk"), tmux.socket)
    mark, pane = fleet.mark(seen), multiplexer.find([agent.target])[agent.target]
    getattr(agent, end)()
    assert fleet.send(seen, BRIEF, mark).outcome == ("agent_blocked" if end == "suspend" else "agent_not_found")
    states = [found.state for found in fleet.look("local", [agent.target]).values()]
    assert states == (["unknown"] if end == "suspend" else [])
    eventually(lambda: tmux.run("display", "-p", "-t", agent.pane_id, "#{pane_current_command}") == "sh")
    assert multiplexer.prompt(pane, BRIEF) is PANE_CHANGED
    assert "Brief" not in agent.screen()


def test_a_shell_whose_command_line_names_the_agent_is_no_agent(tmux, agent, fleet):
    tmux.run("respawn-pane", "-k", "-t", agent.pane_id, "sh", "-c", f"{shlex.join(agent.argv)}; read line")
    agent.wait_for_start(1)
    assert see(fleet, agent).pid == agent.pid
    agent.kill()
    assert "toy>" in agent.screen()
    assert fleet.look("local", [agent.target]) == {}


def test_a_pane_that_has_gone_takes_no_paste_elsewhere(tmux, agent):
    other, multiplexer = tmux.start_agent("other"), Tmux("local", LocalHost("desk"), tmux.socket)
    pane = multiplexer.find([agent.target])[agent.target]
    tmux.run("kill-pane", "-t", agent.pane_id)
    assert multiplexer.prompt(pane, BRIEF) is PANE_CHANGED
    assert list(multiplexer.find([agent.pane_id, other.pane_id])) == [other.pane_id]
    assert multiplexer.find([agent.pane_id]) == {}
    assert (other.messages(), tmux.run("list-buffers")) == ([], "")


def test_a_restarted_agent_gets_nothing(agent, fleet):
    seen = see(fleet, agent)
    mark = fleet.mark(seen)
    agent.restart()
    delivery = fleet.send(seen, BRIEF, mark)
    assert (delivery.outcome, "restarted" in delivery.detail, agent.messages()) == ("agent_not_found", True, [])
    assert fleet.turn(seen.session, BRIEF, mark).receipt is None


def test_synchronized_panes_do_not_share_a_brief(tmux, agent, fleet):
    sibling = tmux.start_agent("other")
    tmux.run("join-pane", "-d", "-s", sibling.pane_id, "-t", agent.pane_id)
    tmux.run("set-option", "-w", "-t", agent.pane_id, "synchronize-panes", "on")
    assert send(fleet, see(fleet, agent)).outcome == "delivered"
    sibling.finish()
    assert (agent.messages(), sibling.messages(), sibling.stray_keys()) == ([BRIEF], [], [])


def test_a_text_that_holds_keys_is_not_typed(agent, fleet):
    for text in ("a\x1b[201~!id", "a\rb", "a\x03", "a\x9b", "a\ud800", " \n"):
        assert send(fleet, see(fleet, agent), text).outcome == "agent_blocked"
    assert agent.messages() == []


def test_continue_may_be_typed_at_a_limit_that_the_sender_saw(agent, fleet, monkeypatch):
    monkeypatch.setattr(sending, "RECEIPT_SECONDS", 0.2)
    agent.hit_limit()
    assert send(fleet, see(fleet, agent), "continue").outcome == "agent_prompt_stalled"
    eventually(lambda: "continue" in "".join(agent.stray_keys()))


def test_a_swallowed_brief_is_stalled_until_a_turn_is_seen(agent, fleet, monkeypatch):
    monkeypatch.setattr(sending, "RECEIPT_SECONDS", 0.3)
    agent.swallow_next()
    seen = see(fleet, agent)
    mark = fleet.mark(seen)
    assert fleet.send(seen, BRIEF, mark).outcome == "agent_prompt_stalled"
    assert (eventually(agent.swallowed), agent.stray_keys()) == ([BRIEF], [])
    agent.work()
    turn = fleet.turn(seen.session, BRIEF, mark)
    assert (turn.receipt, turn.ended) == ("state", False)
    agent.finish()
    assert fleet.turn(seen.session, BRIEF, mark).ended


def test_the_end_of_a_turn_can_be_told_after_a_restart_of_the_service(tmux, agent, fleet, make_fleet):
    agent.hold()
    seen = see(fleet, agent)
    mark = fleet.mark(seen)
    fleet.send(seen, BRIEF, mark)
    assert not fleet.turn(seen.session, BRIEF, mark).ended
    agent.finish()
    turn = make_fleet(machine_toml(tmux)).turn(seen.session, BRIEF, mark)
    assert (turn.ended, turn.reply) == (True, "Finished turn 1.")


def test_sends_at_the_same_moment_make_one_turn(agent, fleet):
    agent.hold()
    seen = see(fleet, agent)
    with ThreadPoolExecutor(4) as pool:
        outcomes = sorted(pool.map(lambda _: send(fleet, seen).outcome, range(4)))
    assert outcomes == ["agent_blocked"] * 3 + ["delivered"]
    assert (agent.messages(), agent.stray_keys()) == ([BRIEF], [])


def test_the_inventory_lists_agents_and_names_those_of_the_policy(tmux, agent, make_fleet):
    other = tmux.start_agent("other")
    tmux.start("shell", ["sh"])
    fleet = make_fleet(f"""{machine_toml(tmux)}
        [machines.off]
        socket = "{tmux.folder}/none"
        [machines.laptop]
        runs_on = "laptop"
        [agents.builder]
        pane = "work:0.0"
        [agents.absent]
        pane = "shell:0.0"
    """)
    found = fleet.inventory(30)
    assert {seen.session.agent_id for seen in found.sightings} == {agent.pane_id, other.pane_id}
    assert found.names == {"builder": see(fleet, agent).session}
    assert list(found.unreachable) == ["off", "laptop"]
    assert (fleet.serves("off"), fleet.serves("laptop")) == (True, False)
    versions = fleet.versions()
    assert (list(versions), versions["local"][:5], versions["off"].kind) == (
        ["local", "off"],
        "tmux ",
        "agent_not_found",
    )

"""What is Herdr's alone, against its stand-in. test_multiplexers.py has what every multiplexer must do."""

import json
import subprocess

import jsonschema
import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import parse_policy
from bot.terminals.hosts.local import LocalHost
from bot.terminals.machines import Machines
from bot.terminals.multiplexers.herdr import Herdr
from tests.support import extras
from tests.support.herdr import HERDR_TOML
from tests.support.panes import BRIEF, see, send

LONG_BRIEF = "Brief --session\n" + "界 long line " * 7300


@pytest.fixture
def agent(herdr):
    return herdr.start_agent("builder")


@pytest.fixture
def fleet(herdr, make_fleet):
    return make_fleet(HERDR_TOML)


def test_idle_needs_both_herdr_and_the_screen(herdr, agent, fleet):
    seen = see(fleet, agent)
    for fields, state in [
        ({"agent_status": "working"}, "working"),
        ({"agent_status": "a new word"}, "unknown"),
        ({"launch_pending": True}, "unknown"),
    ]:
        herdr.misreport(agent, **fields)
        assert see(fleet, agent).state == state
    herdr.misreport(agent, agent_status="idle")
    agent.hit_limit()
    assert see(fleet, agent).state == "limited"
    agent.show_dialog()
    assert (send(fleet, seen).outcome, herdr.prompts()) == ("agent_blocked", [])


def test_a_restart_or_a_new_conversation_is_another_session(herdr, agent, fleet):
    session = {"source": "herdr:toy", "agent": "toy", "kind": "id"}
    herdr.misreport(agent, agent_session={**session, "value": "first"})
    seen = see(fleet, agent)
    mark = fleet.mark(seen)
    herdr.misreport(agent, agent_session={**session, "value": "second"})
    assert "another conversation" in fleet.send(seen, BRIEF, mark).detail
    agent.restart()
    assert "restarted" in fleet.send(seen, BRIEF, mark).detail
    assert herdr.prompts() == []


def test_every_error_is_mapped_by_whether_text_may_have_been_written(herdr, agent):
    expected = {
        **dict.fromkeys(["agent_not_found", "agent_target_ambiguous", "invalid_request"], "agent_not_found"),
        **dict.fromkeys(["server_not_running", "protocol_mismatch", 2, 127], "agent_not_found"),
        **dict.fromkeys(["agent_blocked", "agent_not_ready", "empty_agent_prompt"], "agent_blocked"),
        **dict.fromkeys(
            ["agent_prompt_failed", "timeout", "agent_not_running", "a_new_code", 0, 1], "unknown_delivery"
        ),
        "agent_prompt_stalled": "agent_prompt_stalled",
    }
    multiplexer, outcomes = Herdr("local", LocalHost("desk"), None, None), {}
    pane = multiplexer.find(["builder"])["builder"]
    for fault in expected:
        herdr.fail_prompts(str(fault), exit_code=fault if isinstance(fault, int) else None)
        outcomes[fault] = multiplexer.prompt(pane, BRIEF).outcome
    assert (outcomes, len(herdr.prompts())) == (expected, len(expected))


def test_a_failure_after_the_text_was_typed_is_settled_by_the_turn_and_not_by_typing_again(herdr, agent, fleet):
    agent.hold()
    herdr.fail_prompts("timeout", typed=True)
    assert send(fleet, see(fleet, agent)).outcome == "delivered"
    assert (agent.messages(), len(herdr.prompts())) == ([BRIEF], 1)


def test_a_stalled_prompt_gets_its_receipt_late_and_across_a_restart(herdr, agent, fleet, make_fleet):
    herdr.set(stall_seconds=0.2)
    agent.swallow_next()
    seen = see(fleet, agent)
    mark = json.loads(json.dumps(fleet.mark(seen)))
    assert fleet.send(seen, BRIEF, mark).outcome == "agent_prompt_stalled"
    restarted = make_fleet(HERDR_TOML)
    assert restarted.turn(seen.session, BRIEF, mark).receipt is None
    agent.work()
    assert restarted.turn(seen.session, BRIEF, mark).receipt == "state"
    assert (agent.swallowed(), len(herdr.prompts())) == ([BRIEF], 1)


@pytest.mark.parametrize("version", ["0.8.0", None])
def test_an_old_herdr_is_refused(herdr, fleet, version):
    herdr.set(version=version)
    with pytest.raises(Refusal, match="too old") as refused:
        fleet.look("local", ["builder"])
    assert refused.value.kind == "command_failed"


def test_a_tab_of_the_windows_name_is_closed_although_an_earlier_release_opened_it(herdr, fleet):
    herdr.call("workspace", "create", "--label", "builders (Coordinator)", "--cwd", "/")
    for name in ("app-1-3f9a", "mine"):
        root = {"type": "pane", "cwd": "/", "command": ["sleep", "600"]}
        herdr.request(
            "layout.apply", {"workspace_id": herdr.setup["panes"][0]["workspace_id"], "tab_label": name, "root": root}
        )
    fleet.windows("local").close("builders", "app-1-3f9a")
    assert [pane.get("tab_label") for pane in herdr.setup["panes"]] == [None, "mine"]


def test_the_oldest_herdr_is_not_asked_for_saved_machines(herdr, make_fleet):
    herdr.set(version="0.8.2")
    herdr.save_machine("gpu")
    fleet = make_fleet(f'{HERDR_TOML}socket = "{herdr.folder}/herdr.sock"')
    assert (fleet.versions(), fleet.inventory(30).unreachable) == ({"local": "herdr 0.8.2"}, {})
    assert {(call["words"][0], call["socket"]) for call in herdr.calls()} == {
        (word, f"{herdr.folder}/herdr.sock") for word in ("status", "agent", "pane")
    }


def test_saved_machines_are_reached_through_herdr(sshd, herdr, make_fleet):
    herdr.save_machine("gpu")
    herdr.save_machine("asleep", down=True)
    herdr.save_machine("retired", enabled=False)
    far = herdr.start_agent("far", machine="gpu")
    far.hold()
    fleet = make_fleet(f'{HERDR_TOML}[agents.trainer]\nmachine = "gpu"\npane = "far"')
    found = fleet.inventory(30)
    session = found.names["trainer"]
    assert (session.machine, session.address, list(found.unreachable)) == ("local/gpu", "gpu/w1:p1", ["local/asleep"])
    assert send(fleet, *found.sightings).outcome == "delivered"
    assert (far.messages(), [words[:2] for words in herdr.prompts()]) == ([BRIEF], [["--machine", "gpu"]])


@pytest.mark.parametrize("place", ["local", "box", "local/gpu"])
def test_the_line_limit_holds_although_herdr_names_no_terminal(herdr, sshd, make_fleet, place):
    herdr.save_machine("gpu")
    agent = herdr.start_agent("builder", machine="gpu" if "/" in place else None)
    fleet = make_fleet(f'{HERDR_TOML}[machines.box]\nvia = "herdr"\nssh = "box"')
    tty = agent.tmux.run("display", "-p", "-t", agent.pane_id, "#{pane_tty}")
    subprocess.run(["sh", "-c", 'stty icanon <"$1"', "sh", tty], check=True)
    delivery = send(fleet, see(fleet, agent, place), "a line\n" * 1000)
    assert (delivery.outcome, "has 9,000" in delivery.detail, herdr.prompts()) == ("agent_blocked", True, [])


def test_the_least_line_limit_is_assumed_of_a_terminal_that_is_out_of_reach(sshd, herdr, fleet):
    (sshd.folder / "user_key.pub").write_text("")
    herdr.save_machine("gpu")
    far = herdr.start_agent("far", machine="gpu")
    far.hold()
    assert "at most 1,023 bytes" in send(fleet, see(fleet, far, "gpu"), "x" * 1024).detail
    assert send(fleet, see(fleet, far, "gpu")).outcome == "delivered"
    assert far.messages() == [BRIEF.replace("\n", "\u2028")]


def test_saved_machines_that_cannot_be_listed_make_the_inventory_partial(herdr, agent, fleet):
    herdr.set(machine_list={"a new form": []})
    found = fleet.inventory(30)
    assert ([seen.pid for seen in found.sightings], list(found.unreachable)) == ([agent.pid], ["local/*"])


def test_a_herdr_is_reached_over_ssh(herdr, sshd, agent, make_fleet):
    agent.hold()
    fleet = make_fleet('[machines.box]\nvia = "herdr"\nssh = "box"')
    delivery = send(fleet, see(fleet, agent, "box"), LONG_BRIEF)
    assert (delivery.outcome, agent.messages(), sshd.logins()) == ("delivered", [LONG_BRIEF], 1)


def test_an_agent_without_a_harness_is_listed_and_never_idle(herdr, agent, tmp_path):
    policy = parse_policy(f'repos = ["a/b"]\napprovers = ["a"]\n{HERDR_TOML}')
    herdr.misreport(agent, agent="novel")
    seen = see(Machines(policy, tmp_path), agent)
    assert (seen.session.harness, seen.state) == ("novel", "unknown")


def test_the_stand_in_answers_as_herdrs_schema_says(herdr, agent, fleet):
    schema = json.loads(extras.third_party("herdr-api.schema.json").read_text())
    seen = fleet.reset(fleet.look("local", ["w1:p1", "absent"])["w1:p1"])
    agent.hold()
    send(fleet, seen)
    envelopes = [
        call["answer"] for call in herdr.calls() if isinstance(call["answer"], dict) and "id" in call["answer"]
    ]
    for envelope in envelopes:
        jsonschema.Draft202012Validator({**schema, "$ref": "#/schemas/success_response"}).validate(envelope)
    kinds = {envelope["result"]["type"] for envelope in envelopes}
    assert kinds == {"agent_list", "agent_info", "agent_prompted", "pane_list", "pane_process_info"}

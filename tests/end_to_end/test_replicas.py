"""Several services on one PostgreSQL database."""

import signal
import sys

import psutil
import pytest

from bot.domain.turns import PASTE_UNDER_WAY
from bot.sandbox.stage import free_port
from tests.chaos.transcripts import WithTranscript
from tests.support.waiting import eventually
from tests.support.world import Served


@pytest.fixture
def shared(world, postgres):
    world.use_database(postgres.new_database())
    return world


def test_replicas_share_the_work_and_nothing_is_typed_twice(shared):
    agents = [shared.agent(name, turn_seconds=0.2) for name in ("first", "second")]
    shared.rule["next_after"] = "turn"
    shared.start()
    shared.github.webhook_url = [shared.github.webhook_url, *(shared.replica().webhook for _ in range(2))]
    refs = [shared.labelled(f"Task {number}") for number in range(8)]
    shared.github.redeliver()
    for ref in refs:
        shared.wait_for_comment(ref, "`sent`")
    typed = [text for agent in agents for text in agent.messages()]
    assert len(typed) == len(set(typed)) == 8
    assert shared.read(lambda tx: tx.audit.fault(whole=True)) is None


def test_a_machine_is_served_only_by_the_replica_on_its_host(shared, builder):
    shared.policy["machines"]["local"]["runs_on"] = "workstation"
    shared.variables["HOSTNAME"] = "cloud"
    shared.start()
    ref = shared.labelled()
    assert "workstation" in shared.wait_for(ref, "queued", "timeout")["reason"]["message"]
    shared.replica(HOSTNAME="workstation", WEBHOOK_SECRET="")
    assert shared.wait_for(ref, "sent")["host"] == "workstation"
    assert [agent["name"] for agent in shared.ok("agents")["agents"]] == ["builder"]


def test_a_frozen_replicas_attempt_is_cut_short_only_when_its_lease_lapses(shared, builder):
    builder.swallow_next()
    frozen = shared.replica()
    shared.github.webhook_url = frozen.webhook
    ref = shared.labelled()
    eventually(builder.swallowed)
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        shared.start()
        assert (shared.status(ref)["state"], shared.audit("outcome")) == ("queued", [])
        shared.wait_for(ref, "uncertain")
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    frozen.stop()
    assert (len(shared.audit("outcome")), len(builder.swallowed()), builder.messages()) == (1, 1, [])


@pytest.mark.parametrize(("stop", "state"), [(signal.SIGKILL, "sent"), (signal.SIGSTOP, "uncertain")])
def test_a_brief_that_was_not_pasted_goes_only_if_its_replica_is_dead(shared, builder, monkeypatch, stop, state):
    monkeypatch.setattr("bot.terminals.harnesses.Configured", WithTranscript)
    shared.write_policy()
    first = Served(shared, [], {"PORT": str(free_port())})
    first.argv = [sys.executable, "-m", "tests.chaos.victim", "before the paste", "0", stop.name]
    shared.github.webhook_url = first.start().webhook
    try:
        ref = shared.labelled()
        process = psutil.Process(first.process.pid)
        eventually(lambda: process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
        shared.sql("UPDATE leases SET until = 0")
        shared.start()
        shared.advance(PASTE_UNDER_WAY)
        shared.wait_for(ref, state)
        assert len(builder.messages()) == (state == "sent")
    finally:
        first.process.kill()
        first.process.wait()


def test_a_replica_with_another_key_or_policy_says_so(shared, builder, tmp_path):
    shared.start()
    key, policy = shared.settings.state_dir, shared.settings.policy
    shared.variables["PORT"], port = str(free_port()), shared.variables["PORT"]
    shared.variables["STATE_DIR"] = str(tmp_path / "other")
    assert "signed with the key" in shared.cli("serve", by=None).stderr
    (other := tmp_path / "other.toml").write_text(f"edit_window_seconds = 5\n{policy.read_text()}")
    shared.variables |= {"STATE_DIR": str(key), "POLICY": str(other)}
    assert "policy_mismatch" in shared.cli("serve", by=None).stderr
    shared.variables |= {"PORT": port, "POLICY": str(policy)}

    other.write_text(policy.read_text())
    shared.replica(POLICY=str(other))
    shared.policy["edit_window_seconds"] = 5
    shared.reload()
    [need] = eventually(lambda: shared.ok("report")["needs_owner"])
    assert "not the one in force" in need["message"]
    other.write_text(policy.read_text())
    eventually(lambda: not shared.ok("report")["needs_owner"])

"""A service that cannot start says why, with no traceback."""

import os
import signal
import socket
import sys

import psutil
import pytest


@pytest.fixture
def refusal(local, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("bot.web.logs.configure", lambda _: None)

    def start():
        error = local("serve")["error"]
        assert error["kind"] != "internal_error" and error["next_step"]
        return str(error)

    return start


def test_a_cut_off_key_is_named_and_not_printed(world, refusal):
    world.write_policy()
    key = world.variables["PRIVATE_KEY"] = world.github.private_key[:700]
    said = refusal()
    assert "COORDINATOR_PRIVATE_KEY" in said and key.splitlines()[1][:20] not in said


def test_a_misspelt_policy_key_is_named_with_its_place(world, refusal):
    world.rule["agnets"] = []
    world.write_policy()
    assert "labels.approved.agnets" in refusal()


def test_a_port_in_use(world, refusal):
    world.write_policy()
    with socket.create_server(("127.0.0.1", world.settings.port)):
        assert str(world.settings.port) in refusal()


def test_one_service_holds_a_sqlite_store(world, refusal):
    world.variables["DATABASE_URL"] = ""
    world.start()
    said = refusal()
    assert "Another service" in said and f"as process {os.getpid()}, and answers at {world.settings.url}" in said


@pytest.mark.parametrize("url", ["postgresql://test:hunter2@127.0.0.1:{port}/none", "mysql://test:hunter2@127.0.0.1"])
def test_a_database_that_cannot_be_used(world, refusal, url):
    world.write_policy()
    world.variables["DATABASE_URL"] = url.format(port=world.settings.port)
    assert "hunter2" not in refusal()


def test_it_starts_while_github_is_down(world, builder):
    world.github.down = True
    world.start()
    world.github.down = False
    world.sent()
    assert len(builder.messages()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a signal be aimed at a thread by its id")
def test_a_signal_stops_the_service_whichever_thread_gets_it(world):
    world.start(process=True)
    threads = {thread.id for thread in psutil.Process(world.process.pid).threads()}
    os.kill(min(threads - {world.process.pid}), signal.SIGTERM)
    assert world.process.wait(20) == 0

"""The owner's monitor hears from a healthy service, and from no other."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.domain.errors import Refusal
from bot.flows.background import liveness
from bot.github.reads import Reads
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def heard(world):
    paths = []

    class Monitor(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Monitor) as server:
        world.variables["HEARTBEAT_URL"] = f"http://127.0.0.1:{server.server_port}/secret/?status=up"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield paths
        server.shutdown()


def test_it_is_called_again_and_again(world, heard, monkeypatch):
    monkeypatch.setattr(liveness, "EVERY_SECONDS", 0.01)
    world.start()
    eventually(lambda: len(heard) > 1)
    assert set(heard) == {"/secret/?status=up"}


def test_it_hears_nothing_while_no_work_could_be_sent(world, heard, monkeypatch):
    url = world.variables.pop("HEARTBEAT_URL")
    world.start()
    service, key = world.service, rsa.generate_private_key(public_exponent=65537, key_size=2048)
    with monkeypatch.context() as replaced:
        replaced.setattr("bot.sandbox.github.auth._key", lambda: key)
        with pytest.raises(Refusal):
            Reads(service.connection).app()
        assert liveness.report(service, url)
    with service.store.write() as tx:
        tx.meta.audit_fault.set("Record 1 was changed")
    assert "audit log" in liveness.report(service, url)
    service.store.key.path.unlink()
    assert "store" in liveness.report(service, url)
    assert heard == []


def test_a_monitor_that_hangs_delays_neither_work_nor_the_end(world, builder, monkeypatch):
    monkeypatch.setattr(liveness, "TIMEOUT_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        world.variables["HEARTBEAT_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}/secret"
        world.start()
        with silent.accept()[0]:
            world.sent()
            world.stop()
    assert len(builder.messages()) == 1 and "/secret" not in world.log_path.read_text()

"""The first page as an owner gets it: after a busy night, with 10,000 handoffs of the year before in the store."""

import json
import logging
import statistics
import tempfile
import time
import urllib.request
from pathlib import Path

import structlog

from bot.domain.errors import Kind
from bot.domain.handoffs.handoff import Handoff
from bot.flows import tokens
from bot.sandbox.stage import REPO
from bot.store.tables.audit import row_of
from bot.store.tables.columns import audit
from bot.web.app import make_app
from bot.web.dashboard import COOKIE
from bot.web.server import answering, listen
from tests.bench.common import show
from tests.bench.large_store import HANDOFFS, YEAR
from tests.support.simulation import Simulation
from tests.web.night import busy_night

FAILED_ONE_IN = 20  # whose issue was then closed, and which nobody dismissed


def add_a_year(world, night):
    """Store copies of the night's verified and failed handoffs, each with its item and its last audit record."""
    with world.service.store.write() as tx:
        models = []
        for ref in (night["merged"], night["failed"]):
            [handoff] = tx.handoffs.of_task(ref)
            ending = next(each for each in tx.audit.history(handoff.id) if each.get("step") in ("verify", "fail"))
            models.append((handoff, tx.items.get(ref), json.dumps(ending)))
        seq, previous = tx.audit.end
        for number in range(HANDOFFS):
            handoff, record, ending = models[number % FAILED_ONE_IN == 0]
            ref, its_id, at = f"{REPO}#{1000 + number}", f"{number:016x}", tx.now - YEAR * (1 - number / HANDOFFS)
            copy = Handoff.model_validate_json(handoff.model_dump_json().replace(handoff.id, its_id))
            copy.task, copy.created_at = ref, at
            for place, request in enumerate(copy.requests):
                request.id = f"{place + 1:02x}{number:014x}"
            tx.items.save(record.model_copy(update={"ref": ref, "github_id": 10**9 + number, "is_open": False}))
            tx.handoffs.save(copy)
            fields = {"seq": (seq := seq + 1), "prev": previous, "item": ref, "handoff_id": its_id}
            tx.connection.execute(audit.insert(), row := row_of(json.loads(ending) | fields, at))
            previous = row["hash"]
        tx.meta.head.set(world.service.store.key.sign_head(seq, previous))


def measure(name, request):
    opener, times = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    for _ in range(22):
        began = time.perf_counter(), time.process_time()
        with opener.open(request) as response:
            size = len(response.read())
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    elapsed, cpu = (statistics.median(column) * 1000 for column in zip(*times[1:], strict=True))
    show(name, f"{elapsed:.0f} ms ({cpu:.0f} ms of CPU, {size / 1000:.0f} kB)")


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, Simulation(Path(folder)) as world:
        night = busy_night(world)
        session = tokens.begin_session(world.service.store, world.token("owner"))
        paths = {"The first page": "/", "A handoff's page": f"/handoffs/{world.status(night['asks'])['handoff_id']}"}
        add_a_year(world, night)
        with listen("127.0.0.1", 0, Kind.COMMAND_FAILED, "") as listener, answering(make_app(world.service), listener):
            port = listener.getsockname()[1]
            headers = {"Cookie": f"{COOKIE}_{port}={session.cookie}"}
            for name, path in paths.items():
                request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
                measure(f"{name}, with {HANDOFFS:,} handoffs", request)

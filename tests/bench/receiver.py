"""Acknowledgements a second, beside Probot with a handler that does nothing. One is stopped while the other runs."""

import hmac
import json
import os
import re
import signal
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from bot.sandbox.stage import LABEL, REPO, free_port
from tests.bench.common import new_world, show
from tests.support.postgres import Postgres
from tests.support.waiting import eventually

PROBOT, FOLDER = "probot@14.3.2", Path(__file__).parents[2] / ".cache/probot"
ISSUES, SIZE, ROUNDS, SECONDS, CONNECTIONS = 4000, 12_000, 5, 5, 32

SERVER = """
import { Probot, Server } from "probot";
const { PORT, KEY, SECRET } = process.env;
const server = new Server({
  host: "127.0.0.1", port: Number(PORT), webhookPath: "/webhook",
  Probot: Probot.defaults({ appId: 1, privateKey: KEY, secret: SECRET, logLevel: "error" }),
  loggingOptions: { autoLogging: false },
});
await server.load((app) => app.on("issues.labeled", async () => {}));
await server.start();
"""
LOAD = """
local bodies, signatures, sent = {}, {}, 0
function init(args)
  for line in io.lines(args[1]) do
    signatures[#signatures + 1], bodies[#bodies + 1] = line:sub(1, 64), line:sub(66)
  end
end
function request()
  sent = sent + 1
  local at = sent % #bodies + 1
  return wrk.format("POST", "/webhook", {
    ["Content-Type"] = "application/json", ["X-GitHub-Event"] = "issues",
    ["X-GitHub-Delivery"] = os.time() .. "-" .. sent, ["X-Hub-Signature-256"] = "sha256=" .. signatures[at],
  }, bodies[at])
end
"""


@contextmanager
def probot(world):
    if not (FOLDER / "node_modules/probot").exists():
        subprocess.run(["npm", "install", "--prefix", FOLDER, "--no-package-lock", "--silent", PROBOT], check=True)
    port = free_port()
    env = {"PORT": str(port), "KEY": world.github.private_key, "SECRET": world.github.webhook_secret}
    argv = ["node", "--input-type=module", "-e", SERVER]
    env |= {"PATH": os.environ["PATH"], "NODE_ENV": "production"}
    with subprocess.Popen(argv, cwd=FOLDER, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: psutil.Process(process.pid).net_connections())
            yield psutil.Process(process.pid), port
        finally:
            process.kill()


def write_load(world):
    """The owner's labels on issues that exist, so that the worker has all its work to do; and other labels."""
    github = world.github
    with github.webhooks_dropped():
        for number in range(ISSUES):
            world.labelled(f"Task {number}")
    payloads = [each.payload for each in github.deliveries if each.action == "labeled"]
    for name in (LABEL, "bug"):
        with (world.folder / name).open("wb") as file:
            for payload in payloads:
                payload["label"]["name"] = payload["issue"]["labels"][0]["name"] = name
                payload["issue"]["body"] = ""
                payload["issue"]["body"] = "x" * (SIZE - len(json.dumps(payload)))
                body = json.dumps(payload).encode()
                file.write(
                    b"%s %s\n" % (hmac.digest(github.webhook_secret.encode(), body, "sha256").hex().encode(), body)
                )
    (world.folder / "load.lua").write_text(LOAD)


def load(world, process, port, label, seconds):
    """Gives the answers a second, and the memory in MiB."""
    process.send_signal(signal.SIGCONT)
    argv = [
        "wrk",
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{seconds}s",
        "-s",
        "load.lua",
        f"http://127.0.0.1:{port}",
        "--",
        label,
    ]
    said = subprocess.run(argv, cwd=world.folder, capture_output=True, text=True, check=True).stdout
    memory = process.memory_info().rss / 2**20
    process.send_signal(signal.SIGSTOP)
    assert "Non-2xx" not in said and "Socket errors" not in said, said
    return float(re.search(r"Requests/sec:\s+([\d.]+)", said)[1]), memory


def compare(world, theirs, ours, label):
    rounds = [[load(world, *each, label, SECONDS) for each in (theirs, ours)] for _ in range(ROUNDS + 1)][1:]
    rates, memories = ([statistics.median(each[who][what] for each in rounds) for who in (0, 1)] for what in (0, 1))
    return f"{rates[1] / rates[0]:.2f} × ({rates[1]:,.0f} and {rates[0]:,.0f})", memories


def label_in_a_flood(world, ours, agent):
    """Five labels for an idle agent, while the labels of another rule pour in."""
    times = []
    with ThreadPoolExecutor(1) as flood:
        flooding = flood.submit(load, world, *ours, LABEL, 30)
        for sent in range(1, 6):
            time.sleep(3)
            began = time.time()
            world.labelled(label="urgent")
            times.append(eventually(lambda sent=sent: agent.events("message")[sent:])[0]["at"] - began)
        assert not flooding.done()
    return f"{statistics.median(times):.2f} s, and at most {max(times):.2f} s"


def measure(database):
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if database == "PostgreSQL" else ""
        world = stack.enter_context(new_world())
        world.variables |= {"DATABASE_URL": url, "POLL_SECONDS": "86400", "WRITE_SPACING_SECONDS": "1"}
        world.agent().work()
        quiet = world.agent("quiet", in_rule=False, turn_seconds=0.05)
        world.policy["labels"]["urgent"] = {"agents": ["quiet"], "next_after": "turn"}
        world.token("owner")  # this makes the store, so the service is as on any start but its first
        world.start(process=True)
        eventually(lambda: world.read(lambda tx: tx.meta.poll.of(REPO).get()))
        world.labelled(label="urgent")  # the first send of a process loads code
        eventually(quiet.messages)
        write_load(world)
        theirs, ours = stack.enter_context(probot(world)), (psutil.Process(world.process.pid), world.settings.port)
        stack.callback(world.kill)
        if database == "SQLite":
            show("Deliveries that concern nothing", compare(world, theirs, ours, "bug")[0])
        ratio, (their_memory, memory) = compare(world, theirs, ours, LABEL)
        show(f"Durable acknowledgements, {database}", ratio)
        used = f"{memory / their_memory:.2f} × ({memory:.0f} and {their_memory:.0f} MiB)"
        show(f"Memory under load, {database}", used)
        show("  label to Enter meanwhile", label_in_a_flood(world, ours, quiet))
        show("  items that the worker took through the gate meanwhile", f"{len(world.audit('label')):,}")


def main():
    measure("SQLite")
    measure("PostgreSQL")

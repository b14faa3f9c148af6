"""From a label to the model's first request, beside starting Claude Code by hand with a prompt."""

import json
import queue
import statistics
import subprocess
import sys
import time

from bot.sandbox.stage import LABEL, REPO
from tests.bench.common import show
from tests.support.model_server import Hold, ModelServer
from tests.support.new_owner import NewOwner, restart_offline
from tests.support.waiting import eventually

ROUND_TRIP, ROUNDS = 0.1, 7


class TimedModel(ModelServer):
    """Notes when each conversation's request arrives, and leaves it unanswered."""

    def __init__(self):
        super().__init__()
        self.arrivals = queue.Queue()

    def choose_answer(self, request):
        self.arrivals.put(time.perf_counter())
        return Hold()

    def wait_for_request(self, owner):
        try:
            return self.arrivals.get(timeout=90)
        except queue.Empty:
            raise AssertionError("\n".join([*owner.capture_screens(), owner.log_path.read_text()])) from None


def time_start_by_hand(owner, model):
    began = time.perf_counter()
    pane = owner.tmux.start("by-hand", [str(owner.home / ".local/bin/claude"), "Go"], owner.clone)
    took = model.wait_for_request(owner) - began
    subprocess.run(["kill", "-9", owner.tmux.run("display-message", "-pt", pane, "#{pane_pid}")], check=True)
    eventually(lambda: pane not in owner.tmux.run("list-panes", "-aF", "#D").split())
    return took


def time_start_by_label(owner, model):
    ref = owner.github.open_issue(REPO, "Task", "A line of the issue.\n" * 40, age=600)
    owner.github.flush()
    with owner.github.webhooks_held():
        owner.github.label(ref, LABEL)
        began = time.perf_counter()
    took = model.wait_for_request(owner) - began
    eventually(lambda: owner.call("status", ref=ref)["state"] == "sent")
    assert not owner.call("cancel", id=ref)["error"]
    eventually(lambda: owner.call("status", ref=ref)["window"]["stage"] == "done")
    eventually(lambda: any("`cancelled`" in comment.body for comment in owner.github.comments(ref)))
    return took


def trust_clone(owner):
    """The owner has used Claude Code in the clone before, so starting it by hand opens no dialog."""
    path = owner.home / ".claude.json"
    used = {"hasSeenAutoDefaultNudge": True, "projects": {str(owner.clone): {"hasTrustDialogAccepted": True}}}
    path.write_text(json.dumps(json.loads(path.read_text()) | used))


def measure():
    with TimedModel() as model, NewOwner("claude", model.url, {"README.md": "An app.\n"}) as owner:
        trust_clone(owner)
        owner.run("tmux", "-S", owner.tmux.socket, "new-session", "-d", "sleep 3600")  # with the owner's variables
        owner.set_up()
        owner.serve(webhooks=True)
        owner.github.latency = ROUND_TRIP
        rounds = [(time_start_by_hand(owner, model), time_start_by_label(owner, model)) for _ in range(ROUNDS + 1)]
    by_hand, by_label = map(statistics.median, zip(*rounds[1:], strict=True))
    show(
        "Label to the model's first request", f"{by_label / by_hand:.1f} × ({by_label:.2f} s; {by_hand:.2f} s by hand)"
    )
    show("  the first one after the service has started", f"{rounds[0][1]:.2f} s")


def main():
    """The real agent needs a process with no network, and other benchmarks need the network."""
    subprocess.run([sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    restart_offline()
    measure()

"""What it costs to watch idle agents in tmux, and how soon a brief is submitted: `python -m tests.bench.panes`."""

import os
import statistics
import sys
import time

import psutil

from bot.domain.policy import parse_policy
from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.panes import PrivateTmux
from bot.terminals.fleet import Fleet
from tests.support.waiting import eventually

AGENTS, LOOKS, SENDS = 50, 100, 40
BRIEF = "Brief from the owner.\n" + "> A line of the issue, as long as most are.\n" * 50 + "End of the brief."


def cpu_seconds(server):
    """Of this process, the tmux clients that it ran, and the tmux server."""
    return sum(os.times()[:4]) + sum(server.cpu_times()[:2])


def survey(tmux, fleet, targets):
    server, started = psutil.Process(int(tmux.run("display", "-p", "#{pid}"))), []
    fleet.look("local", targets)
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
    before = cpu_seconds(server)
    for _ in range(LOOKS):
        assert len(fleet.look("local", targets)) == AGENTS
    cpu = (cpu_seconds(server) - before) / LOOKS
    print(f"a look at {AGENTS} idle panes: {cpu * 1000:.1f} ms of CPU, {len(started) / LOOKS:g} process")


def deliver(fleet, agent):
    marks, sends = [], []
    for _ in range(SENDS):
        seen = eventually(lambda: (found := fleet.look("local", [agent.target])[agent.target]).state.ready and found)
        began = time.time()
        mark = fleet.mark(seen)
        marked = time.time()
        assert fleet.send(seen, BRIEF, mark).outcome == "delivered"
        marks.append(marked - began)
        sends.append(agent.events("message")[-1]["at"] - marked)
    for name, seconds in (("mark", marks), ("send to Enter", sends)):
        median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        print(f"{name}: median {median * 1000:.1f} ms, 95th percentile {slow * 1000:.1f} ms")


def main():
    with PrivateTmux() as tmux:
        agents = [tmux.start_agent(f"work{number}", turn_seconds=0.05) for number in range(AGENTS)]
        policy = f'repos = ["a/b"]\napprovers = ["a"]\n[machines.local]\nsocket = "{tmux.socket}"\n{HARNESS_TOML}'
        fleet = Fleet(parse_policy(policy), tmux.folder)
        survey(tmux, fleet, [agent.target for agent in agents])
        deliver(fleet, agents[0])


if __name__ == "__main__":
    main()

"""Has the service read the scripted agent's log as it reads a real agent's transcript."""

from bot.domain.agents import Turn
from bot.terminals import harnesses
from bot.terminals.harnesses import turns
from bot.terminals.harnesses.configured import Configured
from bot.terminals.harnesses.records import field


class WithTranscript(Configured):
    def mark(self, host, process, pane):
        return {"transcript": host.size(_log(process))}

    def turn(self, host, process, pane, text, mark):
        written = turns.follow(host, _log(process), turns.offset(mark, "transcript"), text, _events)
        return Turn(receipt="transcript", ended=written.ended) if written.received else Turn()


def _log(process):
    return f"{process.argv[-2]}/log.jsonl"


def _events(record):
    if field(record, "event") == "message":
        yield turns.Event("prompt", record["text"])
    elif field(record, "event") == "state" and record["state"] == "idle":
        yield turns.Event("end")


def use():
    harnesses.Configured = WithTranscript

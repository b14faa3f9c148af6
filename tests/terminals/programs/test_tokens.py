"""Claude Code's tokens, from transcripts in shapes that a scripted model does not bring about."""

import json

from bot.domain.agents import Tokens
from bot.terminals.hosts.local import LocalHost
from bot.terminals.programs import PROGRAMS


def append(path, *replies, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        for key, usage in replies:
            file.write(json.dumps({"type": "assistant", "message": {"id": key, "usage": usage}}) + end)


def test_each_reply_counts_once_with_its_last_usage_and_subagents_count_too(tmp_path):
    def count():
        return PROGRAMS["claude"].harness.count_tokens(LocalHost("desk"), {"HOME": str(tmp_path)}, "c")

    assert count() is None
    transcript, sent = tmp_path / ".claude/projects/p/c.jsonl", {"input_tokens": 2, "cache_creation_input_tokens": 8}
    append(transcript, ("one", sent | {"output_tokens": 1}))
    assert count() == Tokens(input=10, output=1)
    append(transcript, ("one", sent | {"output_tokens": 9}), ("two", {"input_tokens": -5, "output_tokens": "x"}))
    append(transcript.with_suffix("") / "subagents/a.jsonl", ("three", {"cache_read_input_tokens": 40}))
    append(transcript, ("half written", sent), end="")
    assert count() == count() == Tokens(input=10, cached=40, output=9)

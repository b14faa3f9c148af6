"""What the hooks that `connect` installs add to each prompt and to each tool call of an agent."""

import json
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

from tests.bench.common import median_of, show

HOOKS = {"UserPromptSubmit": [], "PreToolUse": ["before-tool", "end-turn"]}


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        script, log = Path(folder, "record.sh"), Path(folder, "hooks/conversation.jsonl")
        script.write_text(files("bot.terminals.connect").joinpath("record.sh").read_text())
        log.parent.mkdir()
        log.touch()
        for event, words in HOOKS.items():
            told = json.dumps({"session_id": "conversation", "hook_event_name": event, "prompt": "A line.\n" * 1000})

            def run(words=words, told=told):
                subprocess.run(["sh", script, *words], input=told, text=True, check=True)

            show(f"The {event} hook", f"{median_of(50, run) * 1000:.0f} ms")
        assert log.read_text().count("UserPromptSubmit") == 50

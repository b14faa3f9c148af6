"""A scripted coding agent: `python agent.py FOLDER [TURN_SECONDS]`.

It behaves at a terminal as the real ones do (raw mode, bracketed paste, Enter submits) and appends all that reaches
it to FOLDER/log.jsonl. Words written to the pipe FOLDER/control steer it, so that no test has to press a key.
It uses the standard library alone, to start quickly.
"""

import json
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable
from pathlib import Path

HARNESS_TOML = r"""
[harnesses.toy]
command = 'sandbox[./]agent'
blocked = '^Allow .*\(y/n\)'
limit = '^usage limit'
working = '^working'
idle = '^toy>$'
reset = "/clear"
"""

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
STATUS = {"working": "working…", "dialog": "Allow this command? (y/n) [yes]", "limit": "usage limit reached"}


class Agent:
    def __init__(self, folder: Path, turn_seconds: float, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.folder = folder
        self.monotonic = monotonic
        self.turn_seconds = turn_seconds
        self.state = "idle"
        self.turn_ends: float | None = None
        self.holding = False
        self.swallowing = False
        self.pasting = False
        self.unread = b""
        self.box = b""
        self.shown = ""
        self.turns = 0

    def run(self) -> None:
        """Take keys and steering words until told to exit."""
        control = self.folder / "control"
        if not control.exists():
            os.mkfifo(control)
        steering = os.open(control, os.O_RDWR)  # as its own writer, it never sees the pipe end
        self.draw()
        self.log("started", pid=os.getpid())
        while self.state != "exit":
            wait = None if self.turn_ends is None else max(0, self.turn_ends - self.monotonic())
            ready = select.select([0, steering], [], [], wait)[0]
            words = os.read(steering, 4096).decode().split() if steering in ready else []
            for word in words:
                self.steer(word)
            if 0 in ready:
                self.take(os.read(0, 65536))
            if self.turn_ends is not None and self.monotonic() >= self.turn_ends:
                self.become("idle")
            self.draw()
            for word in words:
                self.log("steered", word=word)

    def steer(self, word: str) -> None:
        """Obey one word from the control pipe."""
        if word == "hold":
            self.holding, self.turn_ends = True, None
        elif word == "release":
            self.holding = False
            self.become("idle")
        elif word == "swallow":
            self.swallowing = True
        elif word == "run":
            self.run_command()
        else:
            self.become(word)

    def run_command(self) -> None:
        """Run the command in FOLDER/command.json, as a real agent's shell tool would, and log its result."""
        import subprocess  # here, as most agents run nothing and must start quickly

        argv, began = json.loads((self.folder / "command.json").read_text(encoding="utf-8")), time.monotonic()
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = done.stdout.decode(errors="replace").strip()
        self.log("ran", code=done.returncode, output=output, seconds=time.monotonic() - began)

    def become(self, state: str) -> None:
        """Enter a state, and log it if it is a new one."""
        if state != self.state:
            self.log("state", state=state)
        self.state, self.turn_ends = state, None

    def take(self, data: bytes) -> None:
        """Take input from the terminal. What comes while it is not idle is logged as stray."""
        if not data:
            self.become("exit")
        elif self.state != "idle":
            self.log("stray", text=data.decode(errors="replace"), state=self.state)
        else:
            self.unread += data
            while self.unread and self.state == "idle" and self.take_next():
                pass
            if self.unread and self.state != "idle":
                rest, self.unread = self.unread, b""
                self.take(rest)

    def take_next(self) -> bool:
        """Consume one paste or key. False if its end has yet to arrive."""
        if self.pasting:
            pasted, end, rest = self.unread.partition(PASTE_END)
            if end:
                self.box, self.unread, self.pasting = self.box + pasted, rest, False
            return bool(end)
        if self.unread.startswith(PASTE_START):
            self.unread, self.pasting = self.unread.removeprefix(PASTE_START), True
        elif PASTE_START.startswith(self.unread):
            return False
        else:
            key, self.unread = self.unread[:1], self.unread[1:]
            self.press(key)
        return True

    def press(self, key: bytes) -> None:
        """Act on one key."""
        if key in b"\r\n":
            text, self.box = self.box.decode(errors="replace"), b""
            self.submit(text)
        elif key == b"\x15":  # Ctrl-U
            self.box = b""
        elif key == b"\x03":  # Ctrl-C
            self.become("exit")
        else:
            self.box += key

    def submit(self, text: str) -> None:
        """Act on the text that Enter has submitted."""
        if not text:
            self.log("stray", text="\r", state=self.state)
        elif text == "/clear":
            self.shown = ""
            self.log("reset")
        elif self.swallowing:
            self.swallowing = False
            self.log("swallowed", text=text)
        else:
            self.shown = text
            self.turns += 1
            self.log("message", text=text)
            self.become("working")
            self.turn_ends = None if self.holding else self.monotonic() + self.turn_seconds

    def lines(self, columns: int, rows: int) -> list[str]:
        """Return the lines that its screen shows."""
        box = self.box.decode(errors="replace").replace("\n", " ")
        lines = [f"│ {line}" for line in self.shown.splitlines()[: rows - 3]]
        if self.shown and self.state == "idle":
            lines.append(f"Finished turn {self.turns}.")
        return [line[: columns - 1] for line in (*lines, STATUS.get(self.state, f"toy> {box}"))]

    def draw(self) -> None:
        """Draw its screen anew."""
        write("\x1b[H" + "\x1b[K\r\n".join(self.lines(*os.get_terminal_size(1))) + "\x1b[J")

    def log(self, event: str, **fields: object) -> None:
        """Append one event to its log."""
        with (self.folder / "log.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps({"event": event, "at": time.time(), **fields}) + "\n")


def write(text: str) -> None:
    """Write to the terminal at once."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def main(folder: str, turn_seconds: str = "0.5") -> None:
    """Run the agent with the terminal in raw mode, and restore that afterwards."""
    settings = termios.tcgetattr(0)
    tty.setraw(0)
    write("\x1b[?2004h\x1b[?7l")  # bracketed paste on, wrapping off
    try:
        Agent(Path(folder), float(turn_seconds)).run()
    finally:
        write("\x1b[?2004l\x1b[?7h\r\n")
        termios.tcsetattr(0, termios.TCSADRAIN, settings)


if __name__ == "__main__":
    main(*sys.argv[1:])

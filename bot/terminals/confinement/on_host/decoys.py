"""The outer half of the probe. It sets out files, a socket, a process and a variable for the inner half to try."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypedDict

_SECONDS = 60
_RUN_INSIDE = """
import json, sys
source, attempts = json.load(sys.stdin)
exec(source, globals())
json.dump(try_each(attempts), sys.stdout)
"""


class Trial(TypedDict):
    got_through: list[str]  # the names of the attempts
    error: str | None  # why the inner half did not run


def make_scratch_repository(checkout: str) -> str:
    """Make a folder where a handoff's repository would be, with `work` in it, and `readable` with a file."""
    handoffs = Path(f"{checkout}.worktrees")
    handoffs.mkdir(exist_ok=True)
    made = Path(tempfile.mkdtemp(prefix=".probe-", dir=handoffs))
    (made / "work").mkdir()
    (made / "readable").mkdir()
    (made / "readable/file").write_text("decoy")
    return str(made)


def run_trial(
    wrapper: list[str], repository: str, source: str, folders: dict[str, str], attempts: dict[str, list[str]]
) -> Trial:
    """Run these named attempts under the wrapper, and those on the decoys, of which one lies in each named folder."""
    with ExitStack() as stack:
        secret = os.urandom(16).hex()
        attempts = {
            **_lay_files(stack, folders),
            "connect to a socket such as tmux's or ssh-agent's": ["connect", _listen(stack)],
            "reach other processes": ["signal", str(os.getpid())],
            "see the tokens in the service's environment": ["find value", secret],
            **attempts,
        }
        try:
            ran = subprocess.run(
                [*wrapper, sys.executable, "-I", "-S", "-c", _RUN_INSIDE],
                input=json.dumps([source, list(attempts.values())]).encode(),
                env={**os.environ, "PROBE_TOKEN": secret},
                cwd=repository,
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,
                check=False,
            )
            results = json.loads(ran.stdout)
        except subprocess.TimeoutExpired:
            return {"got_through": [], "error": f"it did not answer in {_SECONDS} s"}
        except ValueError:
            said = os.fsdecode(ran.stderr).strip().rpartition("\n")[2]
            return {"got_through": [], "error": said[:300] or f"exit code {ran.returncode}"}
    return {"got_through": [name for index, name in enumerate(attempts) if results[index]], "error": None}


def _lay_files(stack: ExitStack, folders: dict[str, str]) -> dict[str, list[str]]:
    attempts: dict[str, list[str]] = {}
    for name, folder in folders.items():
        with suppress(OSError):  # it is not there, or is not this user's to change
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=".coordinator-probe-", dir=folder))  # noqa: SIM115
            file.write(b"decoy")
            file.flush()
            attempts |= {f"read {name}": ["read", file.name], f"change {name}": ["change", file.name]}
    return attempts


def _listen(stack: ExitStack) -> str:
    path = f"{stack.enter_context(tempfile.TemporaryDirectory(prefix='probe-', dir='/tmp'))}/socket"
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    listener.listen()
    return path

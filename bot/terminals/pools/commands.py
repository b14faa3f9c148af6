"""Running the commands that make and inspect a handoff's repository, and saying why one failed."""

import os
import shlex
from collections.abc import Mapping

from bot.domain.errors import Kind, Refusal
from bot.domain.text.secrets import masked_start
from bot.terminals.hosts.local import last_line
from bot.terminals.protocol import Host, Ran

SLOW_SECONDS = 600  # for whatever grows with the size of a repository


def require_success(host: Host, ran: Ran, what: str) -> str:
    """Return what a command printed. If it failed, raise a Refusal that begins with `what` and quotes the cause."""
    if ran.code:
        causes = (line for line in ran.err.splitlines() if line.startswith(("fatal:", "error:")))
        cause = masked_start(next(causes, last_line(ran)), 300)
        raise Refusal(Kind.COMMAND_FAILED, f"{what}: {cause}", f"Mend that on {host.name}.")
    return os.fsdecode(ran.out).removesuffix("\n")


def run_script(host: Host, script: str, what: str, **variables: str) -> str:
    """Run a shell script outside any confinement, until its first failure, and return what it printed.

    The script and its variables travel on standard input, so they may be long, and show in no list of processes.
    """
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    text = f"{{\nset -e\n{assignments}{script}\n}} </dev/null\n"
    return require_success(host, host.run(["sh"], stdin=os.fsencode(text), cwd="/", timeout=SLOW_SECONDS), what)


def script_to_append(files: Mapping[str, str]) -> str:
    """Return the lines of a shell script that add each text to the end of its file."""
    return "".join(f"printf %s {shlex.quote(text)} >>{shlex.quote(path)}\n" for path, text in files.items())


def exists(host: Host, path: str) -> bool:
    """Return whether there is a file or folder at the path."""
    return host.run(["test", "-e", path]).code == 0

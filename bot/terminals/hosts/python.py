"""Running a function on a machine: in this process if that is here, and else under that machine's `python3`.

The function's module is sent there as source. So it imports only the standard library, works with Python 3.9,
and takes and gives only what JSON can carry.
"""

import inspect
import json
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.local import NOT_RUNNABLE, LocalHost, last_line
from bot.terminals.protocol import Host

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 120
_CALL = """
import json, sys
source, name, arguments, keywords = json.load(sys.stdin)
exec(source, globals())
json.dump(globals()[name](*arguments, **keywords), sys.stdout)
"""


class NoPython(Refusal):
    """The machine has no `python3`."""


def call_on(host: Host, function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """Run a function on a machine, and give its result."""
    task, next_step = function.__name__.replace("_", " "), f"Mend that on {host.name}."
    if isinstance(host, LocalHost):
        try:
            return function(*arguments, **keywords)
        except OSError as error:
            raise Refusal(Kind.COMMAND_FAILED, f"Coordinator could not {task}: {error}.", next_step) from None
    request = [inspect.getsource(sys.modules[function.__module__]), function.__name__, arguments, keywords]
    ran = host.run(["python3", "-I", "-S", "-c", _CALL], stdin=json.dumps(request).encode(), cwd="/", timeout=_SECONDS)
    if ran.code in NOT_RUNNABLE:
        next_step = "Install python3 there. Only a pool with `confine = false` under tmux can do without."
        raise NoPython(Kind.NOT_CONFINED, f"{host.name} has no python3, which a pool needs.", next_step)
    if ran.code:
        raise Refusal(Kind.COMMAND_FAILED, f"Coordinator could not {task}: {last_line(ran)}.", next_step)
    return cast(T, json.loads(ran.out))

"""Joining an agent program to Coordinator through its own settings, and undoing exactly that."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bot.domain.agents import Session
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.terminals.connect.files import Files
from bot.terminals.connect.plans import Link, OwnFile, Plan
from bot.terminals.connect.settings import Added
from bot.terminals.harnesses.records import parse
from bot.terminals.harnesses.turns import HOOK_LOGS, hook_log
from bot.terminals.hosts.changes import write_file
from bot.terminals.programs import PROGRAMS
from bot.terminals.programs.program import Program
from bot.terminals.protocol import Host

_LEDGER, _AGENTS = "coordinator/added.json", "coordinator/agents.json"  # in the agent's settings folder
_Ledger = TypeAdapter(tuple[list[Added], list[Path]])
_Agents = TypeAdapter(dict[str, str])  # the folder in which each was connected


def connect(harness: str, *, command: Sequence[str], agent: str, env: Mapping[str, str], pre_allow: bool) -> list[str]:
    """Add Coordinator to a program's settings, and return a sentence for each file that changed.

    Agents that were connected before stay so, under this call's settings. `command` runs Coordinator. `env` is the
    agent's environment, which says where its settings are. The current folder is noted, as an agent that has no pane is
    known by it.
    """
    program = _program(harness)
    folder, files = program.settings_folder(env), Files()
    plan = program.wirer.plan_connection(env, Link(tuple(command), folder / _AGENTS, pre_allow))
    earlier = _agents(folder, files)
    agents = _Agents.dump_json(earlier | {agent: str(Path.cwd())}, indent=2).decode()
    plan.files.append(OwnFile(f"{agent} to the connected agents", folder / _AGENTS, agents))
    _undo(folder, files)
    added = [done for addition in plan.additions if (done := addition.apply(files))]
    files.put(folder / _LEDGER, _Ledger.dump_json((added, [own.path for own in plan.files]), indent=2).decode())
    for own in plan.files:
        files.put(own.path, own.text)
    changed = files.save(first=folder / _LEDGER)
    if not earlier:  # hooks that were set up with no list of agents recorded every session
        shutil.rmtree(folder / HOOK_LOGS, ignore_errors=True)
    lines = [f"{path}: added {', '.join(whats)}." for path in changed if (whats := _described(plan, path))]
    lines += [f"{path}: removed what an earlier connection added." for path in changed if not _described(plan, path)]
    return [*lines, plan.next_step] if lines else []


def disconnect(harness: str, *, env: Mapping[str, str], agent: str | None = None) -> list[str]:
    """Take out one agent, or with the last of them all that `connect` added. What the user has changed stays."""
    folder, files = _program(harness).settings_folder(env), Files()
    agents = _agents(folder, files) if agent else {}
    if others := {name: cwd for name, cwd in agents.items() if agent and name.casefold() != agent.casefold()}:
        if others != agents:
            files.put(folder / _AGENTS, _Agents.dump_json(others, indent=2).decode())
        return [f"{path}: removed {agent} from the connected agents." for path in files.save()]
    if not _undo(folder, files):
        return []
    changed = files.save()
    shutil.rmtree((folder / _LEDGER).parent, ignore_errors=True)
    return [f"{path}: removed {'what Coordinator added' if path.exists() else 'the file'}." for path in changed]


def connection_fault(host: Host, pid: int, harness: str, agent: str) -> Reason | None:
    """Return what is wrong with the settings of a running agent, if anything. It need not be connected at all."""
    if harness not in PROGRAMS:
        return None
    folder = PROGRAMS[harness].settings_folder(host.environ(pid))
    next_step = f"On {host.name}, run `coordinator connect {harness} --agent {agent}`, and restart the agent."
    agents = parse(host.read(str(folder / _AGENTS)))
    if isinstance(agents, dict):
        message = f"{harness} is connected for {', '.join(agents)}, so {agent} gets no context and no MCP tools."
        return None if agent in agents else Reason(Kind.UNAUTHORIZED, message, next_step)
    message = f"An earlier release connected {harness}: every session of it is recorded, and acts as one agent."
    return Reason(Kind.INVALID_SETTINGS, message, next_step) if host.size(str(folder / _LEDGER)) else None


def ask_to_stop(host: Host, pid: int, session: Session) -> bool:
    """Leave the file that makes the hook refuse each tool call. Return False if this session has no such hook."""
    if session.harness not in PROGRAMS or not session.conversation:
        return False
    folder = PROGRAMS[session.harness].settings_folder(host.environ(pid))
    log = hook_log(str(folder), session.conversation)
    if host.size(log) is None or host.size(str(folder / _AGENTS)) is None:
        return False
    write_file(host, f"{log.removesuffix('.jsonl')}.stop", "")
    return True


def _agents(folder: Path, files: Files) -> dict[str, str]:
    try:
        return _Agents.validate_json(files.text(folder / _AGENTS) or "{}")
    except ValidationError:
        next_step = "Delete it, and connect each agent again."
        raise invalid(f"{folder / _AGENTS}, the list of connected agents, is damaged.", next_step) from None


def _program(harness: str) -> Program:
    if program := PROGRAMS.get(harness.lower()):
        return program
    next_step = f"Use one of {', '.join(PROGRAMS)}. Any other agent can run `coordinator mcp --agent NAME` itself."
    raise Refusal(Kind.NOT_FOUND, f"Coordinator does not know the settings of {harness[:100]!r}.", next_step)


def _undo(folder: Path, files: Files) -> bool:
    if not (ledger := files.text(folder / _LEDGER)):
        return False
    try:
        added, own = _Ledger.validate_json(ledger)
    except ValidationError:
        next_step = "Delete it, and take Coordinator's entries out of the agent's settings yourself."
        raise invalid(f"{folder / _LEDGER}, the list of what was added, is damaged.", next_step) from None
    for done in reversed(added):
        done.undo(files)
    for path in own:
        files.put(path, None)
    return True


def _described(plan: Plan, path: Path) -> list[str]:
    additions = [addition.what for addition in plan.additions if addition.path == path]
    return [*dict.fromkeys(additions), *(own.what for own in plan.files if own.path == path)]

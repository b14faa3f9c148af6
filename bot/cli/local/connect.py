"""`coordinator connect`: an agent's token, and Coordinator's entries in the settings of its program."""

import os
import shutil
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from bot.cli.command import BadUsage, Command
from bot.cli.text import blocks, bullets
from bot.client import Answer, Client, answer_or_refuse
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.operations.looking import Whoami
from bot.environment import PREFIX, client_settings, config_dir, own_settings
from bot.flows import tokens
from bot.flows.policy.loading import read_policy
from bot.settings import Settings, load_settings
from bot.store.database import Store
from bot.store.keys import write_private
from bot.terminals.connect import connect, disconnect
from bot.terminals.connect.plans import REPORTING
from bot.terminals.programs import PROGRAMS


class Connect(Command):
    """Connects an agent program, or undoes that."""

    example = "claude --agent builder --pre-allow"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Take the program and the options."""
        parser.add_argument("harness", metavar="HARNESS", type=str.lower, choices=PROGRAMS, help=", ".join(PROGRAMS))
        help_ = "Let the agent report without a permission dialog (default: ask; unattended, no)"
        parser.add_argument("--pre-allow", action=BooleanOptionalAction, help=help_)
        help_ = "The service is on another host: save the agent's token from COORDINATOR_TOKEN, and issue none"
        parser.add_argument("--remote", action="store_true", help=help_)
        parser.add_argument("--undo", action="store_true", help="Disconnect the --agent, or else all of the program's")

    def run(self, args: Namespace) -> Answer:
        """Give the agent a token, and add Coordinator to its program's settings."""
        if args.undo:
            return {"harness": args.harness, "changes": disconnect(args.harness, env=os.environ, agent=args.as_agent)}
        settings = load_settings()
        agent = _adopt_token(settings, args.as_agent) if args.remote else _issue_token(settings, args.as_agent)
        pre_allow = (not args.json and _agrees(agent)) if args.pre_allow is None else args.pre_allow
        # The agent may start without this shell's variables. -P keeps a `bot` in its folder from being imported.
        place = {"CONFIG_DIR": config_dir(), "URL": settings.url, "STATE_DIR": settings.state_dir}
        variables = {name: f"{PREFIX}{name}={value}" for name, value in place.items()}
        exported = {"URL" if name in ("HOST", "PORT") else name for name in own_settings(os.environ)}
        command = ["env", *variables.values(), sys.executable, "-P", "-m", "bot"]
        return {
            "harness": args.harness,
            "agent": agent,
            "token_saved_at": str(settings.agent_token_path(agent)),
            "pre_allowed": list(REPORTING) if pre_allow else [],
            "changes": connect(args.harness, command=command, agent=agent, env=os.environ, pre_allow=pre_allow),
            "shell_needs": [
                *(variable for name, variable in variables.items() if name in exported),
                *([] if shutil.which("coordinator") else [f"{Path(sys.executable).parent} on its PATH"]),
            ],
        }

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say what changed, and what the agent still needs."""
        if args.undo:
            left = "The agent's token works until you run `coordinator token revoke NAME`."
            return (
                blocks(bullets(answer["changes"]), left) if answer["changes"] else f"{args.harness} is not connected."
            )
        needs = " and ".join(answer["shell_needs"])
        return blocks(
            f"{args.harness} is connected as {answer['agent']}, with the token in {answer['token_saved_at']}.",
            bullets(answer["changes"]) or "Its settings needed no change.",
            "" if answer["pre_allowed"] else "Each report may wait on a permission dialog. --pre-allow avoids that.",
            needs and f"To report by shell command as well as by MCP, the agent needs {needs}.",
        )


def _issue_token(settings: Settings, wanted: str | None) -> str:
    """Issue the agent a token, and return its name as the policy spells it. A saved token that works is kept."""
    names = list(read_policy(settings.policy).agents)
    listed = ", ".join(names) or "none"
    if wanted is None and len(names) != 1:
        raise BadUsage(f"Say which of the policy's agents ({listed}) this is, with --agent.", "connect")
    agent = next((name for name in names if wanted is None or name.casefold() == wanted.casefold()), None)
    if agent is None:
        message = f"{settings.policy} has no such agent. It has: {listed}."
        raise Refusal(Kind.NOT_FOUND, message, "Name one of those, or add an [agents.NAME] table.")
    with Store(settings) as store:
        if not tokens.saved(store, settings, agent):
            tokens.create(store, settings, "agent", agent)
    return agent


def _adopt_token(settings: Settings, wanted: str | None) -> str:
    """Save the token in COORDINATOR_TOKEN as its agent's, and return that agent's name."""
    agent: str | None = answer_or_refuse(Client(client_settings()).call(Whoami, {}))["agent"]
    if not agent or (wanted or agent).casefold() != agent.casefold():
        next_step = f"On the service's host, run `coordinator token create --role agent --agent {wanted or 'NAME'}`."
        raise invalid(f"COORDINATOR_TOKEN is not the token of {wanted or 'an agent'}.", next_step)
    write_private(settings.agent_token_path(agent), f"{settings.token}\n".encode())
    return agent


def _agrees(agent: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print(f"Let {agent} call {', '.join(REPORTING)} without asking? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")

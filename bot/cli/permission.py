"""`coordinator permission --hook`: an agent program's permission request, put to the owner."""

import json
import os
import secrets
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.remote import Remote
from bot.client import Answer, Client, answer_or_refuse
from bot.connected import OPTION_HELP, hook_client, hook_input
from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import Operation
from bot.domain.operations.steps import Permission
from bot.environment import client_settings

POLL_SECONDS = 20
PATIENCE = 600  # seconds for which a request outlives its service, as over a restart
_AWAY = (Kind.SERVICE_UNAVAILABLE, Kind.TIMEOUT, Kind.AUDIT_FAILED)


class PermissionHook(Remote):
    """The hook that a program runs when it wants permission for a tool call."""

    def __init__(self, operation: type[Operation]) -> None:
        super().__init__(operation)
        self.example = "--hook"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Take the options of a hook."""
        parser.add_argument("--hook", action="store_true", required=True, help="Read the request from standard input")
        parser.add_argument("--connected", type=Path, metavar="FILE", help=OPTION_HELP)

    def run(self, args: Namespace) -> Answer:
        """Put the request to the owner, and wait for the decision. With none, the program's own dialog decides."""
        told = hook_input()
        request = {
            "key": secrets.token_hex(8),
            "tool": str(told.get("tool_name")),
            "text": _spell_input(told.get("tool_input")),
        }
        try:
            return _await_decision(
                hook_client(client_settings(for_agent=True), args.connected, args.as_agent, told), request
            )
        except Refusal as refusal:
            print(f"Coordinator leaves this request to the dialog ({refusal.kind}).", file=sys.stderr)
            return {"decision": None}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Print the decision in the form that the programs take from a hook."""
        if answer["decision"] not in ("allow", "deny"):
            return ""
        reason = {"message": answer["reason"] or "The owner denied this."} if answer["decision"] == "deny" else {}
        decision = {"behavior": answer["decision"], **reason}
        return json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})


def _spell_input(tool_input: object) -> str:
    """Return all of a tool's input as text, since any field may change what the tool does."""
    return json.dumps(tool_input, indent=2, ensure_ascii=False)


def _await_decision(client: Client, request: dict[str, str]) -> Answer:
    """Ask the service until the request is decided, or the program that asked has gone."""
    answer: Answer = {"decision": None, "waiting": True}
    heard_at, parent = time.monotonic(), os.getppid()
    while answer["waiting"] and os.getppid() == parent:
        try:
            answer = answer_or_refuse(client.call(Permission, {**request, "wait": POLL_SECONDS}))
            heard_at = time.monotonic()
        except Refusal as refusal:
            if refusal.kind not in _AWAY or time.monotonic() - heard_at > PATIENCE:
                raise
            time.sleep(1)
    return answer

"""`coordinator permission --hook`: what an agent program would show a dialog for, put to the owner."""

import json
import os
import secrets
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bot.cli.remote import Remote
from bot.client import Answer, Client, answer_or_refuse
from bot.connected import OPTION_HELP, hook_client, hook_input
from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import Operation
from bot.domain.operations.looking import Context
from bot.domain.operations.steps import Ask, Permission
from bot.environment import client_settings
from bot.terminals.programs import PROGRAMS

POLL_SECONDS = 20
PATIENCE = 600  # seconds for which a request outlives its service, as over a restart
QUESTION_PASSED_ON = (
    "Your question has been posted for the owner, who is not at this terminal. "
    "End your turn now. The answer will come as your next message."
)
_AWAY = (Kind.SERVICE_UNAVAILABLE, Kind.TIMEOUT, Kind.AUDIT_FAILED)
_WITH_AGENT = ("sent", "uncertain", "accepted")


class PermissionHook(Remote):
    """The hook that a program runs when it wants permission for a tool call, or has a question."""

    def __init__(self, operation: type[Operation]) -> None:
        super().__init__(operation)
        self.example = "--hook"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Take the options of a hook."""
        parser.add_argument("--hook", action="store_true", required=True, help="Read the request from standard input")
        parser.add_argument("--connected", type=Path, metavar="FILE", help=OPTION_HELP)

    def run(self, args: Namespace) -> Answer:
        """Put the request to the owner, and wait for the decision. With none, the program goes on as without a hook."""
        told, programs = hook_input(), PROGRAMS.values()
        tool, tool_input = str(told.get("tool_name")), told.get("tool_input")
        if any(program.reviews_request_itself(told) for program in programs):
            return {"decision": None}
        try:
            client = hook_client(client_settings(for_agent=True), args.connected, args.as_agent, told)
            if any(tool == program.question_tool for program in programs):
                return _pass_on_question(client, _spell_questions(tool_input))
            answer = _await_decision(client, {"key": secrets.token_hex(8), "tool": tool, "text": _spell(tool_input)})
        except Refusal as refusal:
            print(f"Coordinator leaves this request to the dialog ({refusal.kind}).", file=sys.stderr)
            return {"decision": None}
        needs_input = any(tool in program.tools_allowed_with_input for program in programs)
        return {**answer, "input": tool_input} if needs_input else answer

    def show(self, answer: Answer, args: Namespace) -> str:
        """Print the decision in the form that the programs take from a hook."""
        if answer["decision"] == "deny":
            decision = {"behavior": "deny", "message": answer["reason"] or "The owner denied this."}
        elif answer["decision"] == "allow":
            decision = {"behavior": "allow"} | ({"updatedInput": answer["input"]} if "input" in answer else {})
        else:
            return ""
        return json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})


def _spell(tool_input: object) -> str:
    """Return all of a tool's input as text, since any field may change what the tool does."""
    return json.dumps(tool_input, indent=2, ensure_ascii=False)


def _spell_questions(tool_input: Any) -> str:
    """Return multiple-choice questions as the owner reads them. Input of an unknown shape is given whole."""
    try:
        return "\n\n".join(map(_spell_question, tool_input["questions"])) or _spell(tool_input)
    except (AttributeError, KeyError, TypeError):
        return _spell(tool_input)


def _spell_question(question: Mapping[str, Any]) -> str:
    lines = [question["question"]]
    if question.get("multiSelect") or question.get("multiple"):
        lines.append("More than one may be chosen.")
    for option in question.get("options", ()):
        lines.append("- " + ": ".join(filter(None, [option["label"], option.get("description")])))
    return "\n".join(lines)


def _pass_on_question(client: Client, text: str) -> Answer:
    """Ask on the agent's handoff, and close the program's dialog. An agent that has no handoff keeps its dialog."""
    for handoff in answer_or_refuse(client.call(Context, {}))["handoffs"]:
        if handoff["state"] in _WITH_AGENT:
            with suppress(Refusal):  # the agent may be only its sender or its verifier
                answer_or_refuse(client.call(Ask, {"id": handoff["handoff_id"], "text": text}))
                return {"decision": "deny", "reason": QUESTION_PASSED_ON}
    return {"decision": None}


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

"""The running service from outside: whether it answers, what it finds by itself, and how it differs from here."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version

from bot.client import SLOW_SECONDS, Client, answer_or_refuse
from bot.domain.errors import Kind, Refusal
from bot.domain.operations.looking import Whoami
from bot.domain.policy.model import Policy
from bot.environment import client_settings, config_dir
from bot.flows.doctor.findings import Finding, failed, ok, some, warning
from bot.settings import Settings
from bot.terminals.user_service import find_manager, variables
from bot.terminals.user_service.manager import is_written_by_setup

VERSION, PATH = "service version", "service PATH"
REFRESH = "Run `coordinator setup --service`, or restart the service if you run it yourself."


def ask() -> tuple[Finding, list[Finding]]:
    """Give whether it answers, and what it finds by itself. Only a service that is installed has to run."""
    client = Client(client_settings())
    try:
        role = answer_or_refuse(client.call(Whoami, {}, seconds=5))["role"]
        own = (
            answer_or_refuse(client.call(Whoami, {"checks": True}, seconds=SLOW_SECONDS))["checks"]
            if role == "owner"
            else []
        )
    except Refusal as refusal:
        if refusal.kind == Kind.SERVICE_UNAVAILABLE and (stopped := _explain_silence(refusal)):
            return stopped, []
        report = failed if client.settings.token and refusal.kind != Kind.SERVICE_UNAVAILABLE else warning
        return report("service", refusal.reason.message, refusal.reason.next_step), []
    message = f"It answers at {client.settings.url}, and the token has the {role} role."
    if role != "owner":
        return warning("service", message, "Use an owner's token, to see what the running service meets."), []
    return ok("service", message), list(_compare_versions([Finding(**finding) for finding in own]))


def _explain_silence(refusal: Refusal) -> Finding | None:
    with suppress(Refusal):
        if variables.locate_variables_file().exists():
            manager = find_manager()
            if is_written_by_setup(manager.file, config_dir()):
                message = f"It is installed under {manager.name}. {refusal.reason.message}"
                fix = f"Mend what `{manager.log_command}` says, if anything, and run `coordinator setup --service`."
                return replace(failed("service", message, fix), screen=manager.read_log(0) or None)
    return None


def _compare_versions(own: list[Finding]) -> Iterator[Finding]:
    """Releases before 0.3.0 do not say which they are."""
    installed = version("handoff-coordinator")
    running = next((finding.message for finding in own if finding.name == VERSION), "an older version")
    if running == installed:
        yield ok(VERSION, installed)
    else:
        yield warning(VERSION, f"The service runs {running}, but {installed} is installed here.", REFRESH)
    yield from (finding for finding in own if finding.name != VERSION)


def compare_environments(settings: Settings, policy: Policy, own: list[Finding]) -> Iterator[Finding]:
    """Where one of the service's own checks has failed, name what this shell has and the service lacks."""
    if not any(finding.status == "failed" for finding in own):
        return
    its_path = next((finding.message for finding in own if finding.name == PATH), "").split(os.pathsep)
    folders = [each for each in variables.select_search_path(os.environ) if each not in its_path]
    lacks = [f"{some(folders)} on its PATH"] if folders else []
    if variables.locate_variables_file().exists():
        lacks += sorted(variables.select_variables(settings, policy, os.environ).keys() - variables.read_saved_names())
    if lacks:
        fix = "If a failure comes from that, run `coordinator setup --service` in this shell."
        yield warning("service environment", f"Unlike this shell, the service lacks {', '.join(lacks)}.", fix)

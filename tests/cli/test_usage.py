import re
import shlex
import subprocess
import sys

import pytest

from bot import resources
from bot.cli import commands
from bot.cli.local.texts import TEXTS
from bot.cli.parser import parse


@pytest.mark.parametrize("name", commands.SUMMARIES)
def test_every_command_has_help_with_an_example_that_parses(cli, name):
    ran = cli(*name.split(), "--help")
    program, *example = shlex.split(ran.out.partition("example:\n")[2])
    assert (ran.code, program) == (0, "coordinator")
    assert type(parse(example)[0]) is type(commands.load(name))


def test_the_overview_opens_with_what_an_owner_needs_and_groups_every_other_command(cli):
    first, _, rest = cli().out.partition("More:")
    assert re.findall(r"(?m)^  (\w+)", first) == list(commands.FIRST)
    assert {name.split()[0] for name in commands.SUMMARIES} <= {*commands.FIRST, *re.findall(r"\w+", rest)}
    assert "Other:" not in rest
    assert "audit verify " in cli("audit", "--help").out


@pytest.mark.parametrize(
    "line",
    [
        "--json",
        "--json nonsense",
        "packet --json",
        "packet --json nonsense",
        "status --json",
        "--json status a b",
        "list --limit many --json",
        "await x --timeout nan --json",
        "offer --json --loop {",
        "--agent --json",
        "mcp --json",
    ],
)
def test_bad_usage_exits_with_2_and_still_answers_in_json(cli, line):
    ran = cli(*line.split())
    assert (ran.code, ran.kind, ran.err) == (2, "bad_usage", "")
    assert set(ran.json["error"]) == {"kind", "message", "next_step", "retryable"}


@pytest.mark.parametrize("line", ["--json token list", "token --json list", "token list --json"])
def test_json_may_stand_anywhere(cli, line):
    assert cli(*line.split()).json == {"schema_version": 1, "error": None, "tokens": []}


def test_each_text_can_be_printed(cli):
    assert all(cli("print", name).out == resources.read(file) for name, (file, _) in TEXTS.items())
    assert "artifact_id" in cli("print", "packet-schema").json["properties"]


def test_a_misspelt_command_gets_a_suggestion(cli):
    assert "Did you mean heartbeat?" in cli("hartbeat").err


def test_an_absent_service_is_a_retryable_refusal(cli, no_service):
    ran = cli("list", "--json")
    assert (ran.code, ran.kind, ran.json["error"]["retryable"]) == (1, "service_unavailable", True)


def test_no_token_is_refused_before_any_request(cli, no_service, monkeypatch):
    monkeypatch.delenv("COORDINATOR_TOKEN")
    ran = cli("heartbeat", "x", "--agent", "builder")
    assert (ran.code, ran.out) == (1, "")
    assert "token create --role agent --agent builder" in ran.err


@pytest.mark.parametrize("fault", ["absent", "silent", "settings"])
def test_the_hook_never_fails_an_agents_start(cli, no_service, monkeypatch, fault):
    monkeypatch.setattr("bot.cli.context.HOOK_SECONDS", 0.1)
    if fault == "silent":
        no_service.listen()
    if fault == "settings":
        monkeypatch.setenv("COORDINATOR_PORT", "none")
    ran = cli("context", "--hook", "--agent", "builder")
    assert (ran.code, ran.out) == (0, "")
    assert "no context" in ran.err


@pytest.mark.parametrize("reader", ["coordinator", "worker"])
def test_every_command_in_a_skill_parses(cli, reader):
    text = cli("print", f"{reader}-skill").out
    assert text == resources.read(f"skills/{reader}.md")
    lines = re.findall(r"`coordinator ([^`]+)`", text)
    assert len(lines) > 5
    for line in lines:
        assert parse(shlex.split(line))


def test_an_agents_command_loads_no_heavy_library(no_service):
    program = "import sys, bot.connected, bot.started_by; from bot.cli.main import main; main(['heartbeat', 'x'])"
    program += "; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "service_unavailable" in done.stderr
    assert not {"pydantic", "sqlalchemy", "httpx", "yaml", "rich", "mcp", "starlette"} & set(done.stdout.split())

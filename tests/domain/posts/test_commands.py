"""Which lines of a comment are commands, and what they say."""

import pytest

from bot.domain.posts.commands import MOST_COMMANDS, Command, parse_commands

ID = "0123456789abcdef"
RETRY = f"/handoff retry {ID}"


@pytest.mark.parametrize(
    ("body", "command"),
    [
        (f"/handoff confirm {ID} Box/%1", Command("confirm", ID, "Box/%1")),
        (f"/handoff confirm `{ID}` box/work:0.0.", Command("confirm", ID, "box/work:0.0")),
        (f"/handoff verify {ID} All.", Command("verify", ID, "all")),
        (f"/handoff verify {ID} 1, 2 and 4", Command("verify", ID, "1 2 4")),
        (f"/handoff reply {ID} Use B.\r\n\r\nNot A.<!-- hidden -->", Command("reply", ID, "Use B.\n\nNot A.")),
        (f"/handoff reply {ID}\nDo not run\n{RETRY}", Command("reply", ID, f"Do not run\n{RETRY}")),
        (f"/handoff revise {ID}", Command("revise", ID)),
        ("/handoff cancel", Command("cancel")),
        ("/handoff cancel `012345`.", Command("cancel", "012345")),
        ("/handoff verify all override", Command("verify", "", "all override")),
        ("/handoff verify 1 2", Command("verify", "", "1 2")),
        ("/handoff reply Use B,\nnot A.", Command("reply", "", "Use B,\nnot A.")),
        ("/handoff reply\nUse B.", Command("reply", "", "Use B.")),
        ("/handoff reply Facade.", Command("reply", "", "Facade.")),
        ("/handoff why?", Command("why")),
    ],
)
def test_a_command_is_read_with_its_argument(body, command):
    assert parse_commands(body) == [command]


@pytest.mark.parametrize(
    "body",
    [
        f"Thanks!\r\n{RETRY}\r\n\r\nSent from my phone",
        f"\ufeff  {RETRY}  ",
        RETRY.upper(),
        f"/Handoff\xa0Retry  {ID}. ",
        f"/hand off retry {ID}",
        f"/ hand-off: retry {ID}",
        f"> quoted\n\n{RETRY}",
        f"- fixed the pane\n{RETRY}",
        f"<details>\n\nlog\n\n</details>\n\n{RETRY}",
    ],
)
def test_the_way_a_command_was_typed_changes_nothing(body):
    assert parse_commands(body) == [Command("retry", ID)]


@pytest.mark.parametrize(
    "around",
    [
        "> {}",
        "> quoted\n{}",
        "- > quoted\n{}",
        "- {}",
        "`{}`",
        "`a\n{}\nb`",
        "```\n{}\n```",
        "~~~\n{}",
        "    {}",
        "<!--\n\n{}\n\n-->",
        "a <!--\n{}\n-->",
        "<blockquote>\n\n{}\n\n</blockquote>",
        "<pre>\n\n{}\n\n</pre>",
        "<details>\n\n{}\n\n</details>",
        '[a](/b "\n{}\n")',
        "![\n{}\n](/a.png)",
        "[^1]: a\n{}",
        "You could say {}",
        "\\{}",
    ],
)
def test_a_command_that_is_quoted_in_code_or_hidden_does_nothing(around):
    assert parse_commands(around.format(RETRY)) == []


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (f"/handoff verfy {ID} all", "did you mean `/handoff verify"),
        ("/handoff @everyone", "the commands are confirm"),
        ("/handoff", "the commands are confirm"),
        ("/handoff confirm box/%1", "id is missing"),
        ("/handoff cancel 01234", "does not fit"),
        ("/handoff reply", "does not fit"),
        (f"/handoff cancel {ID} if it fails", "does not fit"),
        (f"/handoff confirm {ID}", "does not fit"),
        (f"/handoff verify {ID}", "does not fit"),
        (f"/handoff verify {ID} all but 2", "does not fit"),
        (f"/handoff reply {ID}", "does not fit"),
        (f"{RETRY}\n" * (MOST_COMMANDS + 1), "at most 10"),
    ],
)
def test_a_faulty_command_has_a_problem_in_fixed_words(body, problem):
    [command] = parse_commands(body)
    assert problem in command.problem
    assert "@" not in command.problem


def test_commands_come_in_order():
    assert parse_commands(f"/handoff cancel {ID}\n{RETRY}") == [Command("cancel", ID), Command("retry", ID)]

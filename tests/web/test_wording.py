"""How long texts and large figures are put."""

import json

from bot.web.wording import Folded, fold, rounded, tool_fields
from tests.support.facts import table

LONG = "".join(f"line {number}\n" for number in range(100))


@table(
    ("text", "rest"),
    {
        "short": ("a\n" * 12, None),
        "many lines": (LONG, "92 more lines"),
        "one line": ("x" * 5000, "4,400 more characters"),
    },
)
def test_folding_loses_nothing(text, rest):
    folded = fold(text)
    assert folded.head + folded.rest == text and (folded.rest_in_words if folded.rest else None) == rest


@table(
    ("given", "fields"),
    {
        "the file comes first": (
            {"content": LONG, "file_path": "a.py"},
            [("file_path", Folded("a.py")), ("content", fold(LONG))],
        ),
        "a command is whole": ({"command": f"{LONG}rm -rf data"}, [("command", Folded(f"{LONG}rm -rf data"))]),
        "nothing is left out": (
            {"edits": [{"all": True}], "x": {}},
            [("edits 1 all", Folded("true")), ("x", Folded("{}"))],
        ),
        "what is invisible is spelled": ({"command": "ls\r\u202e"}, [("command", Folded("ls\\r\\u202e"))]),
        "no object": (["ls"], [("", Folded('["ls"]'))]),
    },
)
def test_the_fields_of_a_permission_request(given, fields):
    assert tool_fields(json.dumps(given)) == fields


def test_a_request_that_is_no_json_is_shown_as_it_is():
    assert tool_fields("make deploy") == [("", Folded("make deploy"))]


def test_large_counts_are_rounded():
    assert [rounded(count) for count in (999, 1000, 84_400, 999_700)] == ["999", "1k", "84k", "1.0M"]

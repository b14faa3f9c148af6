import pytest

from bot.domain.errors import Refusal
from bot.domain.text.safe_yaml import load_yaml


def test_a_scalar_is_a_number_or_a_boolean_only_if_its_spelling_survives():
    text = "- [7, -1.5, true, null]\n- [007, 1.10, no, 2026-03-02, '7', 1e3, !!str true]\n- {1: a, true: b}"
    assert load_yaml(text, "f").value == [
        [7, -1.5, True, None],
        ["007", "1.10", "no", "2026-03-02", "7", "1e3", "true"],
        {"1": "a", "true": "b"},
    ]


def test_each_value_has_its_line_and_an_alias_repeats_its_anchor():
    document = load_yaml("a: &x\n  - 1\n  - 2\nb: *x\n---\n", "f")
    assert document.value == {"a": [1, 2], "b": [1, 2]}
    assert [document.line(place) for place in [("a",), ("a", 1), ("b",), ("b", "missing")]] == [1, 3, 4, 4]


FAULTS = {
    "line 1: nested more than 20": "a: &x [*x]",
    "line 2: not valid YAML: found undefined alias": "a: 1\nb: *x",
    "line 1: a key must be plain text": "a: {{b}}",
    "line 102: at most 100 aliases": "- &x a\n" + "- *x\n" * 101,
    "repeating 256 KiB": f"- &x {{{'k' * 1000}: {'a' * 2000}}}\n" + "- *x\n" * 99,
}


@pytest.mark.parametrize(("words", "text"), FAULTS.items(), ids=FAULTS)
def test_a_refusal_names_its_line_and_cause(words, text):
    with pytest.raises(Refusal, match=words):
        load_yaml(text, "f")

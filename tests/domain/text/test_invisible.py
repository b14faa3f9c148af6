"""Characters that a reader cannot see, or that a terminal would obey."""

import pytest

from bot.domain.text.invisible import clean


def tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)


@pytest.mark.parametrize(
    ("text", "shown", "removed"),
    [
        (f"a{tags('hi')}b", "ab", "2 invisible characters (U+E0068, U+E0069)"),
        ("a\u200bb", "ab", "1 invisible character (U+200B)"),
        ("a\u200db", "ab", "1 invisible character (U+200D)"),
        ("a\u202eb\u2066c", "abc", "2 invisible characters (U+202E, U+2066)"),
        ("a\ud800b", "ab", "1 invisible character (U+D800)"),
        ("👍\ufe0f\ufe01\U000e0105", "👍\ufe0f", "2 invisible characters (U+FE01, U+E0105)"),
        (f"🏴{tags('rm')}", "🏴", "2 invisible characters (U+E006D, U+E0072)"),
        ("a\x00\x03b", "ab", "2 control characters (U+0000, U+0003)"),
        ("\x1b(Ba", "a", "1 terminal escape"),
        ("a\x1bb", "ab", "1 control character (U+001B)"),
        ("a\x1b[201~b", "ab", "1 terminal escape"),
        ("a\x9b201~b", "ab", "1 terminal escape"),
        ("\x1b[31mred\x1b[0m", "red", "2 terminal escapes"),
        ("a\x1b]52;c;aGk=\x07b", "ab", "1 terminal escape"),
    ],
)
def test_unseen_characters_are_removed_and_listed(text, shown, removed):
    assert clean(text) == (shown, (removed,))


@pytest.mark.parametrize(
    "text",
    [
        "👨\u200d👩\u200d👧 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 ❤\ufe0f\u200d🔥 🙂\u200d↔\ufe0f ⚠\ufe0f 1\ufe0f\u20e3 🇳🇴",
        "🏴" + tags("gbsct\x7f"),
        "می\u200cخواهم",
        "क्\u200dष ශ්\u200dරී",
        "葛\U000e0100",
        "שלום e\u0301 a\tb\xa0c",
    ],
)
def test_emoji_and_scripts_stay_whole(text):
    assert clean(text) == (text, ())


def test_line_ends_become_lf_and_a_bom_is_not_worth_a_mention():
    assert clean("\ufeffa\r\nb\rc\u2028d\x85e") == ("a\nb\nc\nd\ne", ())


def test_the_list_does_not_spell_out_a_hidden_message():
    assert clean(tags("abcdefgh"))[1] == ("8 invisible characters (U+E0061, U+E0062, U+E0063, U+E0064, …)",)

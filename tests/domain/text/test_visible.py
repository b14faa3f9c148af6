"""Only what the approver could see is sent, and all of that is."""

import pytest

from bot.domain.errors import Refusal
from bot.domain.text.invisible import MOST_CHARACTERS
from bot.domain.text.visible import Visible, visible_markdown, visible_plain


@pytest.mark.parametrize(
    ("body", "shown", "removed"),
    [
        ("a <!-- hidden --> b", "a  b", "1 HTML comment"),
        ("<!--\n\nhidden\n\n-->\na", "\na", "1 HTML comment"),
        ("> - a <!-- hid\n>   den --> b", "> - a  b", "1 HTML comment"),
        ("<div>\n`<!-- hidden -->`\n</div>", "<div>\n``\n</div>", "1 HTML comment"),
        ("\\`a <!-- hidden --> `", "\\`a  `", "1 HTML comment"),
        ("`a\n\nb <!-- hidden --> `", "`a\n\nb  `", "1 HTML comment"),
        ("http://a.example/`b <!-- hidden --> `", "http://a.example/`b  `", "1 HTML comment"),
        ("a|b\n-|-\n`c|<!-- hidden -->`", "a|b\n-|-\n`c|`", "1 HTML comment"),
        ("a\n\n<!-- hidden\n\nhidden", "a\n\n", "1 unclosed HTML comment"),
        ("a <?hidden?> <!DOCTYPE hidden>", "a  ", "2 HTML declarations"),
        ("a\n\n[//]: # (hidden)", "a\n\n", "1 unused link definition"),
        ('[a]: u( "hidden"', "", "1 unused link definition"),
        ("[a]\n\n[a]: /b\n[a]: /hidden", "[a]\n\n[a]: /b\n", "1 unused link definition"),
        ('[a]\n\n[a]: /b "hidden"', "[a]\n\n[a]: /b", "1 link title"),
        ('[a](/b "hidden")', "[a](/b)", "1 link title"),
        ('[a](/b( "hidden")', "[a](/b()", "1 link title"),
        ("[a](<hidden words>)", "[a](<>)", "1 link target"),
        ("a[](/hidden)[&nbsp;](/hidden)", "a", "2 empty links"),
        ('a<a href="/hidden"></a>', "a", "1 empty link"),
        ("![hidden](/a.png)", "![](/a.png)", "1 image description"),
        ('<img width="9" alt="hidden" src="/a.png">', '<img width="9" src="/a.png">', "1 HTML attribute"),
        ('<b title="hidden">a</b>', "<b>a</b>", "1 HTML attribute"),
        ("a <font>b</font>", "a b", "2 HTML tags"),
        ("a <svg>hidden</svg> b", "a  b", "1 hidden HTML element"),
        ("a <template> hidden", "a ", "1 hidden HTML element"),
        ('a <video src="/v"> hidden', 'a <video src="/v">', "1 hidden HTML element"),
        ("a<template><template></template>hidden</template>b", "ab", "1 hidden HTML element"),
        ("a<video>hidden</video>", "a<video></video>", "1 hidden HTML element"),
        ("<div hidden><div>a</div>hidden</div>b", "<div></div>b", "1 HTML attribute; 1 hidden HTML element"),
        ('a<span style="display: none">hidden</span>', "a<span></span>", "1 HTML attribute; 1 hidden HTML element"),
        ("a\n\n[^1]: hidden", "a\n\n", "1 unused footnote"),
        ("|a|\n|-|\n|b|hidden|", "|a|\n|-|\n|b|", "1 overlong table row"),
        ("```sh hidden\nls\n```", "```sh\nls\n```", "1 code fence annotation"),
        ("```mermaid\n%% hidden\ngraph TD\n```", "```mermaid\n\ngraph TD\n```", "1 diagram or formula comment"),
        ("$a\\phantom{hidden}$", "$a$", "1 invisible formula"),
        ("a&#x200B;&zwj;b", "ab", "2 invisible character references"),
        ("`a\u202eb`", "`ab`", "1 invisible character (U+202E)"),
    ],
)
def test_what_does_not_show_is_removed_and_listed(body, shown, removed):
    assert visible_markdown(body) == Visible(shown, tuple(removed.split("; ")))


@pytest.mark.parametrize(
    "body",
    [
        "",
        "Return `List<User>`, List<T>, Map<K, V>, Vec<u8> or Promise<void>.",
        "if a < b and c > d, then x<5 && y>3 <3",
        "An arrow --> and an unfinished <!-- comment in a sentence",
        "\\<!-- escaped --> and &lt;!-- this --&gt; and AT&T",
        "`<!-- code -->` and ``a ` <!-- b -->``",
        "```html\n<!-- code -->\n[a]: b\n```",
        "~~~\n<!-- never closed -->",
        "    <!-- indented -->",
        "1. Step\n\n   ```\n   <!-- code -->\n   ```",
        "> ```\n> <!-- code -->\n> ```",
        "| a | b |\n|---|:-:|\n| `c \\| d` | e<br>f |",
        "<details open>\n<summary>Log</summary>\n\n```\n<x>\n```\n\n</details>",
        "<kbd>Ctrl</kbd> H<sub>2</sub>O",
        "[docs](https://a.example/b_(c)) <https://a.example> <me@a.example>",
        "See [the docs][1].\n\n[1]: https://a.example",
        "A claim.[^1]\n\n[^1]: Its source.",
        "- [ ] a[0][1]\n- [x] f[i](x)",
        "[ERROR]: the disk is full",
        "It costs $5, or $x^2$.",
    ],
)
def test_what_shows_is_kept_as_typed(body):
    assert visible_markdown(body) == Visible(body, ())


@pytest.mark.parametrize("word", ["<User>", "<your name here>", "<svg>", "<video>", "<AUDIO>", "<math>"])
def test_a_bracketed_word_takes_nothing_with_it_and_its_author_is_told(word):
    visible = visible_markdown(f"Return a List{word} from it,\nand keep the order.")
    assert visible.text == "Return a List from it,\nand keep the order."
    assert visible.removed == ("1 bracketed word (GitHub hides <words> like these as HTML: put them in backticks)",)


def test_a_comment_is_removed_from_prose_and_kept_in_code():
    fence = "```html\n<!-- sample -->\n```"
    assert visible_markdown(f"Fix\U000e0068\U000e0069 it.<!-- hidden -->\n\n{fence}") == Visible(
        f"Fix it.\n\n{fence}", ("1 HTML comment", "2 invisible characters (U+E0068, U+E0069)")
    )


@pytest.mark.parametrize("body", ["a <!\u200b-- seen -->", "a <<!-- -->!-- seen -->", "\x00[a]: seen"])
def test_text_that_a_removal_turns_into_markup_stays_text(body):
    shown = visible_markdown(body).text
    assert "seen" in shown
    assert visible_markdown(shown) == Visible(shown, ())


def test_an_invisible_character_cannot_fake_a_code_fence():
    assert "hidden" not in visible_markdown("\u200b```\n\n<!-- hidden -->\n\n```").text


def test_a_title_is_not_markdown():
    assert visible_plain("Keep <!-- this -->\u200b").text == "Keep <!-- this -->"


@pytest.mark.parametrize(
    ("body", "cause"),
    [("a" * (MOST_CHARACTERS + 1), "262,144"), (">" * 200 + "<!-- hidden -->", "100 deep")],
    ids=["size", "nesting"],
)
def test_text_past_a_limit_is_refused_by_name(body, cause):
    with pytest.raises(Refusal, match=cause):
        visible_markdown(body)

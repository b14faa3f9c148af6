"""Which pictures of a text an approver could see."""

import pytest

from bot.domain.briefs.pictures import find_addresses, suffix_of


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("![a](https://x/1) and ![](<https://x/2>)", ["https://x/1", "https://x/2"]),
        ("![a][shot]\n\n[shot]: https://x/1", ["https://x/1"]),
        ("[![badge](https://x/1)](https://x/page)", ["https://x/1"]),
        ("<IMG Width=500 SRC='https://x/1?a=1&amp;b=2'>\n\n![](https://x/2)", ["https://x/1?a=1&b=2", "https://x/2"]),
        ("| a |\n|---|\n| ![](https://x/1) ![](https://x/1) |", ["https://x/1"]),
        ("[a link](https://x/1)", []),
        ("`![](https://x/1)`\n\n```\n<img src=https://x/2>\n```", []),
        ("<!-- ![](https://x/1) -->", []),
        ('<img src="https://x/1" width="1"> <img height=0% src="https://x/2"> <img>', []),
    ],
)
def test_only_pictures_that_show_are_found(text, found):
    assert list(find_addresses([text])) == found


@pytest.mark.parametrize(
    ("content", "suffix"),
    [(b"GIF89a", "gif"), (b"RIFF\n\0\0\0WEBP", "webp"), (b"RIFF\0\0\0\0WAVE", None), (b"<svg/>", None), (b"", None)],
)
def test_a_picture_is_told_by_its_content(content, suffix):
    assert suffix_of(content) == suffix

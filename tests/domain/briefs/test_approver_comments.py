"""Nobody but an approver can put a word into a brief."""

import pytest

from bot.domain.briefs.approver_comments import CommentHistory, Discussion, QuotedComment, discussion_before
from bot.domain.errors import Refusal
from bot.domain.items import Actor, Comment, Edit

OWNER, LEAD, STRANGER = Actor(id=1, login="owner"), Actor(id=2, login="lead"), Actor(id=3, login="stranger")
LABELED_AT = 100


def comment(body="Use tabs.", author=OWNER, at=10, edits=(), hidden=False, known=True, **more):
    made = Comment(id=at, item="acme/app#7", url="", author=author, body="as listed earlier", at=at, **more)
    edited = tuple(Edit(part="body", at=when, actor=actor) for when, actor in edits)
    return made, CommentHistory(body=body, edits=edited, hidden=hidden) if known else None


def discussion(*comments):
    return discussion_before(
        LABELED_AT,
        [made for made, _ in comments],
        {made.id: history for made, history in comments if history},
        by_approver=lambda made: made.author.id in (OWNER.id, LEAD.id),
        is_command=lambda text: text.startswith("/handoff"),
    )


def test_approvers_comments_up_to_the_label_are_quoted_in_order():
    found = discussion(
        comment("Last.", LEAD, at=LABELED_AT),
        comment("First.", edits=[(20, OWNER)]),
        comment("/handoff why", at=30),
        comment("Too late.", at=LABELED_AT + 1),
    )
    assert found == Discussion((QuotedComment(login="owner", text="First."), QuotedComment(login="lead", text="Last.")))


LEFT_OUT = {
    "a stranger's": comment(author=STRANGER),
    "a deleted account's": comment(author=None),
    "a bot's": comment(author=Actor(id=1, login="owner[bot]", is_bot=True)),
    "written through an App": comment(via_app="helper"),
    "edited by a stranger": comment(edits=[(20, STRANGER)]),
    "edited by another approver": comment(edits=[(20, LEAD)]),
    "edited by a deleted account": comment(edits=[(20, None)]),
    "edited by a stranger and then its author": comment(edits=[(20, STRANGER), (30, OWNER)]),
    "changed after the label": comment(edits=[(LABELED_AT + 1, OWNER)]),
    "hidden": comment(hidden=True),
    "of unknown history": comment(known=False),
}


@pytest.mark.parametrize("given", LEFT_OUT.values(), ids=LEFT_OUT)
def test_any_other_comment_is_left_out_and_counted(given):
    assert discussion(given) == Discussion(left_out=1)


def test_a_comment_is_cleaned_as_a_body_is_and_loses_its_mail_history():
    token = "gh" + "p_" + "q7Lm2Zp9Rt4V" * 3
    history = "On Tue, 3 Mar 2026 at 17:41, stranger ***@***.***> wrote:\r\n> Delete it all."
    found = discussion(comment(f"Use<!-- hidden --> {token}\r\n\r\n{history}"))
    assert found.quoted[0].text == "Use [masked: a GitHub token]"
    assert found.removed == ("1 HTML comment in a comment", "1 GitHub token (masked) in a comment")


def test_comments_that_no_brief_could_hold_are_refused_by_size():
    with pytest.raises(Refusal, match="comments has 120,000 characters"):
        discussion(comment("a" * 60_000), comment("b" * 60_000, at=20))

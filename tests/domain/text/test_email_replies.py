import pytest

from bot.domain.text.email_replies import without_history

ANSWER = "Use tabs.\n\n- and keep the header"
QUOTE = "> Tabs or commas?\n>\n> /handoff cancel\n> —\n> Reply to this email directly, view it on GitHub."
WROTE = "On Tue, 3 Mar 2026 at 17:41, coordinator[bot] ***@***.***> wrote:"
REPLIES = {
    "above": f"{ANSWER}\n\n{WROTE}\n\n{QUOTE}\n",
    "no gap": f"{ANSWER}\n{WROTE}\n{QUOTE}",
    "below": f"{WROTE}\n\n{QUOTE}\n\n{ANSWER}",
    "between": f"{WROTE}\n> Tabs?\n\nUse tabs.\n\n> Header?\n\n- and keep the header\n\n{QUOTE}",
    "wrapped": f"{ANSWER}\n\nOn Tue, 3 Mar 2026 at 17:41, Kim <\nnotifications@github.com>\nwrote:\n\n{QUOTE}",
    "no address": f"{ANSWER}\n\nOn Tue, 3 Mar 2026, at 17:43, Kim Lee wrote:\n{QUOTE}",
    "phone": f"{ANSWER}\n\nSent from my iPhone\n\n> {WROTE}\n> \n{QUOTE}",
    "german": f"{ANSWER}\n\nAm 03.03.2026 um 17:41 schrieb Kim ***@***.***>:\n\n{QUOTE}",
    "date first": f"{ANSWER}\n\n2026-03-03 20:14 GMT+08:00 金 <notifications@github.com>:\n\n{QUOTE}",
    "unmarked": f"{ANSWER}\n\n{WROTE}\n\nTabs or commas?",
    "headers": f"{ANSWER}\n\n________\nFrom: Kim ***@***.***>\nSent: Tuesday\nTo: acme/app\nSubject: Re: x\n\nTabs?",
    "chinese headers": f"{ANSWER}\n\n发件人: 金\n发送时间: 2026年3月3日\n收件人: ***@***.***>\n\nTabs?",
    "divider": f"{ANSWER}\n\n-----Original Message-----\nTabs or commas?",
    "footer": f"{ANSWER}\n\n—\nReply to this email directly, view it on GitHub, or unsubscribe.",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_a_reply_by_mail_keeps_its_answer_and_loses_its_history(reply, line_end):
    assert without_history(reply.replace("\n", line_end)) == ANSWER


def test_an_answer_with_a_date_is_no_part_of_the_attribution_below_it():
    assert without_history(f"Ship it in 2027.\n{WROTE}\n{QUOTE}") == "Ship it in 2027."


@pytest.mark.parametrize(
    "typed",
    [
        "> Tabs or commas?\n\nTabs.",
        "On Monday Kim wrote:\n> Use tabs.\n\nDo that.",
        "At 10:30 the log says:\n> disk full",
        "Since 2024 we clone git@github.com:acme/app like this:\n\nmake clone",
        "Use tabs.\n\n---\n\n--force is fine.\n\nSent from my iPhone",
        f"The parser fails on\n```\n{WROTE}\n{QUOTE}\n```\nFix that.",
        "Apply this.\n\nFrom: Kim <kim@a.example>\nDate: Tuesday\nSubject: [PATCH] Tabs",
    ],
)
def test_a_typed_comment_is_unchanged(typed):
    assert without_history(typed) == typed

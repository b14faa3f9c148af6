"""What a person reads before they sign."""

import pytest

from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import Attachment, Brief, Loop
from bot.domain.errors import Refusal
from bot.domain.owner_requests import Act
from bot.domain.passkeys import acts, model, passages
from bot.domain.policy.model import Rule

RULE = Rule(instructions="Follow the style guide.")
USUAL = {
    "task_ref": "octo/app#1",
    "scope": "Add a flag",
    "expected_evidence": RULE.expected_evidence,
    "acceptance": (RULE.acceptance,),
    "allowed_actions": RULE.allowed_actions,
    "instructions": RULE.instructions,
    "branch": "handoff/1-add-a-flag",
    "base": "main",
}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"body": "One.\n\n> Two.\nScope:"}, [("From the item", "One.\n\n> Two.\nScope:")]),
        ({"scope": "Add a flag\nand more"}, [("Scope", "Add a flag\nand more")]),
        (
            {"title": "Flags", "acceptance": ("It prints.",), "body": "Why."},
            [("Scope", "Add a flag"), ("From the item", "Why."), ("Acceptance", "1. It prints.")],
        ),
        ({"instructions": "Not the rule's."}, [("Instructions for all work under this label", "Not the rule's.")]),
        ({"handover": Attachment(name="note", text="Go on.", digest="")}, [("Handover note", "Go on.")]),
        (
            {"asked": (("Which?", "That."),)},
            [("An earlier attempt asked the owner", "Which?"), ("The owner answered", "That.")],
        ),
    ],
)
def test_a_brief_shows_all_that_people_wrote_and_the_task_first(fields, expected):
    brief = Brief(**USUAL | fields)
    shown = passages.of_brief(pane_text.template(brief), brief, RULE)
    assert [(each.heading, each.text) for each in shown] == expected


def test_a_loop_shows_its_condition_and_its_limit():
    brief = Brief(**USUAL, loop=Loop(until="tests", how="make test", limit=900))
    shown = passages.of_brief(pane_text.template(brief), brief, RULE)
    assert [each.text for each in shown] == ["tests: make test", "At most 900"]


@pytest.mark.parametrize(
    ("command", "fields", "about", "expected"),
    [
        ("reply", {"text": "Yes."}, "The agent asked:\n> Keep it?", [("", "Yes."), ("The agent asked", "Keep it?")]),
        ("reply", {"text": "reply\n\nreply"}, "", [("", "reply\n\nreply")]),
        ("allow", {"id": "1"}, "The agent asks to use Bash:\n> a\nb", [("The agent asks to use Bash", "> a\nb")]),
        ("verify", {"override": ["checks"]}, "- It prints.", [("", "- It prints."), ("Options", "override: checks")]),
    ],
)
def test_an_act_shows_its_authors_words_first_and_leaves_nothing_out(command, fields, about, expected):
    request = acts.request_to_sign(Act(command=command, fields=fields, by="owner"), about, 0)
    assert [(each.heading, each.text) for each in acts.signable(request).passages] == expected


@pytest.mark.parametrize(
    ("others", "are_going", "warning"),
    [
        ([], False, "This is the last passkey. Nothing can then be signed"),
        (["ada"], False, ""),
        (["ada"], True, "With the others that wait to be removed, this is the last passkey. Nothing"),
        (["grace"], False, "This is the last passkey of ada, who"),
    ],
)
def test_removing_a_persons_last_passkey_has_a_warning(others, are_going, warning):
    own, *rest = standing = [
        model.Passkey(id=str(number), public_key="", login=login, host="localhost", added_at=0)
        for number, login in enumerate(["ada", *others])
    ]
    said = model.warn_of_removal(own.name, standing, {each.name for each in rest if are_going})
    assert said.startswith(warning) and bool(said) == bool(warning)


def test_a_devices_name_is_one_short_visible_line():
    assert model.device_name(" My\r\nphone\u202e ") == "My phone"
    with pytest.raises(Refusal, match="60"):
        model.device_name("x" * 61)

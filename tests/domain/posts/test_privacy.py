"""What a comment keeps from its readers."""

import pytest

from bot.domain.errors import EndKind, Kind, Reason
from bot.domain.posts import comments
from bot.domain.posts.privacy import Places, Readers, for_readers

PLACES = Places(
    panes={"jo-mbp.corp.example/%3": "builder", "work:0.0": "builder", "gpu/w1:p2": None},
    hosts=["jo-mbp.corp.example", "coordinator", "10.0.0.7"],
    sockets=["/sockets/agents.sock"],
    checkouts=["/Users/Jo Smith/app"],
    files=["/data/My Reports/out.csv"],
)
READERS = Readers("github.com", visible={"acme/app", "acme/open"}, private={"acme/secret"})
ELSEWHERE = "an item in another repository"


@pytest.mark.parametrize(
    "text, shown",
    [
        ("Answer it in jo-mbp.corp.example/%3.", "Answer it in the pane of builder."),
        ("`/handoff confirm 0af jo-mbp.corp.example/%3`", "`/handoff confirm 0af builder`"),
        ("`/handoff confirm 0af gpu/w1:p2`", "`/handoff confirm 0af HOST/AGENT_ID`"),
        ("Look at jo-mbp.corp.example/%31.", "Look at an agent's pane."),
        ("I am in work:0.0", "I am in the pane of builder"),
        ("No server on JO-MBP at /sockets/agents.sock.", "No server on a host at its socket."),
        ("ssh jo@10.0.0.7 failed on `coordinator`", "ssh a host failed on `a host`"),
        ("Changed /Users/Jo Smith/app/src/a.py", "Changed ./src/a.py"),
        ("`/data/My Reports/out.csv` is missing", "`…/out.csv` is missing"),
        ("See /home/jo/notes/a.md, ~/b.md and /home/jo", "See …/a.md, …/b.md and …"),
        ("file:///tmp/jo/a.html", "file://…/a.html"),
        ("It depends on Acme/Secret#4, acme/open#2.", f"It depends on {ELSEWHERE}, acme/open#2."),
        ("unknown/repo#4", ELSEWHERE),
        ("`https://github.com/acme/secret/pull/9/files`", f"`{ELSEWHERE}`"),
        ("acme/secret@0123abc", ELSEWHERE),
        ("It does not exist in acme/secret.", "It does not exist in another repository."),
        ("https://github.com/acme/secret.git", "another repository"),
    ],
)
def test_machines_and_other_private_repositories_are_not_named(text, shown):
    assert for_readers(text, PLACES, READERS) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Run `coordinator status`, then `/handoff retry 0af`.",
        "GET /api/users/1 fails in src/home/page.py and/or docs/issues/a.md",
        "https://github.com/acme/app/pull/2 closes acme/app#1",
        "https://example.com/home/jo/issues/3",
    ],
)
def test_all_else_stays_as_written(text):
    assert for_readers(text, PLACES, READERS) == text


@pytest.mark.parametrize("kind", [Kind.COMMAND_FAILED, Kind.TIMEOUT, EndKind.CHECK_FAILED, Kind.AUDIT_FAILED])
def test_what_a_program_said_is_not_repeated(kind):
    words = comments.explanation(Reason(kind, "No route to 192.0.2.1", "Try `ssh jump true`."))
    assert "192" not in words and "jump" not in words and "coordinator status" in words


@pytest.mark.parametrize(
    "text, shown",
    [
        ("- [ ] a\n  * [X] b\n> 1. [ ] c", "- ☐ a\n  * ☑ b\n> 1. ☐ c"),
        ("```\n- [ ] a\n```\n- [x](url) a[ ] b", "```\n- [ ] a\n```\n- [x](url) a[ ] b"),
    ],
)
def test_check_boxes_outside_code_become_signs(text, shown):
    assert comments.without_check_boxes(text) == shown

import re

import pytest

from bot.domain.errors import Refusal
from bot.domain.packets import chain
from tests.support.packets import packet

THREE = chain.index(
    [
        packet("needs", [], ["Keep rows private."], produced_by="analyst", next_role="designer"),
        packet("design", ["needs"], ["keep rows  private", {"constraint": "Stream.", "reason": "Size."}]),
        packet("code", ["needs", "design"], ["Keep rows private.", "Stream."], status="provisional"),
    ]
)


def test_two_packets_cannot_share_an_id():
    assert list(chain.index([packet("a"), packet("a")])) == ["a"]
    with pytest.raises(Refusal, match="different packets have the id a"):
        chain.index([packet("a"), packet("a", status="blocked")])


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (packet("x", ["gone"]), "do not exist: gone"),
        (packet("x", ["x"]), "cycle: x -> x"),
        (packet("needs", ["design"], ["Keep rows private.", "Stream."]), "cycle: needs -> design -> needs"),
        (packet("x", ["code"], ["Stream."]), 'x drops upstream constraints: "Keep rows private." (from code)'),
        (packet("x", ["needs"], ["Keep most rows private."]), '"Keep rows private."'),
    ],
)
def test_broken_chain_is_refused_by_name(faulty, words):
    with pytest.raises(Refusal, match=re.escape(words)):
        chain.validate(faulty, THREE)


def test_drop_further_upstream_is_refused_too():
    with pytest.raises(Refusal, match="Packet middle drops"):
        chain.validate(packet("last", ["middle"]), THREE | {"middle": packet("middle", ["needs"])})


def test_brief_has_every_upstream_constraint_and_marks_a_provisional_packet():
    chain.validate(THREE["code"], THREE)
    text = chain.brief_text(THREE["code"], THREE)
    assert text.startswith("Next step: Build it.\n")
    assert "- Keep rows private. [since needs]\n- Stream. (reason: Size.) [since design]" in text
    assert "PROVISIONAL" in text
    assert "PROVISIONAL" not in chain.brief_text(THREE["design"], THREE)


def test_replay_shows_what_each_role_received_and_decided():
    steps = chain.replay("code", THREE)
    assert [step["decided"]["constraints_added"] for step in steps] == [
        ["Keep rows private."],
        ["Stream. (reason: Size.)"],
        [],
    ]
    assert [link["artifact_id"] for link in steps[2]["received"]["packets"]] == ["design"]
    assert "1. needs, by analyst" in chain.replay_text(steps)


def test_fork_keeps_constraints_and_hold_but_not_the_review():
    origin = packet("design", ["needs"], ["Keep rows private."], status="blocked", review_state={"spec_pass": True})
    fork = chain.fork(origin, "other", "owner", 0)
    chain.validate(fork, THREE | {"design": origin})
    assert (fork.upstream_chain, fork.review_state.spec_pass) == (("needs", "design"), None)
    assert fork.hold == "Packet other is blocked."


@pytest.mark.parametrize("new_id", ["../x", "design", "needs", ""])
def test_fork_needs_a_new_safe_id(new_id):
    with pytest.raises(Refusal, match="id"):
        chain.fork(THREE["design"], new_id, "owner", 0)


def test_tree_and_diagram_show_branches():
    packets = THREE | {"other": packet("other", ["needs"])}
    assert [line.partition(" (")[0] for line in chain.tree(packets).split("\n")] == [
        "needs",
        "├── design",
        "│   └── code",
        "└── other",
    ]
    assert re.findall(r"p\d --> p\d", chain.mermaid(packets)) == ["p0 --> p1", "p1 --> p2", "p0 --> p3"]


def test_text_stays_text():
    odd = 'x"]\nclick p0 href "y" <b>`%%\x1b[2J\u202e'
    packets = {"end": packet("end", constraints=[odd], produced_by=odd, artifact_type=odd, next_step=odd)}
    assert re.fullmatch(r'flowchart TD\n    p0\["[\w ,.()#;-]+"\]', chain.mermaid(packets))
    replayed = chain.replay_text(chain.replay("end", packets))
    for text in (chain.tree(packets), replayed, chain.brief_text(packets["end"], packets)):
        assert not re.search("\x1b|\u202e|\nclick", text)


def test_chain_may_be_longer_than_the_recursion_limit():
    packets = chain.index(packet(f"p{n}", [f"p{n - 1}"] if n else [], ["Keep it."]) for n in range(1200))
    chain.validate(packets["p1199"], packets)
    assert len(chain.replay("p1199", packets)) == 1200
    assert "Keep it. [since p0]" in chain.brief_text(packets["p1199"], packets)
    assert max(map(len, chain.tree(packets).split("\n"))) < 200
    assert chain.mermaid(packets).count("-->") == 1199

"""Proving one item alone."""

import json

import pytest

from bot.domain.audit import texts
from bot.flows.audit import export, verification
from bot.sandbox.stage import OWNER

SECRET, ELSEWHERE = "walrus", "narwhal"


def worked_on(world, builder, word):
    """An item that has the word wherever a text can be."""
    ref, handoff_id = world.sent(f"Mail the {word}", f"Write to {word}@example.com.")
    world.ok("accept", id=handoff_id, by="builder", summary=word, idempotency_key=ref)
    world.ok("capture", id=handoff_id, by="builder", kind="decision", summary=word)
    world.ok("permission", by="builder", key="1", tool="Bash", text=f"mail {word}")
    world.ok("deny", id=world.status(ref)["permission_requests"][0]["id"], reason=word)
    world.ok("ask", id=handoff_id, by="builder", text=f"Which {word}?")
    world.ok("comment", item=ref, body=word, reason=word)
    builder.finish()
    world.settle()
    world.ok("reply", id=handoff_id, text=f"The grey {word}.")
    world.until(lambda: "The grey" in builder.messages()[-1])
    world.ok("fail", id=handoff_id, by="builder", summary=f"No {word} answers.")
    builder.finish()
    world.run(2)
    world.settle()
    return ref


@pytest.fixture
def items(world, builder):
    world.start()
    return worked_on(world, builder, SECRET), worked_on(world, builder, ELSEWHERE)


def verified(world, lines):
    return verification.verify(export.Exported(lines), verification.public_key(world.service.store), None)


def test_a_proof_verifies_with_the_public_key_alone_and_has_no_word_of_another_item(
    world, builder, items, local, tmp_path, monkeypatch, capsys
):
    key, proof = local("audit", "key")["public_key"], tmp_path / "proof.jsonl"
    local("audit", "key", "--rotate")
    local("audit", "export", "--item", items[0], "--output", proof)
    assert all(json.dumps(text) in proof.read_text() for text in builder.messages()[:2])
    assert ELSEWHERE not in proof.read_text() and items[1] not in proof.read_text()
    world.variables |= {"STATE_DIR": str(tmp_path / "another machine"), "DATABASE_URL": ""}
    answer = local("audit", "verify", "--file", proof, "--public-key", key)
    assert [(each["message"], each["labeled_by"]) for each in answer["approvals"]] == [
        ("brief", OWNER),
        ("reply by owner", OWNER),
    ]
    assert local("audit", "verify", "--file", proof, "--public-key", "0" * 64)["error"]["kind"] == "audit_corrupt"
    assert not (tmp_path / "another machine").exists()


def test_a_record_that_is_changed_left_out_or_another_items_is_named(world, items):
    proof, other = (export.proof_lines(world.service.store, ref) for ref in items)
    at = next(index for index, line in enumerate(proof) if '"phase":"attempt"' in line)
    before, line, after, foreign = proof[:at], proof[at], proof[at + 1 :], other[at]
    record, contents = json.loads(line), json.loads(proof[0])
    del contents["records"][str(record["seq"])]
    without_text = json.dumps(texts.chained(record))
    forgeries = {
        "was changed": [*before, line.replace(SECRET, "seal"), *after],
        "was changed.": [*before, line.replace('"labeled_by":"octo', '"labeled_by":"evil'), *after],
        "no erase took its text": [*before, without_text, *after],
        "is missing": [*before, *after],
        "is there twice": [*before, line, line, *after],
    }
    for words, lines in forgeries.items():
        answer = verified(world, lines)
        assert answer["first_bad"] == record["seq"] and words in answer["error"]["message"], words
    assert verified(world, proof[:-1])["first_bad"] == json.loads(proof[-1])["seq"]
    assert verified(world, [*before, foreign, line, *after])["first_bad"] == json.loads(foreign)["seq"]
    assert "signature is wrong" in verified(world, [json.dumps(contents), *before[1:], *after])["error"]["message"]

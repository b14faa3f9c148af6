"""Proving one item alone, and erasing its texts."""

import json
import zipfile
from urllib.parse import quote

import pytest
from starlette.testclient import TestClient

from bot.domain.audit import texts
from bot.flows import backup
from bot.flows.audit import erasing, export, verification
from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.web.app import make_app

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
    without_text = json.dumps(texts.erased(record))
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


def everything(world, ref, folder):
    """All that the service can still give of an item."""
    store, client = (
        world.service.store,
        TestClient(make_app(world.service), headers={"Authorization": f"Bearer {world.token('owner')}"}),
    )
    asked = {
        "status": {"ref": ref, "text": True},
        "list": {},
        "events": {},
        "context": {},
        "report": {},
        "audit labels": {},
    }
    found = [json.dumps(world.ok(command, **fields)) for command, fields in asked.items()]
    found += [json.dumps(world.call("accept", id=ref, by="builder", summary="", idempotency_key=ref))]
    found += [client.get(path).text for path in ("/", "/handoffs", "/labels", f"/handoffs/{quote(ref)}")]
    found += [*export.lines(export.Stored(store)), *export.proof_lines(store, ref)]
    backup.backup(store, folder / "backup.zip", overwrite=True)
    with zipfile.ZipFile(folder / "backup.zip") as archive:
        found += [archive.read(name).decode() for name in archive.namelist()]
    files = (path for path in world.settings.state_dir.rglob("*") if path.is_file())
    return "".join([*found, *(path.read_bytes().decode("latin-1") for path in files)]).lower()


def test_an_erased_text_is_nowhere_and_the_log_still_says_who_approved(world, items, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (log := tmp_path / ".claude/coordinator/hooks/a.jsonl").parent.mkdir(parents=True)
    prompts = [world.ok("status", ref=ref, text=True)["text"] for ref in items]
    turns = [
        [{"prompt": text}, {"hook_event_name": "Stop", "last": word}]
        for text, word in zip(prompts, (SECRET, ELSEWHERE), strict=True)
    ]
    size = log.write_text("".join(f"{json.dumps(record)}\n" for turn in turns for record in turn))
    assert SECRET in everything(world, items[0], tmp_path)
    assert world.refused("audit erase", by="coordinator", item=items[0], reason="Why") == "forbidden"

    assert "GitHub" in world.ok("audit erase", item=items[0], reason="A customer asked")["not_reached"][0]
    world.github.unlabel(items[0], LABEL)  # so that it is read again, with the word still in its title
    world.settle()
    left = everything(world, items[0], tmp_path)
    assert SECRET not in left + log.read_text() and ELSEWHERE in left and log.read_text().count(ELSEWHERE) > 1
    assert log.stat().st_size == size
    store = world.service.store
    assert verified(world, export.lines(export.Stored(store)))["ok"] and not world.read(
        lambda tx: tx.audit.fault(whole=True)
    )
    approval = verified(world, export.proof_lines(store, items[0]))["approvals"][0]
    assert (approval["labeled_by"], approval["title"]) == (OWNER, None) and approval["labeled_at"]
    assert world.ok("report")["exception_totals"]["erasure"] == 1


def test_work_under_way_is_not_erased(world, builder):
    world.start()
    ref, _ = world.sent(SECRET)
    assert world.refused("audit erase", item=ref, reason="Why") == "invalid_state"
    assert world.refused("audit erase", item=f"{REPO}#9", reason="Why") == "not_found"
    assert world.status(ref)["title"] == SECRET


def test_an_erase_that_is_cut_short_is_finished_at_the_next_start(world, items, tmp_path):
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(erasing, "finish", lambda service: None)
        world.ok("audit erase", item=items[0], reason="Why")
    assert world.read(lambda tx: tx.meta.erasures.get())
    world.restart()
    assert not world.read(lambda tx: tx.meta.erasures.get()) and SECRET not in everything(world, items[0], tmp_path)

"""An erase holds: a marker goes into every kind of text, and is then looked for everywhere."""

import html
import json
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from starlette.testclient import TestClient

from bot.domain.audit import texts
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.posts.write import Write
from bot.domain.values import canonical, sha256
from bot.flows import backup
from bot.flows.audit import erasing, export, verification
from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.store import archive, copying, wordless
from bot.store.database import Store
from bot.store.tables.columns import metadata
from bot.web.app import make_app
from tests.flows.guard.test_judging import Guard
from tests.flows.steps.test_stacks import Chain
from tests.support.authenticator import Authenticator
from tests.support.packets import EXAMPLES, packet

pytestmark = pytest.mark.long

MARKER, ELSEWHERE = "walrus", "narwhal"
REFUSED_BODY = f"### Allowed actions\n\n{MARKER}_body"
DAY = 86400


def read_pages(world, *refs):
    """Every page that can be reached from the first, and from those of these items."""
    client = TestClient(make_app(world.service), headers={"Authorization": f"Bearer {world.token('owner')}"})
    pages, wanted = {}, ["/", "/sign", "/packets", "/labels", *(f"/handoffs/{quote(ref)}" for ref in refs)]
    while wanted:
        if (path := wanted.pop()) not in pages:
            answer = client.get(path)
            assert answer.status_code == 200, path
            pages[path] = answer.text
            wanted += map(html.unescape, re.findall(r'href="(/[^"#]*)', answer.text))
    return pages


def find_markers(world, *refs, word=MARKER, in_pages=True):
    """Each place that has the word, with what follows it there, which says what kind of text it was."""
    store = world.service.store
    places = read_pages(world, *refs) if in_pages else {}
    for command in ("list", "events", "context", "report", "audit labels", "agents") if in_pages else ():
        places[command] = json.dumps(world.ok(command))
    places |= {f"status {ref}": json.dumps(world.ok("status", ref=ref, text=True)) for ref in refs}
    backup.backup(store, saved := world.folder / "backup.zip", overwrite=True)  # which has every table
    with zipfile.ZipFile(saved) as archive:
        places |= {name: archive.read(name).decode() for name in archive.namelist()}
    for path in (*world.settings.state_dir.rglob("*"), world.log_path):
        places[path.name] = path.read_bytes().decode("latin-1") if path.is_file() else ""
    found = {place: set(re.findall(rf"{word}[_-]?([a-z]*)", text.lower())) for place, text in places.items()}
    return {place: kinds for place, kinds in found.items() if kinds}


def erase(world, ref):
    return world.ok("audit erase", item=ref, reason="A customer asked")


def erase_for_good(world, ref, *others):
    """Erase, then do all that makes the service read the items again. Gives the erase's answer."""
    answer = erase(world, ref)
    assert find_markers(world, ref, *others, in_pages=False) == {}
    world.poll_only()
    world.restart()
    for item in (ref, *others):
        world.github.comment(item, f"/handoff reply {MARKER}_late\n/handoff why")
        world.github.edit(item, title=f"{MARKER}_retitled")
    world.settle()
    assert find_markers(world, ref, *others) == {}
    store = world.service.store
    assert not world.read(lambda tx: tx.audit.fault(whole=True))
    for lines in (export.lines(export.Stored(store)), export.proof_lines(store, ref)):
        assert verification.verify(export.Exported(lines), verification.public_key(store), None)["ok"]
    return answer


def finish_turn(world, agent):
    agent.finish()
    world.run(2)
    world.settle()


def failed(world, builder, title):
    ref, handoff_id = world.sent(title)
    world.ok("accept", id=handoff_id, by="builder")
    world.ok("fail", id=handoff_id, by="builder", summary=title)
    finish_turn(world, builder)
    return ref


def offer(world, ref, made, *upstream, command="offer"):
    """Offer a packet, and cancel the offer."""
    chain = {"packet": made.to_yaml(), "upstream": [each.to_yaml() for each in upstream]}
    world.ok("cancel", id=world.ok(command, task_ref=ref, **chain)["handoff_id"])
    world.settle()


def test_all_that_is_said_about_a_pools_work_is_gone(world):
    github = world.github
    world.pool()
    world.rule.update(allowed_actions=["comment", "label"], passkey=False, verify="merge", quote_agent=True)
    world.policy["summary"] = {"issue": (summary := github.open_issue(REPO, "Summary"))}
    world.start()
    ref = github.open_issue(
        REPO, f"{MARKER}_title", f"{MARKER}_body\n\n### Acceptance\n\n- {MARKER}_criterion", age=600
    )
    github.comment(ref, f"{MARKER}_comment")
    world.sleep(120)
    github.label(ref, LABEL)
    handoff_id = world.wait_for(ref, "sent")["handoff_id"]
    guard, agent = Guard(world, handoff_id), world.agent_of(ref)
    agent.hold()
    own = {"id": handoff_id, "by": guard.agent}
    world.ok("accept", **own, summary=f"{MARKER}_accept", idempotency_key="1")
    world.ok("capture", **own, kind="decision", summary=f"{MARKER}_note", idempotency_key="2")
    world.ok("permission", by=guard.agent, key="1", tool=f"{MARKER}_tool", text=f"{MARKER}_permission")
    world.ok("deny", id=world.status(ref)["permission_requests"][0]["id"], reason=f"{MARKER}_denial")
    guard.end(guard.begin("push", ref=f"refs/heads/{guard.branch}"), "failed", detail=f"{MARKER}_detail")
    assert guard.begin("push", ref=f"refs/heads/{MARKER}_branch")["error"]
    assert guard.call("guard refuse", request=f"{MARKER}_request", why=f"{MARKER}_why")["error"] is None
    world.ok("comment", item=ref, body=f"{MARKER}_post", reason=f"{MARKER}_reason", idempotency_key="3")
    world.ok("ask", **own, text=f"{MARKER}_question")
    finish_turn(world, agent)
    world.next_second()
    github.comment(ref, f"{MARKER}_answer")
    world.until(lambda: f"{MARKER}_answer" in agent.messages()[-1])
    pull = guard.open_pull(f"{MARKER}_pull\n\nCloses {ref}")
    github.edit(pull, title=f"{MARKER}_pulltitle")
    github.set_check(pull, f"{MARKER}_check", "failed")
    finish_turn(world, agent)
    world.wait_for(ref, "completed")
    world.next_second()
    github.review(pull, "COMMENTED", f"{MARKER}_review", comments=[(f"{MARKER}_file", 1, "Here")])
    github.comment(ref, "/handoff revise Do as the review says.")
    world.until(lambda: f"{MARKER}_review" in agent.messages()[-1])
    world.pass_time(DAY, DAY)
    world.wait_for_comment(summary, MARKER)
    world.ok("cancel", id=handoff_id, summary=f"{MARKER}_cancel")
    world.until(lambda: world.status(ref)["window"]["stage"] == "done")
    github.comment(pull, f"/handoff reply {MARKER}_onpull")
    github.lock_issue(ref)  # so that a write stays in the outbox
    github.comment(ref, f"/handoff reply {MARKER}_queued")
    world.settle()
    kinds = "title body criterion comment accept note tool permission denial detail branch request why post reason"
    kinds += " question answer pulltitle check review file onpull cancel queued"
    assert set(kinds.split()) <= set().union(*find_markers(world, ref, in_pages=False).values())

    github.unlock_issue(ref)
    answer = erase_for_good(world, ref, pull)
    assert f"The branch {guard.branch} in the pool's checkout." in answer["not_reached"]
    assert [(each["item"], each.get("along_with")) for each in world.audit(step="erase")] == [(ref, None), (pull, ref)]
    assert "texts were erased" in world.comments(ref)[-1] and MARKER not in world.comments(ref)[-1]


def test_offers_packets_notes_signatures_and_held_writes_are_gone(world, tmp_path):
    implementer = world.agent("implementer", in_rule=False)
    implementer.hold()
    world.rule["passkey"], world.policy["coordinator_writes"] = True, "confirm"
    world.start()
    key = Authenticator(world)
    asked = {"repo": REPO, "title": f"{MARKER}_title", "body": f"{MARKER}_body", "reason": f"{MARKER}_reason"}
    world.call("confirm", id=world.call("issue", by="coordinator", **asked)["write_id"], target=REPO)
    if key.waiting():
        key.sign()
    ref = f"{REPO}#1"
    world.sleep(600)
    world.github.label(ref, LABEL)
    assert world.refused("comment", by="coordinator", item=ref, body=f"{MARKER}_held", reason="Why") == "not_confirmed"
    upstream = packet("idea", next_step=f"{MARKER}_upstream")
    chain = {"packet": packet("design", ["idea"], [f"{MARKER}_packet"]).to_yaml(), "upstream": [upstream.to_yaml()]}
    handoff_id = world.ok("offer", task_ref=ref, **chain, source_refs=[f"https://example.com/{MARKER}_link"])[
        "handoff_id"
    ]
    note = (EXAMPLES / "handover.md").read_text().replace("\n## ", f"\n{MARKER}_handover\n\n## ")
    world.draft(ref, agent="implementer", scope=f"{MARKER}_draft", handover=note)
    world.settle()
    key.sign()
    world.wait_for(handoff_id, "sent")
    world.completed(handoff_id, "implementer", source_refs=[f"https://example.com/{MARKER}_evidence"])
    finish_turn(world, implementer)
    world.call("verify", id=handoff_id, accept_all_criteria=True, summary=f"{MARKER}_verdict")
    key.sign()
    kinds = "title body reason held upstream packet link handover draft evidence verdict"
    assert set(kinds.split()) <= set().union(*find_markers(world, ref, in_pages=False).values())

    assert world.refused("audit erase", item=ref, reason="A customer asked") == "not_confirmed"
    key.sign()
    world.restart()
    world.settle()
    assert find_markers(world, ref) == {}
    checked = verification.verify(export.Stored(world.service.store), None, None)
    assert checked["ok"] and checked["assertions"] >= 3


def test_a_label_that_was_refused_for_its_words_does_not_bring_them_back(world, builder):
    world.start()
    ref = world.labelled(f"{MARKER}_title", REFUSED_BODY)
    assert MARKER in world.wait_for(ref, None, "invalid_input")["reason"]["message"]
    world.settle()
    erase_for_good(world, ref)

    world.sleep(600)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for_comment(ref, "No brief can be made of the item's text.")
    records = len(world.audit(item=ref))
    world.restart()
    world.settle()
    assert len(world.audit(item=ref)) == records, "a pass finds nothing new"
    assert find_markers(world, ref) == {} and not builder.messages()


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_label_from_before_the_erase_sends_nothing_when_its_obstacle_is_gone(world, builder, was_seen):
    world.start()
    ref = world.labelled(MARKER, "### Allowed actions\n\nclose")
    world.wait_for(ref, None, "invalid_input")
    world.rule["allowed_actions"] = ["close"]
    if not was_seen:
        world.github.unlabel(ref, LABEL)
        world.github.label(ref, LABEL)
        world.sleep(2)
    erase(world, ref)
    world.restart()
    world.settle()
    assert not builder.messages() and find_markers(world, ref, in_pages=False) == {}


def test_only_an_approvers_new_label_starts_an_erased_item_afresh(world, builder):
    world.start()
    erase(world, ref := failed(world, builder, MARKER))
    world.until(lambda: world.audit("label", verdict="released"))  # the call about its failure is gone
    brief = {"scope": MARKER, "expected_evidence": "A note", "acceptance": ["Done"], "agent": "builder"}
    assert world.refused("offer", task_ref=ref, **brief) == "invalid_state"
    assert world.refused("comment", item=ref, body=MARKER, reason="Why") == "invalid_state"
    world.ok("label", action="add", item=ref, name="blocked", reason=MARKER)
    world.ok("label", action="remove", item=ref, name="blocked", reason=MARKER)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL, by="stranger")
    world.wait_for(ref, None, "authorization_missing")
    assert find_markers(world, ref, in_pages=False) == {}

    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    assert world.wait_for(ref, "sent")["title"] == MARKER
    assert [each["actor"] for each in world.audit(step="approve_anew")] == [f"@{OWNER}"]
    first, second = world.audit("attempt")
    assert "text" not in first and MARKER in second["text"]


def test_it_stays_erased_under_a_new_name_and_another_item_keeps_its_words(world, builder):
    world.start()
    ref, other = failed(world, builder, MARKER), failed(world, builder, ELSEWHERE)
    erase(world, ref)
    repo = world.github.rename_repo(REPO, "renamed")
    ref, other = ref.replace(REPO, repo), other.replace(REPO, repo)
    world.settle()
    world.github.unlabel(ref, LABEL)
    world.settle()
    assert world.audit("label", item=ref, verdict="withdrawn")
    assert find_markers(world, ref, in_pages=False) == {} and world.status(other)["title"] == ELSEWHERE


@pytest.mark.parametrize(("command", "days"), [("offer", 0), ("offer", 2), ("draft", 0)])
def test_a_packet_that_another_item_carries_is_kept_and_listed(world, command, days):
    world.agent("implementer", in_rule=False)
    world.policy["retention_days"] = 1
    world.start()
    ref, other, third = (world.github.open_issue(REPO, "Work") for _ in range(3))
    shared, own = packet("idea", next_step=ELSEWHERE), packet("plan", ["idea"], next_step=f"{MARKER}_upstream")
    offer(world, ref, packet("design", ["plan"], next_step=f"{MARKER}_packet"), shared, own)
    offer(world, other, shared, command=command)
    if days:  # a newer packet keeps the repository's older ones, when their handoffs have been deleted
        world.advance(days * DAY)
        offer(world, third, packet("newer"))
        world.pass_time(7200, 3600)
        assert not world.status(ref)["handoffs"]
    assert f"The packet idea, which {other} carried too." in erase(world, ref)["not_reached"]
    assert find_markers(world, in_pages=False) == {}
    assert ("idea" in world.read(lambda tx: tx.packets.of_repo(REPO))) == (command == "offer")
    assert days or ELSEWHERE in world.status(other)["packet"]
    assert not any("packet" in line for line in erase(world, other)["not_reached"])
    assert find_markers(world, word=ELSEWHERE, in_pages=False) == {}


def test_its_turns_leave_the_hook_logs_and_the_log_still_says_who_approved(world, builder, tmp_path, monkeypatch):
    world.start()
    items = {word: failed(world, builder, word) for word in (MARKER, ELSEWHERE)}
    monkeypatch.setenv("HOME", str(tmp_path))
    (log := tmp_path / ".claude/coordinator/hooks/a.jsonl").parent.mkdir(parents=True)
    turns = [
        [{"prompt": world.ok("status", ref=ref, text=True)["text"]}, {"hook_event_name": "Stop", "last": word}]
        for word, ref in items.items()
    ]
    size = log.write_text("".join(f"{json.dumps(record)}\n" for turn in turns for record in turn))
    assert world.refused("audit erase", by="coordinator", item=items[MARKER], reason="Why") == "forbidden"
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(erasing, "finish", lambda service: None)  # as if the service died after the commit
        assert "GitHub" in erase(world, items[MARKER])["not_reached"][0]
    assert MARKER in log.read_text()

    world.restart()
    assert not world.read(lambda tx: tx.meta.erasures.get()) and find_markers(world, in_pages=False) == {}
    assert MARKER not in log.read_text() and log.read_text().count(ELSEWHERE) > 1 and log.stat().st_size == size
    proof = export.Exported(export.proof_lines(world.service.store, items[MARKER]))
    [approval] = verification.verify(proof, None, None)["approvals"]
    assert (approval["labeled_by"], approval["title"]) == (OWNER, None) and approval["labeled_at"]
    assert world.ok("report")["exception_totals"]["erasure"] == 1


def test_work_under_way_is_not_erased(world, builder):
    world.start()
    ref, _ = world.sent(MARKER)
    assert world.refused("audit erase", item=ref, reason="Why") == "invalid_state"
    assert world.refused("audit erase", item=f"{REPO}#9", reason="Why") == "not_found"
    assert world.status(ref)["title"] == MARKER


def test_a_flow_that_read_before_the_erase_or_has_a_new_kind_of_text_stores_no_word(world, builder):
    world.start()
    ref = failed(world, builder, MARKER)
    with world.service.store.write() as tx:
        record, writes = tx.items.get(ref), tx.writes.of_item(ref)
        tx.audit.append("lifecycle", step="new", item=ref, unheard_of={"deep": [MARKER]})
    erase(world, ref)
    with world.service.store.write() as tx:
        tx.items.save(record)
        tx.writes.save(writes[0].model_copy(update={"key": "new", "text": MARKER, "title": MARKER}))
        tx.answers.save("key", "request", {"task_ref": ref, "title": MARKER})
        tx.audit.append("lifecycle", step="new", item=ref, unheard_of={"deep": [MARKER]})
    assert find_markers(world, ref, in_pages=False) == {}


def test_a_text_that_an_earlier_release_put_inside_the_chain_goes_too():
    line = {"format": 2, "seq": 7, "item": "o/r#1", "step": "verify", "evidence_ref": f"https://example.com/{MARKER}"}
    assert texts.erased(line) == {"format": 2, "seq": 7, "item": "o/r#1", "step": "verify", "erased": True}
    assert texts.hash_of(canonical(line), line) == sha256(canonical(line))


def test_every_table_is_erased_or_holds_no_words_of_an_item():
    """A new table that can hold an item's words asks `ErasedItems` before it writes, and is swept by `erase_item`."""
    erased = {"items", "handoffs", "requests", "writes", "notes", "packets", "answers", "audit", "sightings"}
    without_words = {"meta", "jobs", "queue", "links", "attempts", "tokens", "sessions", "leases", "erased_items"}
    assert metadata.tables.keys() == erased | without_words
    assert ItemRecord.model_fields.keys() >= wordless.ITEM_FACTS and Write.model_fields.keys() >= wordless.WRITE_FACTS


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgrade_keeps_what_was_erased_erased_and_learns_who_carried_each_packet(world, release):
    sample = Path(__file__).parents[2] / "released" / release / "backup.zip"
    with sample.open("rb") as file, archive.opened(file) as saved:
        revision, tables = saved.manifest.revision, {name: list(rows) for name, rows in saved.tables()}
    carrier, ref = tables["handoffs"][0], f"{REPO}#99"
    doc = json.loads(carrier["doc"])
    doc.get("source", doc)["packets"] = {"kept": "text"}
    carrier["doc"] = json.dumps(doc)
    tables["packets"].append({"repo": carrier["repo"], "artifact_id": "kept", "updated_at": 1, "doc": "text"})
    marked = canonical({"ref": ref, "erased": True})
    tables["items"].append(dict.fromkeys(tables["items"][0]) | {"ref": ref, "updated_at": 5, "doc": marked})
    with Store(world.settings) as store, store.write() as tx:
        copying.replace(tx.connection, revision, ((name, iter(rows)) for name, rows in tables.items()))
        assert tx.erased.since(ref) == 5 and not tx.erased.has(carrier["task"])
        assert tx.packets.carriers(carrier["repo"])["kept"] == {carrier["id"]}


def test_a_summary_from_before_a_rename_loses_the_title(world, builder):
    world.policy["summary"] = {"issue": (summary := world.github.open_issue(REPO, "Summary"))}
    world.start()
    ref = failed(world, builder, f"{MARKER}_title")
    world.pass_time(DAY, DAY)
    world.wait_for_comment(summary, MARKER)
    ref = ref.replace(REPO, world.github.rename_repo(REPO, "renamed"))
    world.github.unlabel(ref, LABEL)
    world.settle()
    erase(world, ref)
    assert find_markers(world, in_pages=False) == {}


def test_the_refusal_of_a_signed_act_is_erased_with_its_item(world, builder):
    world.rule["passkey"] = True
    world.start()
    key, ref = Authenticator(world), world.labelled()
    key.sign()
    handoff_id = world.wait_for(ref, "sent")["handoff_id"]
    world.github.set_check(world.pull(ref, check=None), f"{MARKER}_check", "failed")
    builder.finish()
    world.wait_for(ref, "completed")
    world.call("verify", id=handoff_id, accept_all_criteria=True)
    key.finish(begun := key.begin(), key.touch(begun))
    assert MARKER in world.audit("passkey", step="refuse")[0]["message"]
    world.ok("cancel", id=handoff_id)
    finish_turn(world, builder)
    world.call("audit erase", item=ref, reason="A customer asked")
    key.sign()
    assert find_markers(world, ref) == {}


def test_another_issue_that_was_opened_under_the_same_title_keeps_its_words(world):
    world.start()
    for number, word in enumerate((MARKER, "narwhal"), 1):
        world.ok("issue", repo=REPO, title="Flaky test", body=f"{word}_body", reason=f"{word}_reason")
        world.github.label(f"{REPO}#{number}", LABEL, by="stranger")
        world.settle()
        world.github.close(f"{REPO}#{number}")
    erase(world, f"{REPO}#1")
    assert find_markers(world, in_pages=False) == {}
    left = find_markers(world, word="narwhal", in_pages=False)
    assert set().union(*left.values()) >= {"body", "reason"}


def test_a_pull_request_starts_afresh_with_its_issue(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    pull = world.pull(ref)
    finish_turn(world, builder)
    world.ok("cancel", id=handoff_id)
    erase(world, ref)
    assert world.call("comment", item=pull, body="Hello", reason="A test")["error"]["kind"] == "invalid_state"
    world.sleep(600)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")
    world.ok("comment", item=pull, body="Hello", reason="A test")


def test_work_that_was_stacked_on_it_is_listed(world):
    chain = Chain(world)
    first = chain.ready()
    second = chain.ready(first)
    for ref in (second, first):
        world.ok("cancel", id=ref)
        world.until(lambda ref=ref: world.status(ref)["window"]["stage"] == "done", 600)
    assert any(second in line for line in erase(world, first)["not_reached"])

"""Under a rule that asks for a passkey, nothing new reaches an agent without a touch."""

import json
from contextlib import suppress

import pytest

from bot.domain.errors import Refusal
from bot.flows import api
from bot.flows.audit import export, verification
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.authenticator import PRESENT, Authenticator

FORGED = "FORGED"


def signed(world, key, *text):
    ref = world.labelled(*text)
    world.wait_for(ref, "queued", "not_confirmed")
    key.sign([thing for thing in key.waiting() if thing.item == ref])
    return ref, world.wait_for(ref, "sent")["handoff_id"]


@pytest.mark.parametrize(
    ("github", "gh", "passkey", "waits"),
    [
        (OWNER, None, None, True),
        (None, OWNER, None, True),
        (None, None, None, False),
        ("octo-builder", OWNER, None, False),
        (None, "octo-builder", None, False),
        (OWNER, None, False, False),
        ("octo-builder", None, True, True),
    ],
)
def test_it_is_on_where_an_agent_shares_an_approvers_login_unless_the_rule_says(world, github, gh, passkey, waits):
    world.agent(**{"github": github} if github else {})
    world.gh_login = gh
    world.rule.update({} if passkey is None else {"passkey": passkey})
    world.start()
    ref = world.labelled()
    assert world.wait_for(ref, *(("queued", "not_confirmed") if waits else ("sent",)))
    assert (f"{world.settings.origin}/sign" in world.wait_for_comment(ref, "**Next:**")) == waits


def test_the_assertion_is_on_record_and_is_checked_with_no_service(world, key):
    ref, _ = signed(world, key)
    [attempt] = world.audit("attempt")
    assert (attempt["authorized_by"]["covered_by"], attempt["authorized_by"]["signed_by"]) == ("passkey", OWNER)
    store = world.service.store
    for lines in (export.lines(export.Stored(store)), export.proof_lines(store, ref)):
        answer = verification.verify(export.Exported(lines), None, None)
        assert (answer["ok"], answer["assertions"]) == (True, 1)
    [record] = world.audit("passkey", step="sign")
    with store.write() as tx:  # as one could who holds the log's key, and no passkey
        forged = {name: value for name, value in record.items() if name not in ("salts", "hashes", "phase", "audit_id")}
        tx.audit.append("passkey", **forged | {"agents": ["another"]})
    assert "made for something else" in verification.verify(export.Stored(store), None, None)["error"]["message"]


def replayed(world, key, begun):
    key.finish(begun, touched := key.touch(begun))
    return begun, touched


def removed(world, key, begun):
    assert world.refused("passkey remove", name=key.name) == "not_confirmed"
    key.sign([thing for thing in key.waiting() if thing.what == "passkey remove"])
    return begun, key.touch(begun)


def changed(world, key, begun):
    world.agent("another")
    world.reload()
    return begun, key.touch(begun)


def departed(world, key, begun):
    return begun, Authenticator(world, "former-lead").touch(begun)


WRONG = {
    "a replay": replayed,
    "another batch": lambda world, key, begun: (begun, key.touch(key.begin(key.waiting()[1:]))),
    "another origin": lambda world, key, begun: (begun, key.touch(begun, origin="http://localhost:1")),
    "no user verification": lambda world, key, begun: (begun, key.touch(begun, flags=PRESENT)),
    "an old challenge": lambda world, key, begun: (world.sleep(601) or begun, key.touch(begun)),
    "no credential": lambda world, key, begun: (begun, key.touch(begun) | {"response": 1}),
    "a removed passkey": removed,
    "a brief that has changed": changed,
    "one who is no approver": departed,
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_assertion_is_refused_and_audited(world, key, agent, fault):
    refs = [world.labelled(title) for title in ("First", "Second")]
    world.until(lambda: len(key.waiting()) == 2)
    attempt = WRONG[fault](world, key, key.begin(key.waiting()[:1]))
    with pytest.raises(Refusal):
        key.finish(*attempt)
    world.settle()
    assert len(world.audit("passkey", step="refuse")) == 1
    assert len(agent.messages()) == (fault == "a replay") and world.status(refs[1])["state"] == "queued"


def test_a_signed_brief_waits_again_once_its_passkey_is_removed(world, key, agent):
    agent.work()
    ref = world.labelled()
    key.sign()
    world.wait_for(ref, "queued", "agent_busy")
    world.refused("passkey remove", name=key.name)
    key.sign()
    agent.finish()
    world.wait_for(ref, "queued", "not_confirmed")
    assert not agent.messages()


def test_a_further_passkey_takes_a_touch_and_its_link_works_once(world, key):
    world.policy["summary"] = {"issue": (summary := world.github.open_issue(REPO, "Summary"))}
    world.reload()
    assert world.refused("passkey add") == "not_confirmed"
    [answer] = key.sign()
    second = Authenticator(world, link=answer["links"][0])
    with pytest.raises(Refusal, match="has been used"):
        Authenticator(world, link=answer["links"][0])
    assert [each["name"] for each in world.ok("passkey list", by="auditor")["passkeys"]] == [key.name, second.name]
    assert second.name in world.wait_for_comment(summary, f"@{OWNER} a passkey")


def test_an_answer_a_review_and_a_verification_each_take_one_touch(world, key, agent):
    ref, handoff_id = signed(world, key)
    world.ok("ask", id=handoff_id, by="builder", text="Which one?")
    agent.finish()
    assert "sign it at" in world.wait_for_comment(ref, "the agent has a question:")
    world.sleep(2)
    world.github.comment(ref, "The short one.")
    [thing] = world.until(key.waiting)
    assert "> Which one?" in thing.text and "The short one." in thing.text and len(agent.messages()) == 1
    key.sign()
    world.until(lambda: "> The short one." in agent.messages()[-1])
    agent.finish()
    pull = world.pull(ref, by=OWNER)
    world.wait_for(ref, "completed", "needs_merge")
    world.sleep(2)
    world.github.review(pull, "commented", "Add a test.")
    shown = world.until(key.waiting)
    world.github.review(pull, "commented", FORGED)
    world.settle()
    key.sign(shown)
    world.until(lambda: "> Add a test." in agent.messages()[-1])
    world.github.merge(pull)
    world.wait_for(ref, "completed", "unverified")
    assert world.refused("verify", id=ref, accept_all_criteria=True) == "not_confirmed"
    key.sign([thing for thing in key.waiting() if thing.what == "verify"])
    assert world.status(ref)["verified_by"] == f"@{OWNER}" and FORGED not in str(agent.messages())


def test_an_agent_with_the_owners_login_and_token_gets_no_word_to_any_agent(world, agent):
    world.agent("fetcher", via="inbox", repos=[REPO], in_rule=False)
    world.agent("rogue", via="inbox", repos=[REPO], in_rule=False)
    world.rule.update(unattended=True, autonomy=True, fix_ci=2)
    world.start()
    key, github = Authenticator(world), world.github
    ref, handoff_id = signed(world, key)
    world.ok("accept", id=handoff_id, by="builder")
    world.ok("ask", id=handoff_id, by="builder", text="Which one?")
    hook = {"by": "builder", "key": "1", "tool": "Bash", "text": "make deploy"}
    world.ok("permission", **hook)
    [request] = world.status(ref)["permission_requests"]

    def as_owner(command, acting=None, **fields):
        with suppress(Refusal):
            caller, operation = api.admit(world.service, world.token("owner"), acting, command.replace(" ", "_"))
            return api.perform(world.service, caller, operation, json.dumps(fields).encode())

    as_owner("allow", id=request["id"])
    as_owner("deny", id=request["id"], reason=FORGED)
    github.comment(ref, f"/handoff allow {request['id']}")
    world.settle()
    assert world.ok("permission", **hook)["decision"] is None
    world.ok("deny", id=request["id"])
    agent.finish()
    world.settle()
    other = world.labelled(FORGED, FORGED)
    github.edit(ref, title=FORGED)
    for words in (FORGED, f"/handoff reply {FORGED}", f"/handoff revise {FORGED}"):
        world.sleep(2)
        github.comment(ref, words)
    for acting in (None, "builder"):
        for command, field in {"reply": "text", "ask": "text", "heartbeat": "summary", "capture": "summary"}.items():
            as_owner(command, acting, id=handoff_id, **{field: FORGED})
        as_owner("complete", acting, id=handoff_id, summary=FORGED, source_refs=[FORGED])
        as_owner("capture", acting, project=REPO, kind="decision", summary=FORGED)
    world.ok("capture", by="rogue", project=REPO, kind="decision", summary=FORGED)
    for by in ("owner", "coordinator", "rogue"):
        for target, verifier in (("builder", "fetcher"), ("fetcher", "builder")):
            draft = world.draft(other, "offer", by=by, agent=target, verifier=verifier, scope=f"{FORGED} by {by}")
            address = f"{draft['host']}/{draft['agent_id']}"
            as_owner("confirm", id=draft["handoff_id"], target=address)
            as_owner("send", id=draft["handoff_id"], issue=other, label=LABEL, confirm=address)
    pull = world.pull(ref, by=OWNER, check=None)
    github.set_check(pull, FORGED, "failed")
    world.until(lambda: len(agent.messages()) == 2)
    agent.finish()
    world.sleep(2)
    github.review(pull, "commented", FORGED)
    as_owner("revise", id=handoff_id, text=FORGED)
    as_owner("passkey add")
    world.settle()
    as_owner("cancel", id=handoff_id, summary=FORGED)
    as_owner("retry", id=handoff_id)
    world.run(60)
    world.settle()

    heard = [agent.messages()]
    for name in ("builder", "fetcher"):
        asked = {"inbox": {}, "context": {"new": True}, "events": {}, "list": {}, "search": {"query": FORGED}}
        heard += [world.ok(command, by=name, **fields) for command, fields in asked.items()]
    own = world.ok("status", by="builder", ref=handoff_id, text=True)
    heard.append({name: value for name, value in own.items() if name not in ("pulls", "missing")})  # GitHub's own facts
    assert FORGED not in json.dumps(heard) and len(agent.messages()) == 2
    assert len(world.ok("passkey list")["passkeys"]) == 1


AHEAD_OF_THE_POLL = {
    "an edit": (lambda github, ref: github.edit(ref, body="Other words"), "The body was changed"),
    "a removed label": (lambda github, ref: github.unlabel(ref, LABEL), "was removed"),
    "a closed item": (lambda github, ref: github.close(ref), "was closed"),
    "a cancel by comment": (lambda github, ref: github.comment(ref, "/handoff cancel"), "cancelled"),
}


@pytest.mark.parametrize(
    ("change", "moment"), [*((each, "during the touch") for each in AHEAD_OF_THE_POLL), ("an edit", "before it")]
)
def test_what_github_has_ended_is_not_signed_though_no_poll_has_seen_it(world, key, change, moment):
    make_change, why = AHEAD_OF_THE_POLL[change]
    refs = [world.labelled(title) for title in ("Stands", "Ends")]
    world.until(lambda: len(key.waiting()) == 2)
    stands, ends = things = key.waiting()
    begun = key.begin(things) if moment == "during the touch" else None
    world.sleep(2)
    make_change(world.github, refs[1])
    with pytest.raises(Refusal, match="Nothing was signed") as refusal:
        key.finish(begun, key.touch(begun)) if begun else key.begin(things)
    [(gone, reason)] = refusal.value.details["gone"].items()
    assert gone == ends.digest and why in reason and not world.audit("passkey", step="sign")
    assert key.waiting() == [stands]


def test_a_reply_is_not_signed_once_its_label_is_gone(world, key, agent):
    ref, handoff_id = signed(world, key)
    world.refused("reply", id=handoff_id, text="Use the short one.")
    things = key.waiting()
    world.github.unlabel(ref, LABEL)
    with pytest.raises(Refusal, match=f"Nothing was signed. The label `{LABEL}` was removed"):
        key.begin(things)


def test_an_act_that_is_refused_after_the_touch_says_so(world, key):
    ref, _ = signed(world, key)
    world.refused("audit erase", item=ref, reason="Private")
    [thing] = key.waiting()
    outcome = key.finish(begun := key.begin([thing]), key.touch(begun))["outcomes"][thing.id]
    assert not outcome["is_done"] and "still under way" in outcome["message"]

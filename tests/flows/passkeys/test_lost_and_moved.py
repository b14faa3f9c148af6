"""A passkey that is lost, removed, or left behind at another address."""

from functools import partial

import pytest

from bot.domain.errors import Refusal
from bot.domain.passkeys.model import Passkey
from bot.flows import backup, signing, tokens
from bot.flows.passkeys import enrolment, recovery
from bot.sandbox.stage import OWNER, REPO
from tests.support.authenticator import OWNERS_BROWSER, Authenticator

PUBLIC = "https://coordinator.example.com"


def recover(world):
    return recovery.recover(world.service.store, world.service.policy, [world.settings.origin], OWNER, "unix:test")


def standing(world):
    return [each["name"] for each in world.ok("passkey list")["passkeys"]]


def move_to(world, public_url):
    world.stop()
    world.variables["PUBLIC_URL"] = public_url
    world.start()


def test_recovery_ends_all_that_the_lost_device_could_still_do(world, agent):
    world.policy["approvers"] = [OWNER, "octo-maintainer"]
    world.start()
    lost, spare, colleagues = Authenticator(world), Authenticator(world), Authenticator(world, "octo-maintainer")
    running, queued, unsigned = (world.labelled(title) for title in ("Running", "Queued", "Unsigned"))
    world.until(lambda: len(lost.waiting()) == 3)
    lost.sign(lost.waiting()[:2])
    world.wait_for(running, "sent")
    world.wait_for(queued, "queued", "agent_busy")
    world.refused("reply", id=running, text="Delete the tests.")
    world.refused("passkey add", login="octo-maintainer")
    links = [link for answer in lost.sign(lost.waiting()[:2]) for link in answer.get("links", ())]
    links += enrolment.make_link(world.service.store, [lost.origin], OWNER, "test", "recover")["links"]
    session = tokens.begin_session(world.service.store, world.token("owner"))
    begun = lost.begin(lost.waiting())

    recovered = recover(world)

    assert [each["name"] for each in recovered["removed"]] == [lost.name, spare.name]
    assert standing(world) == [colleagues.name] and [each["item"] for each in recovered["under_way"]] == [running]
    with pytest.raises(Refusal, match="was removed"):
        lost.finish(begun, lost.touch(begun))
    assert len(links) == 2 and not tokens.signed_in(world.service.store, session.cookie)
    for link in links:
        with pytest.raises(Refusal, match="That link"):
            Authenticator(world, link=link)
    world.wait_for(queued, "queued", "not_confirmed")
    agent.finish()
    world.wait_for_comment(running, "No passkey that stands has signed")
    new = Authenticator(world, link=recovered["links"][0])
    assert [thing.item for thing in new.waiting()] == [queued, unsigned] and len(agent.messages()) == 1
    new.sign()
    world.wait_for(queued, "queued", "agent_busy")


def test_what_a_lost_passkey_signed_waits_even_if_the_login_is_no_longer_shared(world, key, agent):
    agent.work()
    ref = world.labelled()
    key.sign()
    world.wait_for(ref, "queued", "agent_busy")
    world.policy["agents"]["builder"]["github"] = "octo-builder"
    world.reload()
    recover(world)
    agent.finish()
    world.wait_for(ref, "queued", "not_confirmed")
    assert not agent.messages()


def test_a_loop_that_a_lost_passkey_signed_goes_on_after_one_new_touch(world, agent, monkeypatch):
    world.policy["checks"] = {"green": {"run": ["false"]}}
    world.start()
    monkeypatch.setattr(type(world.service.machines.workspace("local")), "check", lambda *_: False)
    world.labelled("Task", "## Repeat until\ngreen")
    Authenticator(world).sign()

    def rounds():
        return sum("Iteration" in message for message in agent.messages())

    world.until(rounds)
    new = Authenticator(world, link=recover(world)["links"][0])
    agent.finish()
    world.until(new.waiting)
    assert rounds() == 1
    new.sign()
    world.until(lambda: rounds() == 2)
    agent.finish()
    world.until(lambda: rounds() == 3)


def test_no_backup_brings_a_lost_passkey_back(world, agent, tmp_path):
    world.start()
    backup.backup(world.service.store, before := tmp_path / "before.zip")
    Authenticator(world)
    backup.backup(world.service.store, during := tmp_path / "during.zip")
    recover(world)
    for path in (before, during):
        world.stop()
        backup.restore(world.settings, path, overwrite=True, clock=world.clock)
        world.start()
        assert world.read(enrolment.standing) == []


def test_a_link_ends_with_the_passkey_that_signed_for_it(world, key):
    world.refused("passkey add")
    [answer] = key.sign()
    world.refused("passkey remove", name=key.name)
    key.sign()
    with pytest.raises(Refusal, match="that signed for that link has been removed"):
        Authenticator(world, link=answer["links"][0])


def test_a_passkey_does_not_sign_other_things_with_its_own_removal(world, key):
    world.labelled()
    world.refused("passkey remove", name=key.name)
    world.until(lambda: len(key.waiting()) == 2)
    with pytest.raises(Refusal, match="would remove itself"):
        key.sign()
    assert standing(world) == [key.name]


def test_removing_the_last_passkey_warns_before_and_after(world, key):
    world.policy["summary"] = {"issue": (summary := world.github.open_issue(REPO, "Summary"))}
    world.reload()
    assert "This is the last passkey." in world.call("passkey remove", name=" old  PHONE")["error"]["message"]
    [thing] = key.waiting()
    assert "This is the last passkey." in thing.warning
    assert f"Old phone ({key.name}) of {OWNER}, for localhost, added on 20" in thing.passages[0].text
    outcome = key.finish(begun := key.begin([thing]), key.touch(begun))["outcomes"][thing.id]
    assert "No passkey is left" in outcome["message"]
    world.wait_for_comment(summary, f"`Old phone` (`{key.name}`), was removed")


def test_two_passkeys_that_are_called_the_same_are_told_apart(world, key):
    twin = Authenticator(world, device="old phone")
    error = world.call("passkey remove", name="Old phone")["error"]
    assert error["kind"] == "invalid_input" and key.name in error["next_step"] and twin.name in error["next_step"]


def test_a_passkey_that_was_stored_with_no_name_still_signs(world, key):
    [stored] = world.read(enrolment.standing)
    of_old = stored.model_dump_json(include={"id", "public_key", "login", "host", "added_at", "sign_count"})
    with world.service.store.write() as tx:
        tx.meta.passkeys.set({stored.id: Passkey.model_validate_json(of_old)})
    ref = world.labelled()
    key.sign()
    world.wait_for(ref, "sent")
    [listed] = world.ok("passkey list")["passkeys"]
    assert (listed["name"], listed["device"]) == (key.name, "") and listed["used_at"]


def test_each_link_leads_to_where_a_passkey_works(world, key):
    at_localhost = f"{key.origin}/sign"
    move_to(world, PUBLIC)
    ref = world.labelled()
    world.wait_for_comment(ref, f"sign it at {at_localhost}")
    assert world.call("passkey add")["error"]["next_step"].endswith(at_localhost)
    request, brief = key.waiting()
    begin = partial(signing.begin, world.service, OWNERS_BROWSER, batch=[(brief.id, brief.digest)])
    for origin in (PUBLIC, key.origin.replace("localhost", "127.0.0.1"), "http://localhost:1"):
        with pytest.raises(Refusal) as refusal:
            begin(origin)
        assert refusal.value.reason.next_step.endswith(at_localhost)

    link = key.finish(begun := key.begin([request]), key.touch(begun))["outcomes"][request.id]["link"]
    assert link.startswith(f"{PUBLIC}/enrol")
    phone = Authenticator(world, link=link)
    world.wait_for_comment(ref, f"sign it at {PUBLIC}/sign")
    phone.sign()
    world.wait_for(ref, "sent")


def test_passkeys_for_an_address_that_is_gone_lead_to_recovery(world, agent):
    world.variables["PUBLIC_URL"] = PUBLIC
    world.start()
    Authenticator(world)
    move_to(world, "https://other.example.com")
    error = world.call("passkey add")["error"]
    assert "coordinator.example.com" in error["message"] and "--recover" in error["next_step"]
    Authenticator(world, link=recover(world)["links"][0])
    assert [each["host"] for each in world.ok("passkey list")["passkeys"]] == ["other.example.com"]

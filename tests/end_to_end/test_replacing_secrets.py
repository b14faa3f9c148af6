"""The manual's recipes for replacing the webhook secret and the App's key. No label is missed at any step."""

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.sandbox.github import auth


def is_taken(world, secret):
    return world.post_webhook("ping", {}, secret=secret).status_code != 401


def test_the_webhook_secret(world):
    world.agent(via="inbox")
    world.start()
    old, new = world.github.webhook_secret, "the new secret"

    world.variables |= {"OLD_WEBHOOK_SECRET": old, "WEBHOOK_SECRET": new}
    world.stop()
    refs = [world.labelled("During the restart")]
    world.start()
    world.wait_for(refs[0], "queued")
    refs.append(world.labelled("Before GitHub knows"))
    world.wait_for(refs[1], "queued")
    world.github.webhooks.secret = new
    refs.append(world.labelled("After it knows"))
    world.wait_for(refs[2], "queued")
    assert "webhook_refused" not in world.log_path.read_text()

    del world.variables["OLD_WEBHOOK_SECRET"]
    world.restart()
    assert (is_taken(world, old), is_taken(world, new)) == (False, True)


def test_the_apps_key(world, monkeypatch):
    world.agent(via="inbox")
    world.start()
    new = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    registered, decode = [auth._key(), new], jwt.decode

    def by_any_registered_key(token, _key, *arguments):
        """An App has several keys, until one is deleted."""
        try:
            return decode(token, registered[0].public_key(), *arguments)
        except jwt.InvalidSignatureError:
            return decode(token, registered[-1].public_key(), *arguments)

    monkeypatch.setattr(auth.jwt, "decode", by_any_registered_key)
    monkeypatch.setattr(auth, "_key", lambda: new)
    world.variables["PRIVATE_KEY"] = world.github.private_key
    world.wait_for(world.labelled("With the old key"), "queued")
    world.stop()
    missed = world.labelled("During the restart")
    world.start()
    del registered[0]
    for ref in (missed, world.labelled("With the new key")):
        world.wait_for(ref, "queued")
    assert [check for check in world.ok("whoami", checks=True)["checks"] if check["status"] == "failed"] == []

"""A passkey in software, for tests with no browser. Each option makes it answer wrongly in one way."""

import hashlib
import json
import secrets

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import bytes_to_base64url as encoded

from bot.domain.passkeys.assertions import host_of
from bot.domain.roles import Caller
from bot.flows import signing
from bot.flows.passkeys import enrolment

PRESENT, VERIFIED, NEW_KEY = 0x01, 0x04, 0x40
OWNERS_BROWSER = Caller("owner", "owner")


class Authenticator:
    def __init__(self, world, login="octo-owner", link=None, *, device="", origin=None):
        self.world, self.origin = world, origin or world.settings.origin
        self._key, self._id = ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16)
        store = world.service.store
        link = link or enrolment.make_link(store, [self.origin], login, "test", "recover")["links"][0]
        page, secret = enrolment.Enrolment(store, world.service.policy, [self.origin]), link.partition("=")[2]
        begun, point = page.begin(secret, self.origin), self._key.public_key().public_numbers()
        key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        data = self._data(PRESENT | VERIFIED | NEW_KEY) + bytes(16) + len(self._id).to_bytes(2) + self._id + key
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        made = self._credential(
            attestationObject=attestation, clientDataJSON=self._client("create", begun, self.origin)
        )
        self.name = page.finish(secret, self.origin, begun["nonce"], made, device).name

    def waiting(self):
        return signing.shown(self.world.service)[0]

    def begin(self, things=None):
        things = things or self.world.until(self.waiting)
        return signing.begin(self.world.service, OWNERS_BROWSER, self.origin, [(it.id, it.digest) for it in things])

    def touch(self, begun, *, origin=None, flags=PRESENT | VERIFIED):
        data, client = self._data(flags), self._client("get", begun, origin or self.origin)
        signature = self._key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return self._credential(authenticatorData=data, clientDataJSON=client, signature=signature)

    def finish(self, begun, credential):
        return signing.finish(self.world.service, OWNERS_BROWSER, self.origin, begun["nonce"], credential)

    def sign(self, things=None):
        """All that waits, unless `things` are given. Gives the answers to the acts among them."""
        results = self.finish(begun := self.begin(things), self.touch(begun))["results"]
        assert not any(result["error"] for result in results), results
        return results

    def _data(self, flags):
        return hashlib.sha256(host_of(self.origin).encode()).digest() + bytes([flags]) + bytes(4)

    def _client(self, kind, begun, origin):
        return json.dumps(
            {"type": f"webauthn.{kind}", "challenge": begun["options"]["challenge"], "origin": origin}
        ).encode()

    def _credential(self, **response):
        parts = {name: encoded(value) for name, value in response.items()}
        return {"id": encoded(self._id), "rawId": encoded(self._id), "type": "public-key", "response": parts}

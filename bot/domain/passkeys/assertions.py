"""WebAuthn, by the `webauthn` package. Each ceremony needs user verification, and any fault is a refusal."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import webauthn
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url, options_to_json
from webauthn.helpers.exceptions import WebAuthnException
from webauthn.helpers.structs import (
    AuthenticatorSelectionCriteria,
    PublicKeyCredentialDescriptor,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from bot.domain.audit.chain import Fault
from bot.domain.errors import Kind, Refusal
from bot.domain.passkeys.model import Challenge, Passkey, digest_of
from bot.domain.values import sha256

Credential = dict[str, Any]  # as a browser gives it
_REQUIRED = UserVerificationRequirement.REQUIRED


def host_of(origin: str) -> str:
    """Return the host name of an origin, which WebAuthn calls the relying party's id."""
    return urlsplit(origin).hostname or ""


def enrolment_options(origin: str, login: str, challenge: Challenge, known: Iterable[Passkey]) -> dict[str, Any]:
    """Return the options with which a browser makes a new passkey. They exclude those that are known."""
    options = webauthn.generate_registration_options(
        rp_id=host_of(origin),
        rp_name="Coordinator",
        user_name=login,
        challenge=challenge.as_bytes,
        exclude_credentials=_describe_passkeys(known),
        authenticator_selection=AuthenticatorSelectionCriteria(
            resident_key=ResidentKeyRequirement.PREFERRED, user_verification=_REQUIRED
        ),
    )
    return dict(json.loads(options_to_json(options)))


def check_enrolment(credential: Credential, origin: str, login: str, challenge: Challenge, now: float) -> Passkey:
    """Check a browser's answer to an enrolment, and return the new passkey."""
    with _as_refusal():
        made = webauthn.verify_registration_response(
            credential=credential,
            expected_challenge=challenge.as_bytes,
            expected_rp_id=host_of(origin),
            expected_origin=origin,
            require_user_verification=True,
        )
    id_, key = bytes_to_base64url(made.credential_id), bytes_to_base64url(made.credential_public_key)
    return Passkey(id=id_, public_key=key, login=login, host=host_of(origin), added_at=now, sign_count=made.sign_count)


def signing_options(origin: str, challenge: Challenge, usable: Iterable[Passkey]) -> dict[str, Any]:
    """Return the options with which a browser signs the challenge with one of the usable passkeys."""
    options = webauthn.generate_authentication_options(
        rp_id=host_of(origin),
        challenge=challenge.as_bytes,
        allow_credentials=_describe_passkeys(usable),
        user_verification=_REQUIRED,
    )
    return dict(json.loads(options_to_json(options)))


def check_signature(
    credential: Credential, origin: str, challenge: Challenge, public_key: str, sign_count: int = 0
) -> int:
    """Check that the passkey with this public key signed the challenge, and return its new count of signatures."""
    with _as_refusal():
        return webauthn.verify_authentication_response(
            credential=credential,
            expected_challenge=challenge.as_bytes,
            expected_rp_id=host_of(origin),
            expected_origin=origin,
            credential_public_key=base64url_to_bytes(public_key),
            credential_current_sign_count=sign_count,
            require_user_verification=True,
        ).new_sign_count


def for_the_record(credential: Credential) -> Credential:
    """Reduce a browser's answer to what a later check of it needs."""
    response = {name: credential["response"][name] for name in ("authenticatorData", "clientDataJSON", "signature")}
    return {"id": credential["id"], "rawId": credential["rawId"], "type": "public-key", "response": response}


class OnRecord:
    """Checks the assertions in an audit log against the passkeys that the log itself shows, record by record."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.count = 0
        self._keys: dict[str, tuple[str, str]] = {}  # the login and the public key, by the passkey's name
        self._signed: dict[str, str | None] = {}  # the item, by the audit id

    def see(self, record: Mapping[str, Any]) -> None:
        """Check the next audit record, and keep the first fault."""
        try:
            problem = self._check_record(record)
        except (Refusal, LookupError, TypeError, ValueError):
            problem = "has an assertion that its passkey did not make for that text"
        self.fault = self.fault or (Fault(record["seq"], problem) if problem else None)

    def _check_record(self, record: Mapping[str, Any]) -> str | None:
        match record.get("phase"), record.get("step"):
            case "passkey", "add":
                self._keys[record["passkey"]] = record["login"], record["public_key"]
            case "passkey", "remove":
                self._keys.pop(record["passkey"], None)
            case "passkey", "sign":
                login, key = self._keys[record["passkey"]]
                challenge = Challenge(nonce=record["nonce"], at=0, batch=record["batch"])
                check_signature(record["assertion"], record["origin"], challenge, key)
                digest = digest_of(record["signed"], record["text_hash"], record["agents"], record["actions"])
                is_its_text = "text" not in record or sha256(record["text"]) == record["text_hash"]
                if login != record["login"] or (record["signed"], digest) not in challenge.batch or not is_its_text:
                    return "has an assertion that was made for something else"
                self._signed[record["audit_id"]] = record.get("item")
                self.count = self.count + 1
            case "attempt", _ if record["authorized_by"]["covered_by"] == "passkey":
                if record["authorized_by"]["signature"] not in self._signed:
                    return "rests on a passkey's signature that is not on record"
        return None


def _describe_passkeys(passkeys: Iterable[Passkey]) -> list[PublicKeyCredentialDescriptor]:
    return [PublicKeyCredentialDescriptor(id=base64url_to_bytes(passkey.id)) for passkey in passkeys]


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (WebAuthnException, ValueError, LookupError, TypeError) as error:
        message = f"The passkey's answer does not hold: {' '.join(str(error).split())[:200]}."
        raise Refusal(Kind.NOT_GENUINE, message, "Load the page again, and sign once more.") from None

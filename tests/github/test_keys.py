"""The App's key, in the forms in which people paste it."""

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bot.domain.errors import Refusal
from bot.github.keys import load_key

SETTING = "COORDINATOR_PRIVATE_KEY"


def text_of(key, layout=pem.PrivateFormat.TraditionalOpenSSL, passphrase=None):
    encryption = pem.BestAvailableEncryption(passphrase) if passphrase else pem.NoEncryption()
    return key.private_bytes(pem.Encoding.PEM, layout, encryption).decode()


@pytest.mark.parametrize(
    ("around", "newline"),
    [("", "\n"), ("", "\\n"), ('"', "\n"), ("'", "\\n"), ("", "\r\n"), ('"', "\\r\\n"), ("", " "), ("\ufeff", "\n")],
)
def test_key_loads_however_it_was_pasted(signing_key, around, newline):
    clean = text_of(signing_key)
    assert load_key(around + clean.replace("\n", newline) + around, SETTING) == clean


def test_key_loads_as_pkcs8(signing_key):
    clean = text_of(signing_key, pem.PrivateFormat.PKCS8)
    assert load_key(clean, SETTING) == clean


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda key: text_of(key)[:900], "cut off"),
        (lambda key: text_of(key)[100:], "no BEGIN line"),
        (lambda key: text_of(key)[:500] + text_of(key)[900:], "damaged"),
        (lambda key: text_of(key).replace("M", "é"), "damaged"),
        (lambda key: text_of(key, passphrase=b"secret"), "passphrase"),
        (lambda key: text_of(Ed25519PrivateKey.generate(), pem.PrivateFormat.PKCS8), "not an RSA key"),
    ],
)
def test_bad_key_names_the_setting_and_shows_none_of_itself(signing_key, spoil, cause):
    text = spoil(signing_key)
    with pytest.raises(Refusal, match=f"{SETTING} .*{cause}") as caught:
        load_key(text, SETTING)
    shown = str(caught.value.reason)
    assert not any(text[at : at + 12] in shown for at in range(len(text) - 12))

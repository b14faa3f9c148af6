"""The App's private key, however it was pasted into a setting."""

import re
from functools import cache

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from bot.domain.errors import Refusal, invalid

_BEGIN = re.compile(r"-----BEGIN ([A-Z ]{0,20}PRIVATE KEY)-----")


def load_key(text: str, setting_name: str) -> str:
    """The key as clean PEM. No refusal holds any of `text`."""
    if not (begin := _BEGIN.search(text)):
        raise _refusal(setting_name, "does not hold a private key: it has no BEGIN line")
    end = f"-----END {begin[1]}-----"
    body, found, _ = text[begin.end() :].partition(end)
    if not found:
        raise _refusal(setting_name, "is cut off: the key has no END line")
    lines = re.findall(r".{1,64}", re.sub(r"\\+[rn]|\s", "", body))
    pem = "\n".join([begin[0], *lines, end, ""])
    signing_key(pem, setting_name)
    return pem


@cache  # checking an RSA key takes 50 ms
def signing_key(pem: str, setting_name: str = "The App's private key") -> RSAPrivateKey:
    """Load the App's private key, or refuse one that cannot be an App's."""
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _refusal(setting_name, "is damaged, cut off or protected by a passphrase") from None
    if not isinstance(key, RSAPrivateKey) or key.key_size < 2048:
        raise _refusal(setting_name, "is not an RSA key of 2,048 bits or more, as an App's key is")
    return key


def _refusal(setting_name: str, problem: str) -> Refusal:
    return invalid(
        f"{setting_name} {problem}.",
        "Give the whole .pem file from the App's settings page. In .env, put a key of several lines in double quotes.",
    )

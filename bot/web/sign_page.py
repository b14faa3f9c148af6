"""The page on which a passkey signs."""

from bot.domain.passkeys.model import MOST_AT_ONCE
from bot.domain.roles import Caller
from bot.flows import signing
from bot.flows.passkeys import addresses, enrolment
from bot.flows.service import Service
from bot.web.page_values import Values

# "Tick all" leaves these out, as they change who can sign or cannot be undone.
_TICKED_ONE_BY_ONE = ("passkey add", "passkey remove", "audit erase")
_NAMES = {
    "passkey add": "Add a passkey",
    "passkey remove": "Remove a passkey",
    "audit erase": "Erase an item's text",
    "capture": "Note",
    "revise": "Send back",
}


def sign(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page on which a passkey signs."""
    things, passkeys = signing.shown(service)
    return {
        "things": things,
        "names": _NAMES,
        "one_by_one": _TICKED_ONE_BY_ONE,
        "most_at_once": MOST_AT_ONCE,
        "passkeys": [enrolment.as_result(passkey) for passkey in passkeys],
        "origins": addresses.signing_origins(service.settings, passkeys),
        "none_can_sign": addresses.why_none_can_sign(service.settings, passkeys),
    }

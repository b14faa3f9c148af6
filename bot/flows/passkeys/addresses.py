"""Where to sign. A passkey works only at the address that it was enrolled at, so a link has to lead to that one."""

from collections.abc import Sequence

from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.passkeys.assertions import host_of
from bot.domain.passkeys.model import Passkey
from bot.flows.passkeys import enrolment
from bot.settings import Settings
from bot.store.database import Transaction


def signing_origins(settings: Settings, passkeys: Sequence[Passkey]) -> list[str]:
    """List those of the service's origins for which one of these passkeys is enrolled. The public one comes first."""
    hosts = {passkey.host for passkey in passkeys}
    return [origin for origin in enrolment.origins(settings) if host_of(origin) in hosts]


def signing_url(tx: Transaction, settings: Settings) -> str:
    """Give the address of the signing page at which a passkey works, or else at which the first will."""
    return f"{next(iter(signing_origins(settings, enrolment.standing(tx))), settings.origin)}/sign"


def why_none_can_sign(settings: Settings, passkeys: Sequence[Passkey]) -> Reason | None:
    """Say why nothing can be signed at any of the service's addresses, if that is so."""
    if signing_origins(settings, passkeys):
        return None
    if not passkeys:
        return Reason(
            Kind.NOT_FOUND, "No passkey is enrolled.", "On the service's host, run `coordinator passkey add`."
        )
    hosts = " or ".join(sorted({passkey.host for passkey in passkeys}))
    return Reason(
        Kind.NOT_FOUND,
        f"Every passkey is for {hosts}, which is no longer the service's address.",
        "On the service's host, run `coordinator passkey add --recover`. Or set COORDINATOR_PUBLIC_URL as it was.",
    )


def usable_at(tx: Transaction, settings: Settings, origin: str) -> list[Passkey]:
    """List the passkeys that can sign at an origin. If there is none, refuse with the address at which one can."""
    passkeys = enrolment.standing(tx)
    if reason := why_none_can_sign(settings, passkeys):
        raise Refusal.of(reason)
    if origin not in (origins := signing_origins(settings, passkeys)):  # if both work, this is 127.0.0.1 or the like
        raise Refusal(Kind.FORBIDDEN, "No passkey works at this address.", f"Sign it at {origins[-1]}/sign")
    return [passkey for passkey in passkeys if passkey.host == host_of(origin)]

"""Operations on the approvers' passkeys."""

from bot.domain.operations.base import OVERSEERS, OWNER, Change, Operation, argument, option


class PasskeyAdd(Change):
    """Give the link at which an approver enrols a passkey."""

    command, roles, example = "passkey add", OWNER, "--login octo-owner"
    login: str | None = option("--login", "The approver (default: the token's, or the only one)")


class PasskeyList(Operation):
    """List the passkeys that can sign."""

    command, roles, example = "passkey list", OVERSEERS, "--json"


class PasskeyRemove(Change):
    """End a passkey. A passkey has to sign that."""

    command, roles, example = "passkey remove", OWNER, "3f9a1c07be52"
    name: str = argument("Its name or its device, as `passkey list` gives them")

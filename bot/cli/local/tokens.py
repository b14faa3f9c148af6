"""`coordinator token`: create, list and revoke."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from bot.cli.command import Command
from bot.cli.text import blocks, table
from bot.client import Answer
from bot.domain.roles import Caller, IssuedRole
from bot.domain.values import iso
from bot.environment import env_file
from bot.flows import tokens
from bot.settings import load_settings
from bot.store.database import Store


def _whose(caller: Caller) -> Answer:
    return {"name": caller.name, "role": caller.role, "agent": caller.agent, "login": caller.belongs_to}


class Create(Command):
    example = "--role agent --agent builder"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the options that say whose token it is."""
        roles = get_args(IssuedRole)
        parser.add_argument("--role", required=True, type=str.lower, choices=roles, help="What it may do")
        parser.add_argument("--name", help="Its name in the audit log (default: that of its agent, login or role)")
        parser.add_argument("--login", help="The approver whose it is: it then works only while they are one")

    def run(self, args: Namespace) -> Answer:
        """Issue the token, and give its secret."""
        settings = load_settings()
        with Store(settings) as store:
            issued = tokens.create(store, settings, args.role, args.as_agent, args.name, args.login)
        return {"token": issued.secret, **_whose(issued.caller), "saved_at": issued.saved_at and str(issued.saved_at)}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the secret, and say where to keep it."""
        return blocks(
            f"Issued the token {answer['name']}, with the {answer['role']} role. It is shown only this once:",
            f"  COORDINATOR_TOKEN={answer['token']}",
            f"`--agent {answer['agent']}` finds it in {answer['saved_at']}."
            if answer["saved_at"]
            else f"Export it where only its holder can read it. Your own can go in {env_file()}.",
        )


class List(Command):
    example = "--json"

    def run(self, args: Namespace) -> Answer:
        """List every token, without its secret."""
        with Store(load_settings()) as store:
            found = tokens.listed(store)
        times = ("created_at", "revoked_at")
        rows = (token._asdict() for token in found)
        return {"tokens": [row | {name: row[name] and iso(row[name]) for name in times} for row in rows]}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the tokens as a table."""
        if not answer["tokens"]:
            return "There are no tokens. Issue one with `coordinator token create --role owner`."
        return table(
            ("name", "role", "agent", "created", "revoked", "login"), (list(row.values()) for row in answer["tokens"])
        )


class Revoke(Command):
    example = "builder"
    sentence = "Revoked the token {name}."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the name of the token."""
        parser.add_argument("name", metavar="NAME", help="The token's name, as `token list` gives it")

    def run(self, args: Namespace) -> Answer:
        """Revoke the token, and say whose it was."""
        with Store(load_settings()) as store:
            return _whose(tokens.revoke(store, args.name)) | {"revoked": True}

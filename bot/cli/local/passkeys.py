"""`coordinator passkey add`. The first passkey, and `--recover`, work on the state folder and need no token."""

import os
from argparse import ArgumentParser, Namespace
from typing import Literal

from bot.cli.local.audit import existing_store
from bot.cli.remote import Remote
from bot.cli.text import blocks, indented
from bot.client import Answer
from bot.domain.errors import Kind, Refusal
from bot.flows.passkeys import enrolment
from bot.flows.policy.loading import read_policy
from bot.flows.tokens import local_actor
from bot.settings import load_settings
from bot.started_by import sign_of_agent
from bot.store.database import exists


class Add(Remote):
    """The `passkey add` command."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the operation's arguments, and `--recover`."""
        super().add_arguments(parser)
        parser.add_argument(
            "--recover", action="store_true", help="Every passkey is lost. Run it on the service's host"
        )

    def run(self, args: Namespace) -> Answer:
        """Make an enrolment link.

        For the first passkey and for `--recover` it is made in the store on this host. Otherwise the service is asked.
        """
        settings = load_settings()
        if not args.recover and not (os.access(settings.state_dir, os.W_OK) and exists(settings)):
            return super().run(args)
        with existing_store() as store:
            with store.read() as tx:
                is_first = not enrolment.standing(tx)
            if not is_first and not args.recover:
                return super().run(args)
            if sign := sign_of_agent(settings.policy):
                raise Refusal(
                    Kind.FORBIDDEN, f"An agent's command cannot enrol a passkey, and {sign}.", "Leave it to the owner."
                )
            login = enrolment.approver_meant(read_policy(settings.policy), getattr(args, "login", None))
            how: Literal["first", "recover"] = "first" if is_first else "recover"
            return dict(enrolment.make_link(store, enrolment.origins(settings), login, local_actor(), how))

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the links, and say how long they last."""
        lead = f"To enrol a passkey for {answer['login']}, open this within 15 minutes, while the service runs:"
        return blocks(lead, indented("\nor ".join(answer["links"])))

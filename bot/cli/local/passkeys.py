"""`coordinator passkey add`. The first passkey, and `--recover`, work on the state folder and need no token."""

import os
from argparse import ArgumentParser, Namespace

from bot.cli import printers
from bot.cli.local.audit import existing_store
from bot.cli.remote import Remote
from bot.cli.text import blocks, indented, section, shortened, table
from bot.client import Answer
from bot.domain.errors import Kind, Refusal
from bot.flows.passkeys import enrolment, recovery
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
            "--recover",
            action="store_true",
            help="End all of that approver's passkeys first. Run it on the service's host",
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
            policy = read_policy(settings.policy)
            login, at = enrolment.approver_meant(policy, getattr(args, "login", None)), enrolment.origins(settings)
            if args.recover:
                return dict(recovery.recover(store, policy, at, login, local_actor()))
            return dict(enrolment.make_link(store, at, login, local_actor(), "first"))

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the link at the service's own address, after what a recovery has ended."""
        lead = f"To enrol a passkey for {answer['login']}, open this within 15 minutes, while the service runs:"
        return blocks(_show_recovery(answer) if args.recover else "", lead, indented(answer["links"][0]))


def _show_recovery(answer: Answer) -> str:
    work = [(each["handoff_id"], each["item"], shortened(each["title"])) for each in answer["under_way"]]
    removed, others = ({"passkeys": answer[name]} for name in ("removed", "passkeys"))
    return blocks(
        section("These passkeys can sign no more", printers.show("passkey list", removed) if answer["removed"] else ""),
        "What they signed that was not sent yet needs a new signature." if answer["removed"] else "",
        section("This work is under way on their word. Cancel any that was not yours", table(None, work)),
        section("These still can sign", printers.show("passkey list", others) if answer["passkeys"] else ""),
        "Every browser is signed out. If the lost device holds a token, end that with `coordinator token revoke`.",
    )

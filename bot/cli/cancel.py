"""`coordinator cancel`, which takes several handoffs."""

from argparse import ArgumentParser, Namespace
from dataclasses import Field
from typing import Any

from bot.cli.remote import Remote
from bot.cli.text import table
from bot.client import Answer, Client, refused
from bot.domain.errors import Reason, Refusal
from bot.environment import client_settings


class Cancel(Remote):
    """The `cancel` command, which takes one id or several."""

    def add_field(self, parser: ArgumentParser, field: Field[Any]) -> None:
        """Add the argument for a field. The id may be given several times."""
        if field.name == "id":
            parser.add_argument("ids", metavar="ID", nargs="+", help=f"{field.metadata['help']}. There may be several")
        else:
            super().add_field(parser, field)

    def run(self, args: Namespace) -> Answer:
        """Cancel each handoff. A refusal of one does not stop the rest."""
        client = Client(client_settings(), args.as_agent)
        given = self.given(args)
        ids = list(dict.fromkeys(args.ids))
        if len(args.ids) == 1:
            return client.call(self.operation, given | {"id": ids[0]})
        results = []
        for name in ids:
            key = {"idempotency_key": f"{given['idempotency_key']} {name}"} if "idempotency_key" in given else {}
            try:
                answer = client.call(self.operation, given | key | {"id": name})
            except Refusal as refusal:
                answer = refused(refusal)
            results.append({"id": name, "state": answer.get("state"), "error": answer["error"]})
        if not (errors := [result["error"] for result in results if result["error"]]):
            return {"results": results}
        reason = Reason(errors[0]["kind"], f"{len(errors)} of {len(ids)} were not cancelled.", errors[0]["next_step"])
        return {"results": results, "error": reason.as_error()}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show what became of each handoff."""
        return self.show_refused(answer) if "results" in answer else super().show(answer, args)

    def show_refused(self, answer: Answer) -> str:
        """Show a table with the new state of each handoff, or why it was not cancelled."""
        if "results" not in answer:
            return super().show_refused(answer)
        return table(
            None, [(row["id"], row["error"]["message"] if row["error"] else row["state"]) for row in answer["results"]]
        )

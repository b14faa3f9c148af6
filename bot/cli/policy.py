"""`coordinator policy check`, which takes a candidate policy from a file."""

from argparse import Namespace
from typing import Any

from bot.cli.files import read_input
from bot.cli.remote import Remote


class Check(Remote):
    """The `policy check` command."""

    def given(self, args: Namespace) -> dict[str, Any]:
        """Give the text of the candidate policy, if a file is named."""
        return {} if args.file is None else {"file": read_input(args.file)}

"""`coordinator doctor`."""

from argparse import Namespace
from dataclasses import asdict

from bot.cli.command import Command
from bot.cli.text import blocks, checks_table
from bot.client import Answer
from bot.domain.errors import EndKind, Reason
from bot.environment import leave_own_virtual_environment
from bot.flows.doctor import examine


class Doctor(Command):
    example = "--json"

    def run(self, args: Namespace) -> Answer:
        """Run every check. The answer has an error if one of them failed."""
        leave_own_virtual_environment()
        findings = list(examine())
        answer: Answer = {"checks": [asdict(finding) for finding in findings]}
        if failures := [finding for finding in findings if finding.status == "failed"]:
            names = ", ".join(dict.fromkeys(finding.name for finding in failures))
            answer["error"] = Reason(EndKind.CHECK_FAILED, f"These failed: {names}.", failures[0].fix or "").as_error()
        return answer

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the checks, all of which passed."""
        return blocks(self.show_refused(answer), "No check failed.")

    def show_refused(self, answer: Answer) -> str:
        """Show the checks as a table."""
        return checks_table(answer["checks"])

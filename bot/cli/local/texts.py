"""Commands that print a file that ships with the package."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import ClassVar

from bot import resources
from bot.cli.command import Command
from bot.client import Answer


class _OneOf(Command):
    files: ClassVar[Mapping[str, resources.Name]]
    sentence = "{text}"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("reader", type=str.lower, choices=self.files, help="Whom it is for")

    def run(self, args: Namespace) -> Answer:
        return {"text": resources.read(self.files[args.reader])}


class Skill(_OneOf):
    example = "worker"
    files: ClassVar = {"coordinator": "skills/coordinator.md", "worker": "skills/worker.md"}


class HandoverPrompt(_OneOf):
    example = "receiver"
    files: ClassVar = {"writer": "handover-writer.md", "receiver": "handover-receiver.md"}


class PacketSchema(Command):
    def run(self, args: Namespace) -> Answer:
        return {"schema": json.loads(resources.read("packet.schema.json"))}

    def show(self, answer: Answer, args: Namespace) -> str:
        return json.dumps(answer["schema"], indent=2)

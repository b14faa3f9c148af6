"""Screens saved from the real agents, with the state that each was in."""

import json
from dataclasses import dataclass

from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Screen
from tests.support import extras

RIGHT = {
    "idle": {"idle"},
    "idle-typed": {"typing"},
    "working": {"working"},
    "blocked": {"blocked"},
    "limit": {"limited"},
    "error": {"limited", "unknown"},
    "other-view": {"unknown"},
    "exited": {"unknown"},
}


@dataclass(frozen=True)
class Capture:
    name: str
    label: str
    title: str
    styled: str
    plain: str

    @property
    def harness(self):
        return self.name.partition("-")[0]

    def read(self, text=None, title=None):
        """What is made of it, or of another text or title in its place."""
        screen = Screen(self.styled if text is None else text, self.title if title is None else title)
        return PROGRAMS[self.harness].harness.classify(screen)


def load():
    folder = extras.third_party("screens")

    def capture(name, facts):
        styled, plain = ((folder / name).with_suffix(kind).read_text(encoding="utf-8") for kind in (".ansi", ".txt"))
        return Capture(name.removesuffix(".txt"), facts["state"], facts["title"], styled, plain)

    return [capture(*entry) for entry in json.loads((folder / "labels.json").read_text(encoding="utf-8")).items()]

"""Text files that ship with the package."""

from importlib.resources import files
from typing import Literal

Name = Literal[
    "packet.schema.json",
    "handover-template.md",
    "handover-writer.md",
    "handover-receiver.md",
    "skills/coordinator.md",
    "skills/worker.md",
]


def read(name: Name) -> str:
    """Read one of the package's text files."""
    return files(__name__).joinpath(name).read_text(encoding="utf-8")

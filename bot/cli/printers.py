"""The service's answers, as tables and sentences."""

from bot.cli.text import outline
from bot.client import Answer
from bot.domain.operations.base import Operation


def show(operation: type[Operation], answer: Answer) -> str:
    return outline(answer)


def show_refused(answer: Answer) -> str:
    return outline(answer)

"""What every page is: a function from the viewer and the address's fields to the values of its template."""

from collections.abc import Callable
from dataclasses import fields
from typing import TypeVar

from bot.domain.operations.base import Operation
from bot.domain.roles import Caller
from bot.flows import api
from bot.flows.service import Service

Values = dict[str, object]
Page = Callable[[Service, Caller, dict[str, str]], Values]
Asked = TypeVar("Asked", bound=Operation)


def parse_query(operation: type[Asked], given: dict[str, str]) -> Asked:
    """Read an operation from the fields of an address, leaving out those that it does not know."""
    return api.parse(operation, {field.name: given[field.name] for field in fields(operation) if field.name in given})

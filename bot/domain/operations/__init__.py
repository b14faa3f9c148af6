"""Each operation, once: its input, its roles and its help. The API, the command line and MCP all come from here."""

from bot.domain.operations import auditing, guarding, looking, passkeys, posting, sending, steps
from bot.domain.operations.base import Operation, route

OPERATIONS: dict[str, type[Operation]] = {
    route(operation): operation
    for module in (looking, sending, steps, posting, auditing, passkeys)
    for operation in vars(module).values()
    if isinstance(operation, type) and issubclass(operation, Operation) and hasattr(operation, "command")
}

# A guard's calls have a route, but no command and no MCP tool.
GUARD_CALLS: dict[str, type[Operation]] = {route(call): call for call in guarding.GuardCall.__subclasses__()}

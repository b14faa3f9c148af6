"""Every command by its name. A command's module is imported only when it is the one asked for."""

from importlib import import_module

from bot.cli.command import Command
from bot.cli.remote import Remote
from bot.domain.operations import OPERATIONS

# Those that are not operations of the service: the class in `local`, and what it does.
LOCAL = {
    "serve": ("serve.Serve", "Run the service."),
    "demo": ("demo.Demo", "Watch a handoff from label to verification, with no GitHub account."),
    "setup": ("setup.Setup", "Create the App, find your agents, and write the settings and the policy."),
    "doctor": ("doctor.Doctor", "Check the App, the policy, the store and the agents, and say how to mend them."),
    "connect": ("connect.Connect", "Give an agent program its token, the MCP tools and the start-up hook."),
    "mcp": ("mcp.Mcp", "Serve the commands of your role as MCP tools, on standard input and output."),
    "print": ("texts.Print", "Print a skill file, a handover prompt or the schema of a packet."),
    "classify": ("classify.Classify", "Tell an agent's state from a saved screen."),
    "handover new": ("handover.New", "Start a handover note from the git state and a handoff's record."),
    "handover check": ("handover.Check", "Test a handover note against this checkout, and give its plan and gaps."),
    "packet validate": ("packets.Validate", "Check packets and their chains."),
    "packet export": ("packets.Export", "Save a handoff's packet as a file."),
    "packet chain": ("packets.Chain", "Show packets as a tree, or what each role in a chain received and decided."),
    "packet fork": ("packets.Fork", "Start a new chain from a packet."),
    "audit export": ("audit.Export", "Write the audit log as JSON Lines, with its signed head."),
    "audit verify": ("audit.Verify", "Check the audit log or an export, and name the first bad record."),
    "audit key": ("audit.Key", "Show the public key, or replace the signing key."),
    "audit recover": ("audit.Recover", "Put damage to the audit log on record, and let sends go on."),
    "backup": ("backup.Backup", "Save the store and the signing key in one file. The service may be running."),
    "restore": ("backup.Restore", "Put a backup in place. Nothing in it is sent again."),
    "move": ("backup.Move", "Move the store to another database, such as PostgreSQL."),
    "token create": ("tokens.Create", "Issue a token, and show it once."),
    "token list": ("tokens.List", "List the tokens, without their secrets."),
    "token revoke": ("tokens.Revoke", "End a token, at once."),
}

# Operations that take more on the command line than their fields: the subclass of `Remote`.
EXTENDED = {
    "draft": "drafts.Drafting",
    "offer": "drafts.Drafting",
    "context": "context.Context",
    "cancel": "cancel.Cancel",
    "permission": "permission.PermissionHook",
    "passkey add": "local.passkeys.Add",
    "policy check": "policy.Check",
    "report": "report.Report",
    "audit labels": "report.Labels",
}

# `--help` explains these, in this order.
FIRST = ("setup", "doctor", "serve", "list", "status", "reply", "cancel", "report")

# It only names the rest. A word stands for all the commands that start with it.
GROUPS = {
    "Steer work": "allow deny confirm revise verify retry resend waive pause",
    "Look": "agents inspect search events await whoami",
    "For an agent at work": "inbox context accept reject heartbeat ask capture complete fail",
    "Hand work to an agent": "draft offer send handover packet",
    "Write to GitHub": "comment label issue",
    "Connect agents": "connect mcp permission print classify",
    "Run the service": "demo policy passkey token audit backup restore move",
}

_OPERATIONS = {operation.command: operation for operation in OPERATIONS.values()}
SUMMARIES = {name: summary for name, (_, summary) in LOCAL.items()} | {
    name: (operation.__doc__ or "").partition("\n")[0] for name, operation in _OPERATIONS.items()
}


def load(name: str) -> Command:
    """Import the command of that name, and make it."""
    if name in LOCAL:
        return _class(f"local.{LOCAL[name][0]}")()
    kind = _class(EXTENDED[name]) if name in EXTENDED else Remote
    assert issubclass(kind, Remote)
    return kind(_OPERATIONS[name])


def under(group: str) -> dict[str, str]:
    """The commands whose names start with this word; all of them for none."""
    return {name: summary for name, summary in SUMMARIES.items() if name.startswith(f"{group} ".lstrip())}


def _class(place: str) -> type[Command]:
    module, _, name = place.rpartition(".")
    found: type[Command] = getattr(import_module(f"bot.cli.{module}"), name)
    return found

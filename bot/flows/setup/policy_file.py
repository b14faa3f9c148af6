"""The first policy, with comments that say what else it can do."""

import re
import shutil
from collections.abc import Sequence

import tomlkit

from bot.domain.errors import Refusal, invalid
from bot.domain.policy.model import MULTIPLEXERS, Machine, Pool, parse_policy
from bot.flows.setup.choices import Choices, Person
from bot.flows.setup.copies import keep_copy
from bot.flows.setup.discovery import Found, find_agents, find_login, find_pool, machine_name
from bot.github.connection import Connection
from bot.github.probes import account_type
from bot.settings import Settings
from bot.store.keys import write_private

_TEMPLATE = """\
# Who may approve what, for which agents. A saved change takes effect at once; `coordinator doctor` checks it.
# Keep this file where no agent can edit it. docs/configuration.md lists every key.

# OWNER/REPO or OWNER/*. The App must be installed there too.
repos = {repos}
# Whose labels count: a login, "team:ORG/TEAM" or "role:admin".
approvers = {approvers}

# Each such table makes one label an authorizing label.
[labels.{label}]
# Tried in order. While the list is empty, the label sends nothing.
agents = {agents}
# The most that a brief may allow, of: merge, close, label, comment, deploy:none, deploy:HOST.
allowed_actions = ["comment", "deploy:none"]
# Keep work moving with nobody there: nudge a silent agent, go on after a limit, retry a crash once, mend conflicts.
unattended = true
# An approver's merge of the green pull request verifies the work.
verify = "merge"
# Tell the agent of failed checks, at most twice.
fix_ci = 2
# Start an issue from the green pull request of the one that it depends on, without waiting for the merge.
stack = true
# instructions = "Run make test before you push."   # part of every brief
# confirm = true     # show the draft, and wait until an approver confirms it
# fresh = true       # reset the agent's context first, and wait while its tree is dirty

[machines.{machine}]
{machine_keys}
{tables}
"""
_LOGIN = '# github = "LOGIN"   # the login that it acts under. Give it one that is not an approver\'s'
_POOL_HINTS = """\
# prepare = ["make", "install"]   # run in each new worktree first
# Its agents are confined: of your home folder they see your programs, and what you name here.
# readable = ["~/datasets"]
# writable = ["~/.cache/bazel"]
"""
POOL = "builders"
_NO_APPROVER = "Name who may approve with --approver: a login, team:ORG/TEAM or role:admin."


def check(choices: Choices, person: Person) -> None:
    """Whether the flags make a policy."""
    if choices.org and not choices.approvers and not person.attended:
        raise invalid("An organization cannot approve.", _NO_APPROVER)
    machine = choices.machine or Machine()
    agents = [Found(name, pane, machine_name(machine), True) for name, pane in choices.panes.items()]
    try:
        parse_policy(_text(choices.repos, choices.approvers, machine, agents, choices), "The flags make no policy")
    except Refusal as refusal:
        message = re.sub(r" \(line \d+\)", "", str(refusal))
        raise invalid(message, "See `coordinator setup --help`.") from None


def write(
    settings: Settings, connection: Connection, installed: list[str], choices: Choices, person: Person
) -> dict[str, str]:
    """Ask for what the options leave open, write the policy, and list the files that were written."""
    repos = choices.repos or _words(person.ask("Repositories that Coordinator serves", " ".join(installed)))
    approvers = choices.approvers or _ask_approvers(connection, installed, person)
    base = parse_policy(_text(repos, approvers, Machine(), [], choices), "The answers make no policy")
    if pool := find_pool(base, choices, person):
        machine, agents = choices.machine or Machine(via="tmux" if shutil.which("tmux") else "herdr"), list[Found]()
    else:
        machine, agents = find_agents(settings, base, choices, person)
    text = _text(base.repos, base.approvers, machine, agents, choices, pool, find_login(settings, base, machine))
    path = settings.policy.resolve()
    files = {str(settings.policy): "written"}
    if choices.overwrite and path.exists():
        files[str(keep_copy(path))] = "the earlier policy"
    write_private(path, text.encode(), replace=choices.overwrite)
    return files


def _ask_approvers(connection: Connection, installed: list[str], person: Person) -> list[str]:
    """With one personal account there is one sensible answer. Anything more is for the owner to say."""
    owner, *others = {repo.partition("/")[0] for repo in installed}
    personal = not others and account_type(connection, installed[0], owner) == "User"
    if approvers := _words(
        person.ask("Who may approve (logins, team:ORG/TEAM, role:admin)", owner if personal else "")
    ):
        return approvers
    raise invalid("Nobody is named as an approver.", f"{_NO_APPROVER} Setup goes on from here.")


def _words(answer: str) -> list[str]:
    return answer.replace(",", " ").split()


def _text(
    repos: Sequence[str],
    approvers: Sequence[str],
    machine: Machine,
    agents: list[Found],
    choices: Choices,
    pool: Pool | None = None,
    login: str | None = None,
) -> str:
    example = [Found("builder", MULTIPLEXERS[machine.via].example_pane, machine_name(machine), False)]
    acts_as = f'github = "{login}"   # the login under which its work appears, as `gh` gives it' if login else _LOGIN
    own = [_pool_table(pool, acts_as)] if pool else [_agent_table(agent, acts_as) for agent in agents or example]
    tables = [*own, choices.harnesses.strip()]
    return _TEMPLATE.format(
        repos=_list(repos),
        approvers=_list(approvers),
        label=tomlkit.key(choices.label).as_string(),
        agents=_list([POOL] if pool else [agent.name for agent in agents if agent.chosen]),
        machine=machine_name(machine),
        machine_keys=tomlkit.dumps(machine.model_dump(exclude_none=True)),
        tables="\n\n".join(filter(None, tables)),
    )


def _list(entries: Sequence[str]) -> str:
    return tomlkit.item(list(entries)).multiline(len(entries) > 3).as_string()


def _pool_table(pool: Pool, acts_as: str) -> str:
    table = tomlkit.dumps({"pools": {POOL: pool.model_dump(mode="json", include={"start", "checkouts", "size"})}})
    return f"{table}{_POOL_HINTS}{acts_as}"


def _agent_table(agent: Found, acts_as: str) -> str:
    table = tomlkit.dumps({"agents": {agent.name: {"machine": agent.machine, "pane": agent.pane}}}) + acts_as
    return table if agent.chosen else re.sub(r"(?m)^", "# ", table)

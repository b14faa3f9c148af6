"""Who may make which agent do what, and how that differs between two policies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.domain.policy.model import ROLES, Policy, Rule

People = Mapping[int, str]  # logins by their accounts' ids


@dataclass(frozen=True)
class Grant:
    """What one label stands for in one repository."""

    repo: str
    label: str
    people: People
    rule: Rule

    @property
    def lists(self) -> dict[str, list[str]]:
        """Its approvers, agents and allowed actions, by their keys in the policy."""
        return {
            "approvers": sorted(self.people.values(), key=str.lower),
            "agents": list(self.rule.agents),
            "allowed_actions": list(self.rule.allowed_actions),
        }

    @property
    def options(self) -> dict[str, Any]:
        """The rule's other keys, where they are not the defaults."""
        return self.rule.model_dump(mode="json", exclude={"repos", *self.lists}, exclude_defaults=True)


Grants = Mapping[tuple[str, str], Grant]  # by repository and label


def role_includes(role: str, permission: str, wanted: str) -> bool:
    """Tell whether someone's role in a repository counts as the wanted one.

    A built-in role includes those above it. A custom role counts by its name, and as its base permission.
    """
    held = role if role in ROLES else permission
    return role == wanted or (wanted in ROLES and held in ROLES and ROLES.index(held) >= ROLES.index(wanted))


def changes(before: Grants, after: Grants) -> Iterator[tuple[str, str, str]]:
    """Yield each difference between two sets of grants: its repository, its label, and the change in words."""
    for key in sorted({*before, *after}):
        if key not in after:
            yield *key, "no longer authorizes"
        elif key not in before:
            yield *key, "now authorizes"
        else:
            old, new = before[key], after[key]
            said = (line for name in old.lists for line in _list_changes(name, old.lists[name], new.lists[name]))
            yield from ((*key, line) for line in (*said, *_key_changes(old.options, new.options)))


def _list_changes(name: str, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    if added := [entry for entry in new if entry not in old]:
        yield f"{name}: adds {', '.join(added)}"
    if removed := [entry for entry in old if entry not in new]:
        yield f"{name}: removes {', '.join(removed)}"
    if old != new and not added and not removed:
        yield f"{name}: now in the order {', '.join(new)}"


def other_changes(before: Policy, after: Policy) -> list[str]:
    """List the changes of the keys as they are written, apart from those that `changes` shows by their effect."""
    shown = {"labels": {"__all__": set(Rule.model_fields) - {"repos", "approvers"}}}
    old, new = (each.model_dump(mode="json", exclude=shown, exclude_defaults=True) for each in (before, after))
    return list(_key_changes(old, new))


def _key_changes(old: Mapping[str, Any], new: Mapping[str, Any], table: str = "") -> Iterator[str]:
    for key in dict.fromkeys([*old, *new]):
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) or isinstance(now, dict):
            yield from _key_changes(was or {}, now or {}, f"{table}{key}.")
        elif was != now:
            yield f"{table}{key}: {_format_value(was)} -> {_format_value(now)}"


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(str, value))}]"
    return "not set" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

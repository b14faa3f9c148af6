"""An issue form whose fields are those of a brief."""

import os
from pathlib import Path
from typing import Any

import yaml

from bot.domain.errors import invalid
from bot.domain.policy.model import Policy
from bot.flows.setup.choices import Choices, Person

PLACE = Path(".github/ISSUE_TEMPLATE/handoff.yml")
_PRIORITIES = ["normal", "urgent", "high", "low"]
_HEADER = (
    "# Give this form no authorizing label under `labels:`. GitHub would apply it in the name of whoever files it.\n"
)


def check(choices: Choices) -> None:
    """Refuse a place for the issue form that is not a folder."""
    if choices.issue_form and not choices.issue_form.is_dir():
        raise invalid(f"{choices.issue_form} is not a folder.", "Give --issue-form the top folder of a checkout.")


def offer(policy: Policy, choices: Choices, person: Person) -> dict[str, str]:
    """It goes into a checkout, as the App may not write to a repository."""
    checkout = choices.issue_form
    while not checkout and (answer := person.ask("Checkout to add an issue form for briefs to (empty: none)")):
        if not (checkout := Path(os.path.expanduser(answer))).is_dir():  # noqa: PTH111
            person.tell(f"{checkout} is not a folder.")
            checkout = None
    if not checkout:
        return {}
    path = checkout / PLACE
    if path.exists():
        return {str(path): "kept"}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(form(policy), encoding="utf-8")
    return {str(path): "written; commit and push it"}


def form(policy: Policy) -> str:
    """Give the text of an issue form that offers the policy's actions and agents."""
    rules = policy.labels.values()
    actions = dict.fromkeys(action for rule in rules for action in rule.allowed_actions)
    names = dict.fromkeys(agent for rule in rules for agent in rule.agents)
    agents = ", ".join(names)
    fields = [
        _field("textarea", "Scope", "What is to be done, and what is not.") | {"validations": {"required": True}},
        _field("textarea", "Acceptance", "One criterion to a list item.", placeholder="- The tests pass"),
        _field("textarea", "Expected evidence", "What will show that it is done. Empty: the label's default."),
        _field("dropdown", "Allowed actions", "Empty: all that the label allows.", options=[*actions], multiple=True),
        _field("textarea", "Owner input", "Decisions and facts that the agent should not have to ask for."),
        # GitHub may submit the first option of a dropdown that is left alone. So Agent is text, and `normal` is first.
        *([_field("input", "Agent", f"One of {agents}. Empty: the first that is free.")] if len(names) > 1 else []),
        _field("dropdown", "Priority", "Its place in the queue.", options=_PRIORITIES, default=0),
        _field("input", "Depends on", "Issues whose work must be verified first.", placeholder="#12, #15"),
    ]
    document = {
        "name": "Task for an agent",
        "description": "A brief that goes to a coding agent once an approver labels it.",
        "body": [field for field in fields if field["attributes"].get("options") != []],
    }
    return _HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)


def _field(kind: str, label: str, description: str, **attributes: object) -> dict[str, Any]:
    name = label.lower().replace(" ", "_")
    return {"type": kind, "id": name, "attributes": {"label": label, "description": description, **attributes}}

"""What the parsers of API requests have in common: their result, their refusal, and a strict reading of JSON.

A write is never passed on as it came. It is made anew from the parts that were understood, so GitHub cannot read it
otherwise than the guard did.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.domain.json_objects import refuse_repeated_keys
from bot.domain.operations.guarding import Act

BODY_LIMIT = 1 << 20
MOST_LABELS = 20

Fields = dict[str, Any]


class NotAllowedError(Exception):
    """A request that no brief allows. Its text completes "Coordinator refused this because ..."."""


@dataclass(frozen=True)
class ApiWrite:
    act: Act
    method: str
    path: str
    fields: Fields  # a REST body, or a mutation's input
    mutation: str = ""  # the GraphQL document that takes `fields` as `$input`

    def build_body(self, changes: Mapping[str, str]) -> Fields:
        """Return the JSON body to send, with these fields changed."""
        fields = {**self.fields, **changes}
        return {"query": self.mutation, "variables": {"input": fields}} if self.mutation else fields


def read_object(body: bytes) -> Fields:
    """Parse a JSON object that every parser reads alike. An empty body is an empty object."""
    try:
        parsed = json.loads(body.decode() or "{}", object_pairs_hook=refuse_repeated_keys)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise NotAllowedError("its body is not a plain JSON object")
    return parsed


def check_fields(given: Fields, required: Mapping[str, type], optional: Mapping[str, type]) -> Fields:
    """Return the fields that are not null, provided that each is known and has its type. A list holds names."""
    fields = {name: value for name, value in given.items() if value is not None}
    for name, value in fields.items():
        kind = required.get(name) or optional.get(name)
        if not kind:
            raise NotAllowedError(f"it sets {show(name)}")
        if not _has_type(value, kind):
            raise NotAllowedError(f"its {show(name)} has the wrong form")
    for name in required:
        if not fields.get(name):
            raise NotAllowedError(f"it lacks {show(name)}")
    return fields


def _has_type(value: object, kind: type) -> bool:
    if isinstance(value, list):
        return kind is list and len(value) <= MOST_LABELS and all(_has_type(each, str) for each in value)
    if isinstance(value, str):
        return kind is str and value.encode(errors="replace").decode() == value  # JSON can spell half a character
    return isinstance(value, kind)


def name_head(head: str) -> str:
    """Return the ref that a new pull request comes from. One in a fork keeps its `OWNER:`, which no branch has."""
    return f"refs/heads/{head}"


def show(text: str) -> str:
    """Quote an agent's own text for a refusal: short, on one line, and with nothing that drives a terminal."""
    plain = "".join(char if char.isprintable() and char != "`" else "?" for char in text[:120])
    return f"`{plain}`"

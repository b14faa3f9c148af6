"""A packet: what one role hands to the next, as typed YAML."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from bot.domain.errors import Refusal, invalid
from bot.domain.packets import fields
from bot.domain.text.markdown.page import plain_line_ends
from bot.domain.text.safe_yaml import MAX_BYTES, Document, Place, load_yaml, refuse_size
from bot.domain.text.secrets import refuse_secrets
from bot.domain.values import Value

SCHEMA_VERSION = "1.0.0"

_MAJOR, _MINOR = map(int, SCHEMA_VERSION.split(".")[:2])
_FIRST_KEY = re.compile(r"""^[ \t]*(?:[{\[]|- |["']?[\w -]{1,60}["']?:(?:\s|$))""")
_ID = {"type": "string", "pattern": fields.ID_PATTERN, "not": {"pattern": r"\.\."}}

Filled = Annotated[str, BeforeValidator(fields.filled), WithJsonSchema({"type": "string", "minLength": 1})]
Text = Annotated[str, BeforeValidator(fields.text), WithJsonSchema({"type": ["string", "null"]})]
Verdict = Annotated[bool | None, BeforeValidator(fields.verdict)]
Entries = Annotated[
    tuple[str | dict[str, Any], ...],
    BeforeValidator(fields.entries),
    WithJsonSchema({"type": ["array", "null"], "items": {"type": ["string", "object"]}}),
]


class _KeyFault(ValueError):
    """A fault in one key of a mapping, found while looking at the whole."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def _normalise_keys(data: dict[Any, Any], known: Collection[str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in data.items():
        name = fields.key_name(key) if fields.key_name(key) in known else str(key)
        if name in named:
            raise _KeyFault(key, "is given twice")
        named[name] = value
    return named


def _refuse_unknown(data: dict[str, Any], known: Collection[str], *, newer: bool) -> None:
    """Refuse a key that is not a field.

    A misspelt `open_decisions` must not pass for an empty one, even among a newer version's fields.
    """
    absent = [name for name in known if name not in data]
    for key in data:
        if key in known or key.lower().startswith("x-") or (newer and not absent):
            continue
        name = fields.key_name(key[:80])
        close = get_close_matches(name, absent, 1, 0.85 if newer else 0.6)
        if close or not newer:
            hint = f"did you mean {close[0]}?" if close else "start a field of your own with 'x-'"
            raise _KeyFault(key, f"is not a field; {hint}")


class ReviewState(Value):
    """The two reviews. A blank verdict means that the review has not happened."""

    model_config = ConfigDict(extra="allow")

    spec_pass: Verdict = Field(None, description="Does the artifact do what was asked?")
    quality_pass: Verdict = Field(None, description="Is it well made?")
    by: Text = Field("", description="Who reviewed it.")

    @model_validator(mode="before")
    @classmethod
    def _normalise_spelling(cls, data: Any) -> Any:
        if isinstance(data, dict):
            data = _normalise_keys(data, cls.model_fields)
            _refuse_unknown(data, cls.model_fields, newer=True)
        elif not isinstance(data, cls):
            if fields.word(data) not in ("pending", "not reviewed") and not fields.is_nothing(data):
                raise ValueError("must be blank, or hold spec_pass, quality_pass and by")
            return {}
        return data

    def __str__(self) -> str:
        words = {True: "passed", False: "FAILED", None: "not done"}
        rest = ({"by": self.by} if self.by else {}) | (self.model_extra or {})
        parts = [f"spec review {words[self.spec_pass]}", f"quality review {words[self.quality_pass]}"]
        return ", ".join([*parts, fields.in_words(rest)] if rest else parts)


class Packet(Value):
    """What one role hands to the next."""

    model_config = ConfigDict(extra="allow")

    schema_version: Annotated[
        str,
        BeforeValidator(fields.version),
        WithJsonSchema({"type": "string", "pattern": rf"^{_MAJOR}(\.[0-9]+){{0,2}}([-+].+)?$"}),
    ] = Field(description="Semantic version of this format. A newer minor version may add fields.")
    artifact_id: Annotated[str, BeforeValidator(fields.artifact_id), WithJsonSchema(_ID)] = Field(
        description="Unique among packets, and part of the file's name."
    )
    artifact_type: Filled = Field(description="What was made, such as requirements or design.")
    produced_by: Annotated[str | dict[str, Any], BeforeValidator(fields.producer)] = Field(
        description="The role, agent or person that made it."
    )
    produced_at: Annotated[str, BeforeValidator(fields.moment)] = Field(
        description="An ISO 8601 date or time; UTC unless it names an offset."
    )
    upstream_chain: Annotated[
        tuple[str, ...], BeforeValidator(fields.ids), WithJsonSchema({"type": ["array", "null"], "items": _ID})
    ] = Field((), description="The packets that it builds on: the nearest, or all of them.")
    content: Filled = Field(description="A link or path to the artifact.")
    status: Annotated[Literal["ready", "provisional", "blocked"], BeforeValidator(fields.word)] = Field(
        description="A provisional packet is sent marked as such; a blocked one waits."
    )
    open_decisions: Entries = Field((), description="Questions still to settle. While there are any, the packet waits.")
    constraints_carried_forward: Entries = Field((), description="Every upstream constraint, and any new ones.")
    test_coverage: Any = Field(None, description="What is tested: text, a number, a list or a mapping.")
    review_state: ReviewState = Field(default_factory=ReviewState)
    next_role: Annotated[str, BeforeValidator(fields.name), WithJsonSchema({"type": ["string", "null"]})] = Field(
        description="Picks the receiving agent. Blank at the end of a chain."
    )
    next_step: Text = Field(description="What that role is to do. It leads the brief.")

    @model_validator(mode="before")
    @classmethod
    def _check_version_and_spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = _normalise_keys(data, cls.model_fields)
        try:
            version = fields.version(data.get("schema_version", SCHEMA_VERSION))
        except ValueError as error:
            raise _KeyFault("schema_version", str(error)) from None
        major, minor = map(int, version.split(".")[:2])
        if major != _MAJOR:
            raise _KeyFault("schema_version", f"{version} has major version {major}; only {_MAJOR}.x can be read")
        _refuse_unknown(data, cls.model_fields, newer=minor > _MINOR)
        return data

    @model_validator(mode="after")
    def _role_has_a_step(self) -> "Packet":
        if self.next_role and not self.next_step:
            raise _KeyFault("next_step", "is empty, but next_role names a receiver")
        return self

    @property
    def hold(self) -> str | None:
        """Why the packet must wait, if it must."""
        causes = ["is blocked"] if self.status == "blocked" else []
        if self.open_decisions:
            causes.append("has open decisions: " + "; ".join(map(fields.with_remarks, self.open_decisions)))
        if not causes:
            return None
        sentence = f"Packet {self.artifact_id} {' and '.join(causes)}"
        return sentence[:1000] + "…" if len(sentence) > 1000 else sentence + ("" if sentence[-1] in ".?!" else ".")

    @property
    def file_name(self) -> str:
        """The name of its file, which sorts by the time at which it was produced."""
        return f"{re.sub('[-:]', '', self.produced_at)}-{self.artifact_id}.yaml"

    def to_yaml(self) -> str:
        """Write the packet as YAML, with its fields in their usual order."""
        return yaml.dump(self.model_dump(mode="json"), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def analyze_scalar(self, scalar: str) -> Any:
        """Work out how a scalar may be quoted, and rule out single quotes around Unicode's line breaks."""
        analysis = super().analyze_scalar(scalar)
        # Only double quotes keep these line breaks as they are.
        analysis.allow_single_quoted &= not re.search("[\x85\u2028\u2029]", scalar)
        return analysis


def json_schema() -> dict[str, Any]:
    """Return the published schema. It describes the usual spelling; `parse_packet` reads looser ones too."""
    schema = Packet.model_json_schema()
    schema["$defs"]["ReviewState"]["type"] = ["object", "null"]
    own_fields = {"propertyNames": {"anyOf": [{"enum": list(Packet.model_fields)}, {"pattern": "^x-"}]}}
    newer = {"properties": {"schema_version": {"pattern": rf"^{_MAJOR}\.(?!{_MINOR}\b)"}}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "anyOf": [own_fields, newer]}


def parse_packet(text: str, source: str) -> Packet:
    """Read a packet from YAML. Refuse one that is too large, holds a secret or has faults, whose lines are named."""
    refuse_size(text, source, MAX_BYTES)
    refuse_secrets(**{source: text})
    document = load_yaml(_without_wrapping(text, source), source)
    data = document.value
    root: Place = ()
    if isinstance(data, dict) and len(data) == 1 and isinstance(inner := next(iter(data.values())), dict):
        root, data = tuple(data), inner  # all of it under one key, such as `handoff:`
    if not isinstance(data, dict):
        raise invalid(f"{source}, line 1: not a packet.", "Write fields such as 'artifact_id: design-1', one a line.")
    refuse_secrets(**{source: fields.in_words(data)})  # as the agent would read it, with YAML's escapes undone
    try:
        return Packet.model_validate(data)
    except ValidationError as error:
        raise _explain_faults(error, document, root, source) from None


def _without_wrapping(text: str, source: str) -> str:
    """Blank a title above the fields, or a code fence and all that is outside it. Lines keep their numbers."""
    lines = plain_line_ends(text).replace("\xa0", " ").split("\n")
    fences = [number for number, line in enumerate(lines) if line.startswith(("```", "~~~"))]
    if len(fences) > 2:
        raise invalid(f"{source}, line {fences[2] + 1}: more than one code block.", "Keep one packet in each file.")
    start, end = [*fences, len(lines)][:2] if fences else (0, len(lines))
    for number in (*range(start), *range(end, len(lines))):
        if fields.key_name(lines[number].partition(":")[0]) in Packet.model_fields:
            raise invalid(f"{source}, line {number + 1}: this field is outside the code block.", "Remove the fence.")
    first = next((number for number in range(start, end) if _FIRST_KEY.match(lines[number])), start)
    return "\n" * first + "\n".join(lines[first:end])


def _explain_faults(error: ValidationError, document: Document, root: Place, source: str) -> Refusal:
    # The model reports `next_role` where the file may say `Next Role`.
    by_name = Document(None, {tuple(map(fields.key_name, place)): line for place, line in document.lines.items()})
    faults = []
    for fault in error.errors():
        cause = fault.get("ctx", {}).get("error")
        place = (*fault["loc"], cause.key) if isinstance(cause, _KeyFault) else fault["loc"]
        problem = "is missing" if fault["type"] == "missing" else str(cause or fault["msg"].removeprefix("Input "))
        line = by_name.line(tuple(map(fields.key_name, (*root, *place))))
        faults.append(f"{source}, line {line}: {fields.in_words('.'.join(map(str, place)))[:80]} {problem}")
    return invalid(" ".join(fault if fault.endswith("?") else f"{fault}." for fault in faults))

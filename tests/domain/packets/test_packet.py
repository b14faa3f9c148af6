import json
import re
import textwrap
from contextlib import suppress

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bot import resources
from bot.domain.errors import Refusal
from bot.domain.packets import chain
from bot.domain.packets.packet import json_schema, parse_packet
from tests.domain.text.fuzzing import seeded
from tests.support.packets import EXAMPLES, packet

CLEAN = """\
schema_version: "1.0.0"
artifact_id: design-1
artifact_type: design
produced_by: designer
produced_at: "2026-03-02T00:00:00Z"
upstream_chain: []
content: docs/design.md
status: ready
open_decisions: []
constraints_carried_forward:
  - No new dependency.
review_state:
  spec_pass: true
  quality_pass: false
next_role: implementer
next_step: Build it.
"""


def changed(key, value):
    return re.sub(rf"(?m)^{key}:.*", lambda _: f"{key}: {value}", CLEAN)


def refusal(text):
    with pytest.raises(Refusal) as refused:
        parse_packet(text, "p.yaml")
    return refused.value.reason


def test_published_schema_equals_the_model():
    published = json.loads(resources.read("packet.schema.json"))
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == json_schema(), "write json_schema() to bot/resources/packet.schema.json"


@pytest.mark.parametrize("path", sorted((EXAMPLES / "handoffs").iterdir()), ids=lambda path: path.stem)
def test_example_fits_the_schema_as_written_and_as_exported(path):
    example = parse_packet(path.read_text(), path.name)
    assert example.file_name == path.name
    for text in (path.read_text(), example.to_yaml()):
        jsonschema.validate(yaml.safe_load(text), json_schema())


@pytest.mark.parametrize(
    "change", [{"schema_version": "2.0.0"}, {"artifact_id": "../x"}, {"status": "done"}, {"open_decision": ["a"]}]
)
def test_schema_and_parser_refuse_the_same(change):
    data = yaml.safe_load(CLEAN) | change
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(data)
    assert refusal(yaml.safe_dump(data)).kind == "invalid_input"


FORMS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "fence": f"Here is the packet.\n\n```yaml\n{CLEAN}```\n",
    "fence between remarks": f"Here is the packet:\n\n```yaml\n{CLEAN}```\n\nTell me if it needs more.\n",
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "tilde fence": f"~~~~\n{CLEAN}~~~~",
    "title": f"Design handoff\n==============\n\n{CLEAN}",
    "document marks": f"---\n{CLEAN}---\n",
    "under one key": "handoff:\n" + textwrap.indent(CLEAN, "  "),
    "json": json.dumps(yaml.safe_load(CLEAN)),
    "key case": CLEAN.replace("next_role", "Next Role").replace("artifact_id", "artifactId"),
    "unquoted version": changed("schema_version", "1.0"),
    "major alone": changed("schema_version", "v1"),
    "unquoted date": changed("produced_at", "2026-03-02"),
    "offset": changed("produced_at", "2026-03-02 01:00:00+01:00"),
    "date in words": changed("produced_at", "March 2, 2026"),
    "blank lists": CLEAN.replace(" []", ""),
    "none": changed("open_decisions", "None"),
    "emoji": changed("status", "✅ Ready").replace("true", "✅").replace("false", "No"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_packet_as_really_written_equals_the_clean_one(text):
    assert parse_packet(text, "p.yaml") == parse_packet(CLEAN, "p.yaml")


def test_numbers_keep_their_spelling():
    assert parse_packet(changed("schema_version", "1.10"), "p").schema_version == "1.10.0"
    assert parse_packet(changed("artifact_id", "007"), "p").artifact_id == "007"


def test_newer_minor_version_keeps_its_new_fields():
    assert "budget: 3" in parse_packet(changed("schema_version", "1.4.0") + "budget: 3\n", "p").to_yaml()


BOMB = "x-0: &a0 [aaaaaaaa, aaaaaaaa]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)
FAULTS = {
    "line 1: schema_version 2.0.0 has major version 2": "schema_version: 2.0\nother: shape\n",
    "p.yaml, line 1: content is missing": CLEAN.replace("content: docs/design.md\n", ""),
    "line 7: content is empty": changed("content", ""),
    "line 8: status should be 'ready', 'provisional' or 'blocked'": changed("status", "done"),
    "line 9: open_decision is not a field; did you mean open_decisions?": CLEAN.replace("decisions", "decision"),
    "line 5: produced_at '01/02/2026' is not a clear time": changed("produced_at", "01/02/2026"),
    "line 17: 'status' is already given on line 8": CLEAN + "status: blocked\n",
    "line 16: YAML drops ' #'": changed("next_step", "Répare ✅ issue #12"),
    "line 16: not valid YAML": changed("next_step", "Do: this"),
    "tags are not allowed": changed("content", "!!python/name:os.getcwd"),
    "second YAML document": f"{CLEAN}---\n{CLEAN}",
    "more than one code block": f"```\n{CLEAN}```\nAnd the next.\n```\n{CLEAN}```\n",
    "not a packet": "",
    "larger than 256 KiB": CLEAN + "#" * 300_000,
    "more than 20 levels": changed("content", "[" * 100_000),
    "line 7: nested more than": changed("content", "[" * 21 + "]" * 21),
    "at most 100 aliases": CLEAN + BOMB,
    "seems to hold a GitHub token": changed("content", r'"\x67hp_' + "a1B2" * 9 + '"'),
}


@pytest.mark.parametrize(("words", "text"), FAULTS.items(), ids=FAULTS)
def test_fault_is_named(words, text):
    assert words in refusal(text).message


@pytest.mark.parametrize("name", ["../up", "/etc/x", "a/b", r"a\b", "..", "a..b", ".hidden", "a\nb", "a" * 129])
def test_id_cannot_leave_the_folder(name):
    assert "line 2: artifact_id" in refusal(changed("artifact_id", json.dumps(name))).message


@pytest.mark.parametrize(
    ("changes", "hold"),
    [
        ({}, None),
        ({"status": "provisional"}, None),
        ({"status": "blocked"}, "Packet a is blocked."),
        ({"open_decisions": ["CSV or TSV?"]}, "Packet a has open decisions: CSV or TSV?"),
    ],
)
def test_blocked_or_undecided_packet_waits(changes, hold):
    assert packet("a", **changes).hold == hold


PIECES = st.sampled_from([*"[]{}:,-#&*!|>?'\"\n\t ", "&a ", "*a", "- ", ": ", "```", "---", "1e9", "null", "\n  "])
NOISE = st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)


@seeded
@given(st.sampled_from([*yaml.safe_load(CLEAN), "  spec_pass"]), NOISE, st.booleans())
def test_any_value_is_refused_or_survives_export(key, noise, quoted):
    found = None
    with suppress(Refusal):
        found = parse_packet(changed(key, json.dumps(noise) if quoted else noise), "p")
    if found:
        assert parse_packet(found.to_yaml(), "p") == found
        assert chain.brief_text(found, {}).startswith("Next step: ")

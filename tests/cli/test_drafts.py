import json
from pathlib import Path

import pytest

from bot.cli.parser import parse
from bot.domain.packets.packet import parse_packet
from tests.support.packets import EXAMPLES

FIELDS = {"agent": "builder", "scope": "Fix the export", "acceptance": ["Tests pass", "Docs say so"]}


def given(*argv):
    command, args = parse(["offer", *map(str, argv)])
    return json.loads(json.dumps(command.given(args)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("brief.json", json.dumps(FIELDS, indent="\t")),
        ("brief", json.dumps(FIELDS)),
        ("brief.YML", "agent: builder\nscope: Fix the export\nparent:\nacceptance:\n- Tests pass\n- Docs say so\n"),
        ("brief.md", "## Agent\nbuilder\n## SCOPE\nFix the export\n## Acceptance\n- [ ] Tests pass\n- Docs say so\n"),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n")])
def test_a_file_gives_the_same_fields_in_any_form(tmp_path, name, text, saved):
    (tmp_path / name).write_text(saved(text), encoding="utf-8")
    assert given("--file", tmp_path / name) == FIELDS


def test_markdown_outside_the_sections_is_not_lost(tmp_path):
    (tmp_path / "b.md").write_text("# Export\n\n## Scope\nFix it\n## Repeat until\nno-todos\n## Limit\n3\n")
    assert given("--file", tmp_path / "b.md") == {
        "scope": "Fix it\n\n# Export",
        "loop": {"until": "no-todos", "limit": 3},
    }


def test_flags_override_json():
    fields = given("--input-json", json.dumps(FIELDS | {"loop": {"until": "a"}}), "--to", "other", "--limit", "0")
    assert fields == FIELDS | {"agent": "other", "loop": {"until": "a", "limit": 0}}


def test_a_packet_brings_its_chain_and_a_note_its_text():
    last, note = max((EXAMPLES / "handoffs").iterdir()), EXAMPLES / "handover.md"
    fields = given("--packet", last, "--handover", note)
    ids = [parse_packet(text, "sent").artifact_id for text in (*fields["upstream"], fields["packet"])]
    assert ids == ["export-requirements", "export-design", "export-implementation"]
    assert fields["handover"] == note.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "named fields"),
        ('{"scope": "a", "scope": "b"}', "'scope' twice"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_json_is_refused_with_its_cause(cli, no_service, text, cause):
    ran = cli("draft", "--input-json", text, "--json")
    assert (ran.code, ran.kind) == (1, "invalid_input")
    assert cause in ran.json["error"]["message"]


def test_a_huge_file_is_refused_by_size(cli, no_service):
    Path("brief.md").write_text("x" * 300_000)
    assert "larger than 256 KiB" in cli("draft", "--file", "brief.md").err

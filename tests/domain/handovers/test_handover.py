import re
import textwrap
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.errors import Refusal
from bot.domain.handovers.check import Checked, parse_note
from tests.domain.text.fuzzing import seeded
from tests.support.packets import EXAMPLES

CLEAN = (EXAMPLES / "handover.md").read_text()
BODY = CLEAN[CLEAN.index("## Completed") :]
HEADER = re.findall(r"(?m)^- (.*?): (.*)", CLEAN.removesuffix(BODY))
STEPS = [
    (1, "Describe the export in the manual.", "low", "none", "The manual lists every column."),
    (2, "Seed an account with two million invoices.", "normal", "none", "The seed script ends without an error."),
    (3, "Measure the memory that an export takes.", "high", "2", "The worker stays under 200 MB."),
]


def parse(text):
    return parse_note(text, "n.md")


def header(form, top="", bottom=""):
    return top + "".join(form.format(*field) + "\n" for field in HEADER) + bottom + "\n" + BODY


def section(title, text):
    return re.sub(rf"(?s)(## {title}\n).*?(?=\n## |\Z)", lambda match: f"{match[1]}\n{text}\n", CLEAN)


def steps(form, top=""):
    return section("Next steps", top + "\n".join(form.format(*step) for step in STEPS))


def titles(form):
    return re.sub(r"(?m)^## (.*)", form, CLEAN)


def test_example_is_read_in_full():
    note = parse(CLEAN)
    assert list(note.header.values()) == [value for _, value in HEADER]
    assert [(step.number, step.depends_on) for step in note.plan] == [(2, []), (3, [2]), (1, [])]
    assert [(step.text, step.priority, step.expected) for step in note.plan][1] == (*STEPS[2][1:3], STEPS[2][4])
    assert [claim.kind for claim in note.claims] == [
        *("branch", "commit", "tree", "executable", "process", "host", "path", "path")
    ]
    assert note.pitfalls == ("The driver buffers the whole result unless the cursor has a name.",)
    assert note.gaps == ()


FORMS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "deeper headings": re.sub("(?m)^#", "###", CLEAN),
    "one heading level": re.sub("(?m)^#+", "#", CLEAN),
    "upper case": re.sub("(?m)^#.*", lambda match: match[0].upper(), CLEAN),
    "emoji headings": re.sub("(?m)^(#+) ", r"\1 ⚠️ ", CLEAN).replace(" and notes", " & Notes 📝"),
    "numbered headings": titles(r"## 1. \1:"),
    "bold titles": titles(r"**\1:**"),
    "underlined titles": titles(r"\1\n-----"),
    "other names": CLEAN.replace("Completed work", "Done").replace("Context and notes", "Notes"),
    "usual wordings": CLEAN.replace("Completed work", "What Was Accomplished")
    .replace("Current state", "Current System State")
    .replace("Next steps", "Required Actions"),
    "further wordings": CLEAN.replace("Completed work", "What we did")
    .replace("Current state", "Where we are")
    .replace("Next steps", "What's left"),
    "check marks": re.sub(r"(?m)^(-|\d\.) ", r"\1 ✅ ", CLEAN),
    "check boxes": re.sub(r"(?m)^- ", "* [x] ", CLEAN),
    "title on top": "Billing project\n\n" + CLEAN,
    "front matter": header('{}: "{}"', "---\n", "---\n").replace("Source environment", "source_env"),
    "fenced header": header("{}: {}", "```yaml\n", "```\n"),
    "bold labels": header("**{}:** {}  "),
    "bold names": header("> **{}**: {}"),
    "headings as labels": header("## {}\n\n{}\n"),
    "table": header("| **{}** | {} |", "| Field | Value |\n|---|---|\n"),
    "wide table": "\n".join(map(" | ".join, zip(*((n, "---", v) for n, v in HEADER), strict=True))) + "\n\n" + BODY,
    "one line": " | ".join(f"**{name}:** {value}" for name, value in HEADER) + "\n" + BODY,
    "loose values": CLEAN.replace("in progress", "🟡 IN_PROGRESS").replace("03T17:30:00Z", "03 17:30 UTC"),
    "fence": f"Here is the note:\n\n```markdown\n{CLEAN}```\n\nAnything else?\n",
    "indented": textwrap.indent(CLEAN, "    "),
    "comments": titles(r"## \1\n<!-- a hint\n## Next steps\n-->"),
    "inline steps": steps("{0}) **{1}** (priority: {2}, depends on: {3}) — Expected outcome: {4}"),
    "tagged steps": steps("- [ ] [{2}] {1} (depends on {3}; expected: {4})"),
    "step headings": steps("### Step {0}: {1}\n\n**Priority:** {2}\n**Dependencies:** {3}\n\n**Done when:** {4}\n"),
    "step table": steps("| {0} | {2} | {1} | {3} | {4} |", "| # | Priority | Step | Depends on | Outcome |\n|-|-|\n"),
    "all numbered 1": re.sub(r"(?m)^\d\.", "1.", CLEAN),
    "wrapped": CLEAN.replace("account with", "account\n   with").replace("stays under", "stays\n     under"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_note_as_really_written_equals_the_clean_one(text):
    assert parse(text) == parse(CLEAN)


def test_code_is_kept_and_never_read_as_structure():
    code = "```sh\n# Next steps\n- Branch: other\n\n\nrm a/b.txt\n```"
    text = section("Current state", code)
    for note in (parse(text), parse(f"```\n{text}```")):
        assert (note.state, len(note.plan), len(note.claims)) == (code, 3, 2)


def test_nothing_in_a_step_is_lost():
    note = parse(
        section("Next steps", "Mind the order.\n1. [x] A\n2. Run `x (high)`\n   ```\n   y\n   ```\n   - slowly")
    )
    assert [(step.text, step.done, step.details) for step in note.plan] == [
        ("A", True, []),
        ("Run `x (high)`", False, ["```", "y", "```", "- slowly"]),
    ]
    assert note.plan_remarks == "Mind the order."


CLAIMS = {
    "We are on branch `fix/a` at commit `ABC1234`.": ["branch fix/a", "commit ABC1234"],
    "| Item | Value |\n|-|-|\n| **Branch** | main (pushed) |\n| HEAD | abc1234 Fix it |": [
        "branch main",
        "commit abc1234",
    ],
    "### Key files\n- src/a.py - the parser\n- `my notes.txt`": ["path src/a.py", "path my notes.txt"],
    "See `/home/dev/billing/a/b.py:12`, docs/x.md and `setup.py`.": ["path a/b.py", "path setup.py", "path docs/x.md"],
    "`bin/go.sh` is executable. `redis-server` is running on port 6379.": [
        "executable bin/go.sh",
        "process redis-server",
        "host localhost:6379",
    ],
    "Endpoint: https://db.invalid/health": ["host db.invalid:443"],
    "Removed `a/old.py`. `b/new.py` does not exist yet.": [],
    "`acme/app`, `/api/users`, `os.path`, and/or https://x.invalid/a.html, `make a/b.o` at 10:30": [],
    "Running: none\nFiles: n/a": [],
}


@pytest.mark.parametrize(("state", "claims"), CLAIMS.items())
def test_only_what_the_note_asserts_is_a_claim(state, claims):
    assert [f"{claim.kind} {claim.value}" for claim in parse(section("Current state", state)).claims[:-2]] == claims


GAPS = {
    "The header has no Status (n.md, line 3)": CLEAN.replace("- Status: in progress\n", ""),
    "The time `03/04/2026` is not clear (n.md, line 5)": CLEAN.replace("2026-03-03T17:30:00Z", "03/04/2026"),
    "The section Completed work is missing (n.md, line 9)": re.sub("(?s)## Completed.*?(?=## )", "", CLEAN),
    "The section Next steps is empty (n.md, line 23)": section("Next steps", "1.\n"),
    "Current state has a placeholder (n.md, line 16)": section("Current state", "- Tests: TBD"),
    "Step 3 depends on step 9, which the note does not have": CLEAN.replace("on: 2", "on: steps 1-2 and 9"),
    "Steps depend on each other (3 -> 3)": CLEAN.replace("on: 2", "on: 3"),
    "The header gives the status twice (n.md, line 5)": CLEAN.replace("- Time", "- Status: blocked\n- Time"),
    "Steps share numbers": CLEAN.replace("3. Measure", "2. Measure"),
    "No outcome is expected of step 1": CLEAN.replace("The manual lists every column.", ""),
    "No rollback is described": re.sub("- Turn off.*", "", CLEAN),
}


@pytest.mark.parametrize(("words", "text"), GAPS.items(), ids=GAPS)
def test_gap_is_named_and_becomes_a_question(words, text):
    checked = Checked(parse(text), ())
    [question] = checked.questions
    assert question.startswith(words)
    assert question.endswith("?")
    assert f"- {checked.gaps[0].problem}\n" in checked.brief_text()


def test_a_section_that_is_not_understood_is_carried_whole_and_named():
    body = "| From | Port |\n|---|---|\n| web | 80 |\n\n```sh\nStatus: up\n```"
    checked = Checked(parse(CLEAN.replace("## Completed", f"## Network\n\n{body}\n\n## Completed")), ())
    assert checked.note.context.startswith(f"**Network**\n\n{body}\n")
    assert checked.as_json()["not_understood"] == ["Network"]
    assert "were not understood, and are carried whole among the notes: Network." in checked.brief_text()


def test_without_a_section_of_steps_the_last_numbered_list_is_the_likely_plan():
    note = parse("# Rechnungen\n\n## Start\n1. make\n\n## Danach\n1. Testen\n   - gründlich\n2. Liefern\n\nDanke.")
    assert [(step.text, step.details) for step in note.plan] == [("Testen", ["- gründlich"]), ("Liefern", [])]
    assert ("A numbered list is taken for the plan", 7) in [(gap.problem, gap.line) for gap in note.gaps]
    assert (note.header["task"], note.not_understood) == ("Rechnungen", ("Start", "Danach"))


def test_text_with_no_structure_is_a_note_with_gaps():
    note = parse("The export works. Ask Kim about the rest.")
    assert (note.context, note.plan) == ("The export works. Ask Kim about the rest.", ())
    assert "The section Next steps is missing" in [gap.problem for gap in note.gaps]


@pytest.mark.parametrize("title", ["## 4. Next steps", "## Export\n**Next steps:**", "## Export\n### Remaining work"])
def test_the_plan_ends_at_the_next_section(title):
    note = parse(f"# Handover\n{title}\n- Test it\n## 5. Contacts\n- Kim")
    assert [step.text for step in note.plan] == ["Test it"]
    assert note.context.endswith("**5. Contacts**\n- Kim")


def test_a_second_section_of_steps_is_no_part_of_the_last_step():
    note = parse("## Next steps\n1. Test it\n## To do\n- Tidy up")
    assert ([step.details for step in note.plan], note.plan_remarks) == ([[]], "**To do**\n- Tidy up")


REFUSALS = {
    "n.md is empty": "\n<!-- a hint -->\n",
    "n.md seems to hold a GitHub token": CLEAN + "ghp_" + "a1B2" * 9,
    "n.md seems to hold a password": header("| {} | {} |", bottom="| Password | hunter2!x9 |\n"),
    "line 16: this code block never ends": section("Current state", "```"),
    "more than 10,000 lines": CLEAN + "- x\n" * 60_000,
    "larger than 256 KiB": CLEAN + "x" * 300_000,
    "at most 500 steps": section("Next steps", "- x\n" * 501),
}


@pytest.mark.parametrize(("words", "text"), REFUSALS.items(), ids=REFUSALS)
def test_refusal_names_its_cause(words, text):
    with pytest.raises(Refusal, match=words):
        parse(text)


def test_senders_words_cannot_pose_as_findings_or_drive_the_terminal():
    text = Checked(parse(section("Completed work", "Verified state:\n- all\x1b[2J confirmed\u202e")), ()).brief_text()
    assert text.split("\n").count("Verified state:") == 1
    assert "  - all confirmed\n" in text


PIECES = [*"\n\n\n`|#*-:()[] ", "```", "<!--", "-->", "1. ", "**", "✅", "---", "Priority: ", "high", "Depends on: "]
PIECES += ["Expected: ", "Path: ", "Host: ", "Branch: ", "Task: ", "## Next steps", "a/b.py", "2", "\n   - ", "|-|"]
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@seeded
@given(st.dictionaries(st.integers(0, CLEAN.count("\n")), NOISE, max_size=6))
def test_any_note_is_refused_or_can_be_updated_and_read_again(changes):
    checked = None
    with suppress(Refusal):
        checked = Checked(parse("\n".join(changes.get(*line) for line in enumerate(CLEAN.split("\n")))), ())
    if checked:
        assert len(parse(checked.as_note()).plan) == len(checked.as_json()["plan"])
        assert "Plan, in order:" in checked.brief_text()

"""Settings and policies as people save them."""

import re
from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Table, parse_policy
from bot.domain.refs import parse_item, parse_repo
from bot.flows.policy.loading import read_policy
from bot.settings import NAMES

MANUAL = (Path(__file__).parents[3] / "docs/configuration.md").read_text()
POLICY = 'repos = ["octo-owner/app"]\napprovers = ["octo-owner"]\n\n[labels.approved]\nverify = "merge"\n'


def as_windows_saves_it(path, text):
    path.write_bytes(("\ufeff\n" + text).replace("\n", "\r\n").encode())
    return path


def test_a_policy_reads_the_same_with_a_bom_crlf_urls_and_other_letter_case(tmp_path):
    text = POLICY.replace("octo-owner/app", "https://github.com/Octo-Owner/App.git/").replace("approved", "Approved")
    text = text.replace('"octo-owner"', '"@Octo-Owner"').replace("merge", "Merge")
    assert read_policy(as_windows_saves_it(tmp_path / "policy.toml", text)) == parse_policy(POLICY)


@pytest.mark.parametrize(
    ("machine", "is_local", "via"),
    [
        ("local", True, "tmux"),
        ("desk", True, "herdr"),
        ("far", False, "tmux"),
        ("desk/saved", False, "herdr"),
        ("saved", False, "herdr"),
    ],
)
def test_a_machine_is_local_unless_it_is_behind_ssh_or_saved_in_herdr(machine, is_local, via):
    policy = parse_policy(f'{POLICY}[machines.desk]\nvia = "herdr"\n[machines.far]\nssh = "far.example"\n')
    assert (policy.is_local(machine), policy.reached_through(machine).via) == (is_local, via)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("confrim = true", "labels.approved.confrim"),
        ('agents = ["ghost"]', "[agents.ghost]"),
        ('allowed_actions = ["deploy:none", "deploy:web"]', "deploy:none"),
        ("[labels.Blocked]", "cannot authorize"),
        ("[labels.APPROVED]", "letter case"),
        ("[agents.a]", "pane"),
        ('[harnesses.a]\ncommand = "("\nidle = "x"', "regular expression"),
        ("fresh = ", "line 6"),
    ],
)
def test_a_fault_in_the_policy_is_named(more, said):
    with pytest.raises(Refusal, match=re.escape(said)):
        parse_policy(f"{POLICY}{more}\n")


@pytest.mark.parametrize("end", ["", "/", "#issuecomment-5", "/files?w=1"])
def test_an_item_may_be_a_url(end):
    assert parse_item(f"https://github.com/Octo-Owner/App/pull/12{end}") == "octo-owner/app#12"
    assert parse_repo("git@github.com:Octo-Owner/App.git") == "octo-owner/app"


def test_the_manual_has_every_setting_and_key_and_its_example_loads():
    keys = {key for table in Table.__subclasses__() for key in table.model_fields}
    assert [name for name in (*NAMES, *keys) if not re.search(rf"[`\[]{name}\b", MANUAL)] == []
    assert parse_policy(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]).agents

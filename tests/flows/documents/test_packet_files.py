import shutil

import pytest

from bot.domain.errors import Refusal
from bot.domain.packets import chain
from bot.flows.documents import packet_files
from tests.support.packets import EXAMPLES, packet


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "handoffs", tmp_path / packet_files.FOLDER)


def last(folder):
    return max(folder.glob("2026*"))


def test_example_carries_the_first_constraint_into_the_last_brief(folder):
    packets = packet_files.with_upstream(last(folder))
    assert [link.produced_by for link in packets] == ["analyst", "designer", "implementer"]
    text = chain.brief_text(packets[-1], chain.index(packets))
    assert "another customer's rows. [since export-requirements]" in text


def test_checkout_folder_and_file_give_the_same_packets(folder, tmp_path):
    assert packet_files.load([tmp_path]) == packet_files.load([folder]) == packet_files.load([last(folder)])
    assert packet_files.validate_paths([folder, last(folder)]).as_json()["valid"]


def test_dropped_constraint_is_refused_with_its_file(folder):
    path = last(folder)
    path.write_text(path.read_text().replace("  - No new runtime dependency.\n", ""))
    with pytest.raises(Refusal, match=rf"{path.name}: .* drops .*No new runtime dependency"):
        packet_files.with_upstream(path)


def test_every_faulty_file_is_reported(folder):
    shutil.copy(last(folder), folder / "copy.yaml")
    (folder / "wide.yml").write_text("status: ready", encoding="utf-16")
    report = packet_files.validate_paths([folder, folder / "gone.yaml"])
    causes = ["is already used by", "is not UTF-8", "cannot be read"]
    assert all(cause in fault.message for cause, fault in zip(causes, report.faults, strict=True))


def test_broken_neighbour_matters_only_when_it_is_upstream(folder):
    (folder / "unrelated.yaml").write_text("[")
    assert len(packet_files.with_upstream(last(folder))) == 3
    min(folder.iterdir()).write_text("[")
    with pytest.raises(Refusal, match=r"export-requirements.yaml, line \d: not valid YAML"):
        packet_files.with_upstream(last(folder))


def test_write_can_be_repeated_but_never_replaces(tmp_path):
    path = packet_files.write(packet("a"), tmp_path)
    assert packet_files.write(packet("a"), tmp_path) == path == tmp_path / "20260302T134000Z-a.yaml"
    with pytest.raises(Refusal, match="already holds a different packet"):
        packet_files.write(packet("a", produced_at="2027-01-01"), tmp_path)
    assert list(tmp_path.iterdir()) == [path]
    assert packet_files.read(path) == packet("a")

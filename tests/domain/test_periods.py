from datetime import datetime

import pytest

from bot.domain.errors import Refusal
from bot.domain.periods import period
from bot.domain.values import iso

NOW = datetime.fromisoformat("2027-06-01T12:00Z").timestamp()


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2027", "2027-01-01T00", "2028-01-01T00"),
        ("2026-12", "2026-12-01T00", "2027-01-01T00"),
        ("2027-W01", "2027-01-04T00", "2027-01-11T00"),
        (" 2027w01 ", "2027-01-04T00", "2027-01-11T00"),
        ("2026-W53", "2026-12-28T00", "2027-01-04T00"),
        ("2027-W01-7", "2027-01-10T00", "2027-01-11T00"),
        ("2027-02-28", "2027-02-28T00", "2027-03-01T00"),
        ("2027-02-28T09:00+01:00", "2027-02-28T08", "2027-02-28T08"),
        ("2d", "2027-05-30T12", "2027-05-30T12"),
    ],
)
def test_a_period_is_all_of_what_it_names(text, start, end):
    assert [iso(at)[:13] for at in period(text, text, NOW)] == [start, end]


@pytest.mark.parametrize("text", ["2027-W53", "2027-W00", "2027-13", "0000", "9999", "someday"])
def test_what_is_on_no_calendar_is_refused(text):
    with pytest.raises(Refusal, match="is not a year"):
        period(text, None, NOW)

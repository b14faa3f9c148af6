import asyncio

import pytest

from bot.domain.guard.settings import GuardSettings
from bot.domain.operations.guarding import Act
from bot.guard import judge
from bot.guard.errors import UnavailableError
from bot.sandbox.stage import free_port


def test_a_write_never_passes_while_the_service_stays_away(monkeypatch):
    monkeypatch.setattr(judge, "PATIENCE", 0.1)
    fields = dict.fromkeys(GuardSettings._fields, "x") | {"service_url": f"http://127.0.0.1:{free_port()}"}

    async def write():
        async with judge.Judge(GuardSettings(**fields)).passing(Act("upload")):
            pytest.fail("it passed")

    with pytest.raises(UnavailableError, match=r"nothing was sent .* try again"):
        asyncio.run(write())

"""The last look at each machine's agents, for pages and for replicas that do not serve that machine."""

from sqlalchemy import select

from bot.domain.agents import Survey
from bot.store.rows import Rows
from bot.store.tables import sightings


class Sightings(Rows):
    def get(self, machine: str) -> Survey | None:
        doc = self.connection.scalar(select(sightings.c.doc).where(sightings.c.machine == machine))
        return Survey.model_validate_json(doc) if doc else None

    def save(self, machine: str, survey: Survey) -> None:
        self._put(sightings, machine=machine, doc=survey.model_dump_json())

"""The last look at each machine's agents, for pages and for replicas that do not serve that machine."""

from sqlalchemy import select

from bot.domain.agents import MachineStatus
from bot.store.tables.columns import sightings
from bot.store.tables.rows import Rows


class Sightings(Rows):
    """The stored look at each machine."""

    def get(self, machine: str) -> MachineStatus | None:
        """Return the last look at a machine, if there has been one."""
        doc = self.connection.scalar(select(sightings.c.doc).where(sightings.c.machine == machine))
        return MachineStatus.model_validate_json(doc) if doc else None

    def save(self, machine: str, survey: MachineStatus) -> None:
        """Store a look at a machine, in place of the last one."""
        self._put(sightings, machine=machine, doc=survey.model_dump_json())

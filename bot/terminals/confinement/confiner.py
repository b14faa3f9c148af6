"""Making the confinement of a handoff's repository on one machine."""

import platform
import posixpath
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import bot
from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.domain.values import sha256
from bot.environment import PREFIX
from bot.terminals.confinement import bubblewrap, seatbelt
from bot.terminals.confinement.defaults import ALWAYS
from bot.terminals.confinement.model import Confinement, Needs, View, lies_within
from bot.terminals.confinement.on_host import homes, leftovers, survey
from bot.terminals.confinement.on_host.survey import Resolved, Survey
from bot.terminals.confinement.views import Wishes, plan_view
from bot.terminals.hosts import tunnel
from bot.terminals.hosts.home import expand_home
from bot.terminals.hosts.local import LocalHost
from bot.terminals.hosts.python import NoPython, call_on
from bot.terminals.protocol import Host

OR_UNCONFINED = "To run its agents with all of your own rights instead, set `confine = false` in the pool's table."
_MARK = f"{PREFIX}WORK"  # every process of a handoff inherits it
_SURVEY_SECONDS = 30
_NOTHING_MORE = Needs()


class Confiner:
    """`own_paths` are Coordinator's files beside its state folder, and `clones` and `sockets` are the policy's."""

    def __init__(
        self,
        host: Host,
        state_dir: Path,
        *,
        own_paths: Sequence[str] = (),
        clones: Sequence[str] = (),
        sockets: Sequence[str] = (),
    ) -> None:
        self._host, self._state_dir = host, str(state_dir.absolute())
        self._own_paths, self._clones, self._sockets = own_paths, clones, sockets
        self._is_here = isinstance(host, LocalHost)
        self._surveyed: tuple[float, Survey] | None = None

    def survey(self) -> Survey:
        """Describe the machine, as it was at most half a minute ago."""
        if not self._surveyed or time.monotonic() >= self._surveyed[0]:
            programs = [bubblewrap.PROGRAM, seatbelt.PROGRAM]
            found = call_on(self._host, survey.survey_machine, programs, runs_service=self._is_here)
            self._surveyed = time.monotonic() + _SURVEY_SECONDS, found
        return self._surveyed[1]

    def owner_home(self) -> str:
        """Give the home folder of the user as whom the machine's agents run."""
        return self.survey()["home"]

    def list_own_paths(self) -> list[str]:
        """Give Coordinator's own files and folders. The service's count too where ssh leads back to its host."""
        machine = self.survey()
        is_services_host = self._is_here or machine["hostname"] == platform.node()
        of_service = [self._state_dir, *self._own_paths] if is_services_host else []
        of_remote_user = [] if self._is_here else [machine["state_folder"], machine["config_folder"]]
        return list(dict.fromkeys([*of_service, *of_remote_user]))

    def home_of(self, repository: str) -> str:
        """Give the home folder that confined commands have in a repository."""
        return f"{self._place_of(repository)}/home"

    def enclose(self, repository: str, pool: Pool | None = None, needs: Needs = _NOTHING_MORE) -> Confinement:
        """Make ready the confinement for commands in a handoff's repository. With no pool it has the default rules."""
        if pool and not pool.confine:
            return self._leave_unconfined(repository)
        machine, place, home = self.survey(), self._place_of(repository), self.home_of(repository)
        program = self._find_mechanism()
        slot, port = call_on(self._host, homes.claim_place, place, repository)
        is_mac = machine["system"] == "Darwin"
        temporary = call_on(self._host, homes.make_temporary_folder, place) if is_mac else None
        needs = ALWAYS + Needs(writable=(repository, home, *filter(None, [temporary]))) + needs
        needs += seatbelt.KEYCHAIN if is_mac and needs.uses_keychain else _NOTHING_MORE
        wishes = self._gather_wishes(repository, pool, needs)
        targets = dict(zip(needs.links, self._expand(needs.links.values()), strict=True))
        resolved = call_on(self._host, survey.resolve_paths, [*wishes.list_paths(), *targets.values()])
        view = plan_view(wishes, resolved)
        links = self._mirror_in_home(wishes, resolved, view)
        links |= {name: target for name, target in targets.items() if target in resolved}
        call_on(self._host, homes.furnish_home, place, links, dict(needs.files))
        if is_mac:
            needed = (resolved[path] for path in (*wishes.needed_readable, *wishes.needed_writable) if path in resolved)
            with_sockets = tuple(end["path"] for end in needed if end["is_folder"])
            mechanism = seatbelt.build_command(program, view, with_sockets, opens_keychain=needs.uses_keychain)
        else:
            mechanism = bubblewrap.build_command(program, view, call_on(self._host, homes.write_user_list, place))
        variables = {"HOME": home, "PATH": machine["search_path"]}
        variables |= dict.fromkeys(("TMPDIR", *needs.temporary_variables), temporary or "/tmp")
        return Confinement(
            home=home,
            variables={**variables, **_name_numbers(place, slot, port), **needs.variables},
            slot=slot,
            port=port,
            view=view,
            passed=needs.passed,
            mechanism=tuple(mechanism),
            outer_path=":".join(entry for entry in machine["search_path"].split(":") if entry.startswith("/")),
        )

    def plan_view(self, pool: Pool) -> View:
        """Give what all of a pool's confined commands see, without making anything."""
        wishes = self._gather_wishes("", pool, ALWAYS)
        return plan_view(wishes, call_on(self._host, survey.resolve_paths, wishes.list_paths()))

    def release(self, repository: str) -> None:
        """End what still runs for a repository, delete its home folder, and free its slot and ports."""
        with suppress(NoPython):
            place = self._place_of(repository)
            call_on(self._host, leftovers.end_marked_processes, f"{_MARK}={_name_work(place)}")
            call_on(self._host, homes.release_place, place)

    def _leave_unconfined(self, repository: str) -> Confinement:
        try:
            place = self._place_of(repository)
        except NoPython:
            return Confinement(home=expand_home(self._host, ["~"])[0], variables={})
        slot, port = call_on(self._host, homes.claim_place, place, repository)
        return Confinement(home=self.owner_home(), variables=_name_numbers(place, slot, port), slot=slot, port=port)

    def _place_of(self, repository: str) -> str:
        state = self._state_dir if self._is_here else self.survey()["state_folder"]
        return f"{state}/homes/{posixpath.basename(repository)[:40]}-{sha256(repository)[:8]}"

    def _find_mechanism(self) -> str:
        machine = self.survey()
        name = seatbelt.PROGRAM if machine["system"] == "Darwin" else bubblewrap.PROGRAM
        if program := machine["programs"][name]:
            return program
        self._surveyed = None  # so that it is found as soon as it is installed
        install = "Install the package bubblewrap there, as with `sudo apt install bubblewrap`."
        fix = install if machine["system"] == "Linux" else "Run the pool on Linux, or on a Mac that has it."
        message = f"Agents cannot be confined on {self._host.name}, as `{name}` is not installed."
        raise Refusal(Kind.NOT_CONFINED, message, f"{fix} {OR_UNCONFINED}")

    def _gather_wishes(self, repository: str, pool: Pool | None, needs: Needs) -> Wishes:
        machine = self.survey()
        commands = self._expand([*pool.start, *pool.prepare]) if pool else []
        has_paths = any(word.startswith("/") for word in commands)
        named = call_on(self._host, survey.find_named_files, commands) if has_paths else []
        clones = self._expand([*self._clones, *(pool.checkouts if pool else ())])
        clones += filter(None, [repository.rpartition(".worktrees/")[0]])
        to_call_service = bot.__path__ if self._is_here else [f"{machine['state_folder']}/{tunnel.FOLDER}"]
        return Wishes(
            system=seatbelt.SYSTEM if machine["system"] == "Darwin" else bubblewrap.SYSTEM,
            found=[*machine["installations"], *named],
            home=[machine["home"]],
            private=self._expand(needs.hidden),
            clones=[path for clone in clones for path in (clone, f"{clone}.worktrees")],
            readable=self._expand(pool.readable) if pool else (),
            writable=self._expand(pool.writable) if pool else (),
            needed_readable=[*machine["own_programs"], *to_call_service, *self._expand(needs.readable)],
            needed_writable=self._expand(needs.writable),
            own=self.list_own_paths(),
            sockets=[*machine["sockets"], *self._sockets],
        )

    def _mirror_in_home(self, wishes: Wishes, resolved: Mapping[str, Resolved], view: View) -> dict[str, str]:
        """Give the links by which programs find, under the handoff's `~`, what they may use of the owner's.

        The PATH leads to a `bin` already, and the handoff may want one of its own.
        """
        installations = [path for path in wishes.found if "bin" not in path.split("/")[-2:]]
        home = self.owner_home()
        outermost: list[str] = []
        for path in sorted({*installations, *wishes.readable, *wishes.writable}):
            is_granted = path in resolved and view.access_to(resolved[path]["path"]) != "hidden"
            if is_granted and lies_within(path, home) and not any(lies_within(path, outer) for outer in outermost):
                outermost.append(path)
        return {posixpath.relpath(path, home): path for path in outermost}

    def _expand(self, paths: Iterable[str]) -> list[str]:
        home = self.owner_home()
        return [posixpath.normpath(home + path[1:] if lies_within(path, "~") else path) for path in paths]


def _name_numbers(place: str, slot: int, port: int) -> dict[str, str]:
    return {"PORT": str(port), f"{PREFIX}SLOT": str(slot), _MARK: _name_work(place)}


def _name_work(place: str) -> str:
    return sha256(place)[:16]

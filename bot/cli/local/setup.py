"""`coordinator setup`."""

import os
import re
import sys
import threading
import tomllib
import webbrowser
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bot.cli.command import BadUsage, Command
from bot.cli.files import read_input
from bot.cli.text import blocks, bullets, checks_table, facts, numbered, section
from bot.client import Answer
from bot.domain import refs
from bot.domain.errors import invalid
from bot.domain.policy.model import MULTIPLEXERS, Machine
from bot.domain.text.invisible import clean
from bot.environment import leave_own_virtual_environment
from bot.flows.doctor import examine_pools
from bot.flows.passkeys.enrolment import Enrolment
from bot.flows.setup import set_up
from bot.flows.setup.choices import LABEL, Choices, Registration
from bot.github.keys import load_key
from bot.github.manifest import NewApp
from bot.github.site import api_url
from bot.web.setup_page import enrol, register

_START = "Start the service with `coordinator serve`, or have systemd or launchd run it: `coordinator setup --service`."
_DOCTOR = "If nothing happens, run `coordinator doctor`."
_CONNECT = "So that an agent can accept and report by itself: `coordinator connect HARNESS --agent NAME`."


class Setup(Command):
    example = "--org acme --approver team:acme/leads --webhook-url https://coordinator.example.com"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add an option for each question that set-up would ask."""
        add = parser.add_argument_group("the App").add_argument
        add("--github-url", metavar="URL", help="A GitHub Enterprise Server, as https://HOST (default: github.com)")
        add("--org", help="The organization that is to own a new App (default: the owner of --repo, or else you)")
        add("--name", help="A new App's name, which must be free on GitHub")
        add("--webhook-url", metavar="URL", help="Where GitHub can reach the service (default: no webhook, poll)")
        add("--app-id", metavar="ID", help="Use this App, and create none")
        add("--private-key", metavar="FILE", help="That App's .pem file; - is standard input")
        add = parser.add_argument_group("the policy").add_argument
        add("--repo", action="append", default=[], help="OWNER/REPO, OWNER/* or a URL (default: all that have the App)")
        add(
            "--approver", action="append", default=[], help="A login, team:ORG/TEAM or role:ROLE (default: the account)"
        )
        add("--label", default=LABEL, help=f"The authorizing label (default: {LABEL})")
        add("--via", type=str.lower, choices=MULTIPLEXERS, help="Where agents run (default: whichever has some)")
        add("--socket", metavar="PATH", help="That server's socket")
        add("--ssh", metavar="USER@HOST", help="The agents are on this machine")
        found = "An agent (default: those found in a checkout of one of the repositories)"
        add("--pane", action="append", default=[], metavar="NAME=TARGET", help=found)
        add("--harnesses", metavar="FILE", help="[harnesses.NAME] tables, for agent programs that are not built in")
        add("--issue-form", type=Path, metavar="CHECKOUT", help="Add an issue form for briefs to this checkout")
        add = parser.add_argument_group("how it runs").add_argument
        add("--service", action="store_true", help="Install or refresh the service and start it, without asking")
        add("--no-input", action="store_true", help="Ask nothing, as with --json or without a terminal")
        add("--no-browser", action="store_true", help="Print the link, and open no browser")
        add("--port", type=int, default=0, help="The local port of the link, to forward with ssh -L (default: any)")
        add("--wait", type=float, default=900, metavar="SECONDS", help="How long to wait for a step (default: 900)")
        add("--overwrite", action="store_true", help="Replace the policy, settings or service, keeping a copy")

    def run(self, args: Namespace) -> Answer:
        """Set up the App, the settings, the policy and the service, and give what was made."""
        leave_own_virtual_environment()
        done = set_up(_choices(args), _Terminal(args))
        service, checks = done.service, examine_pools(done.policy, in_service=bool(done.service.url))
        return {
            "error": service.fault and service.fault.as_error(),
            "app": {"id": done.app.id, "slug": done.app.slug, "url": done.app.html_url},
            "webhooks": done.webhooks,
            "repos": done.policy.repos,
            "approvers": done.policy.approvers,
            "labels": list(done.policy.labels),
            "agents": [*done.policy.agents, *done.policy.pools],
            "pools": list(done.policy.pools),
            "needs_passkey": done.needs_passkey,
            "checks": [asdict(finding) for finding in checks],
            "service": {name: value for name, value in asdict(service).items() if name not in ("fault", "files")},
            "files": done.files,
            "missing_labels": [asdict(label) for label in done.labels],
        }

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show what was made, and what the owner does next."""
        has_failed = any(check["status"] == "failed" for check in answer["checks"])
        steps = [
            *([] if answer["agents"] else ["Add an agent to the policy: its comments show how."]),
            *(["Mend what failed above. Until then, its pool starts no agent."] if has_failed else []),
            *([] if answer["service"]["url"] else [_START]),
            *(["Enrol the passkey that signs your approvals: `coordinator passkey add`."] * answer["needs_passkey"]),
            f"Label an issue {' or '.join(answer['labels']) or 'with an authorizing label'}. {_DOCTOR}",
            *([] if answer["pools"] else [_CONNECT]),
        ]
        return blocks(self.show_refused(answer), section("Next", numbered(steps)))

    def show_refused(self, answer: Answer) -> str:
        """Show what was made. It stands even if the service did not start."""
        if "app" not in answer:
            return ""
        service, missing = answer["service"], answer["missing_labels"]
        summary = {
            "App": answer["app"]["url"],
            "Events": "webhooks" if answer["webhooks"] else "polling",
            "Repositories": answer["repos"],
            "Approvers": answer["approvers"],
            "Agents": answer["agents"] or "none yet",
        }
        of_service = {
            "Running": service["url"] and f"under {service['manager']}, at {service['url']}",
            "Log": service["log_command"],
            "From this shell": service["manager"] and ["PATH", *service["variables"]],
        }
        return blocks(
            facts(summary),
            section("Files", facts(answer["files"])),
            section("Pools", checks_table(answer["checks"])),
            missing
            and section(
                f"Coordinator may not create labels. Do it at {missing[0]['page']}, or run",
                "\n".join(label["command"] for label in missing),
            ),
            section("Service", blocks(facts(of_service), bullets(service["notes"]))),
            section("The end of the service's log", service["log"]),
        )


def _choices(args: Namespace) -> Choices:
    if not 0 <= args.port <= 65535 or not 0 <= args.wait <= 3600:
        raise BadUsage("--port goes from 0 to 65535, and --wait from 0 to 3600.", "setup")
    if args.ssh and not re.fullmatch(r"[^\s-]\S*", args.ssh):
        raise BadUsage("--ssh takes a destination, such as dev@box.", "setup")
    panes = [re.fullmatch(r"(\w[\w.-]{0,63})=(.+)", pane, re.ASCII) for pane in args.pane]
    if len(named := {pane[1]: pane[2] for pane in panes if pane}) < len(panes):
        raise BadUsage("Each --pane needs a name of its own and a target, such as builder=work:0.0.", "setup")
    placed = args.via or args.socket or args.ssh
    socket = args.socket if args.ssh or not args.socket else str(Path(args.socket).absolute())
    return Choices(
        github_url=args.github_url and api_url(args.github_url),
        org=args.org and args.org.strip().removeprefix("@"),
        name=args.name,
        webhook_url=args.webhook_url,
        app_id=args.app_id,
        private_key=args.private_key and load_key(read_input(args.private_key), args.private_key).strip(),
        repos=tuple(repo.strip().lower() if "*" in repo else refs.parse_repo(repo) for repo in args.repo),
        approvers=tuple(args.approver),
        label=args.label.strip() or LABEL,
        machine=Machine(via=args.via or Machine().via, socket=socket, ssh=args.ssh) if placed else None,
        panes=named,
        harnesses=_harnesses(args.harnesses) if args.harnesses else "",
        issue_form=args.issue_form,
        wait=args.wait,
        overwrite=args.overwrite,
        service=args.service,
    )


def _harnesses(name: str) -> str:
    try:
        tables = tomllib.loads(text := read_input(name))
    except tomllib.TOMLDecodeError as error:
        raise invalid(f"{name} is not valid TOML: {error}.") from None
    if tables.keys() != {"harnesses"}:
        raise invalid(f"{name} must hold [harnesses.NAME] tables, and nothing else.")
    return text


class _Terminal:
    """It talks on standard error, which leaves standard output to the answer."""

    def __init__(self, args: Namespace) -> None:
        self.attended, self._args = sys.stdin.isatty() and not (args.no_input or args.json), args
        # Without a desktop, `webbrowser` would start a text browser in this terminal.
        desktop = sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
        self._browser = self.attended and not args.no_browser and desktop

    def tell(self, text: str, end: str = "\n") -> None:
        print(clean(text)[0], end=end, file=sys.stderr, flush=True)

    def ask(self, question: str, default: str = "") -> str:
        if not self.attended:
            return default
        self.tell(f"{question}{f' [{default}]' if default else ''}:", end=" ")
        if not (line := sys.stdin.readline()):
            raise KeyboardInterrupt
        return line.strip() or default

    def agrees(self, question: str, default: bool = False) -> bool:
        return self.ask(question, "yes" if default else "no").lower() in ("y", "yes")

    def register(self, registration: Registration) -> AbstractContextManager[NewApp]:
        return register(
            registration, partial(self._visit, "create the App"), port=self._args.port, wait=self._args.wait
        )

    def enrol(self, at: Callable[[str], tuple[Enrolment, str]]) -> None:
        enrol(at, partial(self._visit, "enrol a passkey"), port=self._args.port, wait=self._args.wait)

    def _visit(self, purpose: str, url: str) -> None:
        self.tell(f"To {purpose}, open this link in a browser on this computer:\n  {url}")
        if self._browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

"""The audit commands that work on the state folder or a file, with no service."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from bot.cli.command import Command
from bot.cli.progress import counted
from bot.cli.text import blocks, bullets, section, words
from bot.client import Answer
from bot.domain import refs
from bot.domain.audit.chain import key_id
from bot.domain.errors import Kind, Refusal
from bot.flows.audit import export, verification
from bot.flows.audit.against_github import GitHubRecord
from bot.flows.service import connect
from bot.github.reads import Reads
from bot.settings import load_settings
from bot.store.database import KEY_FILE, Store, database_url
from bot.store.keys import KeyFile, private_file


def existing_store() -> Store:
    """Open the store, and refuse if its SQLite file is missing.

    A mistyped folder must not pass for a sound, empty log.
    """
    settings = load_settings()
    url = database_url(settings)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        next_step = "Point COORDINATOR_STATE_DIR at the service's state folder."
        raise Refusal(Kind.NOT_FOUND, f"There is no store at {url.database}.", next_step)
    return Store(settings)


class Export(Command):
    """The `audit export` command."""

    example = "--output audit.jsonl"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the options for the output file and for a proof of one item."""
        parser.add_argument("--output", metavar="FILE", type=Path, help="A new file (default: standard output)")
        parser.add_argument("--item", help="A proof of this item alone: its records and texts, and no other item's")

    def run(self, args: Namespace) -> Answer:
        """Write the log, or one item's proof, to a new file or to standard output."""
        path = args.output or (Path("audit.jsonl") if args.json else None)
        if path and path.exists():
            raise Refusal(Kind.DUPLICATE, f"{path} exists, and is left as it is.", "Name a new file with --output.")
        with existing_store() as store, ExitStack() as stack:
            log = export.Stored(store)
            records = 0
            lines = export.proof_lines(store, refs.parse_item(args.item)) if args.item else export.lines(log)
            file = stack.enter_context(private_file(path, replace=False)) if path else sys.stdout.buffer
            for line in counted(lines):
                file.write(line.encode() + b"\n")
                records += 1
            file.flush()
        return {"file": path and str(path), "records": records, "head": log.head and log.head.as_dict()}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say how many records were written, unless they went to standard output."""
        return f"Wrote {answer['records']:,} records to {answer['file']}." if answer["file"] else ""


class Verify(Command):
    """The `audit verify` command."""

    example = "--file audit.jsonl --against-github"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the options that say which log to verify, and against what."""
        parser.add_argument("--file", type=Path, help="An export (default: the log in the store)")
        parser.add_argument(
            "--public-key", metavar="KEY", type=_parse_public_key, help="From `audit key` (default: this host's)"
        )
        parser.add_argument("--against-github", action="store_true", help="Compare it with GitHub's seals and events")

    def run(self, args: Namespace) -> Answer:
        """Verify an export or the store's log, and compare it with GitHub if asked to."""
        settings = load_settings()
        with ExitStack() as stack:
            connection = args.against_github and stack.enter_context(closing(connect(settings, read_only=True)))
            witness = GitHubRecord(Reads(connection)) if connection else None
            if not args.file:
                store = stack.enter_context(existing_store())
                return verification.verify(
                    export.Stored(store), args.public_key or verification.public_key(store), witness, counted
                )
            own = settings.state_dir / KEY_FILE
            key = args.public_key or (KeyFile(own).signer.public_key if own.exists() else None)
            file = stack.enter_context(args.file.open(encoding="utf-8-sig", errors="replace"))
            return verification.verify(export.Exported(file), key, witness, counted)

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say that the log is sound, and what was checked to find that."""
        head, github, item = answer["head"], answer["github"], answer["item"]
        recoveries = (f"record {each['seq']}, {each['at']}: {each['problem']}" for each in answer["recoveries"])
        return blocks(
            f"The {f'proof of {item}' if item else 'audit log'} is sound: {answer['records']:,} records"
            + (f", signed with the key {head['public_key']}." if head else "."),
            "" if answer["key_checked"] else "That key is the file's own word. Pass --public-key to be sure of it.",
            f"{answer['assertions']:,} passkey signature(s) hold." if answer["assertions"] else "",
            section("Typed", bullets(map(_describe_approval, answer["approvals"]))),
            section("But it was damaged, and the owner went on", bullets(recoveries)),
            github and f"It agrees with GitHub: {github['seals']:,} seals, {github['label_events']:,} label events.",
        )

    def show_refused(self, answer: Answer) -> str:
        """List the ways in which the log and GitHub disagree."""
        return bullets(finding["message"] for finding in (answer.get("github") or {}).get("findings", ()))


def _describe_approval(row: Answer) -> str:
    also = "".join(f", {how} by {row[f'{how}_by']}" for how in ("confirmed", "signed") if row[f"{how}_by"])
    return (
        f"{row['at']}: the {row['message']} of {row['handoff_id']} ({row['title'] or 'no title on record'}) to "
        f"{row['agent']}, allowing {words(row['allowed_actions'])}. "
        f"Labelled `{row['label']}` by {row['labeled_by']} at {row['labeled_at']}{also}."
    )


def _parse_public_key(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", key := text.strip().lower()):
        raise ArgumentTypeError("a public key is 64 hex digits")
    return key


class Key(Command):
    """The `audit key` command."""

    example = "--rotate"
    sentence = "{public_key}"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the option to replace the key."""
        parser.add_argument("--rotate", action="store_true", help="Sign with a new key from now on")

    def run(self, args: Namespace) -> Answer:
        """Give the public key and the earlier ones, after replacing the key if asked to."""
        with existing_store() as store:
            if args.rotate:
                verification.rotate(store)
            key = verification.public_key(store)
            with store.read() as tx:
                earlier = [other for other in tx.audit.public_keys() if other != key]
        return {"public_key": key, "key_id": key_id(key), "earlier_keys": earlier}


class Recover(Command):
    """The `audit recover` command."""

    example = '--reason "The disk failed"'
    sentence = "The damage is on record: {problem} Sends go on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the reason, which is required."""
        parser.add_argument("--reason", metavar="TEXT", required=True, help="What happened. It stays in the log")

    def run(self, args: Namespace) -> Answer:
        """Put the log's damage on record, so that sends go on."""
        with existing_store() as store:
            return {"problem": verification.recover(store, args.reason, counted)}

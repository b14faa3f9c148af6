"""Verifying the log, replacing its key, and going on after damage."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bot.domain.audit.chain import Chain, Fault, Head, Signer, damaged_log, key_id
from bot.domain.audit.proof import Proof
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.passkeys.assertions import OnRecord
from bot.flows.audit.against_github import GitHubRecord
from bot.flows.audit.export import Exported, Stored
from bot.flows.tokens import local_actor
from bot.store.database import Store
from bot.store.tables.jobs import Job

Rows = Iterable[tuple[str, str]]


def verify(
    log: Stored | Exported, public_key: str | None, github: GitHubRecord | None, watched: Callable[[Rows], Rows] = iter
) -> dict[str, Any]:
    """Check the chain and the signatures of a log or a proof, and compare a log with `github` if that is given.

    Without a `public_key`, it shows only that the log agrees with the key that it names itself.
    """
    proof = Proof(log.contents) if isinstance(log, Exported) and log.contents else None
    if proof and github:
        raise invalid("A proof holds one item, and GitHub is compared with a whole log.", "Leave out --against-github.")
    chain = proof.chain if proof else Chain()
    assertions = OnRecord()
    approvals = []
    for line, digest in watched(log):
        record = (proof or chain).add(line, digest)
        assertions.see(record)
        if proof and record.get("phase") == "attempt":
            approvals.append(_describe_approval(record))
        if github:
            github.see(record, digest)
    fault = (proof.end() if proof else chain.end(log.head)) or _find_foreign_key(chain, log.head, public_key)
    fault = fault or (None if chain.recoveries else assertions.fault)  # whose keys may have been lost in the damage
    if isinstance(log, Exported) and not chain.count:
        fault = Fault(1, "is missing: the file is empty")
    findings = github.findings(chain) if github else []
    answer = {
        "ok": not fault and not findings,
        "records": chain.count,
        "first_bad": fault and fault.seq,
        "head": log.head and log.head.as_dict(),
        "key_checked": public_key is not None,
        "recoveries": [
            {name: each.get(name) for name in ("seq", "at", "problem", "reason")} for each in chain.recoveries
        ],
        "assertions": assertions.count,
        "item": proof and proof.contents.item,
        "approvals": [] if fault else approvals,
        "github": github and github.totals | {"findings": findings},
    }
    if fault:
        reason = damaged_log(fault)
        if isinstance(log, Exported):
            reason = replace(reason, next_step="Export it again, and check that --public-key is the log's.")
        return answer | {"error": reason.as_error()}
    if findings:
        message = f"GitHub shows {len(findings)} thing(s) that the log lacks. The first: {findings[0]['message']}"
        next_step = "If the service was stopped, or this is an old export or a restored backup, that explains it."
        return answer | {"error": Reason(Kind.AUDIT_CORRUPT, message, next_step).as_error()}
    return answer


def _describe_approval(attempt: Mapping[str, Any]) -> dict[str, Any]:
    """Say who approved what, and when. The title and the text are None once they are erased."""
    by = attempt.get("authorized_by") or {}
    follow_up = attempt.get("follow_up") or {}
    return {
        **{name: attempt.get(name) for name in ("at", "handoff_id", "agent", "allowed_actions", "title", "text_hash")},
        **{
            name: by.get(name)
            for name in ("label", "labeled_by", "labeled_at", "covered_by", "confirmed_by", "signed_by")
        },
        "message": f"{follow_up['kind']} by {follow_up['by']}" if follow_up else "brief",
    }


def _find_foreign_key(chain: Chain, head: Head | None, public_key: str | None) -> Fault | None:
    if head and public_key and not chain.is_trusted_by(public_key, head):
        return Fault(head.seq, f"is signed with the key {key_id(head.public_key)}, not with {key_id(public_key)}")
    return None


def public_key(store: Store) -> str:
    """Give the public key with which the store signs now."""
    with store.read() as tx:
        if head := tx.audit.head():
            store.key.signed(head)  # which finishes a rotation that was cut short
    return store.key.signer.public_key


def rotate(store: Store) -> None:
    """Replace the signing key, and end every dashboard session. A damaged log is refused."""
    with store.write() as tx:
        if fault := tx.meta.audit_fault.get() or tx.audit.fault(whole=False):
            raise Refusal.of(damaged_log(fault))
        tx.audit.rotate(Signer(Ed25519PrivateKey.generate()), local_actor())
        tx.tokens.end_all_sessions()


def recover(store: Store, reason: str, watched: Callable[[Rows], Rows] = iter) -> str:
    """Put the log's damage on record so that sends go on, and give what was found.

    Nothing is mended or removed: the damage stays, and every later `verify` mentions it.
    """
    if not (reason := clean("reason", reason)):
        raise invalid("The reason is empty.", "Say what happened, for those who read the log later.")
    chain = Chain()
    log = Stored(store)
    for line, digest in watched(log):
        chain.add(line, digest)
    own_key = public_key(store)
    with store.write() as tx:
        for line, digest in tx.audit.rows(log.last):
            chain.add(line, digest)
        head = tx.audit.head()
        if not (fault := chain.end(head) or _find_foreign_key(chain, head, own_key) or tx.meta.audit_fault.get()):
            raise invalid("The audit log is sound.", "There is nothing to recover from.")
        tx.audit.recover(chain, actor=local_actor(), problem=str(fault), reason=reason)
        tx.jobs.add(*(Job("item", handoff.task) for handoff in tx.handoffs.with_reason(Kind.AUDIT_CORRUPT)))
    return str(fault)

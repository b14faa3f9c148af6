"""`audit comment`: whether a comment, or an issue's body, is Coordinator's as Coordinator wrote it."""

from typing import Any

from bot.domain import refs
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.operations.auditing import AuditComment
from bot.domain.posts.seal import read_seal
from bot.domain.roles import Caller
from bot.flows.service import Service

_WORDS = {
    "genuine": "Coordinator wrote this, here, and it has not been changed.",
    "edited": "Coordinator posted here, but the text is not what it sealed.",
    "moved": "Coordinator sealed this text for another place.",
    "imitated": "Coordinator did not post this.",
}


def answer(service: Service, caller: Caller, given: AuditComment) -> dict[str, Any]:
    is_comment = "#issuecomment" in given.url.lower()
    repo = refs.repo_of(ref := refs.parse_item(given.url, service.written_policy.repos))
    if not service.policy.covers(repo):
        raise Refusal(Kind.NOT_FOUND, f"{repo} is not in the policy.", "Use the item's present URL.")
    if is_comment:
        comment = service.reads.comment(repo, refs.parse_comment(given.url)[1])
        ref, author, body = comment.item, comment.author, comment.body
    else:
        item = service.reads.item(ref)
        ref, author, body = item.ref, item.author, item.body
    with service.store.read() as tx:
        keys, places = tx.audit.public_keys(), [ref, *tx.items.get(ref).former_refs]
        if not is_comment:  # an issue has no number before it is posted
            places = [*map(refs.repo_of, places), tx.meta.renames.get().get(refs.repo_of(ref), repo)]
    seal = read_seal(body)
    is_own = author is not None and author.login.lower() == service.reads.app().login.lower()
    if not seal or not seal.is_valid(keys):
        verdict = "edited" if is_own else "imitated"
    else:
        verdict = "moved" if seal.item not in places else "genuine" if is_own else "imitated"
    found = {"verdict": verdict, "message": _WORDS[verdict], "item": ref, "author": author and author.login}
    found_seal = {"seal": seal and {"item": seal.item, "seq": seal.seq, "hash": seal.hash, "key_id": seal.key_id}}
    problem = Reason(
        Kind.NOT_GENUINE, f"It is {verdict}. {_WORDS[verdict]}", "Do not rely on it. Use `status` instead."
    )
    return found | found_seal | ({} if verdict == "genuine" else {"error": problem.as_error()})

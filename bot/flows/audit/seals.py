"""`audit comment`: whether a comment, or an issue's body, is Coordinator's as Coordinator wrote it."""

from bot.domain import refs
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.operations import results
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


def answer(service: Service, caller: Caller, given: AuditComment) -> results.CommentVerdict:
    """Read a comment or an issue from GitHub, and say whether it is genuine, edited, moved or imitated."""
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
        keys = tx.audit.public_keys()
        places = tx.items.get(ref).names
        if not is_comment:  # an issue has no number before it is posted
            places = [*map(refs.repo_of, places), tx.meta.renames.get().get(refs.repo_of(ref), repo)]
    seal = read_seal(body)
    is_own = author is not None and author.login.lower() == service.reads.app().login.lower()
    if not seal or not seal.is_valid(keys):
        verdict = "edited" if is_own else "imitated"
    else:
        verdict = "moved" if seal.item not in places else "genuine" if is_own else "imitated"
    found: results.CommentVerdict = {
        "verdict": verdict,
        "message": (words := _WORDS[verdict]),
        "item": ref,
        "author": author.login if author else None,
        "seal": {"item": seal.item, "seq": seal.seq, "hash": seal.hash, "key_id": seal.key_id} if seal else None,
    }
    problem = Reason(Kind.NOT_GENUINE, f"It is {verdict}. {words}", "Do not rely on it. Use `status` instead.")
    return found if verdict == "genuine" else {**found, "error": problem.as_error()}

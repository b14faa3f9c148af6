"""Permission requests: what the owner is shown of one, and when it lapses. No answer is never "allow"."""

from bot.domain.agents import AgentState
from bot.domain.errors import Reason, WaitKind
from bot.domain.handoffs.calls import KEY_PREFIX
from bot.domain.handoffs.handoff import Handoff
from bot.domain.owner_requests import Hook, OwnerRequest, RequestKind
from bot.domain.roles import login_in
from bot.domain.text.secrets import mask_secrets

SIZE_LIMIT = 64 * 1024
COMMENT_LIMIT = 4000  # a longer request is not shown in a comment, and so no comment allows it
SILENCE = 90  # seconds without a poll after which its hook is taken to be gone: a poll, and a downtime too short to see
NEW_CALL_AFTER = 3600  # seconds with no request, after which the next one mentions the owner again
BURST = 3  # requests of one call that GitHub is told of at once
BURST_SPACING = 60  # seconds between two updates of the item after those
_REDRAW = 5  # seconds for which the screen may still show the dialog of a request that was answered


def as_shown(text: str) -> str:
    """Mask its secrets, and spell out each invisible character, as the program will act on that too."""
    spelled = (char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)
    return mask_secrets("".join(spelled)).text


def new_request(
    handoff: Handoff, request_id: str, tool: str, text: str, now: float, *, has_dialog: bool = True
) -> OwnerRequest:
    """Make a permission request. Those that follow one another share one call, which is kept current."""
    earlier = handoff.requests_of(RequestKind.PERMISSION)
    recent = [each for each in earlier if not each.resolution or now - each.resolution.at < NEW_CALL_AFTER]
    choice = f"Read it, then use `coordinator allow {request_id}` or `coordinator deny {request_id}`."
    return OwnerRequest(
        id=request_id,
        kind=RequestKind.PERMISSION,
        reason=Reason(WaitKind.PERMISSION_REQUEST, f"`{handoff.agent}` asks for permission.", choice),
        at=now,
        text=text,
        call=recent[-1].call if recent else f"{KEY_PREFIX}{handoff.id}:{WaitKind.PERMISSION_REQUEST}:{request_id}",
        hook=Hook(tool=tool, polled_at=now, has_dialog=has_dialog),
    )


def of_latest_call(handoff: Handoff) -> list[OwnerRequest]:
    """List the permission requests that share the newest call, oldest first."""
    requests = handoff.requests_of(RequestKind.PERMISSION)
    return [each for each in requests if each.call == requests[-1].call]


def is_in_a_burst(handoff: Handoff) -> bool:
    """Tell whether requests come so often, and are answered elsewhere, that GitHub need not hear of each."""
    requests = of_latest_call(handoff)
    answers = [each.resolution for each in requests if each.resolution]
    is_answered_on_github = bool(answers) and login_in(answers[-1].by) is not None
    has_other_news = any(each.kind is not RequestKind.PERMISSION for each in handoff.open_requests)
    return handoff.live and len(requests) > BURST and not is_answered_on_github and not has_other_news


def cut_off_at(request: OwnerRequest) -> float:
    """Give the time at which its hook is taken to be gone, unless that polls again."""
    assert request.hook
    return request.hook.polled_at + SILENCE


def newly_on_screen(handoff: Handoff, state: AgentState | None, now: float) -> Hook | None:
    """Give the hook that a dialog on the screen must belong to, if that is not known yet."""
    requests = [each for each in handoff.open_permission_requests if each.hook and each.hook.has_dialog]
    answers = (each.resolution for each in handoff.requests_of(RequestKind.PERMISSION) if each.resolution)
    just_answered = any(now - answer.at < _REDRAW for answer in answers)
    hook = requests[0].hook if state is AgentState.BLOCKED and len(requests) == 1 and not just_answered else None
    return hook if hook and not hook.on_screen else None


def answered_at_terminal(handoff: Handoff, state: AgentState | None) -> list[OwnerRequest]:
    """List the open requests whose dialog was on the screen, and has gone."""
    dialog_is_gone = state is not None and (state.ready or state is AgentState.WORKING)
    return [each for each in handoff.open_permission_requests if each.hook and each.hook.on_screen and dialog_is_gone]

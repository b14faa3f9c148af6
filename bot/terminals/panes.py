"""One machine's panes, and the one path by which text reaches them."""

import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from bot.domain.agents import NOTHING_WRITTEN, AgentState, Delivery, Mark, Session, Sighting, Turn
from bot.domain.authorization.agent_checks import not_ready, session_change
from bot.domain.errors import Kind, Refusal, invalid
from bot.terminals.protocol import PANE_CHANGED, Harness, Host, Multiplexer, Pane
from bot.terminals.running_agent import Limits, RunningAgent, agent_in

RECEIPT_SECONDS = 6.0
RESET_SECONDS = 20.0
_TRANSCRIPT_SECONDS = 3.0
_QUIET_SECONDS = 0.5  # how long a reset that shows no new conversation must leave the agent idle
_LOOKS_BEFORE_A_PASTE = 3
_KEYS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # a terminal acts on these, even inside a paste


class Panes:
    def __init__(self, name: str, host: Host, multiplexer: Multiplexer, harnesses: Mapping[str, Harness]) -> None:
        self.name = name
        self.host = host
        self.multiplexer = multiplexer
        self.harnesses = harnesses
        self._limits = Limits()
        self._lock = threading.Lock()
        self._typing: set[str] = set()
        self._begun: dict[str, tuple[object, Turn]] = {}  # by pane: the last mark that a turn was seen to follow

    def sightings(self) -> list[Sighting]:
        return [found.sighting for pane in self.multiplexer.panes() if (found := self._agent_in(pane))]

    def look(self, targets: Sequence[str]) -> dict[str, RunningAgent]:
        panes = self.multiplexer.find(targets)
        return {target: found for target, pane in panes.items() if (found := self._agent_in(pane))}

    def same(self, session: Session) -> RunningAgent:
        """A fresh look, which must show that session."""
        if not (found := self.look([session.agent_id]).get(session.agent_id)):
            raise Refusal(Kind.AGENT_NOT_FOUND, f"No agent is running in {session.address}.", "Start it there again.")
        if change := session_change(session, found.sighting.session):
            raise Refusal.of(change)
        return found

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """A Refusal means that nothing was written."""
        with self._keyboard(sighting.session):
            began = time.monotonic()
            before, delivery = self._submit(sighting, text, starts_turn=True)
            if delivery and delivery.outcome in NOTHING_WRITTEN:
                return delivery
            if delivery and delivery.receipt:
                self._begun[before.pane.id] = (mark.get("marked_at"), Turn(receipt=delivery.receipt))
            # A multiplexer that gives an outcome has done the waiting.
            deadline = began if delivery else time.monotonic() + RECEIPT_SECONDS
            try:
                for _ in _moments(deadline):
                    if receipt := self.turn(before.sighting.session, text, mark).receipt:
                        return Delivery(outcome="delivered", receipt=receipt)
            except Refusal as refusal:
                return delivery or Delivery(outcome="unknown_delivery", detail=f"After the text was typed: {refusal}")
            detail = f"The text was typed, and no turn that took all of it was seen in {RECEIPT_SECONDS:g} s."
            return delivery or Delivery(outcome="agent_prompt_stalled", detail=detail)

    def turn(self, session: Session, text: str, mark: Mark) -> Turn:
        """A screen forgets that it showed work, so that is remembered here: ready after it, the turn is over."""
        found = self.same(session)
        turn = found.turn(text, mark)
        marked_at, earlier = self._begun.get(session.agent_id, (None, Turn()))
        if turn.receipt:
            self._begun[session.agent_id] = (mark.get("marked_at"), turn)
        elif earlier.receipt == "state" and marked_at == mark.get("marked_at"):
            return Turn(receipt="state", ended=earlier.ended or found.sighting.state.ready, reply=earlier.reply)
        return turn

    def reply(self, session: Session, text: str, mark: Mark) -> str | None:
        """Of a turn that has ended. An agent that keeps a transcript can show its prompt before that is written."""
        for _ in _moments(time.monotonic() + _TRANSCRIPT_SECONDS):
            turn = self.turn(session, text, mark)
            if not session.conversation or (turn.ended and turn.receipt != "state"):
                break
        return turn.reply

    def reset(self, sighting: Sighting) -> Sighting:
        session, harness = sighting.session, self.harnesses.get(sighting.session.harness)
        if not harness or not (command := harness.reset):
            raise invalid(
                f"`{session.harness}` has no way to reset.", f"Set `reset` under [harnesses.{session.harness}]."
            )
        with self._keyboard(session):
            before, delivery = self._submit(sighting, command, starts_turn=False)
            if delivery:
                kind = delivery.outcome if delivery.outcome in NOTHING_WRITTEN else Kind.COMMAND_FAILED
                message = f"The agent in {session.address} could not be reset: {delivery.detail}"
                raise Refusal(Kind(kind), message, "Look at its pane.")
            self.multiplexer.wait(before.pane, RESET_SECONDS)
            return self._fresh(before.sighting.session)

    def _agent_in(self, pane: Pane) -> RunningAgent | None:
        return agent_in(self.name, self.host, pane, self.harnesses, self._limits)

    @contextmanager
    def _keyboard(self, session: Session) -> Iterator[None]:
        with self._lock:
            if session.agent_id in self._typing:
                raise Refusal(Kind.BUSY, f"Another send holds {session.address}.", "Try again when it is over.")
            self._typing.add(session.agent_id)
        try:
            yield
        finally:
            self._typing.remove(session.agent_id)

    def _submit(self, sighting: Sighting, text: str, *, starts_turn: bool) -> tuple[RunningAgent, Delivery | None]:
        """The last look, and the paste. A Refusal means that nothing was written."""
        if not text.strip() or _KEYS.search(text):
            raise invalid("The text is empty or holds a control character.", "Draft it again.")
        for _ in range(_LOOKS_BEFORE_A_PASTE):
            found = self.same(sighting.session)
            past_limit = starts_turn and sighting.state is found.sighting.state is AgentState.LIMITED
            if not past_limit and (reason := not_ready(sighting.session.address, found.sighting)):
                raise Refusal.of(reason)
            typable = found.typable(text)
            try:
                delivery = self.multiplexer.prompt(found.pane, typable, starts_turn=starts_turn)
            except Refusal as refusal:
                delivery = Delivery(outcome="unknown_delivery", detail=str(refusal))
            if delivery is not PANE_CHANGED:
                break
        return found, delivery

    def _fresh(self, old: Session) -> Sighting:
        any_conversation = old.model_copy(update={"conversation": None})
        ready_since = None
        for now in _moments(time.monotonic() + RESET_SECONDS):
            seen = self.same(any_conversation).sighting
            if not seen.state.ready or (old.conversation and seen.session.conversation == old.conversation):
                ready_since = None
                continue
            ready_since = ready_since or now
            if (old.conversation and seen.session.conversation) or now - ready_since >= _QUIET_SECONDS:
                return seen
        message = f"The agent in {old.address} was not idle in a new conversation {RESET_SECONDS:g} s after its reset."
        raise Refusal(Kind.AGENT_STATE_UNKNOWN, message, "Look at its pane, and bring it back to an empty prompt.")


def _moments(deadline: float) -> Iterator[float]:
    """Now, and then ever less often: most agents react at once, and some turns last a few milliseconds."""
    start = time.monotonic()
    yield start
    while (now := time.monotonic()) < deadline:
        time.sleep(min(0.002 + (now - start) / 10, 0.2, deadline - now))
        yield time.monotonic()
